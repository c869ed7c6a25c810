"""A flow log in litres, metres and seconds."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.joblog.bridging import bridge
from canopy_spray.joblog.cutting import GAP, SWITCHED_OFF, Cutter
from canopy_spray.joblog.flow_log import read_description, read_parts
from canopy_spray.joblog.meter_log import Metered
from canopy_spray.joblog.unlogged import read_unlogged

_LEAST_L = 0.005  # the tank count is rounded
_SLACK_S = 0.01


class Silence(NamedTuple):
    """A time without ticks, in which liquid may have been sprayed."""

    at_s: float  # into the log
    from_s: float  # stamps
    to_s: float
    litres: float  # NaN where nothing counted them


class LoggedJob:
    """`tracks` has an array of PIECE for each nozzle, in order of time."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.description = folder, read_description(folder)
        self.parameters: dict[str, Any] = self.description["parameters"]
        self.simulated = self.description.get("simulated") is not False
        self.nozzles: list[str] = self.parameters["nozzles.names"]
        self.aim, self.width_m = self.per_nozzle("nozzles.aim"), self.per_nozzle("nozzles.width_m")
        self.side = (self.aim == "left").astype(int) - (self.aim == "right")
        self.log = log = Cutter(self.description, (folder / "flow.csv").stat().st_size)
        log.read(read_parts(folder, self.description))
        self.frame = log.frame
        self.tracks = [np.concatenate(log.pieces.pop(0)) for _ in self.nozzles]
        is_total = self.parameters.get("meter.kind", "joint_state") != "joint_state"
        self.metered = Metered.read(folder, self.nozzles, is_total)
        self.silences = self._silences()
        slow_m_s = self.parameters.get("limits.min_speed_m_s", 0.2)
        bridge(self.tracks, slow_m_s, [one.at_s for one in self.silences])
        for track in self.tracks:
            track["along_m"] = np.cumsum(track["span_m"], dtype=float) - track["span_m"]
            track["short_l"] = _shortfall_l(track["short_l"], track["wanted_l"])

    def per_nozzle(self, name: str) -> Array:
        """A parameter that has one value, or one a nozzle."""
        try:
            return np.broadcast_to(self.parameters[name], len(self.nozzles))
        except (KeyError, ValueError):
            path = self.folder / "log.json"
            raise InputError(f"{name} is damaged in {path}; restore it from a copy") from None

    def total(self, amount: str) -> float:
        return float(sum(track[amount].sum(dtype=float) for track in self.tracks))

    @property
    def unlogged_l(self) -> float:
        return float(np.nansum([silence.litres for silence in self.silences]))

    @property
    def delivered_share(self) -> float:
        """Of the litres commanded. It stands for those that were counted but not logged, too."""
        return self.total("delivered_l") / used_l if (used_l := self.total("used_l")) else 1.0

    def reason_name(self, code: int) -> str:
        return "log_gap" if code == GAP else self.log.reason_names[code]

    def stamp_s(self, into_s: Array) -> Array:
        """The time of day, for seconds into the log."""
        begins_s = np.array([0, *(gap.at_s for gap in self.log.gaps)])
        stamps_s = np.array([(self.log.stamps_s or (0,))[0], *(gap.to_s for gap in self.log.gaps)])
        since = np.searchsorted(begins_s, into_s + 1e-4, side="right") - 1
        return np.asarray((stamps_s[since] + (into_s - begins_s[since])).round(3))

    def _silences(self) -> list[Silence]:
        """Litres are by the tank's count or by the log writer's, whichever saw more.

        A gap between two ticks that were switched off, with no litres in it, is no part of the job.
        """
        if not self.log.stamps_s:
            return []
        spells, (first_s, last_s) = read_unlogged(self.folder), self.log.stamps_s
        silences, reasons = [], self.tracks[0]["reason"]
        for gap, at in zip(self.log.gaps, np.flatnonzero(reasons == GAP), strict=True):
            within = gap.from_s - _SLACK_S, gap.to_s + _SLACK_S
            own_l = [
                one.litres for one in spells if within[0] < one.from_s and one.to_s < within[1]
            ]
            commanded_l = gap.tank_used_l / (self.delivered_share or 1)  # the count allows for lags
            litres = float(np.fmax(commanded_l, sum(own_l) if own_l else np.nan))
            if litres > _LEAST_L or not np.isin(reasons[[at - 1, at + 1]], SWITCHED_OFF).all():
                silences.append(Silence(*gap[:3], 0.0 if litres < _LEAST_L else litres))
        for one in spells:  # before the log's first tick, or after its last
            if one.litres > _LEAST_L and not first_s + _SLACK_S < one.to_s < last_s + _SLACK_S:
                at_s = self.log.duration_s * (one.to_s > last_s)
                silences.append(Silence(at_s, one.from_s, one.to_s, one.litres))
        return silences


def _shortfall_l(lacking_l: Array, wanted_l: Array) -> Array:
    """What each piece lacked, less what others on the same canopy made up.

    A flow under the valve's range comes as pulses, and the pauses between them are no under-dose.
    """
    # With the ground after it, on which a slow valve gives the end of the last pulse.
    stretch = np.cumsum((wanted_l > 0) & (np.roll(wanted_l, 1) <= 0))
    net_l = np.maximum(np.bincount(stretch, lacking_l), 0)
    gross_l = np.maximum(np.bincount(stretch, np.maximum(lacking_l, 0)), 1e-12)
    return np.asarray(np.maximum(lacking_l, 0) * (net_l / gross_l)[stretch])
