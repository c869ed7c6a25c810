"""Whether the nozzles can deliver the dose."""

import numpy as np

from canopy_spray.findings import Finding
from canopy_spray.spray.controller import Controller


def check_dose(controller: Controller) -> Finding:
    """On solid canopy of the usual depth, at the planned speed."""
    settings, boom, curve = controller.settings, controller.boom, controller.curve
    speed_m_s = settings.plan.speed_m_s or settings.limits.max_speed_m_s
    depth_m = np.full(len(boom.side), settings.canopy.depth_m or 0.0)
    needed_l_min = settings.dose.full_l_m2(depth_m, boom.ground_per_plane) * 60 * boom.own_width_m
    needed_l_min *= speed_m_s
    load = needed_l_min / curve.max_flow_l_min
    low = curve.duty(needed_l_min) < settings.valve.min_duty
    worst = int(load.argmax() if load.max() > 1 or not low.any() else load.argmin())
    detail = (
        f"at {speed_m_s:g} m/s nozzle {settings.nozzles.names[worst]} needs "
        f"{needed_l_min[worst]:.2f} of its {curve.max_flow_l_min[worst]:.2f} L/min"
    )
    if load.max() > 1:
        fix = f"fit larger nozzles, or keep under {speed_m_s / load.max():.1f} m/s (plan.speed_m_s)"
        return Finding(False, "dose", detail, fix)
    fix = "fit smaller nozzles or go faster; under valve.min_duty the spray comes in pulses"
    return Finding(not low.any(), "dose", detail, fix)
