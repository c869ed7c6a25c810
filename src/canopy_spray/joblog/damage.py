"""Ticks that read as numbers, and yet cannot be what the controller wrote."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from canopy_spray.base.arrays import Array

_METRES_A_DEGREE = 111_000
_LEAP_M = 1.0
_LEAP_S = 20.0  # further than the rows of a parked sprayer are apart


def is_spoilt(columns: Mapping[str, Array], held: Array, parameters: Mapping[str, Any]) -> Array:
    """For each tick. The arrays are (ticks, nozzles)."""
    spoilt = np.isnan(columns["stamp_s"])
    for values in columns.values():
        spoilt |= np.isinf(values)
    # Every row of a tick repeats these, so with two nozzles no change to one goes unseen.
    for name in ("stamp_s", "tank_l"):
        spoilt |= abs(columns[name] - columns[name][:, :1]) > 0
    if len(held) < 3:
        return np.asarray(spoilt.any(axis=1))

    flow_l_min, speed_m_s = columns["flow_l_min"], columns["speed_m_s"]
    beyond = flow_l_min > np.asarray(parameters.get("nozzles.max_flow_l_min", np.inf)) + 0.001
    beyond |= (flow_l_min < 0) | np.isnan(flow_l_min) | (held & (flow_l_min > 0))
    beyond |= (columns["cover"] > 1.01) | (abs(columns["latitude_deg"]) > 90)
    spoilt |= _leaps(beyond.astype(float), 0.5) & beyond
    # The spot swaps between those for the two lags, which is no leap.
    lags_s = [parameters.get(f"valve.{kind}_lag_s", 0) for kind in ("open", "close")]
    leap_m = _LEAP_M + abs(lags_s[0] - lags_s[1]) * np.fmax(abs(speed_m_s), 0)
    for name in ("x_m", "y_m"):
        spoilt |= _leaps(columns[name], leap_m)
    for name in ("latitude_deg", "longitude_deg"):
        spoilt |= _leaps(columns[name], 3 * leap_m / _METRES_A_DEGREE)
    spoilt |= _leaps(speed_m_s, 3.0)
    if held.shape[1] == 1:
        stamp_s, tank_l = columns["stamp_s"], columns["tank_l"]
        spoilt |= _leaps(stamp_s, _LEAP_S) | _leaps(tank_l, 0.01 + flow_l_min.max() / 60)
        spoilt[1:-1] |= _leaps(stamp_s, 0.0)[1:-1] & (stamp_s[2:] > stamp_s[:-2])
    return np.asarray(spoilt.any(axis=1))


def _leaps(values: Array, least: "Array | float") -> Array:
    """Whether each lies well outside its two neighbours; at an end, those are the next two."""
    padded = np.concatenate([values[2:3], values, values[-3:-2]])
    low, high = np.minimum(padded[:-2], padded[2:]), np.maximum(padded[:-2], padded[2:])
    return np.asarray(np.maximum(low - values, values - high) > least)
