"""`meter.csv`: what the flow meters counted, beside what was commanded in the same time.

It corrects the commanded litres, so for time without a row the command stands.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.joblog.flow_log import FLOW_BASIS, csv_cell
from canopy_spray.spray.controller import Command
from canopy_spray.spray.flow_meters import LACKING, TOTAL

FILE = "meter.csv"
_HEADER = "stamp_s,meter,measured_l,commanded_l,fault\n"
_ROW = np.dtype(
    [
        ("stamp_s", float),
        ("nozzle", int),
        ("measured_l", float),
        ("commanded_l", float),
        ("lacks", bool),
    ]
)
EVERY_NOZZLE = -1
_ALL_OF_IT = 0.98


def meter_rows(command: Command) -> str:
    return "".join(
        f"{command.stamp_s:.3f},{csv_cell(name)},{measured_l:.6f},{commanded_l:.6f},{fault}\n"
        for name, measured_l, commanded_l, fault in command.metered
    )


def append_rows(folder: Path, rows: str) -> None:
    if rows:
        with (folder / FILE).open("a+b") as file:
            size = file.tell()
            file.seek(max(size - 1, 0))
            after_torn_line = "" if file.read(1) == b"\n" else "\n"
            file.write(((after_torn_line if size else _HEADER) + rows).encode())


@dataclass(frozen=True)
class Metered:
    rows: Array

    @classmethod
    def read(cls, folder: Path, nozzles: Sequence[str], is_total: bool) -> "Metered":
        places = {csv_cell(name): place for place, name in enumerate(nozzles)}
        rows = _rows(folder / FILE, {TOTAL: EVERY_NOZZLE} if is_total else places)
        return cls(np.array(list(rows), _ROW))

    def between(self, from_s: float, to_s: float) -> "Metered":
        return Metered(self.rows[(from_s <= self.rows["stamp_s"]) & (self.rows["stamp_s"] < to_s)])

    def litres(self, commanded_l: float) -> float:
        """What flowed, of a time in which so much was commanded."""
        surplus_l = self.rows["measured_l"].sum() - self.rows["commanded_l"].sum()
        return max(commanded_l + float(surplus_l), 0.0)

    def basis(self, commanded_l: float) -> str:
        if not len(self.rows):
            return FLOW_BASIS
        share = self.rows["commanded_l"].sum() / commanded_l if commanded_l else 1.0
        return "measured" if share > _ALL_OF_IT else f"{share:.0%} measured, the rest commanded"

    def lacking_s(self, nozzle: int) -> Array:
        """The stamps at which it had been getting too little."""
        is_its = np.isin(self.rows["nozzle"], [nozzle, EVERY_NOZZLE])
        return np.sort(self.rows["stamp_s"][is_its & self.rows["lacks"]])


def _rows(path: Path, places: dict[str, int]) -> Iterator[tuple[float, int, float, float, bool]]:
    """A line that is torn or spoilt is left out."""
    if not path.is_file():
        return
    with path.open(encoding="utf-8", errors="replace") as file:
        for line in file:
            with suppress(ValueError, KeyError):
                stamp, rest = line.split(",", 1)
                name, measured, commanded, fault = rest.rsplit(",", 3)
                stamp_s, measured_l, commanded_l = map(float, (stamp, measured, commanded))
                if math.isfinite(stamp_s) and 0 <= measured_l < 200 and 0 <= commanded_l < 200:
                    yield stamp_s, places[name], measured_l, commanded_l, fault.strip() in LACKING
