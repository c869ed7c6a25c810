"""Whether a model still fits the orchard, from a short recording, for `doctor`."""

from collections import Counter
from pathlib import Path

from canopy_spray.base.checks import CheckResult
from canopy_spray.base.errors import InputError
from canopy_spray.segmentation.base import LabelledFrame, Segmenter
from canopy_spray.teaching.assessment import POOR_F1, Review
from canopy_spray.teaching.label_folder import recording_photos
from canopy_spray.teaching.lesson import Earlier, Lesson
from canopy_spray.teaching.teacher.teacher import Teacher
from canopy_spray.teaching.teacher.weights import NoTeacherError

_FRAMES = 6
_BARE_SHARE = 0.01


def check_model(
    subject: str, model: Path, recording: Path, topic: str | None, weights: Path | bool
) -> CheckResult:
    refresh = f"canopy-spray teach {recording} --add-to {model} --out refreshed.npz"
    try:
        earlier, photos = Earlier.read(model), recording_photos(recording, topic, _FRAMES)
        doubts = _doubts(earlier.segmenter, [photo.painted for photo in photos])
        if doubts.total() > len(photos) / 2:
            doubt = doubts.most_common(1)[0][0]
            detail = f"it doubts {doubts.total()} of {len(photos)} frames ({doubt})"
            fix = refresh if doubt == "unfamiliar" else "check the lens and the exposure"
            return CheckResult(False, subject, detail, fix)
        review = _review(Lesson(photos, [], earlier.segmenter.view, earlier=earlier), weights)
    except NoTeacherError as error:
        return CheckResult(True, subject, f"not checked, beyond its own doubts: {error}")
    except InputError as error:
        return CheckResult.failure(subject, error)
    sprayed = review.canopy(earlier.segmenter)
    if all(
        mask.mean() < _BARE_SHARE for mask in (*sprayed.values(), *review.canopy(None).values())
    ):
        return CheckResult(False, subject, "no canopy is found", "record along a row of trees")
    fit = review.fit(sprayed)
    if review.is_teacher_unsure:
        ask = f"canopy-spray label {recording} --add-to {model} --out labels"
        return CheckResult(False, subject, f"{fit}; the teacher is unsure of these frames", ask)
    return CheckResult(fit.f1 >= POOR_F1, subject, str(fit), refresh)


def _review(lesson: Lesson, weights: Path | bool) -> Review:
    frames = lesson.frames()
    if not (lesson.earlier and lesson.earlier.frames):
        raise NoTeacherError("the model holds no labelled frames for the teacher")
    if not (opinion := Teacher(frames, weights).opinion(frames, lesson.view)):
        raise NoTeacherError("the model's labels show the teacher no background")
    return Review(lesson, frames, opinion)


def _doubts(segmenter: Segmenter, frames: list[LabelledFrame]) -> Counter[str]:
    return Counter(filter(None, (segmenter.segment(frame.image).whole_doubt for frame in frames)))
