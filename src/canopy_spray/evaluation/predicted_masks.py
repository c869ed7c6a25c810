"""A folder of masks that another tool predicted, such as a DeepLabV3+ network."""

from pathlib import Path

import numpy as np

from canopy_spray.base.arrays import Mask
from canopy_spray.base.errors import InputError
from canopy_spray.base.resizing import resize_labels
from canopy_spray.recordings.images import list_images, open_image
from canopy_spray.segmentation.base import LabelledFrame

_MAX_CLASS_NUMBER = 31


class PredictedMasks:
    """Each is 0 and 1, 0 and 255, or a probability from 0 to 255, of the image's size or shape."""

    def __init__(self, folder: Path) -> None:
        inner = folder / "masks"
        self._folder = folder
        self._paths = {p.stem: p for p in list_images([inner if inner.is_dir() else folder])}

    def read(self, frame: LabelledFrame) -> Mask:
        if frame.name not in self._paths:
            raise InputError(f"{self._folder} has no mask of {frame.name}; add {frame.name}.png")
        path = self._paths[frame.name]
        with open_image(path) as picture:
            lossy, indexed = picture.format == "JPEG", picture.mode == "P"
            values = np.asarray(picture)
        if values.ndim == 3:
            values = values[..., : 3 if values.shape[2] > 2 else 1].max(axis=2)
        height, width = frame.mask.shape
        if abs(values.shape[1] * height / (values.shape[0] * width) - 1) > 0.02:
            raise InputError(f"{path} is not the shape of its image; save it at {width}x{height}")
        top = values.max()
        if not lossy and np.all((values == 0) | (values == top)):
            canopy = values > 0
        elif not lossy and (indexed or not _MAX_CLASS_NUMBER < top <= 255):
            raise InputError(f"{path} holds several classes; save canopy as 255 and the rest as 0")
        else:
            canopy = values > 127
        return resize_labels(canopy.view(np.uint8), width, height)
