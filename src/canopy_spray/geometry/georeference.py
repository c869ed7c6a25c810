"""The tie between `odom` and the earth."""

import cmath
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.geometry.geodesy import LocalFrame

_JUMP_M = 1.0
_BASELINE_M = 3.0
_FADE = 0.9  # for each baseline
_ALIGNED_RAD = math.radians(3)
_STEADY_PULL = 0.05  # of the distance moved
_DRIFT_S = 10.0  # odometry is trusted over this long, and the GNSS over longer


@dataclass(frozen=True)
class Fix:
    stamp_s: float
    latitude_deg: float
    longitude_deg: float
    has_fix: bool = True
    error_m: float = 0.0  # horizontal standard deviation; 0 where the receiver does not say

    @property
    def is_valid(self) -> bool:
        in_range = abs(self.latitude_deg) <= 90 and abs(self.longitude_deg) <= 180
        return in_range and bool(self.latitude_deg or self.longitude_deg)


class Georeference:
    """Maps odom to "field" metres: east + i north of the first position that it is given.

    The newest fix sets the shift. The turn comes from comparing the two tracks, since odom need
    not point east. Until there is a fix, field metres are odom's own.
    """

    def __init__(self, odom_follows_fix: bool = False) -> None:
        self.frame: LocalFrame | None = None
        self.turn = 1 + 0j
        self.error_m = 0.0
        self.is_tied = False
        self._disagreement_m, self._corners_m = 0j, np.zeros((2, 2))
        self.has_unseen_drift = odom_follows_fix
        self.forget()

    def forget(self) -> None:
        """Drop the tie, after odom has jumped."""
        self.has_unseen_drift |= self.is_tied
        self.is_tied = False
        self.jumped_s = -math.inf  # when a fix last disagreed with odom
        self._odom_m = self._field_m = self._unsettled_m = 0j
        self._baseline_start: tuple[complex, complex] | None = None
        self._agreement_m2 = 0j

    def locate(self, latitude_deg: Any, longitude_deg: Any) -> Any:
        """One place, or an array of them, in field metres."""
        if self.frame is None:
            self.frame = LocalFrame(np.ravel(latitude_deg)[0], np.ravel(longitude_deg)[0])
        return self.frame.to_metres(latitude_deg, longitude_deg)

    def tie(self, fix: Fix, antenna_m: complex) -> bool:
        """Note that the antenna was at this place in odom. False if the fix is far out of area."""
        field_m = complex(self.locate(fix.latitude_deg, fix.longitude_deg))
        if not abs(field_m) < 300_000:
            return False
        antenna = np.array(antenna_m)
        allowed_m = _JUMP_M + 2 * fix.error_m + self.doubt_m(antenna)
        gap_m = field_m - complex(self.to_field(antenna))
        if self.is_tied and abs(gap_m) > allowed_m:
            self.jumped_s, self._baseline_start, self._unsettled_m = fix.stamp_s, None, 0j
            self.has_unseen_drift = True
        elif self.is_tied and self.knows_turn:
            self._disagree(gap_m, abs(antenna_m - self._odom_m))
        self._odom_m, self._field_m = antenna_m, field_m
        self.is_tied, self.error_m = True, fix.error_m
        odom_start_m, field_start_m = self._baseline_start or (self._odom_m, self._field_m)
        step_m = self._odom_m - odom_start_m
        if abs(step_m) >= _BASELINE_M:
            self._agreement_m2 *= _FADE
            self._agreement_m2 += (self._field_m - field_start_m) * step_m.conjugate()
            angle_rad = cmath.phase(self._agreement_m2)
            self.turn = cmath.rect(1, angle_rad if abs(angle_rad) > _ALIGNED_RAD else 0)
        if abs(step_m) >= _BASELINE_M or not self._baseline_start:
            self._baseline_start = self._odom_m, self._field_m
        return True

    def to_field(self, odom_m: Array) -> Array:
        return self._field_m + (odom_m - self._odom_m) * self.turn

    def to_steady_field(self, odom_m: Array) -> Array:
        """The same without each fix's noise: it moves as odom does, and is drawn to the fix."""
        return self.to_field(odom_m) - self._unsettled_m

    @property
    def knows_turn(self) -> bool:
        return bool(self._agreement_m2) or not self.is_tied

    @property
    def drift_m(self) -> float:
        """How far apart two visits to one place may lie in the field.

        Odometry that owes nothing to the fix shows that. Otherwise it is the fix's stated error.
        """
        shown_m = math.dist(*self._corners_m)
        most_m = 2 * (self.error_m or _JUMP_M)  # a receiver that states no error drifts too
        return self.error_m if self.has_unseen_drift else min(shown_m, most_m)

    def _disagree(self, gap_m: complex, moved_m: float) -> None:
        self._disagreement_m += gap_m
        place_m = self._disagreement_m.real, self._disagreement_m.imag
        low_m, high_m = self._corners_m
        self._corners_m = np.array([np.minimum(low_m, place_m), np.maximum(high_m, place_m)])
        self._unsettled_m += gap_m
        self._unsettled_m *= max(1 - _STEADY_PULL * moved_m / (abs(self._unsettled_m) + 1e-9), 0)

    def doubt_m(self, odom_m: Array) -> Array:
        """How far out `to_field` may be. Before the turn is measured, it could be any turn."""
        slack = _ALIGNED_RAD if self._agreement_m2 else 2.0
        return self.error_m + slack * abs(odom_m - self._odom_m)


def fit_track(stamp_s: Array, field_m: Array, odom_m: Array) -> tuple[complex, Array]:
    """The same tie with hindsight: one turn for a whole track, and a shift at each of its fixes."""
    from scipy.ndimage import uniform_filter1d

    turn = cmath.rect(1, cmath.phase((field_m - field_m.mean()) @ (odom_m - odom_m.mean()).conj()))
    window = max(1, round(len(stamp_s) * _DRIFT_S / max(np.ptp(stamp_s), _DRIFT_S)))
    return turn, uniform_filter1d(field_m - odom_m * turn, window)
