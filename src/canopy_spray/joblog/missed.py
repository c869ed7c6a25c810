"""The one definition of "missed": canopy, or what may be canopy, that went without its dose."""

from collections.abc import Iterator

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.joblog.cutting import CODE, GAP, SWITCHED_OFF
from canopy_spray.joblog.logged_job import LoggedJob
from canopy_spray.joblog.overlap import Swaths, covered_points
from canopy_spray.joblog.pieces import first_shares
from canopy_spray.spray.flow_meters import WINDOW_S
from canopy_spray.spray.reasons import Reason

UNDER_DOSED = -2  # beside the codes of the reasons
_SHORT_FROM = 0.1  # of the full rate
_BLIND = CODE[Reason.camera_finds_nothing]
_MEANT = [CODE[Reason.no_spray_zone], CODE[Reason.already_sprayed]]
_USUAL_IN_A_TURN = [CODE[Reason.unseen], CODE[Reason.reversing], CODE[Reason.too_slow]] + [
    code for reason, code in CODE.items() if reason.name.startswith("camera_")
]
_LEAST_M = 0.2  # a cell of the canopy map; a stop and a start leave less
_CROWN_M = 2.0  # a partial dose is a miss once what is lacking would have dosed this much
_SHORT_JOB = 0.05  # or anywhere, if the whole job lacks this share of what the dose asked
_TOGETHER_M = 2.0  # misses this close add up, so that a flickering fault is not overlooked
_START_UP_S = 1.0  # by then each input has sent its first message
_FIELD_M = 15.0  # more than a gap in a row, a headland, or a camera's lead on its nozzles
_TURN_RAD, _TURN_M = np.pi / 4, 5.0  # no row bends so sharply


class Missed:
    """`causes` has, for each piece of each track, the code of why it was missed, or 0."""

    def __init__(self, job: LoggedJob) -> None:
        self._job = job
        self.held_throughout = not any(
            track["seconds"][track["reason"] == 0].any() for track in job.tracks
        )
        self.causes, self._shares = [], []
        has_camera = job.parameters.get("dose.model") != "constant"  # or else all is "canopy"
        is_short = job.total("short_l") > _SHORT_JOB * job.total("wanted_l")
        for nozzle, (track, side) in enumerate(zip(job.tracks, job.side, strict=True)):
            held = _held(track, bool(side), has_camera, self.held_throughout)
            short = np.maximum(_short(track, is_short), _metered_short(job, nozzle))
            blind = _taken_for_bare(track)
            share = held + short + blind
            cause = np.select([held > 0, short > 0, blind], [track["reason"], UNDER_DOSED, _BLIND])
            self.causes.append(_without_slivers(track, cause, share))
            self._shares.append(share)
        self._forgive_what_another_pass_served()
        self.metres = self._metres()

    @property
    def complete(self) -> bool:
        return not (self.metres or self.held_throughout)

    @property
    def total_m(self) -> float:
        return self._travel_m([cause != 0 for cause in self.causes])

    def cause_name(self, code: int) -> str:
        return "under_dosed" if code == UNDER_DOSED else self._job.reason_name(code)

    def _metres(self) -> dict[str, float]:
        """The vehicle's travel with any nozzle missing for each cause, longest first."""
        codes = {GAP} if self._job.silences else set()
        codes |= {code for cause in self.causes for code in np.unique(cause).tolist() if code}
        metres = {
            self.cause_name(code): self._travel_m([cause == code for cause in self.causes])
            for code in sorted(codes)
        }
        return dict(sorted(metres.items(), key=lambda entry: -entry[1]))

    def _travel_m(self, chosen: list[Array]) -> float:
        along_m, span_m = (
            np.concatenate(
                [one[name][own] for one, own in zip(self._job.tracks, chosen, strict=True)]
            )
            for name in ("along_m", "span_m")
        )
        return float(first_shares(along_m, span_m) @ span_m)

    def _forgive_what_another_pass_served(self) -> None:
        """As after backing up, or coming back with a full tank."""
        job = self._job
        for group in _same_targets(job):
            index = [np.flatnonzero(self.causes[nozzle]) for nozzle in group]
            if not any(map(len, index)):
                continue
            asked = Swaths.chained([self._swaths(*one) for one in zip(group, index, strict=True)])
            served = [self._swaths(one, self._is_served(one)).near(asked) for one in group]
            points, taken = covered_points(asked, Swaths.chained(served))
            forgiven = np.split(taken > points / 2, np.cumsum([len(one) for one in index])[:-1])
            for nozzle, own, is_forgiven in zip(group, index, forgiven, strict=True):
                track, cause = job.tracks[nozzle], self.causes[nozzle]
                cause[own[is_forgiven & ~track["reckoned"][own]]] = 0
                cause[:] = _without_slivers(track, cause, self._shares[nozzle])

    def _is_served(self, nozzle: int) -> Array:
        return np.asarray((self._job.tracks[nozzle]["reason"] == 0) & (self._shares[nozzle] == 0))

    def _swaths(self, nozzle: int, chosen: Array) -> Swaths:
        job = self._job
        return Swaths.of(job.tracks[nozzle][chosen], job.side[nozzle], job.width_m[nozzle])


def _same_targets(job: LoggedJob) -> Iterator[list[int]]:
    """Nozzles that can stand in for each other: all that aim down, or sideways at one height."""
    heights = np.where(job.side == 0, np.inf, np.round(job.per_nozzle("nozzles.z_m"), 1))
    return (np.flatnonzero(heights == height).tolist() for height in np.unique(heights))


def _held(track: Array, is_sideways: bool, has_camera: bool, held_throughout: bool) -> Array:
    """The share of each piece that was held, and is canopy or may be."""
    reason, seconds = track["reason"], np.maximum(track["seconds"], 1e-9)
    canopy, unknown = track["canopy_s"] / seconds, (1 - track["seen_s"] / seconds).round(3)
    if not held_throughout:
        is_off = np.isin(reason, [*SWITCHED_OFF, CODE[Reason.mode_not_allowed]])
        on_headland = _is_turning(track) & is_sideways
        is_excused = is_off | _is_start(track) | (on_headland & np.isin(reason, _USUAL_IN_A_TURN))
        unknown = unknown * ~is_excused
        canopy = canopy * ~(is_off & ~(_is_in_field(track, is_off) & has_camera))
        # From the inside of a turn, what a nozzle faces is the end of the row that it has sprayed.
        canopy *= ~(on_headland & (is_off | (reason == CODE[Reason.reversing])))
    meant = _MEANT if has_camera else [*_MEANT, CODE[Reason.not_prescribed]]
    return np.asarray((canopy + unknown) * ((reason != 0) & ~np.isin(reason, meant)))


def _short(track: Array, is_short_job: bool) -> Array:
    """The share of the full rate that each piece lacked, weighted to compare with a hold's."""
    share = track["short_l"] / np.maximum(track["blanket_l"], 1e-9)
    crown = np.cumsum(track["wanted_l"] <= 0)
    got_nothing = np.bincount(crown, track["used_l"])[crown] == 0
    is_grave = is_short_job | (got_nothing & (share > 0.5))
    return np.asarray(share * (share > _SHORT_FROM) * np.where(is_grave, 1, _LEAST_M / _CROWN_M))


def _metered_short(job: LoggedJob, nozzle: int) -> Array:
    """A meter's verdict is on the seconds before it."""
    track, lacking_s = job.tracks[nozzle], job.metered.lacking_s(nozzle)
    if not len(lacking_s):
        return np.zeros(len(track), bool)
    stamp_s = job.stamp_s(track["first_s"])
    next_s = np.append(lacking_s, np.inf)[np.searchsorted(lacking_s, stamp_s)]
    return np.asarray((track["used_l"] > 0) & (next_s - stamp_s < WINDOW_S + 1))


def _taken_for_bare(track: Array) -> Array:
    """A blind model is called out only after a long stretch in which it found nothing."""
    reason = track["reason"]
    telling = np.flatnonzero((track["wanted_l"] > 0) | (reason == _BLIND))
    ends_blind = np.append(reason[telling] == _BLIND, False)
    return np.asarray(ends_blind[np.searchsorted(telling, np.arange(len(track)))] & (reason == 0))


def _is_start(track: Array) -> Array:
    """The job begins at the first ground that a camera saw, which is ahead of the nozzles."""
    known = np.flatnonzero(track["seen_s"] > 0)
    if not len(known):
        return np.zeros(len(track), bool)
    is_early = track["first_s"] + track["seconds"] <= _START_UP_S
    is_near = track["along_m"] > track["along_m"][known[0]] - _FIELD_M
    is_behind = (track["reason"] == CODE[Reason.unseen]) & is_near
    return np.asarray((np.arange(len(track)) < known[0]) & (is_early | is_behind))


def _is_turning(track: Array) -> Array:
    along_m, turned = track["along_m"], np.unwrap(np.angle(track["forward"]))
    middle_m = along_m + track["span_m"] / 2
    before, after = (np.interp(middle_m + way * _TURN_M / 2, middle_m, turned) for way in (-1, 1))
    return np.asarray(abs(after - before) > _TURN_RAD)


def _is_in_field(track: Array, is_off: Array) -> Array:
    """Whether canopy runs on, with no long break, from where spray was switched off or to where it
    was switched on again. The way to the field, before it was first switched on, is not.
    """
    marks = np.flatnonzero(~is_off | (track["canopy_s"] > 0))
    is_break = np.diff(track["along_m"][marks], prepend=-np.inf) > _FIELD_M
    stretch, in_field = np.cumsum(is_break), np.zeros(len(track), bool)
    in_field[marks] = np.bincount(stretch, ~is_off[marks])[stretch] > 0
    return np.asarray(in_field & (np.cumsum(~is_off) > 0))


def _without_slivers(track: Array, cause: Array, share: Array) -> Array:
    kinds = cause == UNDER_DOSED, (cause != 0) & (cause != UNDER_DOSED)
    return np.asarray(cause * sum(_is_long_enough(track, kind, share) for kind in kinds), np.int16)


def _is_long_enough(track: Array, chosen: Array, share: Array) -> Array:
    index, kept = np.flatnonzero(chosen), np.zeros(len(track), bool)
    if not len(index):
        return kept
    own = track[index]
    is_first = (
        own["along_m"] - np.append(-np.inf, own["along_m"] + own["span_m"])[:-1] > _TOGETHER_M
    )
    starts = np.flatnonzero(is_first)
    missed_m = np.add.reduceat(own["span_m"] * share[index], starts)
    # The noise in a parked vehicle's speed adds up to a distance, but leads nowhere.
    ends_m = np.array([own["start_m"], own["start_m"] + own["run_m"]])
    extents_m = (
        np.fmax.reduceat(axis.max(axis=0), starts) - np.fmin.reduceat(axis.min(axis=0), starts)
        for axis in (ends_m.real, ends_m.imag)
    )
    is_long = np.fmin(missed_m, np.hypot(*extents_m)) > _LEAST_M
    is_long |= np.add.reduceat(own["seconds"] * own["reckoned"], starts) > _START_UP_S
    kept[index] = is_long[np.cumsum(is_first) - 1]
    return kept
