"""A folder of labelled frames, or a new recording, to a model file."""

import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from canopy_spray.base.errors import InputError
from canopy_spray.base.outputs import check_unused
from canopy_spray.formats.labels.answers import Question
from canopy_spray.formats.labels.files import holds_images
from canopy_spray.formats.labels.reader import read_labelled, some_names
from canopy_spray.segmentation.base import TaughtSegmenter, View
from canopy_spray.segmentation.training_set import training_size
from canopy_spray.teaching.label_folder import Photo, read_label_folder, recording_photos
from canopy_spray.teaching.learning import Learnt, check_lesson, learn
from canopy_spray.teaching.lesson import Earlier, Lesson
from canopy_spray.teaching.teacher.teacher import Teacher
from canopy_spray.teaching.teacher.tokens import CACHE
from canopy_spray.teaching.teacher.weights import NoTeacherError

_log = logging.getLogger(__name__)


def teach_model(
    folder: Path | str,
    out: Path | str,
    view: View | None = None,
    *,
    method: str | None = None,
    metres_per_px: float | None = None,
    add_to: Path | str | None = None,
    topic: str | None = None,
    teacher: Path | str | bool = True,
) -> TaughtSegmenter:
    """Write the model to `out`, and give it. Doubts about it are logged as warnings.

    `add_to` also gives the view and the method, and with it `folder` may be a recording.
    `teacher` is False for none, or else may name the folder of its weights.
    """
    learnt = write_model(
        Path(folder),
        Path(out),
        view,
        method,
        metres_per_px,
        Path(add_to) if add_to else None,
        topic,
        teacher if isinstance(teacher, bool) else Path(teacher),
    )
    for warning in learnt.assessment.warnings:
        _log.warning(warning)
    return learnt.segmenter


def write_model(
    source: Path,
    out: Path,
    view: View | None,
    method: str | None,
    metres_per_px: float | None,
    add_to: Path | None,
    topic: str | None,
    weights: Path | bool,
) -> Learnt:
    if out.is_dir():
        raise InputError(f"{out} is a folder; name a file, such as {out / 'model.npz'}")
    check_unused(out)
    if earlier := Earlier.read(add_to) if add_to else None:
        method, view = method or earlier.segmenter.method, earlier.view_for(view)
    if not view:
        raise InputError("say where the camera looks from: --view aerial or --view side")
    skipped: list[str] = []
    questions: list[Question] = []
    if earlier and not holds_images(source):
        photos = recording_photos(source, topic)
    else:
        photos, questions = read_label_folder(source, skipped)
    lesson = Lesson(photos, questions, view, method or "texture", earlier, metres_per_px)
    if not (lesson.painted or questions):
        lesson = _with_cut_outs(source, lesson)
    check_lesson(lesson)
    teacher = _call_teacher(lesson, source, weights) if weights and lesson.has_gaps else None
    learnt = learn(lesson, teacher)
    if unused := not teacher and [one.name for one in lesson.frames() if not one.labelled_share]:
        skipped.append(f"Left out, as they have no labels: {some_names(unused)}.")
    for notice in skipped:
        _log.warning(notice)
    learnt.save(out)
    return learnt


def _with_cut_outs(folder: Path, lesson: Lesson) -> Lesson:
    """Images with no labels at all are crowns on black, or the frames of a refresh, or an error."""
    if lesson.earlier and lesson.method == "texture":
        return lesson
    with suppress(*(InputError,) if lesson.earlier else ()):
        frames = read_labelled(folder)
        photos = [Photo(Path(one.name), one.mask.shape[::-1], training_size(one)) for one in frames]
        return replace(lesson, photos=photos)
    return lesson


def _call_teacher(lesson: Lesson, folder: Path, weights: Path | bool) -> Teacher | None:
    try:
        return Teacher(lesson.frames(), weights, folder / CACHE)
    except NoTeacherError as error:
        if not lesson.painted:
            raise
        _log.warning(f"Teaching from the painted labels alone: {error}.")
        return None
