"""Labelled frames at the size at which methods learn them."""

from canopy_spray.base.resizing import shrink
from canopy_spray.segmentation.base import BACKGROUND, CANOPY, LabelledFrame

CLASS_NAMES = {CANOPY: "canopy", BACKGROUND: "background"}
_MOST_PIXELS = 600_000


def training_size(frame: LabelledFrame) -> LabelledFrame:
    """Halved for as long as that loses nothing that a method uses."""
    image = frame.image
    if frame.mask.size == 1:  # OpenCV 4.5 cannot work on one coloured pixel
        image = shrink(image, 2, 2)
    while image.shape[0] * image.shape[1] > _MOST_PIXELS and min(image.shape[:2]) > 1:
        image = shrink(image, image.shape[1] // 2, image.shape[0] // 2)
    return frame.on(image)
