"""What `evaluate` compares: models, methods, baselines, and other tools' masks."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import cast

import numpy as np

from canopy_spray.base.arrays import Mask
from canopy_spray.base.errors import InputError, suggest
from canopy_spray.evaluation.predicted_masks import PredictedMasks
from canopy_spray.formats.labels.reader import stream_labelled
from canopy_spray.segmentation.base import VIEWS, LabelledFrame, Segmenter, View
from canopy_spray.segmentation.methods import LABEL_FREE_METHODS, TAUGHT_METHODS, choose_segmenter
from canopy_spray.segmentation.model_file import read_frames
from canopy_spray.segmentation.occk.channels import PAPER_CHOICE, load_choice
from canopy_spray.segmentation.training_set import training_size
from canopy_spray.teaching.training import teach

METHODS = (*TAUGHT_METHODS, *LABEL_FREE_METHODS, "k-means", "gmm", "grabcut")


@dataclass(frozen=True)
class Candidate:
    name: str
    segment: Callable[[LabelledFrame], Mask]
    timed: bool = True
    caution: str = ""  # follows the name in a sentence
    taught_masks: dict[str, Mask] = field(default_factory=dict)

    def was_taught_on(self, frame: LabelledFrame) -> bool:
        taught = self.taught_masks.get(frame.name)
        return taught is not None and np.array_equal(taught, training_size(frame).mask)


def gather_candidates(
    folder: Path,
    models: list[Path],
    methods: list[str],
    mask_folders: list[Path],
    view: View | None,
    channels: Path | None,
) -> list[Candidate]:
    if not (models or methods or mask_folders):
        raise InputError(
            "name what to score: a model from canopy-spray teach (--model FILE), the label-free "
            "method (--method occ-k), or another tool's masks (--masks DIR)"
        )
    methods = list(dict.fromkeys(method.lower() for method in methods))
    for method in methods:
        if method not in METHODS:
            raise InputError(f"unknown method {method}; {suggest(method, METHODS)}")
    if channels and not {"occ-k", "k-means", "gmm"} & set(methods):
        raise InputError("--channels is for occ-k, k-means and gmm; add one with --method")
    others = [Candidate(str(one), PredictedMasks(one).read, timed=False) for one in mask_folders]
    training_set = cache(lambda: [training_size(frame) for frame in stream_labelled(folder)])
    loaded = {model: choose_segmenter(model, None, view) for model in models}
    candidates = [_model(path, segmenter) for path, segmenter in loaded.items()]
    views = [view] if view else sorted({one.view for one in loaded.values()} or VIEWS)
    for method in methods:
        method_views = views[:1] if method == "grabcut" else views
        for one in method_views:
            candidate = _method(method, cast(View, one), channels, training_set)
            name = method if len(method_views) == 1 else f"{method} ({one})"
            candidates.append(replace(candidate, name=name))
    return candidates + others


def _model(path: Path, segmenter: Segmenter) -> Candidate:
    taught = {frame.name: frame.mask for frame in read_frames(path)[0]}
    return Candidate(str(path), lambda frame: segmenter(frame.image), taught_masks=taught)


def _method(
    method: str, view: View, channels: Path | None, training_set: Callable[[], list[LabelledFrame]]
) -> Candidate:
    if method in TAUGHT_METHODS:
        return _cross_taught(method, view, training_set())
    if method in LABEL_FREE_METHODS:
        segmenter = choose_segmenter(None, method, view, channels)
        return Candidate(method, lambda frame: segmenter(frame.image))
    from canopy_spray.evaluation.baselines import grabcut, one_clustering

    if method == "grabcut":
        return Candidate(method, grabcut, caution="is given the box around the labelled canopy")
    choice = load_choice(channels) if channels else PAPER_CHOICE
    return Candidate(method, partial(one_clustering, method=method, view=view, choice=choice))


def _cross_taught(method: str, view: View, frames: list[LabelledFrame]) -> Candidate:
    """Halves in order of name, since neighbouring frames of a video are near copies."""
    if len(frames) < 2:
        raise InputError(
            f"{method} needs one frame to learn from and another to be scored on; "
            "label a second frame, or pass a taught model with --model"
        )
    first, second = frames[: len(frames) // 2], frames[len(frames) // 2 :]
    by_name: dict[str, Segmenter] = {}
    for taught_on, test in ((first, second), (second, first)):
        try:
            segmenter = teach(method, taught_on, view)
        except InputError as error:
            span = f"{taught_on[0].name} to {taught_on[-1].name}"
            raise InputError(f"teaching {method} on {span}: {error}") from error
        by_name |= {frame.name: segmenter for frame in test}
    caution = "was taught on each half of the frames and scored on the other"
    return Candidate(method, lambda frame: by_name[frame.name](frame.image), caution=caution)
