"""A folder of images and their labels."""

from pathlib import Path

import cv2

from canopy_spray.errors import InputError
from canopy_spray.recordings.images import list_images, read_image
from canopy_spray.segmentation.base import LabelledFrame


def read_labelled(folder: Path | str) -> list[LabelledFrame]:
    """Every labelled image of a folder, in order of name."""
    frames = []
    for path in list_images([Path(folder, "images")]):
        image = read_image(path)
        mask_path = Path(folder, "masks", f"{path.stem}.png")
        mask = cv2.cvtColor(read_image(mask_path), cv2.COLOR_BGR2GRAY)
        if mask.shape != image.shape[:2]:
            raise InputError(f"{mask_path} is not the size of {path.name}; save it at that size")
        frames.append(LabelledFrame(path.stem, image, mask))
    return frames
