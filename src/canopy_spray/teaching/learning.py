"""A lesson to a model, with the teacher's help if it is at hand."""

from dataclasses import dataclass
from pathlib import Path

from canopy_spray.base.errors import InputError
from canopy_spray.segmentation.base import LabelledFrame, TaughtSegmenter
from canopy_spray.segmentation.model_file import save_model
from canopy_spray.teaching.assessment import Assessment, Review, assess
from canopy_spray.teaching.lesson import Lesson
from canopy_spray.teaching.spreading import spoilt_frames, spoilt_notice, spread_labels
from canopy_spray.teaching.teacher.teacher import Teacher
from canopy_spray.teaching.training import check_labels, teach


@dataclass(frozen=True)
class Learnt:
    segmenter: TaughtSegmenter
    frames: list[LabelledFrame]  # the user's own labels, so that a refresh never builds on a guess
    width_m: float | None
    assessment: Assessment

    def save(self, path: Path) -> None:
        save_model(self.segmenter, path, self.frames, _metres_per_px(self.width_m, self.frames))


def check_lesson(lesson: Lesson) -> None:
    """Refuse what cannot be learnt, before the teacher takes its time."""
    own = [frame for frame in lesson.frames() if frame.labelled_share]
    check_labels(lesson.method, own, lesson.view, _metres_per_px(lesson.width_m, own))


def learn(lesson: Lesson, teacher: Teacher | None) -> Learnt:
    """`teacher` is that of the lesson's frames."""
    check_lesson(lesson)
    frames, view = lesson.frames(), lesson.view
    own = taught_on = [frame for frame in frames if frame.labelled_share]
    opinion = teacher.opinion(frames, view) if teacher and lesson.has_gaps else None
    spoilt = spoilt_frames(frames, view) if opinion else {}
    if opinion:
        spread = spread_labels(frames, view, opinion)
        taught_on = [one for one in spread if one.labelled_share and one.name not in spoilt]
    elif not lesson.painted:
        raise InputError(
            "without the teacher only painted labels teach a model; paint some canopy and some "
            "background with canopy-spray label"
        )
    segmenter = teach(lesson.method, taught_on, view, _metres_per_px(lesson.width_m, taught_on))
    assessment = assess(lesson, segmenter, Review(lesson, frames, opinion) if opinion else None)
    if spoilt:
        assessment.warnings.append(spoilt_notice(spoilt))
    return Learnt(segmenter, own, lesson.width_m, assessment)


def _metres_per_px(width_m: float | None, frames: list[LabelledFrame]) -> float | None:
    return width_m / frames[0].width_px if width_m is not None and frames else None
