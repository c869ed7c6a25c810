"""Each patch of some frames as one row of numbers: what it means, and its colour and detail."""

from collections.abc import Sequence
from itertools import accumulate

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image
from canopy_spray.base.resizing import shrink
from canopy_spray.segmentation.texture.planes import ENERGY, ENERGY_OFFSET, frame_planes
from canopy_spray.segmentation.texture.segmenter import working_size

MEANINGS = 96  # the first columns of a row. The rest are means over the patch's pixels
_SURROUNDINGS = 2.0  # their weight in a patch's meaning, which steadies it
_LOOK_WEIGHTS = np.array([0.5, 0.5, 0.5, 0.25, 0.25, 0.25, 0.25], np.float32)  # colour, detail
_KINDS_OF_LOOK, _KIND_NARROWNESS = 32, 1.5
_PLAIN_WEIGHT, _KIND_WEIGHT = 0.6, 1.2
_MOST_SAMPLES = 6000


class Features:
    def __init__(self, images: Sequence[Image], tokens: Sequence[Array]) -> None:
        self.grids: list[tuple[int, int]] = [(one.shape[0], one.shape[1]) for one in tokens]
        self.starts: list[int] = [0, *accumulate(rows * columns for rows, columns in self.grids)]
        self.tokens = unit(np.concatenate([_rows(one) for one in tokens], dtype=np.float32))
        self.frames = [shrink(image, *working_size(image)) for image in images]
        # At half the size of `frames`: this is what resolves edges within a patch.
        self.pixels = _described([_looks(frame) for frame in self.frames])
        meanings = [_steadied(grid) for grid in self.by_frame(_main_directions(self.tokens))]
        self.patches = np.hstack([np.concatenate(meanings), self.pooled(self.pixels)])

    def by_frame(self, values: Array) -> list[Array]:
        """One value or row a patch, as a grid for each frame."""
        parts = np.split(values, self.starts[1:-1])
        return [
            part.reshape(*grid, *values.shape[1:])
            for part, grid in zip(parts, self.grids, strict=True)
        ]

    def pixel_rows(self, place: int, chosen: Array) -> Array:
        """Rows like those of `patches`, for some pixels of one frame, by their flat index."""
        looks = self.pixels[place]
        grid = np.ascontiguousarray(self.by_frame(self.patches)[place][..., :MEANINGS])
        meanings = cv2.resize(grid, looks.shape[1::-1])
        return np.hstack([_rows(meanings)[chosen], _rows(looks)[chosen]])

    def pooled(self, pictures: Sequence[Array]) -> Array:
        """A picture of each frame, of any size and channels, as its mean in each patch."""
        means = [
            np.dstack(
                [
                    cv2.resize(channel, grid[::-1], interpolation=cv2.INTER_AREA)
                    for channel in np.atleast_3d(picture).transpose(2, 0, 1).astype(np.float32)
                ]
            )
            for picture, grid in zip(pictures, self.grids, strict=True)
        ]
        return np.concatenate([_rows(one) for one in means])


def unit(rows: Array) -> Array:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-9))


def sample(rows: Array, most: int = _MOST_SAMPLES) -> Array:
    """The same ones each time."""
    return np.asarray(rows[np.random.default_rng(0).permutation(len(rows))[:most]])


def cluster_centres(rows: Array, count: int) -> Array:
    from sklearn.cluster import KMeans

    distinct = sample(np.unique(sample(rows), axis=0))
    clusters = KMeans(min(count, len(distinct)), n_init=1, max_iter=10, random_state=0)
    return np.asarray(clusters.fit(distinct).cluster_centers_)


def _rows(grid: Array) -> Array:
    return grid.reshape(-1, grid.shape[2])


def _main_directions(tokens: Array) -> Array:
    centred = tokens - tokens.mean(axis=0)
    return unit(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -MEANINGS:])


def _steadied(grid: Array) -> Array:
    return _rows(unit(grid + _SURROUNDINGS * cv2.blur(grid, (3, 3))))


def _looks(frame: Image) -> Array:
    planes = frame_planes(frame, "aerial")  # the view bears only on a plane that is not used
    colour = [cv2.GaussianBlur(plane, (0, 0), 0.75) for plane in planes[: ENERGY.start]]
    detail = [cv2.GaussianBlur(plane, (0, 0), 1.5) + ENERGY_OFFSET for plane in planes[ENERGY]]
    return np.dstack([*colour, *(np.log(plane + 0.1) for plane in detail)])


def _described(looks: list[Array]) -> list[Array]:
    """With each pixel's likeness to the frames' usual looks, so that a linear rule can pick one."""
    some = sample(np.concatenate([_rows(look)[::7] for look in looks]))
    mean, gains = some.mean(axis=0), _LOOK_WEIGHTS / (some.std(axis=0) + 0.01)
    some = (some - mean) * gains
    kinds = cluster_centres(some, _KINDS_OF_LOOK)

    def likeness(rows: Array) -> Array:
        squares = (rows * rows).sum(axis=1)[:, None] + (kinds * kinds).sum(axis=1)
        return np.asarray(np.exp(_KIND_NARROWNESS * (2 * rows @ kinds.T - squares)))

    powers, axes = np.linalg.eigh(likeness(kinds))
    unmix = _KIND_WEIGHT * axes / np.sqrt(powers + 0.01)  # Nyström's: similar kinds count once
    usual = likeness(some).mean(axis=0)

    def described(look: Array) -> Array:
        rows = (_rows(look) - mean) * gains
        both = np.hstack([_PLAIN_WEIGHT * rows, (likeness(rows) - usual) @ unmix])
        return np.asarray(both.reshape(*look.shape[:2], -1), np.float32)

    return [described(look) for look in looks]
