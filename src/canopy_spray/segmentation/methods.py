"""The segmenters by name. Each is imported only when it is chosen."""

from importlib import import_module
from pathlib import Path

from canopy_spray.errors import InputError, suggest
from canopy_spray.segmentation.base import (
    BACKGROUND,
    CANOPY,
    VIEWS,
    LabelledFrame,
    Segmenter,
    TaughtSegmenter,
    View,
    check_image,
)
from canopy_spray.segmentation.lessons import CLASS_NAMES, MAX_FRAMES, hold_out, lesson_size
from canopy_spray.segmentation.model_file import damaged, read_model
from canopy_spray.segmentation.scores import Counts

TAUGHT_METHODS = {"texture": "texture.Texture", "mahalanobis-crf": "mahalanobis.MahalanobisCrf"}
LABEL_FREE_METHODS = ("occ-k",)
_COARSEST_PIXEL_M = 1.0


def load_segmenter(path: Path | str) -> TaughtSegmenter:
    """The segmenter in a file that `canopy-spray teach` wrote."""
    stored = read_model(Path(path))
    if stored.method not in TAUGHT_METHODS:
        raise InputError(f"{path} needs the method {stored.method}; upgrade canopy-spray")
    try:
        return _taught_class(stored.method).from_arrays(stored.arrays, stored.view)
    except InputError:
        raise
    except (KeyError, ValueError, TypeError, IndexError) as error:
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
    from canopy_spray.segmentation.occk import OccK

    return OccK(view=view, channels=channels)


def teach(
    method: str, frames: list[LabelledFrame], view: View, metres_per_px: float | None = None
) -> TaughtSegmenter:
    """Learn from labelled frames. `metres_per_px` is that of the first frame, on the canopy."""
    if metres_per_px is not None and not 0 < metres_per_px <= _COARSEST_PIXEL_M:
        raise InputError(
            f"{metres_per_px:g} metres a pixel cannot be right; give a pixel's size on the canopy "
            "in metres, such as 0.02"
        )
    return _pupil(method, frames, view).teach(frames, view, metres_per_px)


def score_held_out(method: str, frames: list[LabelledFrame], view: View) -> Counts:
    """Teach a throwaway model on most of the labels, and score it on the rest."""
    pupil = _pupil(method, frames, view)
    kept, held = zip(*(hold_out(lesson_size(frame)) for frame in frames), strict=True)
    segmenter = pupil.teach_roughly(list(kept), view)
    return sum((Counts.of(segmenter(frame.image), frame.mask) for frame in held), Counts())


def _pupil(method: str, frames: list[LabelledFrame], view: View) -> type[TaughtSegmenter]:
    """The method's class, once it is clear that it can learn from these frames."""
    if method not in TAUGHT_METHODS:
        raise InputError(f"cannot teach {method}; {suggest(method, TAUGHT_METHODS)}")
    if view not in VIEWS:
        raise InputError(f"unknown view {view}; {suggest(view, VIEWS)}")
    if len(frames) > MAX_FRAMES:
        raise InputError(f"{len(frames)} frames are over the limit of {MAX_FRAMES}; use fewer")
    pupil = _taught_class(method)
    check_labels(frames, pupil.needs_background)
    return pupil


def check_labels(frames: list[LabelledFrame], needs_background: bool = True) -> None:
    for frame in frames:
        check_image(frame.image)
        if frame.mask.shape != frame.image.shape[:2]:
            raise InputError(f"the mask of {frame.name} is not its image's size; save it again")
    for label in (CANOPY, BACKGROUND) if needs_background else (CANOPY,):
        if not any((lesson_size(frame).mask == label).any() for frame in frames):
            raise InputError(
                f"the labels show no {CLASS_NAMES[label]}; mark some ({label} in a mask)"
            )


def _taught_class(method: str) -> type[TaughtSegmenter]:
    module, name = TAUGHT_METHODS[method].split(".")
    found: type[TaughtSegmenter] = getattr(import_module(f"{__package__}.{module}"), name)
    return found
