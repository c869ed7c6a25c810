"""What a moving camera cannot see, from its frames in order."""

from canopy_spray.base.arrays import Array
from canopy_spray.canopy.cells import Doubt
from canopy_spray.canopy.lens_watch import LensWatch
from canopy_spray.canopy.model_watch import ModelWatch, standing_in_row
from canopy_spray.canopy.picture_motion import PictureMotion
from canopy_spray.canopy.projection import Plane
from canopy_spray.geometry.camera import PlacedCamera
from canopy_spray.segmentation.base import Findings, Segmentation

# How far the scene must have moved for its motion to show, and how far it may have.
_STEP_PICTURES, _LONGEST_STEP_PICTURES = 0.05, 0.7
_FAIR_TO_THE_MODEL = 0.1  # with more of the picture fouled, what it misses is not its fault


class Blindness:
    def __init__(self) -> None:
        self._lens, self._model = LensWatch((0, 0)), ModelWatch()
        self._before: tuple[Findings, PlacedCamera] | None = None

    def judge(
        self, segmentation: Segmentation, camera: PlacedCamera, plane: Plane
    ) -> tuple[Doubt, Array | None]:
        """The doubt about the whole frame, or else the fouled tiles if there are any."""
        now, doubt = segmentation.findings, Doubt[segmentation.doubt or "none"]
        if now is None or doubt in (Doubt.dark, Doubt.glare):
            return doubt, None
        fouled = self._follow(now, camera, plane)
        if doubt == Doubt.blurred:
            return doubt, None
        is_fouled = bool(fouled.any())
        # A lens is quicker cleaned than a model is taught, and may be why the frame is strange.
        if is_fouled and (doubt == Doubt.unfamiliar or now.tiles.is_mostly(fouled)):
            return Doubt.fouled, None
        if self._model.doubt or doubt == Doubt.unfamiliar:
            return self._model.doubt or doubt, None
        return Doubt.none, fouled if is_fouled else None

    def _follow(self, now: Findings, camera: PlacedCamera, plane: Plane) -> Array:
        shape = now.fouled.shape
        if self._before is None or self._before[0].fouled.shape != shape:
            self._lens, self._before = LensWatch(shape), (now, camera)
        before, camera_before = self._before
        motion = PictureMotion(camera_before, camera, plane, shape)
        if motion.pictures > _LONGEST_STEP_PICTURES:
            self._before = now, camera
            return self._lens.fouled(now)
        is_step = motion.pictures > _STEP_PICTURES
        # Against a frame from just after the fouling, wiping shows even at a standstill.
        if self._lens.compare(before, now, motion, is_step) or is_step:
            self._before = now, camera
        fouled = self._lens.fouled(now)
        if is_step and fouled.mean() < _FAIR_TO_THE_MODEL:
            things = standing_in_row(before, now, motion) if now.things is None else now.things
            self._model.travel(motion.metres, now, things, ~fouled)
        return fouled
