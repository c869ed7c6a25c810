"""What the pretrained network sees in each patch of some frames, worked out once."""

import hashlib
import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from canopy_spray.base.arrays import Array, Image
from canopy_spray.base.outputs import replace_file
from canopy_spray.base.workers import in_parallel
from canopy_spray.teaching.teacher.dinov2 import FEATURE_COUNT, PATCH_PX, Dinov2
from canopy_spray.teaching.teacher.weights import NoTeacherError, load_weights

CACHE = ".teacher"  # in a label folder
# Patches a frame, for up to so many frames. Each tier takes about as long.
_PATCHES = ((4, 4400), (12, 2200))
_FEWEST_PATCHES = 1100
_SMALLEST_PATCH_PX = 6  # of the frame itself


def frame_tokens(
    images: Sequence[Image], weights: Path | bool, cache: Path | None = None, keep: bool = False
) -> list[Array]:
    """(rows, columns, FEATURE_COUNT) for each frame. They are put in `cache` only to `keep`."""
    if not weights:
        raise NoTeacherError("the teacher is switched off")
    patches = next((count for most, count in _PATCHES if len(images) <= most), _FEWEST_PATCHES)
    inputs = [_on_grid(image, patches) for image in images]
    names = [f"{hashlib.sha256(image.tobytes()).hexdigest()[:24]}.npy" for image in inputs]
    found = {
        name: tokens
        for name, image in zip(names, inputs, strict=True)
        if cache and (tokens := _cached(cache / name, image)) is not None
    }
    if missing := {name: one for name, one in zip(names, inputs, strict=True) if name not in found}:
        network = Dinov2(load_weights(weights))
        # A frame to each thread is quicker than threads in each product, and repeats to the bit.
        with threadpool_limits(1):
            results = in_parallel(network, missing.values())
            shown = tqdm(results, "Looking at frames", len(missing), leave=False, disable=None)
            found |= {
                name: one.astype(np.float16) for name, one in zip(missing, shown, strict=True)
            }
        if cache and keep:
            _store(cache, found)
    return [found[name] for name in names]


def _on_grid(image: Image, patches: int) -> Image:
    height, width = image.shape[:2]
    patch_px = max((width * height / patches) ** 0.5, _SMALLEST_PATCH_PX)
    size = [PATCH_PX * min(max(1, round(side / patch_px)), patches) for side in (width, height)]
    way = cv2.INTER_AREA if size[0] < width else cv2.INTER_CUBIC
    return cv2.resize(image, size, interpolation=way)


def _cached(path: Path, image: Image) -> Array | None:
    with suppress(OSError, ValueError, EOFError):
        rows, columns = (side // PATCH_PX for side in image.shape[:2])
        return np.asarray(np.load(path).reshape(rows, columns, FEATURE_COUNT))
    return None


def _store(cache: Path, tokens: dict[str, Array]) -> None:
    cache.mkdir(exist_ok=True)
    for path in cache.glob("*.npy"):
        path.unlink()
    for name, array in tokens.items():
        packed = io.BytesIO()
        np.save(packed, array)
        replace_file(cache / name, packed.getvalue())
