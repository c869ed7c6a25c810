"""The labelling page's server. It answers this computer only, and writes for its own page only."""

import json
import re
import shlex
import socketserver
import subprocess
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from canopy_spray.base.errors import InputError
from canopy_spray.segmentation.base import VIEWS
from canopy_spray.segmentation.overlay import draw_overlay
from canopy_spray.teaching.labelling.workspace import BRUSHES, Frame, StaleError, Workspace

MAX_REQUEST_BYTES = 5_000_000
_PAINT_RGB = {"canopy": (0, 229, 255), "background": (255, 138, 0)}
_FILES = {
    "/": ("label.html", "text/html"),
    "/label.js": ("label.js", "text/javascript"),
    "/label.css": ("label.css", "text/css"),
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def teach_command(folder: Path, view: str) -> str:
    words = ["canopy-spray", "teach", str(folder), "--view", view, "--out", "model.npz"]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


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
        self.hosts = [f"{name}:{self.server_address[1]}" for name in ("127.0.0.1", "localhost")]
        self.url = f"http://{self.hosts[0]}/"

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], ConnectionError):  # a tab that was closed
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: LabelServer
    timeout = 60

    def do_GET(self) -> None:
        if self._turn_away_strangers():
            return
        path = self.path.partition("?")[0]
        if path in _FILES:
            name, kind = _FILES[path]
            self._send(Path(__file__).with_name(name).read_bytes(), f"{kind}; charset=utf-8")
        elif path == "/state":
            self._send_json(_state(self.server.workspace))
        elif frame := self._frame_in(path, r"/(photo\.jpg|result\.jpg|earlier\.png)"):
            self._send(*_picture(frame, Path(path).stem))
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such page.")

    def do_POST(self) -> None:
        if self._turn_away_strangers():
            return
        length = self.headers.get("Content-Length", "")
        # Another site's form cannot send this type without asking first, and we never agree.
        if self.headers.get_content_type() != "application/json":
            self._refuse(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send JSON.")
        elif not length.isdecimal() or int(length[:12]) > MAX_REQUEST_BYTES:
            advice = "Too many strokes. Finish, and start the command again to go on."
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, advice)
        else:
            self._answer(self.rfile.read(int(length)))

    def _answer(self, body: bytes) -> None:
        try:
            self._act(json.loads(body))
        except StaleError:
            advice = "This frame was changed in another tab. Reload the page to go on."
            self._refuse(HTTPStatus.CONFLICT, advice)
        except InputError as error:
            self._refuse(HTTPStatus.UNPROCESSABLE_ENTITY, str(error))
        except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
            self._refuse(HTTPStatus.BAD_REQUEST, "The request makes no sense. Reload the page.")
        except OSError as error:
            advice = f"Cannot write to the folder ({error.strerror}). Check the disk."
            self._refuse(HTTPStatus.INSUFFICIENT_STORAGE, advice)

    def _act(self, sent: Any) -> None:
        workspace = self.server.workspace
        if frame := self._frame_in(self.path, "/strokes"):
            with workspace.saving:
                frame.save(list(sent["strokes"]), sent["revision"])
                self._send_json({"revision": frame.revision})
        elif self.path == "/teach" and sent["view"] in VIEWS:
            workspace.teach(sent["view"])
            self._send_json({})
        elif self.path == "/finish" and sent["view"] in VIEWS:
            workspace.view = sent["view"]
            self._send_json({"command": teach_command(workspace.folder, workspace.view)})
            self.server.shutdown()
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such action.")

    def _turn_away_strangers(self) -> bool:
        """Any site can aim a request at this port, but it cannot forge Host or Origin."""
        host = self.headers.get("Host")
        own_origin = f"http://{host}"
        if host in self.server.hosts and self.headers.get("Origin", own_origin) == own_origin:
            return False
        self._refuse(HTTPStatus.FORBIDDEN, f"Open {self.server.url} on this computer.")
        return True

    def _frame_in(self, path: str, ending: str) -> Frame | None:
        frames = self.server.workspace.frames
        found = re.fullmatch(rf"/frames/([0-9]{{1,4}}){ending}", path)
        return frames[int(found[1])] if found and int(found[1]) < len(frames) else None

    def _refuse(self, status: HTTPStatus, problem: str) -> None:
        self._send_json({"problem": problem}, status)

    def _send_json(self, content: object, status: HTTPStatus = HTTPStatus.OK) -> None:
        self._send(json.dumps(content).encode(), "application/json", status)

    def _send(self, body: bytes, kind: str, status: HTTPStatus = HTTPStatus.OK) -> None:
        self.send_response(status)
        headers = _HEADERS | {"Content-Type": kind, "Content-Length": str(len(body))}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Keep requests out of the terminal."""


def _state(workspace: Workspace) -> dict[str, Any]:
    with workspace.saving:
        frames = [
            {"name": frame.name, "strokes": frame.strokes, "revision": frame.revision}
            for frame in workspace.frames
        ]
    taught = workspace.frames[-1].result is not None
    return {"frames": frames, "view": workspace.view, "taught": taught, "paints": _PAINT_RGB}


def _picture(frame: Frame, name: str) -> tuple[bytes, str]:
    if name == "earlier":
        colours = np.zeros((256, 4), np.uint8)
        for brush, rgb in _PAINT_RGB.items():
            colours[BRUSHES[brush]] = (*rgb[::-1], 255)
        return cv2.imencode(".png", colours[frame.shown_earlier])[1].tobytes(), "image/png"
    picture = frame.shown
    if name == "result" and frame.result is not None:
        picture = draw_overlay(picture, frame.result)
    return cv2.imencode(".jpg", picture)[1].tobytes(), "image/jpeg"
