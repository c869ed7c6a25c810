"""The log of flow commands: `flow.csv`, and `log.json` that describes it."""

import csv
import io
import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.base.parameters import plain_values
from canopy_spray.base.tables import spreadsheet_text
from canopy_spray.geometry.geodesy import LocalFrame
from canopy_spray.spray.controller import Command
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
_ROWS_AT_ONCE = 20_000


def describe(
    folder: Path, settings: ControlSettings, simulated: bool, source: str, notes: Sequence[str] = ()
) -> None:
    description = {
        "format_version": FORMAT_VERSION,
        "values": FLOW_BASIS,
        "simulated": simulated,
        "source": source,
        "notes": list(notes),
        "parameters": plain_values(settings),
    }
    with (folder / "log.json").open("w", encoding="utf-8") as file:
        json.dump(description, file, indent=1)
        file.flush()
        os.fsync(file.fileno())


class RowFormat:
    def __init__(self, nozzles: Sequence[str]) -> None:
        self._names = [_csv_cell(name) for name in nozzles]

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


def _csv_cell(text: str) -> str:
    cell = io.StringIO()
    csv.writer(cell, lineterminator="").writerow([spreadsheet_text(text)])
    return cell.getvalue()


@dataclass(frozen=True, eq=False)
class FlowLog:
    description: dict[str, Any]
    nozzles: list[str]
    stamp_s: Array  # (ticks,)
    columns: dict[str, Array]  # (ticks, nozzles); NaN where empty
    reasons: Array  # (ticks, nozzles) of str


def read_description(folder: Path) -> dict[str, Any]:
    path = folder / "log.json"
    if not (path.is_file() and (folder / "flow.csv").is_file()):
        raise InputError(f"{folder} is no log; give the folder that holds flow.csv and log.json")
    try:
        description: dict[str, Any] = json.loads(path.read_bytes())
        is_newer = description["format_version"] > FORMAT_VERSION
        description["parameters"]["nozzles.names"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged; restore it from a copy") from error
    if is_newer:
        raise InputError(f"{folder} was written by a newer canopy-spray; upgrade to read it")
    return description


def read_parts(folder: Path) -> Iterator[FlowLog]:
    """The log a stretch at a time. A tick that a power cut tore is left out."""
    description = read_description(folder)
    nozzles = description["parameters"]["nozzles.names"]
    path, count = folder / "flow.csv", len(nozzles)
    names = [f",{_csv_cell(name)},".encode() for name in nozzles]
    with path.open("rb") as file:
        if file.readline().rstrip() not in (HEADER.rstrip().encode(), b""):
            raise InputError(f"{path} has been edited or saved again; use the original file")
        ticks = _whole_ticks(file, names)
        while lines := [line for tick in islice(ticks, _ROWS_AT_ONCE // count) for line in tick]:
            text = b"".join(lines).replace(b",,", b",nan,").replace(b",,", b",nan,").decode()
            try:
                numbers = np.loadtxt(io.StringIO(text), delimiter=",", usecols=range(14), ndmin=2)
            except ValueError as error:
                raise InputError(f"{path} is damaged ({error}); use the original file") from error
            stamp_s, *columns = numbers.T.reshape(14, -1, count)
            texts: dict[bytes, str] = {}  # one string a reason, however long the log
            reasons = [
                texts.get(end := line[line.rindex(b",") + 1 :])
                or texts.setdefault(end, end.decode().strip())
                for line in lines
            ]
            yield FlowLog(
                description,
                nozzles,
                stamp_s[:, 0],
                dict(zip(DECIMALS, columns, strict=True)),
                np.array(reasons, object).reshape(-1, count),
            )


def _whole_ticks(lines: Iterator[bytes], names: list[bytes]) -> Iterator[list[bytes]]:
    """The lines of each tick that has every nozzle, with the nozzle's name taken out."""
    tick: list[bytes] = []
    for line in lines:
        if names[len(tick)] not in line:
            tick = []
        stamp, found, rest = line.partition(names[len(tick)])
        if found and rest.count(b",") == len(DECIMALS) and line[-1:] == b"\n" and 0 not in line:
            tick.append(stamp + b"," + rest)
        else:
            tick = []
        if len(tick) == len(names):
            yield tick
            tick = []


def read_log(folder: Path, types: Mapping[str, type] = dict.fromkeys(DECIMALS, float)) -> FlowLog:
    """The columns named, in those types: a day's log has millions of rows."""
    description = read_description(folder)
    nozzles = description["parameters"]["nozzles.names"]
    stamps_s, reasons = [np.zeros(0)], [np.zeros((0, len(nozzles)), object)]
    pieces: dict[str, list[Array]] = {
        name: [np.zeros((0, len(nozzles)), kind)] for name, kind in types.items()
    }
    for part in read_parts(folder):
        stamps_s.append(part.stamp_s.copy())
        reasons.append(part.reasons)
        for name, kind in types.items():
            pieces[name].append(part.columns[name].astype(kind))
    columns = {name: np.concatenate(pieces.pop(name)) for name in types}
    return FlowLog(description, nozzles, np.concatenate(stamps_s), columns, np.concatenate(reasons))
