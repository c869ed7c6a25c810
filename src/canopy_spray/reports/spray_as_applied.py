"""Where liquid was commanded to land, in WGS84."""

import json
from datetime import datetime, timezone
from pathlib import Path

import numpy as np
from shapely.geometry import Polygon
from shapely.ops import unary_union

from canopy_spray.arrays import Array
from canopy_spray.reports.spray_job import FLOW_BASIS, FORMAT_VERSION, Job
from canopy_spray.reports.spray_patches import cut_patches, local_frame
from canopy_spray.spray.dose import M2_PER_HA

_PATCH_LENGTH_M = 2.0
_LEAST_LENGTH_M = 0.02  # so that flow at a standstill still has a valid shape


class AsApplied:
    """The sprayed patches of a job that has a fix."""

    def __init__(self, job: Job) -> None:
        self.job, self.frame = job, local_frame(job)
        patches = cut_patches(job, _PATCH_LENGTH_M, self.frame, exact=True)
        patches = patches[patches.used_l > 0]
        self.patches = patches[np.argsort(patches.first_tick, kind="stable")]

    def write_geojson(self, path: Path) -> None:
        """One feature a line, so that a long job is never all in memory as text."""
        job, patches = self.job, self.patches
        corners_m = patches.corners_m(_LEAST_LENGTH_M)[:, [0, 1, 2, 3, 0]]
        rings = np.stack(self.frame.to_degrees(corners_m[..., 0], corners_m[..., 1])[::-1], -1)
        areas_m2 = np.maximum(patches.length_m, _LEAST_LENGTH_M) * job.width_m[patches.nozzle]
        head = {
            "type": "FeatureCollection",
            "format_version": FORMAT_VERSION,
            "flow_basis": FLOW_BASIS,
        }
        with path.open("w", encoding="utf-8") as file:
            file.write(json.dumps(head).removesuffix("}") + ', "features": [')
            for index, ring in enumerate(rings.round(8)):
                nozzle, litres = patches.nozzle[index], float(patches.used_l[index])
                time = datetime.fromtimestamp(
                    job.log.stamp_s[patches.first_tick[index]], timezone.utc
                )
                feature = {
                    "type": "Feature",
                    "geometry": {"type": "Polygon", "coordinates": [ring.tolist()]},
                    "properties": {
                        "time": time.isoformat(timespec="milliseconds"),
                        "nozzle": job.log.nozzles[nozzle],
                        "aim": str(job.aim[nozzle]),
                        "commanded_l": round(litres, 6),
                        "area_m2": round(float(areas_m2[index]), 4),
                        "commanded_l_ha": round(litres / float(areas_m2[index]) * M2_PER_HA, 1),
                    },
                }
                file.write((",\n" if index else "\n") + json.dumps(feature))
            file.write("\n]}\n")

    def ground_m2(self, ticks: Array) -> float:
        """The ground under downward spray during these ticks (a mask), with overlaps once."""
        patches = self.patches
        down = patches[ticks[patches.first_tick] & (self.job.aim[patches.nozzle] == "down")]
        return float(unary_union([Polygon(ring) for ring in down.corners_m(_LEAST_LENGTH_M)]).area)

    def centre_deg(self, ticks: Array) -> tuple[float, float] | None:
        """The latitude and longitude of the sprayed spot nearest to the middle of them all."""
        centres_m = self.patches.centre_m[ticks[self.patches.first_tick]]
        if not len(centres_m):
            return None
        nearest = np.linalg.norm(centres_m - centres_m.mean(axis=0), axis=1).argmin()
        latitude_deg, longitude_deg = self.frame.to_degrees(*centres_m[nearest])
        return float(latitude_deg), float(longitude_deg)
