"""A drive to what each camera's parameters should be."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.base.workers import Progress, no_progress
from canopy_spray.calibration import mistakes
from canopy_spray.calibration.angles import Angles
from canopy_spray.calibration.drive import DrivenCamera, read_drive
from canopy_spray.calibration.fit import LEAST_STEPS, Fit, fit_rig
from canopy_spray.calibration.rig import Rig
from canopy_spray.calibration.scene import FURTHEST_ROW_M, LEAST_LEVELS, Sight, levels_m, sights
from canopy_spray.config import Config
from canopy_spray.recordings.dji.flight import FlightOptions
from canopy_spray.recordings.poses import static_transforms
from canopy_spray.recordings.recording import open_recording

_SHOWN = np.array([0.45, 0.45, 0.45, 0.01])  # standard errors, in degrees and seconds
_PLAINLY_OUT = 4  # standard errors; a less exact value is then still better than the config's
_FOR_AN_ANGLE = "drive 20 m straight past trees, and turn through a right angle or more"
_FOR_THE_DELAY = "turn briskly into and out of a few bends, or record roll and pitch from an IMU"


@dataclass(frozen=True)
class Finding:
    """`measured` is None for what the drive does not show, and `remark` then says how it could."""

    name: str
    unit: str
    stated: float
    measured: float | None = None
    error: float = 0.0  # two standard errors
    remark: str = ""

    @property
    def change(self) -> float:
        return 0.0 if self.measured is None else self.measured - self.stated

    def __str__(self) -> str:
        digits = {"°": 1, " s": 3, " m": 2}[self.unit]
        stated = f"{self.stated:.{digits}f}{self.unit}"
        if self.measured is None:
            return f"{self.name}: not shown, so left at {stated}. To show it, {self.remark}."
        measured, error = (
            f"{round(self.measured, digits) + 0.0:.{digits}f}",
            max(self.error, 10**-digits),
        )
        line = f"{self.name}: {stated} -> {measured} ± {error:.{digits}f}{self.unit}"
        return f"{line} ({self.remark})" if self.remark else line


@dataclass
class Calibration:
    """Of one camera."""

    name: str
    steps: int
    findings: list[Finding] = field(default_factory=list)
    values: dict[str, Any] = field(default_factory=dict)  # the parameters that change
    notes: list[str] = field(default_factory=list)
    mistake: str = ""  # one that leaves the angles and the delay good


def calibrate(
    recording: Path,
    config: Config,
    flight: FlightOptions | None = None,
    progress: Progress = no_progress,
) -> list[Calibration]:
    """Raises InputError for a mistake that spoils every value."""
    if not config.cameras:
        raise InputError(f"{config.source} has no camera; add /**/aerial_canopy or /**/side_canopy")
    with open_recording(recording, flight) as opened, threadpool_limits(1):
        config = config.with_mounts(lambda: static_transforms(opened))
        cameras = read_drive(opened, config, progress)
        for camera in cameras:
            _check_length(camera)
        _check_ways_round(cameras)
        return [_calibrate(camera, config) for camera in cameras]


def _check_length(camera: DrivenCamera) -> None:
    if len(camera.steps) >= LEAST_STEPS:
        return
    # The first second's frames always lack odometry.
    if camera.problems.total() > camera.frames / 2:
        raise InputError(
            f"{camera.name} has too few usable frames: {camera.problems.most_common(1)[0][0]}"
        )
    raise InputError(f"{camera.name} travels too little in this recording; {_FOR_AN_ANGLE}")


def _check_ways_round(cameras: list[DrivenCamera]) -> None:
    wrong = {camera.name: way for camera in cameras if (way := mistakes.wrong_way_round(camera))}
    sides = {
        camera.settings.camera.rotation[1, 0] > 0
        for camera in cameras
        if wrong.get(camera.name) == mistakes.OTHER_SIDE
    }
    if len(sides) == 2:
        raise InputError(
            f"the left and right cameras are swapped ({', '.join(wrong)}), or odometry runs "
            "backwards; exchange their cables or their topics, and calibrate again"
        )
    if wrong:
        found = ", and ".join(f"{name} {way}" for name, way in wrong.items())
        swapped = ", as if left and right were swapped" * (mistakes.OTHER_SIDE in wrong.values())
        raise InputError(
            f"{found}{swapped}; correct its mount or camera.rpy_deg, and calibrate again"
        )


def _calibrate(camera: DrivenCamera, config: Config) -> Calibration:
    settings, has_gimbal = camera.settings, camera.listener.perception.gimbal.is_used
    key = "gimbal.camera_rpy_deg" if has_gimbal else "camera.rpy_deg"
    angles = Angles(settings.gimbal.camera_rpy_deg if has_gimbal else settings.camera.rpy_deg)
    fit = fit_rig(camera, angles)
    if fit is None:
        raise InputError(
            f"too little of {camera.name}'s picture can be followed from frame to frame; check "
            "the lens, the light, camera.rpy_deg and that frames and odometry are on one clock"
        )
    result = Calibration(camera.name, fit.steps)
    _check_focal_length(camera, fit.rig(angles), result)
    _take_rig(fit, angles, key, settings.camera.delay_s, result)
    seen = sights(camera.steps, fit.rig(angles))
    _take_plane(camera, seen, config, result)
    return result


def _check_focal_length(camera: DrivenCamera, rig: Rig, result: Calibration) -> None:
    zoom = mistakes.wrong_zoom(camera.steps, rig)
    if zoom is None:
        result.notes.append("The focal length was not checked, since the turns do not show it.")
    elif zoom != 1:
        stated_px = camera.steps[0].pair.now.camera.focal_px[0]
        raise InputError(
            f"{camera.name}'s focal length is wrong: its turns show about {zoom * stated_px:.0f} "
            f"px, not {stated_px:.0f}, unless odometry's turns are that far out; correct the "
            "CameraInfo, camera.focal_px or camera.fov_deg, and calibrate again"
        )


def _take_rig(fit: Fit, angles: Angles, key: str, delay_s: float, result: Calibration) -> None:
    changes = fit.values - [0, 0, 0, delay_s]
    shown = (fit.errors < _SHOWN) | (abs(changes) > _PLAINLY_OUT * fit.errors)
    new_deg = angles.rpy_deg(changes[:3] * shown[:3])
    for axis, name in enumerate(angles.names):
        stated = 0.0 if angles.is_plumb else angles.stated_deg[axis]
        found = (
            (stated + changes[axis], 2 * fit.errors[axis])
            if shown[axis]
            else (None, 0, _FOR_AN_ANGLE)
        )
        result.findings.append(Finding(f"{key} {name}", "°", stated, *found))
    if new_deg != list(angles.stated_deg):
        result.values[key] = new_deg
    if not shown[3]:
        result.findings.append(Finding("camera.delay_s", " s", delay_s, remark=_FOR_THE_DELAY))
        return
    new_s = round(min(max(float(fit.values[3]), 0.0), 1.0), 3)
    is_early = fit.values[3] < -max(0.02, 2 * fit.errors[3])
    remark = "odometry is stamped later than the frames; mend its stamps" if is_early else ""
    result.findings.append(
        Finding("camera.delay_s", " s", delay_s, new_s, 2 * fit.errors[3], remark)
    )
    if new_s != delay_s:
        result.values["camera.delay_s"] = new_s


def _take_plane(
    camera: DrivenCamera, seen: list[Sight], config: Config, result: Calibration
) -> None:
    settings = camera.settings
    is_side, stated_m = settings.view == "side", settings.canopy.guess_m
    key = "canopy.row_distance_m" if is_side else "canopy.height_m"
    found_m, drop = levels_m(seen, settings), mistakes.ground_drop(seen)
    if drop is None:
        result.notes.append("The odometry's scale was not checked, since too little ground shows.")
    elif mistakes.is_wrong_drop(drop) and not _is_closed(camera, seen, found_m, drop):
        height = (
            "camera.position_m, or else tall grass or a bank"
            if is_side
            else "the height above the ground"
        )
        shows = f"the ground seems {drop:.2f} times as far below {camera.name} as it should be"
        if config.vehicle:  # a preset's distances come from GNSS
            result.notes.append(
                f"The ground seems {drop:.2f} times as far below as it should be. Check {height}."
            )
        else:
            result.mistake = (
                f"{shows}, so the odometry's scale is wrong by that factor; "
                + f"mend it, or check the focal length and {height}"
            )
            result.findings.append(Finding(key, " m", stated_m, remark="mend the odometry's scale"))
            return
    if len(found_m) < LEAST_LEVELS or not 0.2 * is_side <= np.median(found_m) <= (
        FURTHEST_ROW_M if is_side else 30
    ):
        remark = "pass trees that the model finds, in a straight line"
        result.findings.append(Finding(key, " m", stated_m, remark=remark))
        return
    low_m, level_m, high_m = np.percentile(found_m, [10, 50, 90]).tolist()
    error_m = 2 * float(found_m.std()) / np.sqrt(len(found_m) / LEAST_LEVELS)
    remark = f"mostly {low_m:.2f} to {high_m:.2f} m along the way"
    result.findings.append(Finding(key, " m", stated_m, level_m, error_m, remark))
    if round(level_m, 2) != stated_m:
        result.values[key] = round(level_m, 2)


def _is_closed(camera: DrivenCamera, seen: list[Sight], found_m: Array, drop: float) -> bool:
    """From above, what the mask leaves out of a closed canopy is no ground."""
    if camera.settings.view == "side" or not len(found_m):
        return False
    camera_m = np.median([one.camera.position_m[2] for one in seen])
    return bool(np.median(found_m) < camera_m * (1 - drop) + 0.3)
