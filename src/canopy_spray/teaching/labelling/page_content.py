"""What the labelling page is told and shown."""

from typing import Any

import cv2
import numpy as np

from canopy_spray.base.resizing import reduction
from canopy_spray.formats.labels.answers import Question
from canopy_spray.recordings.images import read_image
from canopy_spray.segmentation.overlay import TINT_BGR, draw_overlay
from canopy_spray.teaching.interview import ENOUGH_ANSWERS
from canopy_spray.teaching.labelling.painting import Sheet
from canopy_spray.teaching.labelling.workspace import Workspace

_SHOWN_SIDE_PX = 1300  # at least


def page_state(workspace: Workspace) -> dict[str, Any]:
    ids = {sheet.photo.key: sheet.id for sheet in workspace.sheets}

    def about(question: Question | None) -> dict[str, Any] | None:
        if not question:
            return None
        return {
            "frame": ids[question.image_key],
            **{key: getattr(question, key) for key in ("x_px", "y_px", "radius_px")},
        }

    with workspace.labels:
        is_looking = not (workspace.teacher or workspace.no_teacher)
        version, lesson, learnt = workspace.version(), workspace.lesson(), workspace.learnt
        answered = [one for one in lesson.questions if one.answer and one.image_key in ids]
        frames = [
            {
                "id": sheet.id,
                "name": sheet.photo.path.name,
                "size": sheet.photo.size,
                "is_painted": bool(sheet.photo.painted.labelled_share),
                "answers": sum(one.image_key == sheet.photo.key for one in answered),
                "refusal": sheet.refusal,
            }
            for sheet in workspace.sheets
        ]
        return {
            "frames": frames,
            "version": version,
            "view": workspace.view if workspace.marker.is_view_chosen else None,
            "is_looking": is_looking,
            "no_teacher": workspace.no_teacher,
            "notices": workspace.notices(),
            "question": about(workspace.question()),
            "last_answered": about(answered[-1] if answered else None),
            "answers": len(lesson.answers),
            "enough": ENOUGH_ANSWERS,
            "model": learnt and {"version": learnt[0], **vars(learnt[1].assessment)},
        }


def picture(workspace: Workspace, sheet: Sheet, name: str) -> tuple[bytes, str]:
    """The `photo`, a copy that is quick to be `shown`, or a clear layer with a result on it."""
    if name in ("photo", "shown"):
        reduce = reduction(max(sheet.photo.size), _SHOWN_SIDE_PX) if name == "shown" else 1
        photo = read_image(sheet.photo.path, reduce)
        return cv2.imencode(".jpg", photo)[1].tobytes(), "image/jpeg"
    image, learnt = sheet.photo.painted.image, workspace.learnt
    canopy = learnt[1].segmenter(image) if name == "model" and learnt else workspace.guess(sheet)
    layer = np.full((*image.shape[:2], 4), (*TINT_BGR, 0), np.uint8)
    if canopy is not None:
        layer[..., 3] = draw_overlay(np.zeros_like(image), canopy).max(axis=2)
    return cv2.imencode(".png", layer)[1].tobytes(), "image/png"
