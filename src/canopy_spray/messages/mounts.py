"""A camera's mount, from /tf_static."""

from dataclasses import replace

import numpy as np

from canopy_spray.base.errors import InputError
from canopy_spray.canopy.settings import CameraSettings
from canopy_spray.geometry.rotations import to_rpy_deg
from canopy_spray.messages.transforms import STATIC_TOPIC, Transforms

_BODY_TO_OPTICAL = np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]])


def mounted(settings: CameraSettings, transforms: Transforms) -> CameraSettings:
    """What the parameters state wins, so that `calibrate` can correct a nominal mount."""
    mount = settings.camera
    if mount.is_known:
        return settings
    placed = transforms.between(mount.frame, "base_link")
    if placed is None or not np.isfinite(placed).all():
        known = ", ".join(sorted(transforms.frames)[:12]) or "no frames"
        raise InputError(
            f"{STATIC_TOPIC} does not link base_link to {mount.frame} (it has {known}); publish "
            "that, or set camera.position_m and camera.rpy_deg"
        )
    body = placed[:3, :3] @ _BODY_TO_OPTICAL if "optical" in mount.frame else placed[:3, :3]
    position_m = mount.position_m or tuple(placed[:3, 3].tolist())
    mount = replace(mount, position_m=position_m, rpy_deg=mount.rpy_deg or to_rpy_deg(body))
    try:
        return replace(settings, camera=mount)
    except InputError as error:
        raise InputError(f"by the frame {mount.frame} on {STATIC_TOPIC}, {error}") from error
