"""A label's rate to litres on a square metre of the canopy plane."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.base.parameters import REQUIRED, parameter

M2_PER_HA = 10_000.0
DOSE_MODELS = ("canopy_area", "ground_area", "canopy_volume", "constant")


@dataclass(frozen=True, kw_only=True)
class Dose:
    model: str = parameter(
        REQUIRED,
        "What the rate is per: `canopy_area` a hectare of crown or leaf wall, `ground_area` a "
        "hectare of ground, `canopy_volume` a cubic metre of canopy; `constant` is per hectare "
        "of ground and ignores the camera.",
        choices=DOSE_MODELS,
    )
    litres_per_ha: float | None = parameter(
        None, "The rate, for every model but `canopy_volume`.", "L/ha", within=(0.1, 5000)
    )
    litres_per_m3: float | None = parameter(
        None, "The rate, for `canopy_volume`.", "L/m³", within=(0.0001, 1)
    )
    prescription: Path | None = parameter(
        None,
        "The folder that `survey` wrote, or a GeoTIFF in L/ha. It gives the rate for each place, "
        "and `litres_per_ha` is then the most that it may ask.",
    )
    row_spacing_m: float | None = parameter(
        None, "Converts a per-ground rate or cap for sideways nozzles.", "m", within=(0.5, 30)
    )
    max_litres_per_ground_ha: float | None = parameter(
        None, "A cap that binds every model, at every spot.", "L/ha", within=(0.1, 10_000)
    )
    min_cover: float = parameter(0.1, "Cover under this gets nothing.", within=(0, 1))
    full_cover: float = parameter(0.6, "Cover from this up gets the full rate.", within=(0, 1))
    when_unsure: str | None = parameter(
        None,
        "What a place gets that no camera has seen well; by default `none`. The `full` rate needs "
        "`zones.boundary`, and every other hold still applies.",
        choices=("none", "full"),
    )

    def __post_init__(self) -> None:
        rates = ["litres_per_ha", "litres_per_m3"]
        needed, other = rates[::-1] if self.model == "canopy_volume" else rates
        if getattr(self, needed) is None or getattr(self, other) is not None:
            raise InputError(f"dose.model {self.model} takes dose.{needed}, and not dose.{other}")
        if self.prescription and self.model == "canopy_volume":
            raise InputError("a prescription is per hectare; choose another dose.model")
        if self.min_cover >= self.full_cover:
            raise InputError("dose.min_cover must be less than dose.full_cover")

    @property
    def counts_ground(self) -> bool:
        per_ground = self.model in ("ground_area", "constant")
        return per_ground or self.max_litres_per_ground_ha is not None

    def share(self, cover: Array) -> Array:
        """The part of the full rate that a canopy cover gets. NaN is a place that is not known."""
        ramp = (cover - self.min_cover) / (self.full_cover - self.min_cover)
        if self.when_unsure == "full":
            ramp = np.fmin(ramp, 1.0)
        return np.asarray(np.minimum(np.fmax(ramp, 0.0), 1.0))

    def full_l_m2(self, depth_m: Array, ground_per_plane: "Array | float" = 1.0) -> Array:
        """The full rate on the canopy plane.

        `depth_m` is the canopy's depth behind the plane. `ground_per_plane` is the ground area
        that a square metre of the plane stands for: 1 from above, and from the side half the
        row spacing over the height of the sprayed wall.
        """
        if self.litres_per_m3 is not None:
            rate = self.litres_per_m3 * np.fmax(depth_m, 0.0)
        else:
            rate = np.full(np.shape(depth_m), (self.litres_per_ha or 0.0) / M2_PER_HA)
            if self.model != "canopy_area":
                rate = rate * ground_per_plane
        if self.max_litres_per_ground_ha is not None:
            rate = np.minimum(rate, self.max_litres_per_ground_ha / M2_PER_HA * ground_per_plane)
        return np.asarray(rate)
