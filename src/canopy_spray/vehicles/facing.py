"""Which way a tractor faces, from one antenna's course."""

import cmath
import math
from dataclasses import dataclass, replace

SURE_AFTER_M = 30.0  # nobody backs this much further than they drive forwards
_BENEFIT_OF_DOUBT_M = 5.0
_FASTEST_SWING_RAD_M = 1.0
_TURNING_RADIUS_M = 1.5
_MANOEUVRE_M_S, _SPEEDING_UP = 2.0, 1.25
_GEAR_CHANGES_S = 3.0  # the two of a three-point turn
_SAME_PLACE_M = 1.5
_STANDING_S = 2.5
_CREPT_M = 3.0


@dataclass(frozen=True)
class Gap:
    """A time with no fix."""

    seconds: float
    moved_m: complex
    speed_m_s: float  # as it began; zero if parked
    error_m: float  # of the fixes
    ended_s: float

    def then(self, later: "Gap") -> "Gap":
        seconds, moved_m = self.seconds + later.seconds, self.moved_m + later.moved_m
        return replace(later, seconds=seconds, moved_m=moved_m, speed_m_s=self.speed_m_s)

    def was_parked(self, now_s: float) -> bool:
        # One that drives into a shed and out again also comes back to the same place.
        has_stood = not self.speed_m_s or now_s - self.ended_s > _STANDING_S
        return has_stood and abs(self.moved_m) < _SAME_PLACE_M + 2 * self.error_m

    def allows_turn(self, forward: complex, turn_rad: float) -> bool:
        """Whether there was time for this turn as well as for the way that was made."""
        moved_m = self.moved_m / forward
        # To end on the same line, a tractor has to shunt.
        driving_s = self.seconds - _GEAR_CHANGES_S * (abs(moved_m.imag) < _TURNING_RADIUS_M)
        reach_m = driving_s * max(_SPEEDING_UP * self.speed_m_s, _MANOEUVRE_M_S)
        return reach_m - abs(moved_m.real) >= _TURNING_RADIUS_M * (turn_rad - math.sin(turn_rad))


class Facing:
    """A tractor cannot turn on the spot, so a course that flips is taken as reversing. Most of the
    distance driven is taken to be forwards, which corrects a start in reverse.
    """

    def __init__(self) -> None:
        self.forward = 1 + 0j
        self.is_known = False  # if not, the tractor may face the opposite way
        self._net_forward_m = 0.0
        self._has_course = False
        self._gap: Gap | None = None  # since the course was last followed
        self._moved_m, self._followed_m = 0j, 0.0  # lately
        self._forward_before_gap = self.forward
        self._was_known = False

    def lose_fix(self, gap: Gap) -> None:
        if self._gap is None:
            self._forward_before_gap, self._was_known = self.forward, self.is_known
        self._gap = self._gap.then(gap) if self._gap else gap

    def move(self, step_m: complex) -> None:
        """At a crawl the course is mostly lost, and a turn could go unseen."""
        self._moved_m += step_m
        if abs(self._moved_m) > _CREPT_M:
            if self._followed_m < _CREPT_M / 2:
                self._forget()
            self._moved_m, self._followed_m = 0j, 0.0

    def hint(self, course: complex | None, now_s: float) -> None:
        """While the tractor has gone too short a way, or too slowly, for its course to count."""
        if not self._has_course:
            self.forward = course or self.forward
        elif self._gap:
            is_parked = self._gap.was_parked(now_s)
            self.is_known = self._was_known and is_parked
            before = self._forward_before_gap
            self.forward = _nearer(course, before) if course and not is_parked else before

    def follow(self, course: complex, step_m: float, now_s: float) -> float:
        """Take the course of the last `step_m`. Gives the angle that the tractor steered by."""
        is_steady = self._has_course
        if not self._has_course:
            self.forward = course
        elif self._gap:
            is_steady = self._cross(self._gap, course, now_s)
        self._has_course, self._gap = True, None
        self._followed_m += step_m
        forward = _nearer(course, self.forward)
        self._net_forward_m += step_m if forward == course else -step_m
        if self._net_forward_m < -_BENEFIT_OF_DOUBT_M:
            forward, self._net_forward_m = course, -self._net_forward_m
            is_steady = self.is_known = False
        self.is_known |= self._net_forward_m >= SURE_AFTER_M
        if not is_steady:
            self.forward = forward
            return 0.0
        most_rad = _FASTEST_SWING_RAD_M * step_m
        turn_rad = min(max(cmath.phase(forward / self.forward), -most_rad), most_rad)
        self.forward *= cmath.rect(1, turn_rad)
        return turn_rad

    def _cross(self, gap: Gap, course: complex, now_s: float) -> bool:
        """Settle what happened in a gap. True if the tractor only stood there."""
        self.forward, self.is_known = self._forward_before_gap, self._was_known
        if gap.was_parked(now_s):
            return True
        # The course fits two headings, and the nearer holds if the other was out of reach.
        other_rad = abs(cmath.phase(-_nearer(course, self.forward) / self.forward))
        if gap.allows_turn(self.forward, other_rad):
            self._forget()
        return False

    def _forget(self) -> None:
        self.is_known, self._was_known, self._net_forward_m = False, False, 0.0


def _nearer(course: complex, forward: complex) -> complex:
    """The course or its opposite."""
    return -course if (course / forward).real < 0 else course
