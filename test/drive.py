"""A controller on a vehicle that follows a script, with perfect cameras and real valve lags."""

import cmath
import json
from dataclasses import dataclass, field

import numpy as np

from canopy_spray.base.parameters import build, flatten
from canopy_spray.canopy.cells import CELL
from canopy_spray.geometry import rotations
from canopy_spray.geometry.geodesy import LocalFrame
from canopy_spray.geometry.georeference import Fix
from canopy_spray.geometry.pose import Pose
from canopy_spray.spray.controller import Controller
from canopy_spray.spray.reasons import ArmingError
from canopy_spray.spray.settings import TICK_S, ControlSettings

START_S = 1_800_000_000.0
EARTH = LocalFrame(45.0, 7.0)
CELLS = "canopy/cells"
DRONE = {
    "dose": {"model": "canopy_area", "litres_per_ha": 200},
    "nozzles": {
        "names": ["left", "right"],
        "x_m": 0,
        "y_m": [1, -1],
        "z_m": 0,
        "aim": "down",
        "width_m": 1,
        "max_flow_l_min": 6,
    },
    "valve": {"open_lag_s": 0.2, "close_lag_s": 0.2},
}
TRACTOR = {
    "nozzles": {"aim": ["left", "right"], "y_m": [0.5, -0.5], "z_m": 1.0},
    "canopy": {"row_distance_m": 1.5},
}


def control_settings(*changes):
    values = flatten(DRONE)
    for change in changes:
        values |= flatten(change)
    return build(ControlSettings, {key: one for key, one in values.items() if one is not None})


def everywhere(place_m, height_m):
    return np.ones(place_m.shape)


def cells_at(place_m, height_m, normal, size_m, cover, depth_m=np.nan):
    cells = np.zeros(place_m.size, CELL)
    cells["x"], cells["y"], cells["z"] = (
        place_m.real.ravel(),
        place_m.imag.ravel(),
        height_m.ravel(),
    )
    cells["normal_x"], cells["normal_y"], cells["normal_z"] = normal.real, normal.imag, normal == 0
    cells["size"], cells["weight"], cells["depth"] = size_m, 1, depth_m
    cells["cover"] = cover(place_m, height_m).ravel()
    return cells


@dataclass
class Drive:
    """`silent` names inputs to withhold: odom, fix, or a cells topic."""

    settings: ControlSettings
    cover: object = everywhere
    place_m: complex = 0j
    heading_rad: float = 0.0
    height_m: float = 0.0
    roll_rad: float = 0.0
    depth_m: float = np.nan
    odom_turn: complex = 1  # from odom to east and north
    odom_origin_m: complex = 0j
    has_fix: bool = False
    facing_known: bool = True
    fix_error_m: float = 0.0  # as the receiver states it
    drift_m_s: complex = 0j  # in odom, on top of the speed along the heading
    camera_ahead_m: float = 0.0
    ticks: int = 0
    silent: set = field(default_factory=set)

    def __post_init__(self):
        self.controller = Controller(self.settings)
        self.controller.arming.arm()
        self.inputs = self.controller.inputs
        self.commands, self.track, self.before_tick = [], [], None
        self._motion = 0.0, 0.0

    @property
    def now_s(self):
        return START_S + self.ticks * TICK_S

    def pose(self, **changes):
        speed_m_s, yaw_rad_s = self._motion
        velocity = cmath.rect(speed_m_s, self.heading_rad) + self.drift_m_s
        values = {
            "stamp_s": self.now_s,
            "position_m": np.array([self.place_m.real, self.place_m.imag, self.height_m]),
            "rotation": rotations.from_rpy(self.roll_rad, 0, self.heading_rad),
            "velocity_m_s": np.array([velocity.real, velocity.imag, 0]),
            "spin_rad_s": np.array([0, 0, yaw_rad_s]),
            "facing_known": self.facing_known,
        }
        return Pose(**values | changes)

    def fix(self, **changes):
        on_earth_m = self.odom_origin_m + self.place_m * self.odom_turn
        return Fix(
            self.now_s, *EARTH.to_degrees(on_earth_m), **{"error_m": self.fix_error_m} | changes
        )

    def cells(self, side):
        forward = cmath.rect(1, self.heading_rad)
        camera_m = self.place_m + forward * self.camera_ahead_m
        if not side:
            corner_m = np.round(camera_m * 5) / 5
            steps_m = (np.arange(-20, 20) + 0.5) * 0.2
            place_m = corner_m + steps_m + 1j * steps_m[:, None]
            return cells_at(place_m, np.zeros(place_m.shape), 0j, 0.2, self.cover, self.depth_m)
        along_m, height_m = np.meshgrid(np.arange(0.05, 3, 0.1), np.arange(0.05, 2.5, 0.1))
        place_m = camera_m + forward * (along_m + 1.5j * side)
        return cells_at(place_m, height_m, -1j * side * forward, 0.1, self.cover, self.depth_m)

    def go(self, seconds, speed_m_s=2.0, yaw_rad_s=0.0):
        """Gives the last command."""
        self._motion = speed_m_s, yaw_rad_s
        topics = self.settings.topics.cells
        sides = [0] if self.settings.nozzles.aim[0] == "down" else [1, -1]
        for _ in range(round(seconds / TICK_S)):
            self.ticks += 1
            turn_rad = yaw_rad_s * TICK_S
            self.place_m += cmath.rect(speed_m_s * TICK_S, self.heading_rad + turn_rad / 2)
            self.place_m += self.drift_m_s * TICK_S
            self.heading_rad += turn_rad
            if "odom" not in self.silent:
                self.inputs.add_pose(self.pose(), self.now_s)
            if self.ticks % 5 == 0:
                if self.has_fix and "fix" not in self.silent:
                    self.inputs.add_fix(self.fix(), self.now_s)
                for topic, side in zip(topics, sides, strict=False):
                    if topic not in self.silent:
                        self.inputs.add_cells(topic, self.now_s, self.cells(side), self.now_s)
            if self.before_tick:
                self.before_tick()
            self.commands.append(self.controller.tick(self.now_s))
            self.track.append((self.place_m, cmath.rect(1, self.heading_rad)))
        return self.commands[-1]

    def change_speed(self, to_m_s, at_m_s2=2.0):
        from_m_s = self._motion[0]
        ticks = round(abs(to_m_s - from_m_s) / at_m_s2 / TICK_S)
        for speed_m_s in np.linspace(from_m_s, to_m_s, ticks):
            self.go(TICK_S, speed_m_s)

    def u_turn(self, radius_m, speed_m_s=2.0):
        """To the left; a negative radius turns right."""
        seconds = round(np.pi * abs(radius_m) / speed_m_s / TICK_S) * TICK_S
        self.go(seconds, speed_m_s, np.copysign(np.pi / seconds, radius_m))

    def delivered(self):
        """Where each nozzle is on each tick, and the L/min arriving there."""
        nozzles, valve = self.settings.nozzles, self.settings.valve
        flow = np.array([command.flow_l_min for command in self.commands])
        opened, closed = (
            np.pad(flow, ((round(lag_s / TICK_S), 0), (0, 0)))[: len(flow)]
            for lag_s in (valve.open_lag_s, valve.close_lag_s)
        )
        slower = np.minimum if valve.open_lag_s > valve.close_lag_s else np.maximum
        place_m, forward = np.array(self.track).T[:, :, None]
        arms_m = np.array(nozzles.x_m) + 1j * np.array(nozzles.y_m)
        return place_m + forward * arms_m, slower(opened, closed)


def tractor(*changes, **state):
    cells = {"topics.cells": ["left", "right"]}
    return Drive(control_settings(TRACTOR, cells, *changes), **state)


def drone(*changes, **state):
    return Drive(control_settings(*changes), **state)


def held_for(command):
    """Each nozzle's reason, as a log has it."""
    return [reason.name if reason else "" for reason in command.reasons]


def refusal_to_arm(controller, now_s):
    """Empty if it armed."""
    try:
        controller.arm(now_s)
    except ArmingError as refusal:
        return refusal.reason.name
    return ""


def degrees(place_m):
    return list(EARTH.to_degrees(place_m))[::-1]


def rectangle(west_m, south_m, east_m, north_m):
    corners = [(west_m, south_m), (east_m, south_m), (east_m, north_m), (west_m, north_m)]
    ring = [degrees(complex(*corner)) for corner in [*corners, corners[0]]]
    return {"type": "Polygon", "coordinates": [ring]}


def geojson(path, geometry, **properties):
    feature = {"type": "Feature", "geometry": geometry, "properties": properties}
    path.write_text(json.dumps({"type": "FeatureCollection", "features": [feature]}))
    return path
