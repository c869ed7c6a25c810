"""The catch test's table, as a spreadsheet saves it: how much each nozzle gave at each duty."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError, check_size, suggest
from canopy_spray.base.tables import Row, read_table, spreadsheet_text, write_table

HEADINGS = {
    "nozzle": ["nozzle|nozzles|name|nozzlename"],
    "duty": ["duty(cycle)?(percent|pct)?"],
    "seconds": ["seconds|(time|duration)(s|sec|seconds)"],
    "millilitres": ["(volume|caught|catch)?(ml|millilit(re|er)s)"],
}
UNITS = {"duty": "%", "seconds": "s", "millilitres": "ml"}
MAX_BYTES = 1_000_000
MAX_FLOW_L_MIN = 200.0
JUG_ERROR = 0.05


def write_blank_table(path: Path, steps: Sequence[tuple[str, float]], seconds: float) -> None:
    """A row for each (nozzle, duty), with the catch left to fill in."""
    rows = ((spreadsheet_text(name), f"{duty:g}", f"{seconds:g}", "") for name, duty in steps)
    write_table(path, HEADINGS, rows, for_excel=True)


def read_catch_table(path: Path, nozzles: Sequence[str]) -> list[tuple[Array, Array]]:
    """For each nozzle, rising duties and the L/min at them, which rise from zero."""
    if not path.is_file():
        raise InputError(f"{path}: no such file; `canopy-spray nozzles test --out` writes one")
    check_size(path, MAX_BYTES, "name the catch test's table")
    rows = [row for row in read_table(path, HEADINGS) if any(map(row.cells.get, UNITS))]
    try:
        flows = _flows_by_duty(rows, nozzles)
        return [_rising_points(name, flows[name]) for name in nozzles]
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _number(row: Row, column: str) -> float:
    if row.overflows:
        raise InputError(
            f"line {row.line} has more cells than headings; write numbers with a decimal point "
            "and no separator of thousands"
        )
    text = row.cells[column].lower().removesuffix(UNITS[column]).strip()
    text = re.sub(r"(?<=\d)[\s'’](?=\d{3}\b)", "", text)
    where = f"line {row.line}: {column} is {row.cells[column]!r}"
    if column == "millilitres" and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        raise InputError(f"{where}, which reads two ways; write whole millilitres, as in 1200")
    if not re.fullmatch(r"\+?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?", text):
        raise InputError(f"{where}; write a plain number, zero or more")
    return float(text.replace(",", "."))


def _duties(rows: Sequence[Row]) -> list[float]:
    """A column that goes past 1 is in per cent."""
    numbers = [_number(row, "duty") for row in rows]
    marked = [row.cells["duty"].endswith("%") for row in rows]
    in_percent = any(number > 1 and not mark for number, mark in zip(numbers, marked, strict=True))
    duties = []
    for (line, row, *_), number, mark in zip(rows, numbers, marked, strict=True):
        if number > 100 or (in_percent and not mark and 0 < number < 2):
            raise InputError(
                f"line {line}: duty is {row['duty']!r}; write all from 0 to 1, or all in per cent"
            )
        duties.append(number / 100 if mark or in_percent else number)
    return duties


def _flows_by_duty(
    rows: Sequence[Row], nozzles: Sequence[str]
) -> dict[str, dict[float, list[float]]]:
    flows: dict[str, dict[float, list[float]]] = {name: defaultdict(list) for name in nozzles}
    spellings = {name.casefold(): name for name in nozzles}
    spellings |= {spelt: name for name in nozzles for spelt in (name, spreadsheet_text(name))}
    names = []
    for line, cells, *_ in rows:  # first, since a row of totals would make the duties look wrong
        spelt = cells["nozzle"]
        if not (name := spellings.get(spelt) or spellings.get(spelt.casefold())):
            raise InputError(f"line {line}: unknown nozzle {spelt!r}; {suggest(spelt, nozzles)}")
        names.append(name)
    for row, name, duty in zip(rows, names, _duties(rows), strict=True):
        line = row.line
        seconds, millilitres = _number(row, "seconds"), _number(row, "millilitres")
        if seconds == 0 or millilitres * 0.06 / seconds > MAX_FLOW_L_MIN:
            raise InputError(f"line {line} gives over {MAX_FLOW_L_MIN:g} L/min; check its units")
        if duty == 0 and millilitres > 0:
            raise InputError(f"line {line}: {name} flows while closed; mend the valve, test again")
        flows[name][duty].append(millilitres * 0.06 / seconds)
    return flows


def _rising_points(name: str, catches: dict[float, list[float]]) -> tuple[Array, Array]:
    duties, flows = [0.0], [0.0]
    for duty in sorted(catches):
        flow = float(np.mean(catches[duty]))
        if flow > flows[-1]:
            duties.append(duty)
            flows.append(flow)
        elif flows[-1] == 0:
            duties[0] = duty  # The valve has not begun to open.
        elif flow < flows[-1] * (1 - JUG_ERROR):
            raise InputError(
                f"{name} gave less at duty {duty:g} than at {duties[-1]:g}; catch both again"
            )
    if len(flows) == 1:
        raise InputError(f"no row gives a catch for nozzle {name}; test it, and add its rows")
    return np.array(duties), np.array(flows)
