"""CSV files, as users' spreadsheets save and open them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from canopy_spray.base.errors import InputError
from canopy_spray.base.outputs import replace_file

Headings = Mapping[str, Sequence[str]]  # each column's patterns, best first, of letters alone


class Row(NamedTuple):
    line: int
    cells: dict[str, str]  # by column; empty where the row is short
    overflows: bool  # it has something to the right of the last heading
    others: dict[str, str]  # the user's own columns, by their headings


def read_table(
    path: Path, headings: Headings, is_data: Callable[[list[str]], bool] = lambda _: False
) -> list[Row]:
    """The rows under the first one that holds every heading.

    A table of just these columns needs no headings, if its first row `is_data`.
    """
    unreadable = InputError(
        f"{path} has no columns headed {', '.join(headings)}; add them, and save it as CSV UTF-8"
    )
    # A stray byte in a column of remarks does no harm.
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise unreadable
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise unreadable from error
        lines = [line for line in lines if any(line[1])]
        for number, (_, heading) in enumerate(lines):
            if places := _column_places(path, heading, headings):
                body = (line for line in lines[number + 1 :] if line[1] != heading)
                return [_row(*line, places, heading) for line in body]
        if {len(cells) for _, cells in lines} == {len(headings)} and is_data(lines[0][1]):
            places = {column: place for place, column in enumerate(headings)}
            return [_row(*line, places, list(places)) for line in lines]
    raise unreadable


def _column_places(path: Path, cells: list[str], headings: Headings) -> dict[str, int]:
    """Empty unless the cells hold every heading."""
    words = [re.sub("[^a-z]", "", cell.casefold()) for cell in cells]
    found = {}
    for column, patterns in headings.items():
        matches = ([n for n, word in enumerate(words) if re.fullmatch(p, word)] for p in patterns)
        found[column] = next(filter(None, matches), [])
    if not all(found.values()):
        return {}
    if twice := [column for column, places in found.items() if len(places) > 1]:
        raise InputError(f"{path} has two columns for {twice[0]}; keep one, and use more rows")
    return {column: places[0] for column, places in found.items()}


def _row(line: int, cells: list[str], places: dict[str, int], heading: list[str]) -> Row:
    padded = cells + [""] * len(heading)
    wanted = {name: padded[place] for name, place in places.items()}
    others = {name: padded[at] for at, name in enumerate(heading) if at not in places.values()}
    return Row(line, wanted, any(padded[len(heading) :]), others)


def write_table(
    path: Path, header: Iterable[str], rows: Iterable[Iterable[object]], for_excel: bool = False
) -> None:
    """Without the byte-order mark that `for_excel` adds, Excel garbles accents."""
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(header)
    table.writerows(rows)
    replace_file(path, text.getvalue().encode("utf-8-sig" if for_excel else "utf-8", "replace"))


def spreadsheet_text(text: str) -> str:
    """A user's text for a CSV cell, such that a spreadsheet does not run it as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
