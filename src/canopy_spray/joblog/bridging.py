"""Travel that the logged speed does not tell: sideways, without odometry, or in a log's gap."""

from collections.abc import Sequence

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.joblog.cutting import CODE, GAP, SWITCHED_OFF, is_adrift
from canopy_spray.spray.reasons import Reason


def bridge(tracks: Sequence[Array], slow_m_s: float, gaps_s: Sequence[float]) -> None:
    """Fill in those pieces from the places before and after. Of gaps, only those at `gaps_s`."""
    chosen = [np.flatnonzero(is_adrift(track["reason"], track["start_m"])) for track in tracks]
    if len({len(one) for one in chosen}) > 1 or not len(chosen[0]):  # all nozzles are held alike
        return
    bridges = [_bridges(track, index) for track, index in zip(tracks, chosen, strict=True)]
    # The middle of the boom, since each spot also swings when a drone turns where it hovers.
    span_m = abs(sum(one["run_m"] for one in bridges) / len(bridges))
    first = bridges[0]
    moves = (first["reason"] != CODE[Reason.too_slow]) | (span_m > 2 * slow_m_s * first["seconds"])
    moves &= (first["reason"] != GAP) | np.isin(first["first_s"], gaps_s)
    for track, index, own in zip(tracks, chosen, bridges, strict=True):
        own["span_m"] = own["length_m"] = span_m
        track[index[moves]] = own[moves]


def _bridges(track: Array, index: Array) -> Array:
    own, placed = track[index], np.flatnonzero(np.isfinite(track["start_m"]))
    if not len(placed):
        return np.asarray(own)
    at = np.searchsorted(placed, index, side="right")
    before, after = (
        track[placed[np.maximum(at - 1, 0)]],
        track[placed[at.clip(max=len(placed) - 1)]],
    )
    is_lost = np.isnan(own["start_m"])
    from_m = before["start_m"] + before["run_m"] * is_lost
    # The pieces of one bridge share it by their time. A gap has none, so it is given a moment.
    seconds = np.where(own["reason"] == GAP, 1.0, own["seconds"]) + 1e-9
    whole_s, ends_s = np.bincount(at, seconds)[at], np.cumsum(seconds)
    done_s = ends_s - seconds - (ends_s - seconds)[np.searchsorted(at, at)]

    comparable = (at > 0) & (at < len(placed)) & (before["located"] == after["located"])
    comparable &= before["located"] | (before["odom_run"] == after["odom_run"])
    # Otherwise the vehicle is taken to have kept its speed, for as long as it was armed.
    armed_s = np.bincount(at, own["seconds"] * ~np.isin(own["reason"], SWITCHED_OFF))[at]
    reckoned_m = before["run_m"] / np.maximum(before["seconds"], 1e-3) * armed_s
    whole_m = np.where(comparable, after["start_m"] - from_m, reckoned_m)
    from_m = np.where(at > 0, from_m, after["start_m"] - whole_m)
    own["start_m"], own["run_m"] = from_m + whole_m * done_s / whole_s, whole_m * seconds / whole_s
    own["located"], own["forward"] = before["located"], before["forward"]
    own["odom_run"] = before["odom_run"]
    own["reckoned"] = is_lost & ~comparable & (at > 0)
    return np.asarray(own)
