"""Whether a camera sees canopy early enough for the valves."""

import numpy as np

from canopy_spray.canopy.camera import Camera, PlacedCamera
from canopy_spray.canopy.cells import DoubtError
from canopy_spray.canopy.pose import Pose
from canopy_spray.canopy.projection import MAX_REACH_CELLS, Footprint, canopy_plane
from canopy_spray.canopy.settings import CameraSettings
from canopy_spray.findings import Finding
from canopy_spray.spray.settings import ControlSettings

_FRAME_AGE_S = 0.2  # the wait for the next frame at 10 Hz, its transport and its processing


def check_look_ahead(settings: CameraSettings, camera: Camera, control: ControlSettings) -> Finding:
    """On a level, straight pass at the top speed, for the worst of the nozzles that it serves."""
    nozzles, aerial = control.nozzles, settings.view == "aerial"
    height_m = (control.plan.height_m or control.limits.max_height_m) if aerial else 0.0
    pose = Pose(0.0, np.array([0.0, 0.0, height_m]), np.eye(3), np.zeros(3), np.zeros(3))
    body = settings.camera.rotation
    placed = PlacedCamera(camera, pose.position_m + settings.camera.position_m, body)
    plane, cell_m = canopy_plane(settings, pose, body), settings.canopy.cell_m
    try:
        footprint = Footprint(placed, plane, cell_m, MAX_REACH_CELLS[settings.view])
    except DoubtError:
        return Finding(False, "look-ahead", "the canopy is out of view", "check the camera's mount")
    rows, columns = np.nonzero(footprint.seen)
    seen_m = footprint.plane.points_m((columns + 0.5) * cell_m, (rows + 0.5) * cell_m)
    aim = "down" if aerial else "left" if plane.normal[1] < 0 else "right"
    ahead_m = np.inf
    for index in (index for index, own in enumerate(nozzles.aim) if own == aim):
        across_m = (
            seen_m[:, 1] - nozzles.y_m[index] if aerial else seen_m[:, 2] - nozzles.z_m[index]
        )
        if not (in_band := abs(across_m) <= cell_m).any():
            detail = f"the band of nozzle {nozzles.names[index]} is out of view"
            return Finding(False, "look-ahead", detail, "move the camera or use a wider lens")
        ahead_m = min(ahead_m, seen_m[in_band, 0].max() - nozzles.x_m[index])
    valve, top_m_s = control.valve, control.limits.max_speed_m_s
    delay_s = max(valve.open_lag_s, valve.close_lag_s) + settings.camera.delay_s + _FRAME_AGE_S
    where = f" from {height_m:g} m up" if aerial else ""
    return Finding(
        ahead_m >= top_m_s * delay_s,
        "look-ahead",
        f"the camera sees {ahead_m:.1f} m past the nozzles{where}, and {top_m_s:g} m/s with "
        f"{delay_s:.2f} s of delay needs {top_m_s * delay_s:.1f} m",
        "move or tilt the camera forward, or lower limits.max_speed_m_s to "
        f"{max(ahead_m, 0) / delay_s:.1f}",
    )
