"""`unlogged.json`: what was sprayed while `flow.csv` could not be written.

The file keeps one size and is written in place, so a full disk has room for it.
"""

import json
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

_SIZE = 4096
_MOST = 40


class Unlogged(NamedTuple):
    from_s: float  # the stamp of the last tick that was written
    to_s: float
    litres: float
    tank_l: float | None  # at `to_s`


def write_unlogged(folder: Path, spells: Sequence[Unlogged]) -> None:
    # What does not fit is the least of them.
    kept = sorted(sorted(spells, key=lambda spell: -spell.litres)[:_MOST])
    rows = [[one if one is None else round(one, 4) for one in spell] for spell in kept]
    descriptor = os.open(folder / "unlogged.json", os.O_WRONLY | os.O_CREAT, 0o666)
    with os.fdopen(descriptor, "wb", buffering=0) as file:
        file.write(json.dumps({"columns": Unlogged._fields, "rows": rows}).encode().ljust(_SIZE))
        os.fsync(descriptor)


def read_unlogged(folder: Path) -> list[Unlogged]:
    try:
        spells = [
            Unlogged(*row) for row in json.loads((folder / "unlogged.json").read_bytes())["rows"]
        ]
        return [one for one in spells if math.isfinite(sum(one[:3]) + (one.tank_l or 0))]
    except (OSError, ValueError, KeyError, TypeError):
        return []
