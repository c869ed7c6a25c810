"""The catch test's table, as a spreadsheet saves it: how much each nozzle gave at each duty."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from canopy_spray.arrays import Array
from canopy_spray.errors import InputError, suggest
from canopy_spray.outputs import spreadsheet_text

COLUMNS = ("nozzle", "duty", "seconds", "millilitres")
HEADINGS = {  # by their letters alone
    "nozzle": "nozzle|nozzles|name|nozzlename",
    "duty": "duty(cycle)?(percent|pct)?",
    "seconds": "seconds|(time|duration)(s|sec|seconds)",
    "millilitres": "(volume|caught|catch)?(ml|millilit(re|er)s)",
}
UNITS = {"duty": "%", "seconds": "s", "millilitres": "ml"}
MAX_BYTES = 1_000_000
MAX_FLOW_L_MIN = 200.0
JUG_ERROR = 0.05


def write_blank_table(path: Path, steps: Sequence[tuple[str, float]], seconds: float) -> None:
    """A row for each (nozzle, duty), with the catch left to fill in."""
    with path.open("x", newline="", encoding="utf-8-sig") as file:
        rows = [(spreadsheet_text(name), f"{duty:g}", f"{seconds:g}", "") for name, duty in steps]
        csv.writer(file).writerows([COLUMNS, *rows])


def read_catch_table(path: Path, nozzles: Sequence[str]) -> list[tuple[Array, Array]]:
    """For each nozzle, rising duties and the L/min at them, which rise from zero."""
    try:
        flows = _flows_by_duty(list(_rows(path)), nozzles)
        return [_rising_points(name, flows[name]) for name in nozzles]
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from error


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Line numbers and cells, from under the first row that holds every heading."""
    if not path.is_file():
        raise InputError("there is no such file; `canopy-spray nozzles test --out` writes one")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"a catch test is at most {MAX_BYTES:,} bytes; name the right file")
    lines = path.read_text(encoding="utf-8-sig", errors="replace").replace("\0", "�").splitlines()
    for delimiter in ",;\t|":
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        for heading in reader:
            if places := _column_places(heading):
                break
        else:
            continue
        for cells in reader:
            padded = [cell.strip() for cell in cells] + [""] * len(heading)
            row = {column: padded[place] for column, place in places.items()}
            if not any(row[column] for column in UNITS) or _column_places(cells):
                continue
            if any(padded[len(heading) :]):
                raise InputError(
                    f"line {reader.line_num} has more cells than headings; write numbers "
                    "with a decimal point and no separator of thousands"
                )
            yield reader.line_num, row
        return
    raise InputError(f"no row has the headings {', '.join(COLUMNS)}; add them, save as CSV UTF-8")


def _column_places(cells: Sequence[str]) -> dict[str, int] | None:
    letters = [re.sub("[^a-z]", "", cell.lower()) for cell in cells]
    found = {
        column: [place for place, word in enumerate(letters) if re.fullmatch(pattern, word)]
        for column, pattern in HEADINGS.items()
    }
    if not all(found.values()):
        return None
    for column, places in found.items():
        if len(places) > 1:
            raise InputError(f"two columns hold {column}; give a repeated catch its own row")
    return {column: places[0] for column, places in found.items()}


def _number(row: dict[str, str], column: str, line: int) -> float:
    text = row[column].lower().removesuffix(UNITS[column]).strip()
    text = re.sub(r"(?<=\d)[\s'’](?=\d{3}\b)", "", text)
    where = f"line {line}: {column} is {row[column]!r}"
    if column == "millilitres" and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        raise InputError(f"{where}, which reads two ways; write whole millilitres, as in 1200")
    if not re.fullmatch(r"\+?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?", text):
        raise InputError(f"{where}; write a plain number, zero or more")
    return float(text.replace(",", "."))


def _duties(rows: Sequence[tuple[int, dict[str, str]]]) -> list[float]:
    """A column that goes past 1 is in per cent."""
    numbers = [_number(row, "duty", line) for line, row in rows]
    marked = [row["duty"].endswith("%") for _, row in rows]
    in_percent = any(number > 1 and not mark for number, mark in zip(numbers, marked, strict=True))
    duties = []
    for (line, row), number, mark in zip(rows, numbers, marked, strict=True):
        if number > 100 or (in_percent and not mark and 0 < number < 2):
            raise InputError(
                f"line {line}: duty is {row['duty']!r}; write all from 0 to 1, or all in per cent"
            )
        duties.append(number / 100 if mark or in_percent else number)
    return duties


def _flows_by_duty(
    rows: Sequence[tuple[int, dict[str, str]]], nozzles: Sequence[str]
) -> dict[str, dict[float, list[float]]]:
    flows: dict[str, dict[float, list[float]]] = {name: defaultdict(list) for name in nozzles}
    spellings = {name.casefold(): name for name in nozzles}
    spellings |= {spelt: name for name in nozzles for spelt in (name, spreadsheet_text(name))}
    names = []
    for line, row in rows:
        spelt = row["nozzle"]
        name = spellings.get(spelt) or spellings.get(spelt.casefold())
        if name is None:
            raise InputError(f"line {line}: unknown nozzle {spelt!r}; {suggest(spelt, nozzles)}")
        names.append(name)
    for (line, row), name, duty in zip(rows, names, _duties(rows), strict=True):
        seconds, millilitres = _number(row, "seconds", line), _number(row, "millilitres", line)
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
