"""A few labels to many: the teacher labels whatever the user did not."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.formats.labels.reader import some_names
from canopy_spray.segmentation.base import BACKGROUND, CANOPY, UNLABELLED, LabelledFrame, View
from canopy_spray.segmentation.inspection import Inspector
from canopy_spray.segmentation.quality import QualityLimits
from canopy_spray.segmentation.texture.segmenter import Texture
from canopy_spray.teaching.teacher.teacher import Opinion

_UNSURE_LOG_ODDS = 1.0
_SMALL_NETWORK_SHARE = 0.3
_MORE_THAN_A_ROAD, _SAME_PLACE = 0.35, 0.5
_PAINTED_SHARE = 0.025  # of one frame; forty answers cover less, and teach a small network little


def spread_labels(frames: list[LabelledFrame], view: View, opinion: Opinion) -> list[LabelledFrame]:
    """The user's own labels win, and where the teacher is unsure there are none."""
    rough, spread = None, list(frames)
    if view == "aerial" and sum(frame.labelled_share for frame in frames) > _PAINTED_SHARE:
        # There crowns are only a few patches wide, and a small network sees their edges better.
        rough = Texture.teach_roughly([frame for frame in frames if frame.labelled_share], view)
    for place, odds in opinion.log_odds.items():
        if rough:
            level = rough.segment_only(frames[place].image).probability / 127.5 - 1
            odds = odds + _SMALL_NETWORK_SHARE * (4 * np.arctanh(level.clip(-0.76, 0.76)) - odds)
        spread[place] = _filled(frames[place], odds)
    return spread


def spoilt_frames(frames: Sequence[LabelledFrame], view: View) -> dict[str, str]:
    """The frames with no labels that are dark, glaring, blurred or fouled, by name, and which.

    A model that learnt them would take such a lens for a clean one.
    """
    inspector = Inspector.teach([frame for frame in frames if frame.labelled_share], view)
    bare = [frame for frame in frames if not frame.labelled_share]
    smooth = {frame.name: inspector.inspect(frame.image, frame.mask).fouled for frame in bare}
    doubts = {
        frame.name: QualityLimits().doubt(frame.image) or "fouled" * _is_on_lens(frame.name, smooth)
        for frame in bare
    }
    return {name: doubt for name, doubt in doubts.items() if doubt}


def _is_on_lens(name: str, smooth: dict[str, Array]) -> bool:
    """Roads and water are smooth too, but they are small, and elsewhere in the next frame."""
    own = smooth[name]
    return bool(own.mean() > _MORE_THAN_A_ROAD) or any(
        (own & other).sum() > _SAME_PLACE * np.sqrt(own.sum() * other.sum())
        for key, other in smooth.items()
        if key != name and other.shape == own.shape
    )


def spoilt_notice(spoilt: dict[str, str]) -> str:
    names = some_names(f"{name} ({doubt})" for name, doubt in spoilt.items())
    return (
        f"These frames look spoilt: {names}. If the lens was dirty, clean it and record again. "
        "If such a frame is sound, paint on it, and it is learnt."
    )


def _filled(frame: LabelledFrame, log_odds: Array) -> LabelledFrame:
    odds = cv2.resize(log_odds, frame.mask.shape[::-1])
    guess = np.where(odds > 0, np.uint8(CANOPY), np.uint8(BACKGROUND))
    is_open = (frame.mask == UNLABELLED) & (np.abs(odds) > _UNSURE_LOG_ODDS)
    return replace(frame, mask=np.where(is_open, guess, frame.mask))
