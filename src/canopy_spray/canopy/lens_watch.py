"""Which part of the lens is fouled, from how the picture changes as the camera moves.

Fouling stays where it is on the glass, while the scene moves across it. That finds fouling which
one frame cannot tell from a scene, and clears smooth ground which one frame takes for fouling.
"""

import cv2
import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.canopy.picture_motion import PictureMotion
from canopy_spray.segmentation.base import Findings
from canopy_spray.segmentation.tiles import joined_to, patches, widened

_LOST, _REGAINED, _WIPED = 0.45, 0.65, 1.8  # of the detail that there was
_FAINTEST_DETAIL = 0.5  # with less there is nothing to lose but noise
_CLEAR = 2.0  # times the least detail that passes
_LEAST_CLEAR = 0.02  # of the picture
_PROOF_PICTURES = 2.0  # of travel, for which a tile that was clear is taken to be so
_SAME_SHADE = 0.12
_STILL = 0.3  # of the change that moving would bring
_FAINTEST_CHANGE = 0.4  # percent of the brightness
_GROUND_RISE = -0.25  # from the side, what is seen below this is too near to stand still
_WINDOW, _BLOCK = (5, 5), np.ones((3, 3), np.uint8)


class LensWatch:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self._dulled, self._stuck = np.zeros((2, *shape), bool)
        self._usual_detail = np.zeros(shape, np.float32)
        self._since_clear = np.full(shape, 2 * _PROOF_PICTURES, np.float32)

    def compare(self, before: Findings, now: Findings, motion: PictureMotion, step: bool) -> bool:
        """True if more has dulled. `step` says that the scene has moved far enough to show it."""
        was_dulled = self._dulled.copy()
        self._find_dulled(before, now, motion, step)
        if now.fouled.any():
            self._find_hiding(before, now, motion)
        if step:
            self._find_stuck(before, now, motion)
            self._age_proof(before, now, motion)
        return bool((self._dulled & ~was_dulled).any())

    def fouled(self, now: Findings) -> Array:
        """For each tile, whether it is."""
        # A sharp edge shows through thin mist too.
        clear = (now.clarity > _CLEAR) & ~(now.fouled & now.tiles.grey)
        self._since_clear[clear] = 0
        found = self._dulled | self._stuck
        if now.fouled.any():
            # A lens that mists slowly loses nothing at once, so something must show it clear.
            if clear.mean() < _LEAST_CLEAR and now.tiles.is_mostly(now.fouled):
                return now.fouled
            # A smooth colour that has taken the place of sharp things is the ground's.
            proven = self._since_clear < _PROOF_PICTURES
            ground = now.tiles.has_common_colour(proven & (now.clarity < 1) & ~found)
            found |= patches(now.fouled & ~proven & ~ground)
        return widened(found, 2)

    def _find_dulled(
        self, before: Findings, now: Findings, motion: PictureMotion, step: bool
    ) -> None:
        """Detail that is gone at once, whether the scene is near or far, until it comes back."""
        detail, was = (cv2.blur(one.tiles.detail, _WINDOW) for one in (now, before))
        if self._dulled.any():
            wiped = detail > _WIPED * np.maximum(was, motion.carried(was))
            self._dulled = patches(
                self._dulled & ~wiped & (detail < _REGAINED * self._usual_detail)
            )
        fell = detail < _LOST * was
        if patches(fell).any():
            due = motion.least_carried(was)
            fell &= ~now.tiles.sky | (np.count_nonzero(fell) > fell.size / 4)
            lost = fell & (detail < _LOST * due) & (due > _FAINTEST_DETAIL)
            self._dulled |= joined_to(patches(lost, 5), lost | fell & (due == 0))
        fading = 0.5 ** (motion.pictures / _PROOF_PICTURES) if step else 1.0
        usual = np.maximum(self._usual_detail * fading, was)
        self._usual_detail = np.where(self._dulled, np.maximum(self._usual_detail, was), usual)

    def _find_hiding(self, before: Findings, now: Findings, motion: PictureMotion) -> None:
        """Smooth patches in which the things that were due have not turned up."""
        detail, was = now.tiles.detail, cv2.erode(before.tiles.detail, _BLOCK)
        due, unproven = motion.carried(was), self._since_clear > _PROOF_PICTURES
        # A crown that passes close by is blurred, and faster than the plane.
        surely_due = np.where(unproven, due, motion.least_carried(was)) * ~now.canopy
        hidden = patches(now.fouled & (detail < _LOST * surely_due), 3)
        if hidden.any():
            hiding = joined_to(hidden, now.fouled)
            self._usual_detail[hiding] = np.maximum(self._usual_detail[hiding], due[hidden].mean())
            self._dulled |= hiding

    def _find_stuck(self, before: Findings, now: Findings, motion: PictureMotion) -> None:
        """A pattern that stays put, such as a leaf or a crust, where it cannot be far scenery."""
        was = before.tiles.grain
        changed = cv2.blur(now.tiles.fit(cv2.absdiff(now.tiles.grain, was)), _WINDOW)
        due = cv2.blur(now.tiles.fit(cv2.absdiff(motion.carried(was), was)), _WINDOW)
        still = patches((changed < _STILL * due) & (due > _FAINTEST_CHANGE))
        if still.any():
            canopy_due = motion.carried((before.canopy & ~widened(still, 2)).astype(np.float32))
            self._stuck |= patches(still & ((motion.rise() < _GROUND_RISE) | (canopy_due > 0.5)), 3)
        self._stuck = joined_to(self._stuck, still)

    def _age_proof(self, before: Findings, now: Findings, motion: PictureMotion) -> None:
        """Smooth ground that looked the same through a clear tile vouches for the next one."""
        if now.fouled.any():
            change = cv2.absdiff(motion.carried(before.tiles.shade), now.tiles.shade).max(axis=2)
            rougher = motion.carried(cv2.dilate(before.tiles.detail, _BLOCK))
            alike = (change < _SAME_SHADE) & (now.tiles.detail > _LOST * rougher)
            upstream = motion.carried(self._since_clear, 2 * _PROOF_PICTURES)
            np.minimum(self._since_clear, upstream, out=self._since_clear, where=alike)
        self._since_clear = np.minimum(self._since_clear + motion.pictures, 2 * _PROOF_PICTURES)
