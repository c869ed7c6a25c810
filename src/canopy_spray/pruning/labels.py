"""A grower's verdict on each tree, from a CSV file as a spreadsheet saves it."""

import csv
import io
import re
import unicodedata
from pathlib import Path

from canopy_spray.errors import InputError

MAX_FILE_BYTES = 5_000_000
TREE_HEADINGS = ("tree", "treeid", "treename", "treeno", "treenumber", "id", "name")
LABEL_HEADINGS = ("label", "pruning", "verdict", "quality", "class", "good")
_IS_GOOD = {"1": True, "+1": True, "good": True, "0": False, "-1": False, "bad": False}

Row = tuple[int, list[str]]  # the line's number, and its cells


def tree_key(name: str) -> str:
    """One spelling for a name that a spreadsheet or a file system may have rewritten."""
    text = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).lstrip("'")
    number = re.fullmatch(r"0*(\d+)([.,]0+)?", text)
    return number[1] if number else text


def read_labels(path: Path) -> dict[str, bool]:
    """Whether each tree is well pruned, by `tree_key`. A tree with an empty label is left out."""
    rows, tree_column, label_column = _table(path)
    labels: dict[str, bool] = {}
    words = set()
    for line, cells in rows:
        name, word = (cells[i] if i < len(cells) else "" for i in (tree_column, label_column))
        if not word:
            continue
        if _word(word) not in _IS_GOOD:
            raise InputError(
                f"{path} line {line} has the label {word!r}; write good or bad, 1 or 0, or 1 or -1"
            )
        if not name:
            raise InputError(f"{path} line {line} has a label but no tree; name the tree")
        words.add(_word(word))
        is_good = _IS_GOOD[_word(word)]
        if labels.setdefault(tree_key(name), is_good) != is_good:
            raise InputError(f"{path} line {line} makes {name} both good and bad; keep one label")
    if {"0", "-1"} <= words:
        raise InputError(f"{path} has both 0 and -1 as labels; use one of them for a bad tree")
    return labels


def _word(cell: str) -> str:
    return re.sub(r"[.,]0+$", "", tree_key(re.sub("[−–]", "-", cell)))


def _table(path: Path) -> tuple[list[Row], int, int]:
    """The rows under the headings, and the columns of the tree and of the label."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_FILE_BYTES // 10**6} MB; keep one row a tree")
    unreadable = InputError(
        f"{path} has no columns headed tree and label; add them, and save it as CSV UTF-8"
    )
    # A stray byte in a column of remarks does no harm.
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise unreadable
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise unreadable from error
        rows = [row for row in rows if any(row[1])]
        for number, (_, cells) in enumerate(rows):
            headings = [re.sub(r"[\W_]", "", cell.casefold()) for cell in cells]
            trees, labels = (
                [i for name in names for i, heading in enumerate(headings) if heading == name]
                for names in (TREE_HEADINGS, LABEL_HEADINGS)
            )
            if trees and labels:
                if headings.count(headings[labels[0]]) > 1:
                    raise InputError(f"{path} has two columns headed {cells[labels[0]]}; keep one")
                return [row for row in rows[number + 1 :] if row[1] != cells], trees[0], labels[0]
        if rows and all(len(cells) == 2 for _, cells in rows) and _word(rows[0][1][1]) in _IS_GOOD:
            return rows, 0, 1  # two bare columns need no headings
    raise unreadable
