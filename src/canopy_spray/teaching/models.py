"""A folder of labelled frames to a model file."""

import math
from pathlib import Path

import numpy as np

from canopy_spray.base.errors import InputError
from canopy_spray.base.outputs import check_unused
from canopy_spray.formats.labels.reader import read_labelled
from canopy_spray.segmentation.base import LabelledFrame, TaughtSegmenter, View
from canopy_spray.segmentation.model_file import read_frames, read_model, save_model
from canopy_spray.segmentation.training_set import training_size
from canopy_spray.teaching.training import teach


def teach_model(
    folder: Path | str,
    out: Path | str,
    view: View | None = None,
    *,
    method: str | None = None,
    metres_per_px: float | None = None,
    add_to: Path | str | None = None,
) -> TaughtSegmenter:
    """Write the model to `out`, and give it. `add_to` also gives the view and the method."""
    if (out := Path(out)).is_dir():
        raise InputError(f"{out} is a folder; name a file, such as {out / 'model.npz'}")
    check_unused(out)
    if add_to:
        earlier = read_model(Path(add_to))
        if view not in (None, earlier.view):
            raise InputError(f"{add_to} is for the {earlier.view} view; leave out --view")
        method, view = method or earlier.method, earlier.view
    if not view:
        raise InputError("say where the camera looks from: --view aerial or --view side")
    frames = read_labelled(folder)
    # Frames differ in resolution and get shrunk, but span the same ground.
    width_m = None if metres_per_px is None else metres_per_px * _width_px(frames)
    frames = [training_size(frame) for frame in frames]
    if add_to:
        frames, width_m = _with_earlier(Path(add_to), frames, width_m)
    metres_per_px = None if width_m is None else width_m / _width_px(frames)
    segmenter = teach(method or "texture", frames, view, metres_per_px)
    save_model(segmenter, out, frames, metres_per_px)
    return segmenter


def _width_px(frames: list[LabelledFrame]) -> int:
    return int(frames[0].image.shape[1])


def _with_earlier(
    model: Path, frames: list[LabelledFrame], width_m: float | None
) -> tuple[list[LabelledFrame], float | None]:
    """The model's frames and then the new ones. New labels for the same picture replace the old."""
    earlier, metres_per_px = read_frames(model)
    if not earlier:
        raise InputError(f"{model} holds no frames; teach on one folder that has all of them")
    earlier_m = metres_per_px and metres_per_px * _width_px(earlier)
    if earlier_m and width_m is not None and not math.isclose(earlier_m, width_m, rel_tol=0.25):
        raise InputError(
            f"the new frames span {width_m:.3g} m and those in {model} {earlier_m:.3g} m; "
            "take them from the same distance, or teach a new model"
        )
    kept = [
        old for old in earlier if not any(np.array_equal(old.image, new.image) for new in frames)
    ]
    return kept + frames, earlier_m or width_m
