"""Names for the kinds of array that cross module borders."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = "np.ndarray[Any, Any]"
Image: TypeAlias = Array  # (height, width, 3) uint8, BGR
Mask: TypeAlias = Array  # (height, width) uint8
