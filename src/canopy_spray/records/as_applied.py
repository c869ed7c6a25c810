"""Where liquid was commanded to land, in WGS84."""

from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path

import numpy as np
from shapely.geometry import Polygon
from shapely.ops import unary_union

from canopy_spray.base.arrays import Array, as_xy
from canopy_spray.formats.geojson import Feature, polygon_geometry, write_geojson
from canopy_spray.joblog.flow_log import FLOW_BASIS
from canopy_spray.joblog.logged_job import FORMAT_VERSION, LoggedJob
from canopy_spray.records.patches import cut_patches, local_frame
from canopy_spray.spray.dose import M2_PER_HA

_PATCH_LENGTH_M = 2.0
_LEAST_LENGTH_M = 0.02  # so that flow at a standstill still has a valid shape


class AsApplied:
    """The sprayed patches of a job that has a fix."""

    def __init__(self, job: LoggedJob) -> None:
        self.job, self.frame = job, local_frame(job)
        patches = cut_patches(job, _PATCH_LENGTH_M, self.frame, exact=True)
        patches = patches[patches.treated]
        self.patches = patches[np.argsort(patches.first_tick, kind="stable")]

    def write(self, path: Path) -> None:
        write_geojson(path, self._features(), format_version=FORMAT_VERSION, flow_basis=FLOW_BASIS)

    def _features(self) -> Iterator[Feature]:
        job, patches = self.job, self.patches
        areas_m2 = np.maximum(patches.length_m, _LEAST_LENGTH_M) * job.width_m[patches.nozzle]
        for index, outline_m in enumerate(patches.corners_m(_LEAST_LENGTH_M)):
            nozzle, litres = patches.nozzle[index], float(patches.used_l[index])
            time = datetime.fromtimestamp(job.log.stamp_s[patches.first_tick[index]], timezone.utc)
            properties = {
                "time": time.isoformat(timespec="milliseconds"),
                "nozzle": job.log.nozzles[nozzle],
                "aim": str(job.aim[nozzle]),
                "commanded_l": round(litres, 6),
                "area_m2": round(float(areas_m2[index]), 4),
                "commanded_l_ha": round(litres / float(areas_m2[index]) * M2_PER_HA, 1),
            }
            yield properties, polygon_geometry(self.frame, outline_m)

    def ground_m2(self, ticks: Array) -> float:
        """The ground under downward spray during these ticks (a mask), with overlaps once."""
        patches = self.patches
        down = patches[ticks[patches.first_tick] & (self.job.aim[patches.nozzle] == "down")]
        return float(unary_union([*map(Polygon, as_xy(down.corners_m(_LEAST_LENGTH_M)))]).area)

    def centre_deg(self, ticks: Array) -> tuple[float, float] | None:
        """The latitude and longitude of the sprayed spot nearest to the middle of them all."""
        centres_m = self.patches.centre_m[ticks[self.patches.first_tick]]
        if not len(centres_m):
            return None
        return self.frame.to_degrees(centres_m[abs(centres_m - centres_m.mean()).argmin()])
