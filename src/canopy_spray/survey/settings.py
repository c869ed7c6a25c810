"""What a survey can be told about the orchard."""

from dataclasses import dataclass, fields
from typing import Any

from canopy_spray.base.errors import InputError
from canopy_spray.base.parameters import parameter
from canopy_spray.spray.dose import DOSE_MODELS, Dose
from canopy_spray.spray.settings import ZoneSettings


def _as_in(settings: type, name: str) -> Any:
    """A parameter that the live chain has already declared."""
    (entry,) = (entry for entry in fields(settings) if entry.name == name)
    return parameter(entry.default, **entry.metadata)


@dataclass(frozen=True, kw_only=True)
class SurveySettings:
    canopy_height_m: float | None = parameter(
        None,
        "The height above ground at which crowns are widest. Default: 2, or a bag's config.",
        "m",
        within=(0, 30),
    )
    canopy_depth_m: float | None = parameter(
        None,
        "From a crown's top to its skirt, for volumes. Default: as deep as it is wide.",
        "m",
        within=(0.05, 20),
    )
    crown_width_m: float | None = parameter(
        None,
        "A typical crown's width, which parts touching crowns. Default: measured from the map.",
        "m",
        within=(0.3, 20),
    )
    min_crown_area_m2: float = parameter(
        0.3, "Smaller patches are taken for weeds.", "m²", within=(0, 100)
    )
    row_heading_deg: float | None = parameter(
        None,
        "The way that the rows run, clockwise from north. Default: from the trees' places.",
        "deg",
        within=(0, 360),
    )
    margin_m: float = parameter(
        1.0, "How far a zone reaches beyond its crown, for position errors.", "m", within=(0, 20)
    )
    no_spray_buffer_m: float = _as_in(ZoneSettings, "no_spray_buffer_m")
    window_m: float | None = parameter(
        None,
        "For an orthomosaic and a model that knows no scale: the side of a square of ground as "
        "large as one teaching picture. Default: from the crowns' size.",
        "m",
        within=(5, 300),
    )


@dataclass(frozen=True, kw_only=True)
class Rate:
    """The live chain's dose, with every part optional: a survey needs no rate."""

    dose_model: str | None = parameter(
        None,
        "What the rate is per. Default: canopy_area for L/ha, and canopy_volume for L/m³.",
        choices=DOSE_MODELS,
    )
    litres_per_ha: float | None = _as_in(Dose, "litres_per_ha")
    litres_per_m3: float | None = _as_in(Dose, "litres_per_m3")
    max_litres_per_ground_ha: float | None = _as_in(Dose, "max_litres_per_ground_ha")

    def dose(self, orchard: SurveySettings) -> Dose | None:
        if self == Rate():
            return None
        by_volume = self.litres_per_m3 is not None
        model = self.dose_model or ("canopy_volume" if by_volume else "canopy_area")
        if by_volume == (self.litres_per_ha is not None) or by_volume != (model == "canopy_volume"):
            raise InputError(
                "give one rate: --litres-per-m3 for the dose model canopy_volume, or "
                "--litres-per-ha for the others"
            )
        if by_volume and not orchard.canopy_depth_m:
            raise InputError("a rate by volume needs the crowns' depth; pass --canopy-depth-m")
        return Dose(
            model=model,
            litres_per_ha=self.litres_per_ha,
            litres_per_m3=self.litres_per_m3,
            max_litres_per_ground_ha=self.max_litres_per_ground_ha,
        )
