"""A job's totals, as summary.json has them."""

from datetime import datetime, timezone
from typing import Any

import numpy as np

from canopy_spray.joblog.logged_job import LoggedJob
from canopy_spray.joblog.missed import UNDER_DOSED, Missed

FORMAT_VERSION = 1
_SAME_SPELL_S = 0.005


def summarise(job: LoggedJob, missed: Missed) -> dict[str, Any]:
    used_l, short_l, log = job.total("used_l"), job.total("short_l"), job.log
    # Liquid that the canopy went without, or may have, is no saving.
    blanket_l = sum(
        float(track["blanket_l"].sum(dtype=float, where=np.isin(cause, [0, UNDER_DOSED])))
        for track, cause in zip(job.tracks, missed.causes, strict=True)
    )
    saved_l = blanket_l - used_l - short_l
    delivered_l = (used_l + job.unlogged_l) * job.delivered_share
    summary: dict[str, Any] = _rounded(
        {
            "format_version": FORMAT_VERSION,
            "complete": missed.complete,
            "missed_m": missed.metres,
            "missed_total_m": missed.total_m,
            "held_throughout": missed.held_throughout,
            "simulated": job.simulated,
            "flow_basis": job.metered.basis(delivered_l),
            "source": job.description.get("source"),
            "start_utc": utc_text(log.stamps_s[0], "seconds") if log.stamps_s else None,
            "duration_s": log.duration_s,
            "spraying_s": log.spraying_s,
            "held_s": log.held_s,
            "gaps": len(log.gaps),
            "lines_lost": log.lines_lost,
            "distance_m": job.total("span_m") / len(job.nozzles),
            "litres_used": used_l + job.unlogged_l,
            "litres_unlogged": job.unlogged_l,
            "litres_delivered": job.metered.litres(delivered_l),
            "litres_blanket": blanket_l,
            "litres_saved": saved_l,
            "saved_percent": 100 * saved_l / blanket_l if blanket_l else None,
            "litres_short": short_l,
            "short_percent": 100 * short_l / (used_l + short_l) if short_l else 0.0,
            "nozzles": [_nozzle(job, index) for index in range(len(job.nozzles))],
            "holds": _holds(job),
            "notes": job.description.get("notes", []),
        }
    )
    return summary


def _nozzle(job: LoggedJob, index: int) -> dict[str, Any]:
    return {
        "name": job.nozzles[index],
        "aim": str(job.aim[index]),
        "litres_used": job.tracks[index]["used_l"].sum(dtype=float),
        "litres_short": job.tracks[index]["short_l"].sum(dtype=float),
        "open_s": job.log.open_s[index],
        "peak_l_min": job.log.peak_l_min[index],
    }


def _holds(job: LoggedJob) -> list[dict[str, Any]]:
    """Each reason, longest first. It counts while it holds any nozzle."""
    reason, first_s, seconds = (
        np.concatenate([track[name][track["reason"] > 0] for track in job.tracks])
        for name in ("reason", "first_s", "seconds")
    )
    holds = []
    for code in np.unique(reason):
        own = np.flatnonzero(reason == code)
        own = own[np.argsort(first_s[own])]
        ends_s = np.maximum.accumulate(first_s[own] + seconds[own])
        pauses_s = first_s[own[1:]] - ends_s[:-1]
        pauses_s = pauses_s[pauses_s > _SAME_SPELL_S]
        holds.append(
            {
                "reason": job.reason_name(code),
                "seconds": ends_s[-1] - first_s[own[0]] - pauses_s.sum(),
                "times": len(pauses_s) + 1,
                "first_at_s": first_s[own[0]],
            }
        )
    return sorted(holds, key=lambda hold: (-round(hold["seconds"], 3), hold["reason"]))


def utc_text(stamp_s: float, down_to: str) -> str:
    return datetime.fromtimestamp(stamp_s, timezone.utc).isoformat(timespec=down_to)


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return [_rounded(entry) for entry in value]
    return round(float(value), 4) + 0.0 if isinstance(value, float | np.floating) else value
