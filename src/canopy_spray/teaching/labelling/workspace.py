"""A folder being labelled. Every change goes to disk at once, as masks that `teach` reads."""

import json
import secrets
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image, Mask
from canopy_spray.base.errors import InputError
from canopy_spray.base.outputs import new_folder, replace_file
from canopy_spray.base.resizing import shrink
from canopy_spray.recordings.images import image_size, list_images, open_image, read_image
from canopy_spray.segmentation.base import (
    BACKGROUND,
    CANOPY,
    UNLABELLED,
    VIEWS,
    LabelledFrame,
    View,
)
from canopy_spray.teaching.labelling.picking import pick_frames
from canopy_spray.teaching.training import teach

FORMAT_VERSION = 1
MARKER = "labelling.json"
BRUSHES = {"canopy": CANOPY, "background": BACKGROUND, "eraser": UNLABELLED}
_SHOWN_SIDE_PX = 1600


class StaleError(Exception):
    """The page has not seen the frame's latest strokes."""


@dataclass(frozen=True)
class Stroke:
    value: int
    width: float  # this and the points are in parts of the frame's width and height
    points: Array

    @classmethod
    def from_page(cls, sent: Any) -> "Stroke":
        stroke = cls(BRUSHES[sent["brush"]], float(sent["width"]), np.array(sent["points"], float))
        near = stroke.points.shape[1:] == (2,) and (np.abs(stroke.points - 0.5) <= 1.5).all()
        if not (near and 0 < stroke.width <= 0.5):
            raise ValueError("a stroke lies outside its frame")
        return stroke

    def paint(self, mask: Mask) -> None:
        points = (self.points * mask.shape[::-1]).astype(np.int32)
        width_px = max(1, round(self.width * mask.shape[1]))
        cv2.polylines(mask, [np.vstack([points, points[-1]])], False, (self.value,), width_px)


class Frame:
    """A picture, the labels that it had at the start, and the strokes since."""

    def __init__(self, path: Path, mask_path: Path) -> None:
        self.name, self.mask_path = path.stem, mask_path
        self.size = width, height = image_size(path)
        scale = min(1.0, _SHOWN_SIDE_PX / max(self.size))
        self.shown_size = max(1, round(width * scale)), max(1, round(height * scale))
        self.shown: Image = shrink(read_image(path), *self.shown_size)
        self._earlier = self._read_mask() if mask_path.exists() else None
        self.shown_earlier = self.shown_mask = self._as_shown(self._earlier_mask())
        self._last_seen = self._on_disk()
        self.strokes: list[Any] = []
        self.revision = secrets.token_hex(8)
        self.result: Mask | None = None

    def save(self, strokes: list[Any], revision: str) -> None:
        """Replace the strokes. Undo is a save with one stroke fewer."""
        if revision != self.revision:
            raise StaleError
        if self._on_disk() != self._last_seen:
            raise InputError(f"Another program changed {self.mask_path}. Start the command again.")
        mask = self._earlier_mask()
        for stroke in strokes:
            Stroke.from_page(stroke).paint(mask)
        replace_file(self.mask_path, cv2.imencode(".png", mask)[1].tobytes())
        self._last_seen = self._on_disk()
        self.strokes, self.shown_mask = strokes, self._as_shown(mask)
        self.revision = secrets.token_hex(8)

    def _on_disk(self) -> bytes:
        return self.mask_path.read_bytes() if self.mask_path.exists() else b""

    def _earlier_mask(self) -> Mask:
        if self._earlier is None:
            return np.full(self.size[::-1], UNLABELLED, np.uint8)
        return self._earlier.copy()

    def _read_mask(self) -> Mask:
        with open_image(self.mask_path) as picture:
            mask = np.array(picture.convert("L"))
        known = np.zeros(256, bool)
        known[list(BRUSHES.values())] = True
        if mask.shape != self.size[::-1] or not known[mask].all():
            raise InputError(
                f"{self.mask_path} is not a mask of 0, 128 and 255 at its image's size; move it "
                "away to paint that frame afresh"
            )
        return mask

    def _as_shown(self, mask: Mask) -> Mask:
        return cv2.resize(mask, self.shown_size, interpolation=cv2.INTER_NEAREST)


class Workspace:
    def __init__(self, folder: Path, view: View | None = None) -> None:
        self.folder = folder
        self._marker = _read_marker(folder)
        self.view: View = view or self._marker["view"]
        (folder / "masks").mkdir(exist_ok=True)
        self.frames = [
            Frame(path, folder / "masks" / f"{path.stem}.png")
            for path in list_images([folder / "images"])
        ]
        self.saving, self._teaching = Lock(), Lock()

    def teach(self, view: View) -> None:
        """Teach a model on the labels so far, and keep its result for every frame."""
        with self._teaching:
            labelled = [
                LabelledFrame(frame.name, frame.shown, frame.shown_mask)
                for frame in self.frames
                if (frame.shown_mask != UNLABELLED).any()
            ]
            for brush in ("canopy", "background"):
                if not any((frame.mask == BRUSHES[brush]).any() for frame in labelled):
                    raise InputError(f"Paint some {brush} too, and the model can learn.")
            segmenter = teach("texture", labelled, view)
            for frame in self.frames:
                frame.result = segmenter(frame.shown)
            self.view = view
            _write_marker(self.folder, self._marker["recording"], view)


def open_workspace(
    recording: Path, folder: Path, count: int, view: View | None, topic: str | None = None
) -> Workspace:
    """Pick frames into a new folder, or go on with one that was begun from this recording."""
    if (folder / MARKER).is_file():
        began_from = _read_marker(folder)["recording"]
        if recording.resolve() not in (Path(began_from), folder.resolve()):
            raise InputError(
                f"{folder} holds frames of {began_from}; choose a new folder, or name {folder} "
                "as the recording too to go on labelling those"
            )
    else:
        with new_folder(folder) as draft:
            pick_frames(recording, draft / "images", count, topic)
            _write_marker(draft, str(recording.resolve()), view or "aerial")
    return Workspace(folder, view)


def _write_marker(folder: Path, recording: str, view: View) -> None:
    marker = {"format_version": FORMAT_VERSION, "recording": recording, "view": view}
    replace_file(folder / MARKER, json.dumps(marker, indent=2).encode())


def _read_marker(folder: Path) -> dict[str, Any]:
    try:
        marker: dict[str, Any] = json.loads((folder / MARKER).read_bytes())
        known = marker["format_version"] == FORMAT_VERSION and marker["view"] in VIEWS
        if known and isinstance(marker["recording"], str):
            return marker
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError(
        f"{folder / MARKER} is damaged or from a newer canopy-spray; upgrade, or label into a "
        "new folder. teach still reads the masks"
    )
