"""The segmenters by name. Each is imported only when it is chosen."""

from pathlib import Path
from pkgutil import resolve_name

import cv2

from canopy_spray.base.errors import InputError, suggest
from canopy_spray.segmentation.base import Segmenter, TaughtSegmenter, View
from canopy_spray.segmentation.inspection import INSPECTOR_ARRAYS, Inspector
from canopy_spray.segmentation.model_file import damaged, read_frames, read_model

TAUGHT_METHODS = {
    "texture": "texture.segmenter:Texture",
    "mahalanobis-crf": "mahalanobis.segmenter:MahalanobisCrf",
}
LABEL_FREE_METHODS = ("occ-k",)


def load_segmenter(path: Path | str) -> TaughtSegmenter:
    """The segmenter in a file that `canopy-spray teach` wrote."""
    stored = read_model(Path(path))
    if stored.method not in TAUGHT_METHODS:
        raise InputError(f"{path} needs the method {stored.method}; upgrade canopy-spray")
    try:
        arrays = stored.arrays
        if arrays.keys().isdisjoint(INSPECTOR_ARRAYS):  # 0.1.0 stored only the frames for them
            arrays = arrays | Inspector.teach(read_frames(Path(path))[0], stored.view).arrays()
        return taught_class(stored.method).from_arrays(arrays, stored.view)
    except InputError:
        raise
    except (KeyError, ValueError, TypeError, IndexError, cv2.error) as error:
        raise damaged(Path(path)) from error


def choose_segmenter(
    model: Path | None, method: str | None, view: View | None, channels: Path | None = None
) -> Segmenter:
    """The segmenter that a user named. A label-free method is never the default."""
    if model and method:
        raise InputError("both a model and a method are named; keep one of them")
    if model:
        if channels:
            raise InputError("channels are for the method occ-k; leave them out with a model")
        segmenter = load_segmenter(model)
        if view and view != segmenter.view:
            raise InputError(
                f"{model} was taught for the {segmenter.view} view, not {view}; "
                f"teach a model with --view {view}"
            )
        return segmenter
    if not method:
        raise InputError(
            "name a model from canopy-spray teach (--model FILE, or model: in the config), or "
            "the label-free method (--method occ-k, or method: occ-k), which can mistake grass "
            "for trees"
        )
    if method in TAUGHT_METHODS:
        raise InputError(
            f"{method} learns from labels; run canopy-spray teach --method {method}, "
            "and name the model that it writes"
        )
    if method not in LABEL_FREE_METHODS:
        raise InputError(f"unknown method {method}; {suggest(method, LABEL_FREE_METHODS)}")
    if not view:
        raise InputError(f"{method} needs the camera's view; pass --view aerial or --view side")
    from canopy_spray.segmentation.occk.segmenter import OccK

    return OccK(view=view, channels=channels)


def taught_class(method: str) -> type[TaughtSegmenter]:
    found: type[TaughtSegmenter] = resolve_name(f"{__package__}.{TAUGHT_METHODS[method]}")
    return found
