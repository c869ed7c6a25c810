"""Dirt and spray on a simulated lens."""

from dataclasses import dataclass

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image


@dataclass(frozen=True)
class Coat:
    """What lies on the glass. Sizes are shares of the picture's diagonal."""

    bgr: tuple[int, int, int]
    opacity: float
    blur: float = 0.0  # of the scene behind it
    grain: float = 0.0  # how much its own brightness varies from spot to spot


COATS = {
    "grey": Coat((128, 128, 128), 1.0),
    "mud": Coat((48, 68, 92), 0.95, blur=0.01),
    "mist": Coat((200, 200, 198), 0.65, blur=0.005),
    "thin mist": Coat((190, 190, 188), 0.45, blur=0.002),
    "haze": Coat((195, 195, 195), 0.75),
    "water": Coat((180, 180, 180), 0.1, blur=0.012),
    "dust": Coat((125, 155, 180), 0.7, blur=0.002),
    "copper": Coat((190, 185, 140), 0.8, blur=0.004),
    "crust": Coat((60, 85, 110), 1.0, grain=0.12),
}
SHAPES = ("whole", "half", "patch", "splashes")


class Fouling:
    """One coat in one place on the lens. Each frame through it gets sensor noise of its own."""

    def __init__(self, coat: Coat, shape: str, size_px: tuple[int, int], seed: int = 0) -> None:
        self._coat, self._rng = coat, np.random.default_rng(seed)
        self._diagonal_px = float(np.hypot(*size_px))
        self.covered = self._blurred(self._outline(shape, *size_px), 0.006)  # 0 to 1
        light = 1 + 0.05 * self._mottle(6, size_px) + coat.grain * self._mottle(70, size_px)
        self._colour = light[..., None] * np.array(coat.bgr, np.float32)
        self._noise_levels = self._rng.uniform(1, 4)

    def __call__(self, bgr: Image) -> Image:
        scene, coat = bgr.astype(np.float32), self._coat
        behind = self._blurred(scene, coat.blur)
        coated = cv2.addWeighted(behind, 1 - coat.opacity, self._colour, coat.opacity, 0)
        seen = cv2.blendLinear(coated, scene, self.covered, 1 - self.covered)
        noise = self._noise_levels * self._rng.standard_normal(bgr.shape, np.float32)
        return np.asarray((seen + noise).clip(0, 255).astype(np.uint8))

    def _outline(self, shape: str, width: int, height: int) -> Array:
        outline = np.full((height, width), shape == "whole", np.float32)
        if shape == "half":
            turned = np.rot90(outline, int(self._rng.integers(4)))
            turned[: len(turned) // 2] = 1
        count, radii = {"patch": (1, (0.13, 0.2)), "splashes": (9, (0.04, 0.09))}.get(
            shape, (0, (0, 0))
        )
        for _ in range(count):
            centre_px = self._rng.uniform(0.1, 0.9, 2) * (width, height)
            axes_px = 2 * self._diagonal_px * self._rng.uniform(*radii, 2)
            box = centre_px.tolist(), axes_px.tolist(), self._rng.uniform(0, 180)
            cv2.ellipse(outline, box, (1,), cv2.FILLED)
        return outline

    def _mottle(self, spots: int, size_px: tuple[int, int]) -> Array:
        coarse = self._rng.standard_normal((spots * size_px[1] // size_px[0] + 1, spots))
        return cv2.resize(coarse.astype(np.float32), size_px, interpolation=cv2.INTER_CUBIC)

    def _blurred(self, picture: Array, share: float) -> Array:
        return cv2.GaussianBlur(picture, (0, 0), share * self._diagonal_px) if share else picture
