"""The two simulated jobs: an orchard, a sprayer and its way through."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from canopy_spray.geometry.camera import Camera, PlacedCamera, focal_px_from_fov
from canopy_spray.geometry.rotations import from_rpy
from canopy_spray.segmentation.base import View
from canopy_spray.simulation.orchard import Planting, SolidTree, plant
from canopy_spray.simulation.route import STEP_S, Route, lay_route

VEHICLES = ("drone", "ground")
START_S = 1_780_300_800  # time zero, as epoch seconds: a morning in June 2026

Triple = tuple[float, float, float]


@dataclass(frozen=True)
class MountedCamera:
    node: str
    namespace: str  # of its topics
    camera: Camera
    position_m: Triple
    rpy_deg: Triple


@dataclass(frozen=True)
class Nozzle:
    name: str
    position_m: Triple
    aim: str


@dataclass(frozen=True, eq=False)
class Scenario:
    view: View
    planting: Planting
    whole_route: Route
    duration_s: float | None  # of the part that is driven; None for all
    cameras: tuple[MountedCamera, ...]
    canopy_parameters: dict[str, float]
    teaching_shots: tuple[tuple[int, float], ...]  # camera, time on the whole route
    nozzles: tuple[Nozzle, ...]
    band_m: float
    max_flow_l_min: float
    litres_per_ha: float
    open_lag_s: float
    close_lag_s: float

    @cached_property
    def trees(self) -> list[SolidTree]:
        return plant(self.planting)

    @cached_property
    def route(self) -> Route:
        driven = slice(None if self.duration_s is None else round(self.duration_s / STEP_S))
        return Route(self.whole_route.position_m[driven], self.whole_route.rotation[driven])

    def place(self, mounted: MountedCamera, step: int) -> PlacedCamera:
        rotation = self.whole_route.rotation[step]
        position_m = self.whole_route.position_m[step] + rotation @ mounted.position_m
        body = rotation @ from_rpy(*np.radians(mounted.rpy_deg))
        return PlacedCamera(mounted.camera, position_m, body)


def make_scenario(
    vehicle: str, duration_s: float | None = None, frame_width_px: int = 640, seed: int = 0
) -> Scenario:
    """The demo's job. A `duration_s` of 4 still passes two trees."""
    return {"drone": _drone, "ground": _ground}[vehicle](duration_s, frame_width_px, seed)


def _drone(duration_s: float | None, frame_width_px: int, seed: int) -> Scenario:
    planting = Planting(missing=((0, 3), (1, 1), (2, 4)), seed=seed)
    lens = _lens(frame_width_px, aspect=16 / 9, view_deg=90)
    return Scenario(
        view="aerial",
        planting=planting,
        whole_route=lay_route(
            [0, 5, 10], (-4.5, 24.5), height_m=planting.tree_height_m + 3, speed_m_s=3.0
        ),
        duration_s=duration_s,
        cameras=(MountedCamera("aerial_canopy", "camera", lens, (0.4, 0, -0.1), (0, 60, 0)),),
        canopy_parameters={
            "height_m": (planting.crown_base_m + planting.tree_height_m) / 2,
            "crown_width_m": planting.crown_width_m,
        },
        teaching_shots=((0, 2.0), (0, 16.5)),
        nozzles=tuple(
            Nozzle(f"n{index}", (-0.3, y_m, -0.3), "down")
            for index, y_m in enumerate((1.5, 0.9, 0.3, -0.3, -0.9, -1.5))
        ),
        band_m=0.6,
        max_flow_l_min=2.4,
        litres_per_ha=150.0,
        open_lag_s=0.35,
        close_lag_s=0.3,
    )


def _ground(duration_s: float | None, frame_width_px: int, seed: int) -> Scenario:
    planting = Planting(
        trees_per_row=7,
        row_spacing_m=5.0,
        tree_spacing_m=2.2,
        crown_width_m=2.0,
        crown_base_m=0.5,
        tree_height_m=2.8,
        missing=((0, 4), (1, 2), (2, 1), (2, 5)),
        seed=seed,
    )
    lens = _lens(frame_width_px, aspect=4 / 3, view_deg=90)
    sides = {"left": 1, "right": -1}
    return Scenario(
        view="side",
        planting=planting,
        whole_route=lay_route([2.5, 7.5], (-4.0, 17.5), height_m=0, speed_m_s=2.0),
        duration_s=duration_s,
        cameras=tuple(
            MountedCamera(
                f"side_canopy_{side}", f"camera_{side}", lens, (1.5, 0.2 * y, 1.7), (0, 0, 90 * y)
            )
            for side, y in sides.items()
        ),
        canopy_parameters={
            # A rounded crown's outline lies at its trunk, not at its nearest leaf.
            "row_distance_m": planting.row_spacing_m / 2,
            "crown_width_m": planting.crown_width_m,
        },
        teaching_shots=((0, 2.9), (0, 20.5)),  # a sunny face and a shaded one
        nozzles=tuple(
            Nozzle(f"{side}{index}", (-1.0, 0.5 * y, z_m), side)
            for side, y in sides.items()
            for index, z_m in enumerate((0.7, 1.2, 1.7, 2.2, 2.7))
        ),
        band_m=0.5,
        max_flow_l_min=2.4,
        litres_per_ha=300.0,
        open_lag_s=0.12,
        close_lag_s=0.08,
    )


def _lens(width: int, aspect: float, view_deg: float) -> Camera:
    lens = Camera.pinhole(width, 2 * round(width / aspect / 2), focal_px_from_fov(width, view_deg))
    return replace(lens, distortion=np.array([-0.06, 0.01, 0, 0, 0]))
