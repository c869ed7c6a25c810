"""The one file format of taught models: an .npz of plain arrays, never a pickle."""

import io
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.base.outputs import new_file
from canopy_spray.segmentation.base import VIEWS, LabelledFrame, TaughtSegmenter, View

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 1 << 30
_LEARNT = "learnt."


@dataclass(frozen=True)
class StoredModel:
    method: str
    view: View
    arrays: dict[str, Array]


def save_model(
    segmenter: TaughtSegmenter,
    path: Path | str,
    frames: Sequence[LabelledFrame] = (),
    metres_per_px: float | None = None,
) -> None:
    """Write a new file. With its labelled `frames` in it, a model can be taught further."""
    arrays = {
        "format_version": np.array(FORMAT_VERSION),
        "method": np.array(segmenter.method),
        "view": np.array(segmenter.view),
        "frame_names": np.array([frame.name for frame in frames], str),
        "frame_metres_per_px": np.array(metres_per_px or 0.0),
        **{_LEARNT + name: array for name, array in segmenter.arrays().items()},
    }
    for number, frame in enumerate(frames):
        arrays[f"image.{number}"], arrays[f"mask.{number}"] = frame.image, frame.mask
    packed = io.BytesIO()
    np.savez_compressed(packed, **arrays)  # type: ignore[arg-type]
    new_file(Path(path), packed.getvalue())


def read_model(path: Path) -> StoredModel:
    with _opened(path) as file:
        learnt = {name[len(_LEARNT) :]: file[name] for name in file if name.startswith(_LEARNT)}
        view = str(file["view"])
        if view not in VIEWS:
            raise ValueError(view)
        return StoredModel(str(file["method"]), cast(View, view), learnt)


def read_frames(path: Path) -> tuple[list[LabelledFrame], float | None]:
    """The frames that a model was taught on, and the first one's metres a pixel."""
    with _opened(path) as file:
        frames = [
            LabelledFrame(str(name), file[f"image.{number}"], file[f"mask.{number}"])
            for number, name in enumerate(file["frame_names"])
        ]
        return frames, float(file["frame_metres_per_px"]) or None


def damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is damaged or is not a model; copy it again, or make one with canopy-spray teach"
    )


@contextmanager
def _opened(path: Path) -> Iterator[Mapping[str, Array]]:
    if not path.is_file():
        raise InputError(f"there is no model at {path}; make one with canopy-spray teach")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise damaged(path)
        with np.load(path, allow_pickle=False) as file:
            version = int(file["format_version"])
            if version != FORMAT_VERSION:
                raise InputError(
                    f"{path} has model format {version}, and this canopy-spray reads format "
                    f"{FORMAT_VERSION}; upgrade canopy-spray, or teach the model again"
                )
            yield file
    except (InputError, PermissionError):
        raise
    except Exception as error:  # zipfile, zlib and NumPy answer bad bytes in a dozen ways
        raise damaged(path) from error
