"""The labelling page's server. It answers this computer only, and writes for its own page only."""

import json
import re
import socketserver
import sys
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from canopy_spray.base.errors import InputError
from canopy_spray.formats.labels.answers import ANSWERS, Question
from canopy_spray.segmentation.base import VIEWS
from canopy_spray.teaching.labelling.page_content import page_state, picture
from canopy_spray.teaching.labelling.painting import Sheet, StaleError
from canopy_spray.teaching.labelling.workspace import Workspace

MAX_REQUEST_BYTES = 20_000_000
_PAGE = Path(__file__).with_name("page")
_KINDS = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_STALE = "The labels were changed somewhere else. Reload the page to go on."
_GONE = "This photo is not in the folder that the command now has open."


class LabelServer(socketserver.ThreadingTCPServer):
    """Not HTTPServer, whose look-up of this computer's name can stall without a network."""

    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # there it would share a port that is in use
    request_queue_size = 64
    workspace: Workspace

    def __init__(self, port: int = 0) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            raise InputError(f"cannot use port {port} ({error}); choose another --port") from error
        self.port: int = self.server_address[1]
        self.hosts = [f"{name}:{self.port}" for name in ("127.0.0.1", "localhost")]
        self.url = f"http://{self.hosts[0]}/"

    @classmethod
    def again(cls, port: int) -> "LabelServer":
        """On the port of an earlier run if that is free, and otherwise on any."""
        with suppress(InputError):
            return cls(port)
        return cls()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], ConnectionError):  # a tab that was closed
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: LabelServer
    timeout = 60

    def do_GET(self) -> None:
        if not self._turn_away_strangers():
            self._guarded(self._show)

    def do_POST(self) -> None:
        if self._turn_away_strangers():
            return
        length = self.headers.get("Content-Length", "")
        # Another site's form cannot send this type without asking first, and we never agree.
        if self.headers.get_content_type() != "application/json":
            self._refuse(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send JSON.")
        elif not length.isdecimal() or int(length[:12]) > MAX_REQUEST_BYTES:
            advice = "Too many strokes. Reload the page to go on."
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, advice)
        else:
            self._guarded(lambda: self._act(json.loads(self.rfile.read(int(length)))))

    def _guarded(self, respond: Callable[[], None]) -> None:
        try:
            respond()
        except StaleError as error:
            self._refuse(HTTPStatus.CONFLICT, str(error) or _STALE)
        except InputError as error:
            self._refuse(HTTPStatus.UNPROCESSABLE_ENTITY, str(error))
        except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
            self._refuse(HTTPStatus.BAD_REQUEST, "The request makes no sense. Reload the page.")
        except ConnectionError:
            raise
        except OSError as error:
            advice = f"Cannot write to the folder ({error.strerror}). Check the disk."
            self._refuse(HTTPStatus.INSUFFICIENT_STORAGE, advice)

    def _show(self) -> None:
        workspace, path = self.server.workspace, self.path.partition("?")[0]
        files = {f"/{file.name}": file for file in _PAGE.iterdir() if file.suffix in _KINDS}
        if file := files.get("/index.html" if path == "/" else path):
            self._send(file.read_bytes(), f"{_KINDS[file.suffix]}; charset=utf-8")
        elif path == "/state":
            self._send_json(page_state(workspace))
        elif found := re.fullmatch(r"/frames/(\w+)/paint", path):
            with workspace.labels:
                self._send_json(self._sheet(found[1]).paint())
        elif found := re.fullmatch(r"/frames/(\w+)/(photo|shown|guess|model)", path):
            content, kind = picture(workspace, self._sheet(found[1]), found[2])
            self._send(content, kind, is_lasting=found[2] in ("photo", "shown"))
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such page.")

    def _act(self, sent: Any) -> None:
        workspace = self.server.workspace
        if found := re.fullmatch(r"/frames/(\w+)/paint", self.path):
            with workspace.labels:
                sheet = self._sheet(found[1])
                revision = sheet.save(sent["base"], list(sent["strokes"]), sent["revision"])
            return self._send_json({"revision": revision})
        if found := re.fullmatch(r"/frames/(\w+)/answer", self.path):
            workspace.answer(_answered(self._sheet(found[1]), sent))
        elif self.path == "/view" and sent["view"] in VIEWS:
            workspace.choose_view(sent["view"])
        elif self.path == "/learn":
            workspace.learn()
        elif self.path == "/finish":
            workspace.save_model(sent["version"])
            self._send_json({"model": str(workspace.model_file)})
            return self.server.shutdown()
        else:
            return self._refuse(HTTPStatus.NOT_FOUND, "There is no such action.")
        return self._send_json(page_state(workspace))

    def _turn_away_strangers(self) -> bool:
        """Any site can aim a request at this port, but it cannot forge Host or Origin."""
        host = self.headers.get("Host")
        own_origin = f"http://{host}"
        if host in self.server.hosts and self.headers.get("Origin", own_origin) == own_origin:
            return False
        self._refuse(HTTPStatus.FORBIDDEN, f"Open {self.server.url} on this computer.")
        return True

    def _sheet(self, wanted: str) -> Sheet:
        for sheet in self.server.workspace.sheets:
            if sheet.id == wanted:
                return sheet
        raise StaleError(_GONE)

    def _refuse(self, status: HTTPStatus, problem: str) -> None:
        self._send_json({"problem": problem}, status)

    def _send_json(self, content: object, status: HTTPStatus = HTTPStatus.OK) -> None:
        self._send(json.dumps(content).encode(), "application/json", status)

    def _send(
        self, body: bytes, kind: str, status: HTTPStatus = HTTPStatus.OK, is_lasting: bool = False
    ) -> None:
        self.send_response(status)
        headers = _HEADERS | {
            "Cache-Control": "private, max-age=86400" if is_lasting else "no-store",
            "Content-Type": kind,
            "Content-Length": str(len(body)),
        }
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Keep requests out of the terminal."""


def _answered(sheet: Sheet, sent: Any) -> Question:
    x_px, y_px, radius_px = (int(sent[key]) for key in ("x_px", "y_px", "radius_px"))
    width, height = sheet.photo.size
    is_inside = 0 <= x_px < width and 0 <= y_px < height and 0 < radius_px <= width + height
    if not (is_inside and sent["answer"] in (*ANSWERS, "")):
        raise ValueError("that is no answer about this photo")
    return Question(sheet.photo.path.name, x_px, y_px, radius_px, sent["answer"])
