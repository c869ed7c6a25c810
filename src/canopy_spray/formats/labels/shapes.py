"""Polygons, boxes and strokes, and the mask that they make."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Mask
from canopy_spray.base.errors import InputError
from canopy_spray.formats.labels.files import name_key
from canopy_spray.formats.labels.roles import REST, Roles, usual_role
from canopy_spray.segmentation.base import BACKGROUND, CANOPY, UNLABELLED

MAX_SHAPES = 20_000  # an image
_MAX_COORDINATE_PX = 100_000
_STROKE_WIDTH_PX = 10  # as LabelMe draws lines and points
_BOX_CORE = 0.6  # of a box's sides: the ellipse that is surely crown
_log = logging.getLogger(__name__)

Kind = Literal["polygon", "box", "circle", "stroke", "bitmap"]


@dataclass(frozen=True)
class Shape:
    name: str
    kind: Kind
    points: Array  # (n, 2) x, y in pixels. A circle: centre, rim. A box or bitmap: its corners
    bitmap: Callable[[], Array] | None = None  # decoded when drawn, to spare memory

    def __post_init__(self) -> None:
        least = {"polygon": 3, "stroke": 1}.get(self.kind, 2)
        if self.points.shape[1:] != (2,) or len(self.points) < least:
            raise ValueError(f"a {self.kind} of {self.name!r} has too few points")
        if not (np.abs(self.points) < _MAX_COORDINATE_PX).all():
            raise ValueError(f"a {self.kind} of {self.name!r} lies far outside the image")

    @property
    def area_px(self) -> float:
        if self.kind == "polygon":
            return cv2.contourArea(self.points.astype(np.float32))
        span = np.ptp(self.points, axis=0)
        if self.kind == "circle":
            return float(np.pi * span @ span)
        return 0.0 if self.kind == "stroke" else float(span.prod())

    def fill(self, mask: Mask, value: int) -> None:
        points = np.rint(self.points).astype(np.int32)
        first, last = tuple(points[0].tolist()), tuple(points[-1].tolist())
        if self.bitmap:
            x, y = first
            patch = self.bitmap()[max(-y, 0) :, max(-x, 0) :]
            window = mask[max(y, 0) :, max(x, 0) :][: patch.shape[0], : patch.shape[1]]
            window[patch[: window.shape[0], : window.shape[1]]] = value
        elif self.kind == "polygon":
            cv2.fillPoly(mask, [points], (value,))
        elif self.kind == "stroke":
            cv2.polylines(mask, [np.vstack([points, last])], False, (value,), _STROKE_WIDTH_PX)
        elif self.kind == "circle":
            cv2.circle(mask, first, round(np.sqrt(self.area_px / np.pi)), (value,), cv2.FILLED)
        else:
            corners = points.min(axis=0).tolist(), points.max(axis=0).tolist()
            cv2.rectangle(mask, *corners, (value,), cv2.FILLED)

    def fill_core(self, mask: Mask) -> None:
        centre, sides = self.points.mean(axis=0), np.ptp(self.points, axis=0) * _BOX_CORE
        cv2.ellipse(mask, (centre.tolist(), sides.tolist(), 0.0), (CANOPY,), cv2.FILLED)


@dataclass(frozen=True)
class Drawing:
    """One image's shapes."""

    source: Path
    size: tuple[int, int]  # width and height, as the labelling tool saw the image
    shapes: list[Shape]

    def __post_init__(self) -> None:
        if len(self.shapes) > MAX_SHAPES:
            raise InputError(
                f"{self.source} is over the limit of {MAX_SHAPES} shapes an image; cut the "
                "image into tiles"
            )


class Painter:
    """Turns drawings into masks, by one reading of the class names for the whole folder."""

    def __init__(self, drawings: Sequence[Drawing], roles: Roles) -> None:
        names = {shape.name for drawing in drawings for shape in drawing.shapes}
        self.role_of = _class_roles(names, roles)
        rest = roles.stated(REST)
        if rest is None and any(self._marks_samples(drawing) for drawing in drawings):
            rest = UNLABELLED
            _log.warning(
                f"The labels mark samples, so what they leave out is unlabelled. If every tree "
                f"is outlined, write '{REST} = background' in {roles.path}."
            )
        self.rest = BACKGROUND if rest is None else rest

    def mask(self, drawing: Drawing) -> Mask:
        mask = np.full(drawing.size[::-1], self.rest, np.uint8)
        # Small over large: a hole shows in its crown, and a crown on a field.
        shapes = sorted(drawing.shapes, key=lambda shape: -shape.area_px)
        roles = [self.role_of[shape.name] for shape in shapes]
        for shape, role in zip(shapes, roles, strict=True):
            shape.fill(mask, UNLABELLED if (shape.kind, role) == ("box", CANOPY) else role)
        for shape, role in zip(shapes, roles, strict=True):
            if (shape.kind, role) == ("box", CANOPY):
                shape.fill_core(mask)
        return mask

    def _marks_samples(self, drawing: Drawing) -> bool:
        """Whoever paints strokes, or marks the ground itself, has not outlined every tree."""
        if any(shape.kind == "stroke" for shape in drawing.shapes):
            return True
        if BACKGROUND not in self.role_of.values():
            return False
        marked = np.zeros(drawing.size[::-1], np.uint8)
        for shape in drawing.shapes:
            if usual_role(shape.name) == self.role_of[shape.name] == BACKGROUND:
                shape.fill(marked, 1)
        ground_px = np.count_nonzero(marked)
        for shape in drawing.shapes:
            if self.role_of[shape.name] == CANOPY:
                shape.fill(marked, 0)
        holes_only = np.count_nonzero(marked) <= 0.1 * ground_px
        return not holes_only


def _class_roles(names: set[str], roles: Roles) -> dict[str, int]:
    role_of = {}
    for name in names:
        role = roles.stated(name)
        role = usual_role(name) if role is None else role
        if role is not None:
            role_of[name] = role
    unknown = sorted(names - role_of.keys())
    if unknown:
        if len(set(map(name_key, unknown))) > 1 or CANOPY in role_of.values():
            raise roles.unclear("the labels", unknown)
        _log.warning(f"Taking the class '{unknown[0]}' as canopy.")
    return role_of | dict.fromkeys(unknown, CANOPY)
