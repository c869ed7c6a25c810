"""Score flow commands by where the liquid really goes. Shares no geometry with the controller."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from canopy_spray.base.arrays import Array
from canopy_spray.joblog.flow_log import read_log
from canopy_spray.simulation.route import STEP_S
from canopy_spray.simulation.scenario import START_S, Nozzle, Scenario
from canopy_spray.spray.dose import M2_PER_HA

HIT_SHARE_OF_RATE = 0.5
_JETS_A_BAND = 8


@dataclass(frozen=True)
class Score:
    canopy_hit_percent: float  # of the canopy passed, that got half the rate or more
    liquid_on_canopy_percent: float
    blanket_on_canopy_percent: float  # the same for nozzles that never close
    litres: float


def score_log(scenario: Scenario, log_folder: Path) -> Score:
    """Score the flow.csv in a folder that `replay` or `run` wrote."""
    log = read_log(log_folder)
    order = [list(log.nozzles).index(nozzle.name) for nozzle in scenario.nozzles]
    return score(scenario, log.stamp_s - START_S, log.columns["flow_l_min"][:, order])


def score(scenario: Scenario, issued_s: Array, flow_l_min: Array) -> Score:
    """`flow_l_min` is (commands, nozzles), issued at these seconds from the start."""
    on_canopy = np.column_stack([canopy_share(scenario, nozzle) for nozzle in scenario.nozzles])
    travel_m = np.column_stack([_travel_m(scenario, nozzle) for nozzle in scenario.nozzles])
    swept_m2 = travel_m * scenario.band_m
    lags_s = scenario.open_lag_s, scenario.close_lag_s
    litres = (
        delivered_l_min(issued_s, flow_l_min, lags_s, len(scenario.route), STEP_S) * STEP_S / 60
    )
    is_hit = litres >= HIT_SHARE_OF_RATE * swept_m2 * scenario.litres_per_ha / M2_PER_HA
    return Score(
        canopy_hit_percent=_percent(is_hit, swept_m2 * on_canopy),
        liquid_on_canopy_percent=_percent(on_canopy, litres),
        blanket_on_canopy_percent=_percent(on_canopy, swept_m2),
        litres=float(litres.sum()),
    )


def canopy_share(scenario: Scenario, nozzle: Nozzle) -> Array:
    """At each step, the part of the nozzle's band whose spray meets a crown."""
    route = scenario.route
    track_m = route.track_m(np.array(nozzle.position_m))
    left = route.rotation[:, :, 1] * (1, 1, 0)
    left /= np.linalg.norm(left, axis=1, keepdims=True)
    up = np.broadcast_to([0, 0, 1.0], left.shape)
    if nozzle.aim == "down":
        aim, across, reach_m = -up, left, np.inf
    else:  # what passes through the nearest row is lost
        aim, across = (left if nozzle.aim == "left" else -left), up
        reach_m = 0.75 * scenario.planting.row_spacing_m
    offsets_m = ((np.arange(_JETS_A_BAND) + 0.5) / _JETS_A_BAND - 0.5) * scenario.band_m
    jets_m = track_m[:, None] + offsets_m[:, None] * across[:, None]

    meets = np.zeros(jets_m.shape[:2], bool)
    for tree in scenario.trees:
        off_line_m = np.linalg.norm(np.cross(tree.lobe_centres_m[0] - track_m, aim), axis=1)
        near = off_line_m < 2 * tree.lobe_radii_m.max() + scenario.band_m
        meets[near] |= tree.distance_m(jets_m[near], aim[near, None]) < reach_m
    return np.asarray(meets.mean(axis=1))


def _travel_m(scenario: Scenario, nozzle: Nozzle) -> Array:
    track_m = scenario.route.track_m(np.array(nozzle.position_m))
    return np.asarray(np.hypot(*np.gradient(track_m[:, :2], axis=0).T))


def delivered_l_min(
    issued_s: Array, flow_l_min: Array, lags_s: tuple[float, float], steps: int, step_s: float
) -> Array:
    """The flow on the canopy at each step: it rises one lag after a command, and falls another."""
    opening, closing = (round(lag_s / step_s) for lag_s in lags_s)
    time_s = np.arange(-max(opening, closing), steps - min(opening, closing)) * step_s
    held = np.vstack([np.zeros(flow_l_min.shape[1]), flow_l_min])
    commanded = held[np.searchsorted(issued_s, time_s, side="right")]
    between_lags = sliding_window_view(commanded, abs(opening - closing) + 1, axis=0)
    return np.asarray(between_lags.min(axis=-1) if opening > closing else between_lags.max(axis=-1))


def _percent(shares: Array, weights: Array) -> float:
    return 100 * float(np.average(shares, weights=weights)) if weights.any() else 0.0
