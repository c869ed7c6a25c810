"""The ten colour spaces of the OCC-K paper, and the 70 sets of their channels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import cv2
import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError, suggest

# Soil and leaves lie within a few dozen degrees of hue. On a smaller circle than this, clusters of
# hue and saturation would part by saturation alone.
HUE_RADIUS = 80.0
_OHTA = np.array([[1 / 3, 1 / 3, 1 / 3], [-1 / 2, 0, 1 / 2], [-1 / 4, 1 / 2, -1 / 4]])


def _opencv(code: int, bgr: Array) -> Array:
    return np.asarray(cv2.cvtColor(bgr.reshape(1, -1, 3), code)[0], np.float32)


def _hsi(bgr: Array) -> Array:
    blue, green, red = bgr.T.astype(np.float32)
    turns = np.arctan2(np.sqrt(3) * (green - blue), 2 * red - green - blue) / (2 * np.pi) % 1
    intensity = (red + green + blue) / 3
    saturation = (intensity - bgr.min(axis=1)) / np.maximum(intensity, 1 / 3)
    return np.column_stack([256 * turns, 255 * saturation, intensity])


def _i1i2i3(bgr: Array) -> Array:
    return np.asarray(bgr @ _OHTA.T + np.array([0, 127.5, 127.5]))


def _tsl(bgr: Array) -> Array:
    """Tint goes round the full circle here, so that opposite colours do not share one."""
    shares = (bgr + 1e-3) / (bgr + 1e-3).sum(axis=1, keepdims=True)
    green, red = shares[:, 1] - 1 / 3, shares[:, 2] - 1 / 3
    turns = np.arctan2(green, red) / (2 * np.pi) % 1
    saturation = np.sqrt(9 / 5 * (red**2 + green**2))
    return np.column_stack([256 * turns, 255 * saturation, bgr @ np.array([0.114, 0.587, 0.299])])


@dataclass(frozen=True)
class ColourSpace:
    channels: tuple[str, ...]
    convert: Callable[[Array], Array]  # (n, 3) uint8 BGR to (n, 3) levels from 0 to 256
    starts_with_angle: bool = False


SPACES = {
    "RGB": ColourSpace(("R", "G", "B"), partial(_opencv, cv2.COLOR_BGR2RGB)),
    "HSV": ColourSpace(("H", "S", "V"), partial(_opencv, cv2.COLOR_BGR2HSV_FULL), True),
    "Lab": ColourSpace(("L", "a", "b"), partial(_opencv, cv2.COLOR_BGR2Lab)),
    "HSI": ColourSpace(("H", "S", "I"), _hsi, True),
    "XYZ": ColourSpace(("X", "Y", "Z"), partial(_opencv, cv2.COLOR_BGR2XYZ)),
    "Luv": ColourSpace(("L", "u", "v"), partial(_opencv, cv2.COLOR_BGR2Luv)),
    "YCrCb": ColourSpace(("Y", "Cr", "Cb"), partial(_opencv, cv2.COLOR_BGR2YCrCb)),
    "YUV": ColourSpace(("Y", "U", "V"), partial(_opencv, cv2.COLOR_BGR2YUV)),
    "I1I2I3": ColourSpace(("I1", "I2", "I3"), _i1i2i3),
    "TSL": ColourSpace(("T", "S", "L"), _tsl, True),
}
SUBSETS = [subset for size in (1, 2, 3) for subset in combinations(range(3), size)]


@dataclass(frozen=True)
class ChannelSet:
    space: str
    indices: tuple[int, ...]

    @property
    def name(self) -> str:
        """Such as HSV.HS."""
        return f"{self.space}.{''.join(SPACES[self.space].channels[i] for i in self.indices)}"

    def points(self, levels: Array) -> Array:
        """Coordinates to cluster, from this space's levels. An angle becomes two of them."""
        columns = [levels[:, index] for index in self.indices]
        if SPACES[self.space].starts_with_angle and self.indices[0] == 0:
            angle = columns[0] * (2 * np.pi / 256)
            columns[:1] = HUE_RADIUS * np.cos(angle), HUE_RADIUS * np.sin(angle)
        return np.column_stack(columns).astype(np.float32, copy=False)


CHANNEL_SETS = [ChannelSet(space, subset) for space in SPACES for subset in SUBSETS]


def channel_set(name: str) -> ChannelSet:
    """The set of this name, in any letter case."""
    for candidate in CHANNEL_SETS:
        if candidate.name.lower() == name.strip().lower():
            return candidate
    raise InputError(f"unknown channel set {name}; {suggest(name, (c.name for c in CHANNEL_SETS))}")


def features(bgr: Array, sets: Iterable[ChannelSet]) -> list[Array]:
    """Each set's coordinates for (n, 3) BGR pixels."""
    sets = list(sets)
    levels = {space: SPACES[space].convert(bgr) for space in {one.space for one in sets}}
    return [one.points(levels[one.space]) for one in sets]
