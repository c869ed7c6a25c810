"""`coverage.npz`: a job's coverage up to some byte of its log, so that resuming need not read it.

It only saves time. Where it is missing, spoilt or of another log, the log is read instead.
"""

import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.base.outputs import replace_file

CHECKPOINT_EVERY_TICKS = 3000
_NAME = "coverage.npz"
_ENDING_BYTES = 512


def save_checkpoint(folder: Path, arrays: Mapping[str, Array], last_flow_s: float) -> None:
    """For the log up to its last whole line."""
    size, packed = (folder / "flow.csv").stat().st_size, io.BytesIO()
    size -= len(_ending(folder, size).rpartition(b"\n")[2])
    ending = np.frombuffer(_ending(folder, size), np.uint8)
    own = {"log_bytes": size, "log_ending": ending, "last_flow_s": last_flow_s}
    np.savez_compressed(packed, **{**arrays, **own})  # type: ignore[arg-type]
    replace_file(folder / _NAME, packed.getvalue())


def load_checkpoint(folder: Path) -> tuple[dict[str, Array], int, float] | None:
    """The arrays, the bytes of the log that they stand for, and the stamp of the last flow."""
    try:
        with (folder / _NAME).open("rb") as file:
            arrays = dict(np.load(file, allow_pickle=False))
        size, last_flow_s = int(arrays.pop("log_bytes")), float(arrays.pop("last_flow_s"))
        fits = arrays.pop("log_ending").tobytes() == _ending(folder, size)
    except Exception:  # zipfile, zlib and NumPy have a dozen ways to refuse a spoilt file
        return None
    return (arrays, size, last_flow_s) if fits else None


def _ending(folder: Path, size: int) -> bytes:
    with (folder / "flow.csv").open("rb") as file:
        return file.read(size - file.seek(max(size - _ENDING_BYTES, 0)))
