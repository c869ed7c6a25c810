"""A grower's verdict on each tree, from a CSV file as a spreadsheet saves it."""

import re
import unicodedata
from pathlib import Path

from canopy_spray.base.errors import InputError, check_size
from canopy_spray.base.tables import read_table

MAX_FILE_BYTES = 5_000_000
HEADINGS = {
    "tree": ("tree", "treeid", "treename", "treeno", "treenumber", "id", "name"),
    "label": ("label", "pruning", "verdict", "quality", "class", "good"),
}
_IS_GOOD = {"1": True, "+1": True, "good": True, "0": False, "-1": False, "bad": False}


def tree_key(name: str) -> str:
    """One spelling for a name that a spreadsheet or a file system may have rewritten."""
    text = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).lstrip("'")
    number = re.fullmatch(r"0*(\d+)([.,]0+)?", text)
    return number[1] if number else text


def read_labels(path: Path) -> dict[str, bool]:
    """Whether each tree is well pruned, by `tree_key`. A tree with an empty label is left out."""
    check_size(path, MAX_FILE_BYTES, "keep one row a tree")
    labels: dict[str, bool] = {}
    words = set()
    for line, cells, *_ in read_table(path, HEADINGS, lambda row: _word(row[1]) in _IS_GOOD):
        name, word = cells["tree"], cells["label"]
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
