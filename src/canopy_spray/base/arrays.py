"""Names for the kinds of array that cross module borders."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    Array: TypeAlias = np.ndarray[Any, Any]
else:
    Array = np.ndarray  # Humble's NumPy cannot subscript it
Image: TypeAlias = Array  # (height, width, 3) uint8, BGR
Mask: TypeAlias = Array  # (height, width) uint8


def as_xy(points: Array) -> Array:
    """Complex points as x and y on a last axis, for libraries that want them so."""
    return np.stack([points.real, points.imag], axis=-1)
