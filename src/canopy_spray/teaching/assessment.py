"""What can truthfully be said of a model, from the labels and the teacher."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

import cv2
import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.segmentation.base import LabelledFrame, Segmenter
from canopy_spray.teaching.lesson import Lesson
from canopy_spray.teaching.teacher.logistic import sigmoid
from canopy_spray.teaching.teacher.teacher import Opinion
from canopy_spray.teaching.training import score_held_out, thin_classes

POOR_F1 = 80
_FEWEST_ANSWERS, _FEWEST_OF_A_CLASS = 20, 3
_DENSE_SHARE = 0.15  # of a frame; strokes cover less, and keep to the easy places
_EDGE = np.ones((3, 3), np.uint8)
_ALIKE, _MUCH = 0.6, 0.15
_SURE_F1 = 85
_ASK = "answer questions about these frames with canopy-spray label"


@dataclass(frozen=True)
class Assessment:
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Fit:
    """How a model agrees with the teacher on some frames, apart from edges. In percent."""

    f1: float
    found: float  # of the teacher's canopy
    right: float  # of what the model sprays

    @classmethod
    def of(cls, canopy: Sequence[Array], log_odds: Sequence[Array]) -> "Fit":
        """Each pixel counts as canopy by the teacher's chance that it is."""
        both = sprayed = there = 0.0
        for mask, odds in zip(canopy, log_odds, strict=True):
            is_inside = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_GRADIENT, _EDGE) == 0
            chances, found = sigmoid(odds[is_inside]), mask[is_inside]
            both, there = both + float(chances[found].sum()), there + float(chances.sum())
            sprayed += np.count_nonzero(found)
        return cls(
            *(100 * both / max(whole, 1) for whole in ((sprayed + there) / 2, there, sprayed))
        )

    def __str__(self) -> str:
        return (
            f"F1 {self.f1:.0f} against the teacher, finding {self.found:.0f}% of the canopy, with "
            f"{self.right:.0f}% of its spray on canopy"
        )


class Review:
    """The teacher's view of a lesson's photos, against which a model can be held."""

    def __init__(self, lesson: Lesson, frames: list[LabelledFrame], opinion: Opinion) -> None:
        self._frames, self._opinion = frames, opinion
        places = lesson.places(frames)
        self._log_odds = {at: odds for at, odds in opinion.log_odds.items() if at in places}

    def canopy(self, segmenter: Segmenter | None) -> dict[int, Array]:
        """What it would spray, or with None what the teacher would."""
        return {
            at: segmenter.segment_only(self._frames[at].image).mask(*odds.shape[::-1]) > 0
            if segmenter
            else odds > 0
            for at, odds in self._log_odds.items()
        }

    def fit(self, canopy: dict[int, Array]) -> Fit:
        return Fit.of(list(canopy.values()), list(self._log_odds.values()))

    def strange_share(self, canopy: dict[int, Array]) -> float:
        """Of that canopy, how much resembles nothing that was labelled."""
        strange = total = 0.0
        for at, mask in canopy.items():
            likeness = self._opinion.likeness(at)
            cover = cv2.resize(
                mask.astype(np.float32), likeness.shape[::-1], interpolation=cv2.INTER_AREA
            )
            strange, total = strange + cover[likeness < _ALIKE].sum(), total + cover.sum()
        return float(strange / max(total, 1))

    @property
    def is_teacher_unsure(self) -> bool:
        own = self.canopy(None)
        return self.fit(own).f1 < _SURE_F1 or self.strange_share(own) > _MUCH


def assess(lesson: Lesson, segmenter: Segmenter, review: Review | None) -> Assessment:
    result, estimates = Assessment(), {}
    is_dense = any(frame.labelled_share > _DENSE_SHARE for frame in lesson.painted)
    if is_dense and (held_out := _held_out_f1(lesson)) is not None:
        estimates["labels held out of a trial run"] = held_out
    if review:
        fit = review.fit(sprayed := review.canopy(segmenter))
        if is_dense or len(lesson.answers) >= _FEWEST_ANSWERS:
            estimates["the teacher's view of every frame"] = fit.f1
        if lesson.earlier:
            old = review.fit(review.canopy(lesson.earlier.segmenter))
            result.notes.append(f"On these frames {lesson.earlier.path.name} scored {old}.")
        if (share := review.strange_share(sprayed)) > _MUCH:
            result.warnings.append(
                f"{share:.0%} of what the model would spray resembles nothing that was labelled; "
                f"{_ASK}"
            )
        elif lesson.earlier and review.is_teacher_unsure:
            result.warnings.append(f"the teacher is unsure of these frames too; {_ASK}")
    if estimates:
        f1 = fmean(estimates.values())
        result.notes.append(f"Estimated accuracy: F1 {f1:.0f}, from {' and '.join(estimates)}.")
        if f1 < POOR_F1:
            result.warnings.append("that is poor; check the labels, and add more where it is wrong")
    else:
        result.notes.append("These frames have too few labels to know the new model's accuracy.")
    result.warnings.extend(_thin_warnings(lesson))
    return result


def _held_out_f1(lesson: Lesson) -> float | None:
    own = [frame for frame in lesson.frames() if frame.labelled_share]
    counts = score_held_out(lesson.method, own, lesson.view)
    return counts.f1 if counts.tp + counts.fn and counts.tn + counts.fp else None


def _thin_warnings(lesson: Lesson) -> list[str]:
    if lesson.earlier:
        return []
    return [
        f"the {name} labels cover only {share:.2%} of a frame; answer more questions, or paint "
        f"more {name}"
        for name, share in thin_classes(lesson.frames()).items()
        if lesson.answers.count(name) < _FEWEST_OF_A_CLASS
    ]
