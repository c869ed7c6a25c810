"""A flow log in litres, metres and seconds, and its totals."""

from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.joblog.flow_log import FLOW_BASIS, read_log
from canopy_spray.spray.metering import is_treated

FORMAT_VERSION = 1
_GAP_S = 0.6  # the valve outputs close by themselves after this much silence
_COLUMNS: dict[str, type] = {
    **dict.fromkeys(("flow_l_min", "wanted_l_min", "blanket_l_min"), np.float32),
    **dict.fromkeys(("cover", "speed_m_s", "course_deg"), np.float32),
    **dict.fromkeys(("x_m", "y_m", "latitude_deg", "longitude_deg"), np.float64),
}


class LoggedJob:
    """Arrays are (ticks, nozzles) unless they say otherwise."""

    def __init__(self, folder: Path) -> None:
        log = read_log(folder, _COLUMNS)
        self.folder, self.log, self.columns = folder, log, log.columns
        self.parameters: dict[str, Any] = log.description["parameters"]
        self.simulated = log.description.get("simulated") is not False
        self.aim = self.per_nozzle("nozzles.aim")
        self.width_m = self.per_nozzle("nozzles.width_m")
        self.held = np.asarray(log.reasons != "")

        # A command stands until the next. Across a gap or a clock jump it counts for one tick.
        steps_s = np.diff(log.stamp_s)
        usual_s = float(np.median(steps_s[steps_s > 0])) if (steps_s > 0).any() else 0.0
        is_gap = (steps_s < 0) | (steps_s > max(_GAP_S, 2 * usual_s))
        self.after_gap = np.append(True, is_gap)[: len(log.stamp_s)]  # (ticks,)
        self.tick_s = np.append(np.where(is_gap, usual_s, steps_s), usual_s)[: len(log.stamp_s)]

        self.used_l = self._litres("flow_l_min")
        self.blanket_l = self._litres("blanket_l_min") * ~self.held
        self.short_l = self._litres("wanted_l_min") * ~self.held
        for nozzle in range(len(log.nozzles)):
            self.short_l[:, nozzle] = _shortfall_l(self.short_l[:, nozzle], self.used_l[:, nozzle])
        # Pulses are given at the valve's least flow, so a log that has any shows what that is.
        flow, wanted, full = (
            self.columns[f"{kind}_l_min"] for kind in ("flow", "wanted", "blanket")
        )
        least_l_min = flow.min(axis=0, where=flow > 0, initial=np.inf)
        self.treated = is_treated(flow, wanted, full, np.nan_to_num(least_l_min, posinf=0))
        self.moved_m = np.abs(self._over_ticks("speed_m_s"))

    def per_nozzle(self, name: str) -> Array:
        """A parameter that has one value, or one a nozzle."""
        try:
            return np.broadcast_to(self.parameters[name], len(self.log.nozzles))
        except (KeyError, ValueError):
            path = self.folder / "log.json"
            raise InputError(f"{name} is damaged in {path}; restore it from a copy") from None

    def _over_ticks(self, column: str) -> Array:
        amounts: Array = np.nan_to_num(self.columns[column], posinf=0, neginf=0)
        amounts *= self.tick_s[:, None]
        return amounts

    def _litres(self, column: str) -> Array:
        return self._over_ticks(column) / 60

    @property
    def has_fix(self) -> bool:
        return bool(np.isfinite(self.columns["latitude_deg"]).any())

    def summary(self) -> dict[str, Any]:
        used_l, blanket_l, short_l = (
            float(litres.sum(dtype=float)) for litres in (self.used_l, self.blanket_l, self.short_l)
        )
        saved_l = blanket_l - used_l - short_l  # liquid that the canopy went without is no saving
        stamps_s, spraying = self.log.stamp_s, self.used_l > 0
        summary: dict[str, Any] = _rounded(
            {
                "format_version": FORMAT_VERSION,
                "simulated": self.simulated,
                "flow_basis": FLOW_BASIS,
                "source": self.log.description.get("source"),
                "start_utc": _utc(stamps_s[0]) if len(stamps_s) else None,
                "duration_s": self.tick_s.sum(),
                "spraying_s": self.tick_s[spraying.any(axis=1)].sum(),
                "held_s": self.tick_s[self.held.any(axis=1)].sum(),
                "gaps": int(self.after_gap[1:].sum()),
                "distance_m": self.moved_m.sum() / max(len(self.log.nozzles), 1),
                "litres_used": used_l,
                "litres_blanket": blanket_l,
                "litres_saved": saved_l,
                "saved_percent": 100 * saved_l / blanket_l if blanket_l else None,
                "litres_short": short_l,
                "short_percent": 100 * short_l / (used_l + short_l) if short_l else 0.0,
                "nozzles": [self._nozzle(index) for index in range(len(self.log.nozzles))],
                "holds": self._holds(),
                "notes": self.log.description.get("notes", []),
            }
        )
        return summary

    def _nozzle(self, index: int) -> dict[str, Any]:
        return {
            "name": self.log.nozzles[index],
            "aim": str(self.aim[index]),
            "litres_used": self.used_l[:, index].sum(),
            "litres_short": self.short_l[:, index].sum(),
            "open_s": self.tick_s[self.used_l[:, index] > 0].sum(),
            "peak_l_min": np.nanmax(self.columns["flow_l_min"][:, index], initial=0.0),
        }

    def _holds(self) -> list[dict[str, Any]]:
        """Each reason, longest first. It counts while it holds any nozzle."""
        reasons = self.log.reasons
        is_change = np.append(True, (reasons[1:] != reasons[:-1]).any(axis=1))[: len(reasons)]
        starts = np.flatnonzero(is_change)
        spell_s = np.add.reduceat(self.tick_s, starts)
        begins_s = np.cumsum(spell_s) - spell_s
        spells, holds = reasons[starts], []
        for reason in sorted(set(spells.ravel().tolist()) - {""}):
            holding = (spells == reason).any(axis=1)
            holds.append(
                {
                    "reason": reason,
                    "seconds": spell_s[holding].sum(),
                    "times": int(holding[0] + np.count_nonzero(holding[1:] & ~holding[:-1])),
                    "first_at_s": begins_s[holding][0],
                }
            )
        return sorted(holds, key=lambda hold: -hold["seconds"])


def _shortfall_l(wanted_l: Array, used_l: Array) -> Array:
    """What each tick lacked, less what other ticks on the same canopy made up.

    A flow under the valve's range comes as pulses, and the pauses between them are no under-dose.
    """
    stretch = np.cumsum(wanted_l <= 0)
    lacking_l = np.maximum(wanted_l - used_l, 0)
    net_l = np.maximum(np.bincount(stretch, wanted_l - used_l), 0)
    gross_l = np.maximum(np.bincount(stretch, lacking_l), 1e-12)
    return np.asarray(lacking_l * (net_l / gross_l)[stretch])


def _utc(stamp_s: float) -> str:
    return datetime.fromtimestamp(stamp_s, timezone.utc).isoformat(timespec="seconds")


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return [_rounded(entry) for entry in value]
    return round(float(value), 4) + 0.0 if isinstance(value, float | np.floating) else value
