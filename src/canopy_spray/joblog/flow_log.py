"""The log of flow commands: `flow.csv`, and `log.json` that describes it."""

import csv
import hashlib
import io
import json
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.base.outputs import replace_file
from canopy_spray.base.parameters import plain_values
from canopy_spray.base.tables import spreadsheet_text
from canopy_spray.canopy.settings import CameraSettings
from canopy_spray.geometry.geodesy import LocalFrame
from canopy_spray.joblog.cells import Cells
from canopy_spray.joblog.damage import is_spoilt
from canopy_spray.spray.controller import Command
from canopy_spray.spray.reasons import Reason
from canopy_spray.spray.settings import ControlSettings

FORMAT_VERSION = 1
FLOW_BASIS = "commanded, not measured"
DECIMALS = {
    "flow_l_min": 4,
    "duty": 3,
    "wanted_l_min": 4,
    "blanket_l_min": 4,
    "cover": 2,
    "speed_m_s": 2,
    "x_m": 2,
    "y_m": 2,
    "z_m": 2,
    "latitude_deg": 7,
    "longitude_deg": 7,
    "course_deg": 1,
    "tank_l": 3,
}
HEADER = ",".join(["stamp_s", "nozzle", *DECIMALS, "reason"]) + "\n"
_NUMBERS = ",".join(f"%.{decimals}f" for decimals in DECIMALS.values())
GAP_S = 0.6  # the valve outputs close by themselves after this much silence
PARKED_EVERY_S = 5.0  # how often the live log writes a tick while the sprayer is parked and held
_BYTES_AT_ONCE = 2**21
_LONGEST_REASON = 40
_UNREAD = ("duty", "z_m")  # by anything but read_log


def describe(
    folder: Path,
    settings: ControlSettings,
    simulated: bool,
    source: str,
    notes: Sequence[str] = (),
    cameras: Mapping[str, object] | None = None,
) -> None:
    """`cameras` is from `describe_cameras`."""
    description = {
        "format_version": FORMAT_VERSION,
        "values": FLOW_BASIS,
        "counts_valve_lags": True,  # a record that was filed from an older log must not change
        "simulated": simulated,
        "source": source,
        "notes": list(notes),
        "parameters": plain_values(settings),
        "cameras": cameras or {},
    }
    write_description(folder, description)


def write_description(folder: Path, description: Mapping[str, object]) -> None:
    replace_file(folder / "log.json", json.dumps(description, indent=1).encode())


def describe_cameras(cameras: Mapping[str, CameraSettings]) -> dict[str, object]:
    """Each camera's parameters, and what tells its model from any other."""
    return {
        name: {"model": _identity(settings), "parameters": plain_values(settings)}
        for name, settings in cameras.items()
    }


def _identity(settings: CameraSettings) -> dict[str, str | None]:
    path = settings.model or settings.channels
    return {
        "name": settings.model.name if settings.model else settings.method,
        "sha256": hashlib.sha256(path.read_bytes()).hexdigest()
        if path and path.is_file()
        else None,
    }


class RowFormat:
    def __init__(self, nozzles: Sequence[str]) -> None:
        self._names = [csv_cell(name) for name in nozzles]

    def rows(self, command: Command, frame: LocalFrame | None) -> str:
        """One tick's lines. What is not known is left empty."""
        table = np.full((len(DECIMALS), len(self._names)), np.nan)
        # Rounding up could log more than a nozzle's maximum.
        table[0] = np.floor(command.flow_l_min * 1e4 + 1e-6) / 1e4
        table[2] = np.floor(command.wanted_l_min * 1e4 + 1e-6) / 1e4
        table[1], table[3], table[12] = command.duty, 0, command.tank_l
        if spot := command.spot:
            table[3:6] = spot.blanket_l_min, spot.cover, spot.speed_m_s
            table[6:9] = spot.odom_m.real, spot.odom_m.imag, spot.height_m
            table[11] = math.degrees(math.atan2(spot.forward.real, spot.forward.imag)) % 360
            if frame and spot.field_m is not None:
                table[9:11] = frame.to_degrees(spot.field_m)
        stamp = f"{command.stamp_s:.3f}"
        return "".join(
            f"{stamp},{name},{(_NUMBERS % tuple(numbers)).replace('nan', '')},{reason or ''}\n"
            for name, numbers, reason in zip(
                self._names, table.T.tolist(), command.reasons, strict=True
            )
        )


def csv_cell(text: str) -> str:
    cell = io.StringIO()
    csv.writer(cell, lineterminator="").writerow([spreadsheet_text(text)])
    return cell.getvalue()


@dataclass(frozen=True, eq=False)
class FlowLog:
    description: dict[str, Any]
    nozzles: list[str]
    stamp_s: Array  # (ticks,)
    columns: dict[str, Array]  # (ticks, nozzles); NaN where empty
    reason_codes: Array  # (ticks, nozzles) places in `reason_names`; 0 where flow is not held
    reason_names: list[str]  # the parts of one log share it
    lines_lost: int

    @property
    def reasons(self) -> Array:
        return np.asarray(np.array(self.reason_names, object)[self.reason_codes])


def read_description(folder: Path) -> dict[str, Any]:
    path = folder / "log.json"
    if not (path.is_file() and (folder / "flow.csv").is_file()):
        raise InputError(f"{folder} is no log; give the folder that holds flow.csv and log.json")
    try:
        description: dict[str, Any] = json.loads(path.read_bytes())
        is_newer = description["format_version"] > FORMAT_VERSION
        description["parameters"]["nozzles.names"][0]
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is damaged; restore it from a copy") from error
    if is_newer:
        raise InputError(f"{folder} was written by a newer canopy-spray; upgrade to read it")
    return description


def read_parts(
    folder: Path, description: dict[str, Any], start: int = 0, unread: Collection[str] = _UNREAD
) -> Iterator[FlowLog]:
    """The log a stretch at a time, from the first line at or after byte `start`.

    A tick that is torn or spoilt is left out, so a part may be empty.
    """
    nozzles = description["parameters"]["nozzles.names"]
    reason_names = ["", *(reason.name for reason in Reason)]
    with (folder / "flow.csv").open("rb") as file:
        _skip_header(file)
        if start > file.tell():
            file.seek(start - 1)
            file.readline()
        while lines := file.read(_BYTES_AT_ONCE):
            lines += _rest_of_tick(file, nozzles)
            lines = lines.replace(b"\r\n", b"\n") if b"\r" in lines else lines
            yield _parse(lines, description, reason_names, unread)


def check_header(folder: Path) -> None:
    with (folder / "flow.csv").open("rb") as file:
        _skip_header(file)


def _skip_header(file: BinaryIO) -> None:
    """One byte of it may be wrong, missing or extra."""
    header, head = HEADER.encode(), file.read(len(HEADER) + 2)
    same = max(count for count in range(len(header) + 1) if head.startswith(header[:count]))
    if same in (len(header), len(head)):  # a power cut can leave half a header and no more
        file.seek(same)
        return
    for in_header, in_file in ((1, 1), (0, 1), (1, 0)):
        if head[same + in_file :].startswith(header[same + in_header :]):
            file.seek(len(header) - in_header + in_file + head[len(header) :].startswith(b"\n"))
            return
    raise InputError(f"{file.name} has been edited or saved again; use the original file")


def _rest_of_tick(file: BinaryIO, nozzles: Sequence[str]) -> bytes:
    last_name, lines = f",{csv_cell(nozzles[-1])},".encode(), [file.readline(_BYTES_AT_ONCE)]
    while last_name not in lines[-1] and len(lines) <= 2 * len(nozzles):
        lines.append(file.readline(_BYTES_AT_ONCE))
    return b"".join(lines)


def _parse(
    lines: bytes, description: dict[str, Any], reason_names: list[str], unread: Collection[str]
) -> FlowLog:
    nozzles = description["parameters"]["nozzles.names"]
    names = [csv_cell(name).encode() for name in nozzles]
    cells = Cells(lines, len(DECIMALS) + 3, max(_LONGEST_REASON, *map(len, names)) + 1)
    nozzle = _places(cells.words(1), names)
    rows = np.flatnonzero(nozzle[: max(len(nozzle) - len(names) + 1, 0)] == 0)
    rows = rows[:, None] + np.arange(len(names))
    rows = rows[(nozzle[rows] == np.arange(len(names))).all(axis=1)]
    codes = _reason_codes(cells.words(len(DECIMALS) + 2), reason_names)[rows]
    columns = {"stamp_s": cells.numbers(0, 3)[rows]}
    for column, (name, decimals) in enumerate(DECIMALS.items(), 2):
        if name not in unread:
            columns[name] = cells.numbers(column, decimals)[rows]
    with np.errstate(invalid="ignore"):
        spoilt = is_spoilt(columns, codes > 0, description["parameters"]) | (codes < 0).any(axis=1)
    if spoilt.any():
        columns, codes = {name: one[~spoilt] for name, one in columns.items()}, codes[~spoilt]
    stamp_s, lost = columns.pop("stamp_s")[:, 0].copy(), cells.lines - codes.size
    return FlowLog(description, nozzles, stamp_s, columns, codes, reason_names, lost)


def _places(words: Array, known: Sequence[bytes]) -> Array:
    """Where each word is among the known ones, or -1."""
    table = np.array(known)
    order = table.argsort()
    found = order[np.searchsorted(table[order], words).clip(max=len(known) - 1)]
    return np.where(table[found] == words, found, -1)


def _reason_codes(words: Array, names: list[str]) -> Array:
    """An unknown name that recurs is a later version's, and is added to `names`."""
    codes, held = np.zeros(len(words), np.int16), np.flatnonzero(words != b"")
    codes[held] = _places(words[held], [name.encode() for name in names])
    for word, count in zip(*np.unique(words[codes < 0], return_counts=True), strict=True):
        if count > 2 and re.fullmatch(b"[a-z_]+", word):
            codes[words == word] = len(names)
            names.append(word.decode())
    return codes


def read_log(folder: Path) -> FlowLog:
    """The whole log in memory. A day's has millions of rows, and is better read in parts."""
    description = read_description(folder)
    parts = [_parse(b"", description, [""], ()), *read_parts(folder, description, unread=())]
    return FlowLog(
        description,
        parts[0].nozzles,
        np.concatenate([part.stamp_s for part in parts]),
        {name: np.concatenate([part.columns[name] for part in parts]) for name in DECIMALS},
        np.concatenate([part.reason_codes for part in parts]),
        parts[-1].reason_names,
        sum(part.lines_lost for part in parts),
    )
