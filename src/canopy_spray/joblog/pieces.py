"""A nozzle's track as short straight pieces: all that is kept of a log's millions of rows."""

from dataclasses import dataclass

import numpy as np

from canopy_spray.base.arrays import Array

# What a piece takes from its first tick, and what it adds up.
_FIRST = {
    "first_s": "f8",  # into the log, with gaps left out
    "along_m": "f8",  # the vehicle's odometer
    "start_m": "c16",  # east + i north where `located`, or else odom's x + iy; NaN if unknown
    "forward": "c8",  # the heading
    "located": "?",
    "reckoned": "?",  # its place is a guess, from the last known speed
    "odom_run": "u2",  # counts the restarts of odom, between which its places can be compared
    "reason": "i2",
}
AMOUNTS = {
    "run_m": "c8",  # from its start to its end
    **dict.fromkeys(("seconds", "span_m"), "f4"),  # `span_m` is the vehicle's travel
    "length_m": "f4",  # the nozzle's
    **dict.fromkeys(("seen_s", "canopy_s"), "f4"),  # with any known cover; with enough to spray
    "cover_s": "f4",  # the time seen, weighted by its cover
    "treated_m": "f4",  # pauses between pulses count; the valve's lags lengthen or shorten it
    "wall_m": "f4",  # its share of the length that any nozzle of its side treated
    **dict.fromkeys(("used_l", "delivered_l", "wanted_l", "blanket_l", "short_l"), "f4"),
}
PIECE = np.dtype([*_FIRST.items(), *AMOUNTS.items()])


def joined(pieces: Array, is_start: Array) -> Array:
    """Each piece that `is_start`, made one with those that follow it."""
    starts = np.flatnonzero(is_start)
    whole = pieces[starts]
    for name in AMOUNTS:
        whole[name] = np.add.reduceat(pieces[name], starts)
    return np.asarray(whole)


def in_lengths(pieces: Array, length_m: float) -> Array:
    """Pieces of one nozzle, joined up to about this length where they follow on in a line."""
    is_start = np.ones(len(pieces), bool)
    before, after = pieces[:-1], pieces[1:]
    is_start[1:] = (
        (after["first_s"] - before["first_s"] - before["seconds"] > 0.005)
        | (np.diff(np.cumsum(pieces["length_m"], dtype=float) // length_m) != 0)
        | (np.diff(course_step(pieces["forward"])) != 0)
        | (abs(after["start_m"] - before["start_m"] - before["run_m"]) > length_m / 2)
        | (after["odom_run"] != before["odom_run"])
        | (after["reason"] != before["reason"])
    )
    return joined(pieces, is_start)


def course_step(forward: Array) -> Array:
    """Which of 24 points of the compass."""
    return np.asarray(np.rint(np.angle(forward) * (12 / np.pi)) % 24)


def first_shares(starts: Array, sizes: Array) -> Array:
    """The part of each interval that none before it covers, so that overlaps count once."""
    order = np.argsort(starts, kind="stable")
    ends = (starts + sizes)[order]
    reached = np.maximum.accumulate(np.append(-np.inf, ends))[:-1]
    shares = np.empty(len(starts))
    shares[order] = ((ends - reached) / np.maximum(sizes[order], 1e-9)).clip(0, 1)
    return shares


@dataclass(frozen=True)
class Strips:
    """Rectangles on a plan."""

    start_m: Array  # the middle of one end
    run_m: Array  # from there to the middle of the other
    width_m: Array

    def __getitem__(self, chosen: "Array | slice") -> "Strips":
        return Strips(self.start_m[chosen], self.run_m[chosen], self.width_m[chosen])

    def corners_m(self, least_m: float = 1e-6) -> Array:
        """(n, 4), anticlockwise. Lengths and widths are at least `least_m`."""
        half_m = (np.maximum(abs(self.run_m), least_m) + 1j * np.maximum(self.width_m, least_m)) / 2
        offsets_m = np.column_stack([-half_m, half_m.conj(), half_m, -half_m.conj()])
        along = np.exp(1j * np.angle(self.run_m))
        return np.asarray((self.start_m + self.run_m / 2)[:, None] + along[:, None] * offsets_m)
