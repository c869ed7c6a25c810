"""Pictures and masks at other sizes."""

import cv2

from canopy_spray.base.arrays import Array, Image, Mask

REDUCED_DECODING = {  # a JPEG decodes faster with each side divided by one of these
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}


def reduction(side_px: int, least_px: int | None) -> int:
    """The largest of those divisors that leaves a side at least this long."""
    return next((n for n in (8, 4, 2) if least_px and side_px >= n * least_px), 1)


def shrink(image: Image, width: int, height: int) -> Image:
    """Resize with little aliasing. Halving is several times faster than a general INTER_AREA."""
    if image.shape[:2] == (1, 1):  # OpenCV 4.5 cannot resize one coloured pixel
        return image.repeat(height, axis=0).repeat(width, axis=1)
    while image.shape[1] > 2 * width and image.shape[0] > 2 * height:
        half = (image.shape[1] // 2, image.shape[0] // 2)
        image = cv2.resize(image, half, interpolation=cv2.INTER_LINEAR)
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)


def with_area(image: Array, pixels: int) -> Array:
    """The image in its own shape, holding about this many pixels."""
    height, width = image.shape[:2]
    scale = (pixels / (width * height)) ** 0.5
    return shrink(image, max(1, round(width * scale)), max(1, round(height * scale)))


def with_width(image: Image, width: int) -> Image:
    return shrink(image, width, max(1, width * image.shape[0] // image.shape[1]))


def resize_labels(labels: Mask, width: int, height: int) -> Mask:
    """Without blending one label into another."""
    return cv2.resize(labels, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
