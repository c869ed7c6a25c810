"""Pieces of a log as rectangles on a plan, and as GeoJSON."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.formats.geojson import write_feature_texts
from canopy_spray.joblog.flow_log import FLOW_BASIS
from canopy_spray.joblog.logged_job import LoggedJob
from canopy_spray.joblog.missed import Missed
from canopy_spray.joblog.pieces import Strips, in_lengths
from canopy_spray.joblog.summary import FORMAT_VERSION
from canopy_spray.spray.dose import M2_PER_HA

WALL_STRIP_M = 0.5  # the width that a wall is given on a plan
PATCH_LENGTH_M = 2.0
_LEAST_LENGTH_M = 0.02  # so that flow at a standstill still has a valid shape
_FEATURES_AT_ONCE = 5000


def strips(job: LoggedJob, nozzle: int, pieces: Array) -> Strips:
    """A wall lies on the sprayer's side of its face, so that a row's two faces both show."""
    side = job.side[nozzle]
    start_m = pieces["start_m"] - 1j * side * pieces["forward"] * WALL_STRIP_M / 2
    width_m = WALL_STRIP_M if side else job.width_m[nozzle]
    return Strips(start_m, pieces["run_m"], np.full(len(pieces), width_m))


def write_as_applied(path: Path, job: LoggedJob) -> None:
    """Where liquid was commanded to land."""

    def features(nozzle: int, track: Array) -> Iterator[str]:
        treated = (track["used_l"] > 0) | (track["treated_m"] > track["length_m"] / 2)
        patches = in_lengths(track[treated & track["located"]], PATCH_LENGTH_M)
        area_m2 = np.maximum(patches["length_m"], _LEAST_LENGTH_M) * job.width_m[nozzle]
        figures = {
            '"commanded_l": %.6f': patches["used_l"],
            '"area_m2": %.4f': area_m2,
            '"commanded_l_ha": %.1f': patches["used_l"] / area_m2 * M2_PER_HA,
        }
        return _features(job, nozzle, patches, figures)

    texts = (text for pair in enumerate(job.tracks) for text in features(*pair))
    write_feature_texts(path, texts, format_version=FORMAT_VERSION, flow_basis=FLOW_BASIS)


def write_missed(path: Path, job: LoggedJob, missed: Missed) -> None:
    def features(nozzle: int, track: Array) -> Iterator[str]:
        cause = missed.causes[nozzle]
        chosen = (cause != 0) & track["located"] & np.isfinite(track["start_m"])
        pieces = track[chosen]
        pieces["reason"] = cause[chosen]
        patches = in_lengths(pieces, PATCH_LENGTH_M)
        names = {code: missed.cause_name(code) for code in np.unique(patches["reason"]).tolist()}
        figures = {
            '"reason": "%s"': np.array([names[code] for code in patches["reason"].tolist()]),
            '"length_m": %.2f': patches["length_m"],
        }
        return _features(job, nozzle, patches, figures)

    texts = (text for pair in enumerate(job.tracks) for text in features(*pair))
    write_feature_texts(path, texts, format_version=FORMAT_VERSION, simulated=job.simulated)


def _features(
    job: LoggedJob, nozzle: int, patches: Array, figures: Mapping[str, Array]
) -> Iterator[str]:
    """From a template, since a long job has too many for `json` to write in good time."""
    assert job.frame
    names = json.dumps({"nozzle": job.nozzles[nozzle], "aim": str(job.aim[nozzle])})[1:-1]
    properties = ", ".join(['"time": "%s+00:00"', names.replace("%", "%%"), *figures])
    ring = ", ".join(["[%.8f, %.8f]"] * 5)
    template = (
        f'{{"type": "Feature", "properties": {{{properties}}}, '
        f'"geometry": {{"type": "Polygon", "coordinates": [[{ring}]]}}}}'
    )
    for first in range(0, len(patches), _FEATURES_AT_ONCE):
        some = slice(first, first + _FEATURES_AT_ONCE)
        corners = job.frame.coordinates(
            strips(job, nozzle, patches[some]).corners_m(_LEAST_LENGTH_M)
        )
        times = np.rint(job.stamp_s(patches["first_s"][some]) * 1000).astype("datetime64[ms]")
        columns: Iterable[Array] = (
            times.astype(str),
            *(values[some] for values in figures.values()),
            *corners[:, [0, 1, 2, 3, 0]].reshape(-1, 10).T,
        )
        yield from (template % row for row in zip(*(one.tolist() for one in columns), strict=True))
