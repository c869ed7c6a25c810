"""One user of a MAVLink link at a time.

A second would steal the first one's replies. So the user leaves its checks in the lock file,
where the preflight check can read them without touching the link.
"""

import fcntl
import hashlib
import json
import os
import tempfile
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from canopy_spray.base.checks import CheckResult
from canopy_spray.base.errors import InputError
from canopy_spray.valves.settings import MavlinkSettings


class LinkInUseError(InputError):
    pass


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _path(settings: MavlinkSettings) -> Path:
    return Path(tempfile.gettempdir(), f"canopy-spray-{os.getuid()}-{_digest(settings.link)}")


def _wiring(settings: MavlinkSettings) -> str:
    """All that the checks depend on."""
    outputs = (settings.outputs, settings.channels, settings.spans_us)
    return repr((settings.autopilot, settings.system_id, outputs))


class LinkClaim:
    def __init__(self, settings: MavlinkSettings) -> None:
        self._wiring = _wiring(settings)
        self._file = os.open(_path(settings), os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.release()
            raise LinkInUseError(
                f"another valve output or check is using {settings.link}; stop it first"
            ) from None
        os.ftruncate(self._file, 0)

    def post(self, checks: list[CheckResult]) -> None:
        posted = {"wiring": self._wiring, "checks": [asdict(check) for check in checks]}
        with suppress(OSError):  # A full disk must not stop the valves.
            os.ftruncate(self._file, os.pwrite(self._file, json.dumps(posted).encode(), 0))

    def release(self) -> None:
        os.close(self._file)


def posted_checks(settings: MavlinkSettings) -> list[CheckResult]:
    """What the link's present user found; none if it has yet to say."""
    try:
        posted = json.loads(_path(settings).read_text())
    except ValueError:
        return []
    if posted["wiring"] != _wiring(settings):
        detail = "the running output has other settings than this file"
        return [CheckResult(False, "valve output", detail, "restart it with this file")]
    return [CheckResult(**check) for check in posted["checks"]]
