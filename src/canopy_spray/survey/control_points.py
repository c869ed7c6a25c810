"""Move a whole map by the mean error at points whose true place is known."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from canopy_spray.base.errors import InputError
from canopy_spray.geometry.geodesy import LocalFrame
from canopy_spray.survey.survey_map import SurveyMap

MAX_SHIFT_M = 20.0
MAX_DISAGREEMENT_M = 2.0


def control_shift_m(points_deg: Sequence[Sequence[float]]) -> tuple[complex, float]:
    """The shift as east + i north, and the most by which one point differs from it.

    Each point is the map's latitude and longitude, then the true ones.
    """
    shifts_m = []
    for number, (map_latitude, map_longitude, *true_deg) in enumerate(points_deg, start=1):
        is_on_earth = abs(map_latitude) <= 90 and abs(map_longitude) <= 180
        if is_on_earth:
            shifts_m.append(LocalFrame(map_latitude, map_longitude).to_metres(*true_deg))
        if not (is_on_earth and abs(shifts_m[-1]) <= MAX_SHIFT_M):
            raise InputError(
                f"control point {number} would move the map by over {MAX_SHIFT_M:g} m; give the "
                "map's latitude and longitude, then the true ones, in decimal degrees"
            )
    shift_m = complex(np.mean(shifts_m))
    worst_m = max(abs(one - shift_m) for one in shifts_m)
    if worst_m > MAX_DISAGREEMENT_M:
        raise InputError(
            f"one control point is {worst_m:.1f} m from the shift that they give together; "
            "check that each pair is the same tree"
        )
    return shift_m, worst_m


def shifted(canopy: SurveyMap, points_deg: Sequence[Sequence[float]]) -> SurveyMap:
    shift_m, worst_m = control_shift_m(points_deg)
    west, south, east, north = canopy.grid.bounds
    for number, point in enumerate(points_deg, start=1):
        at_m = canopy.local.to_metres(point[0], point[1])
        if not (west - 100 < at_m.real < east + 100 and south - 100 < at_m.imag < north + 100):
            raise InputError(f"control point {number} is not on the map; give latitude first")
    agreement = f" They agree within {worst_m:.1f} m." if len(points_deg) > 1 else ""
    note = (
        f"Control points moved the map {shift_m.real:+.2f} m east and {shift_m.imag:+.2f} m "
        f"north.{agreement}"
    )
    return replace(
        canopy,
        grid=replace(canopy.grid, corner_m=canopy.grid.corner_m + shift_m),
        picture_grid=replace(canopy.picture_grid, corner_m=canopy.picture_grid.corner_m + shift_m),
        notes=[*canopy.notes, note],
    )
