"""report.html and summary.json for a flow log."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from canopy_spray.formats.page import encoded_uri, write_page
from canopy_spray.joblog.logged_job import LoggedJob
from canopy_spray.records.pictures import CHART_SIZE, COLOURS, draw_chart, draw_map, draw_walls
from canopy_spray.spray.reasons import ROUTINE, Reason

MAX_OVERLAYS = 6


def write_report(job: LoggedJob, out_folder: Path) -> dict[str, Any]:
    """Write both files into a folder that exists, and return the summary."""
    summary, plan = job.summary(), draw_map(job)
    write_page(
        out_folder,
        "records/report.html",
        summary,
        parameters=job.parameters,
        places=([plan] if plan else []) + draw_walls(job),
        chart=draw_chart(job),
        chart_size=CHART_SIZE,
        overlays=_overlays(job),
        colours=COLOURS,
        meanings={reason.name: reason.value for reason in Reason},
        faults=[hold for hold in summary["holds"] if hold["reason"] not in map(str, ROUTINE)],
        litres=litres_text,
        duration=duration_text,
    )
    return summary


def litres_text(litres: float) -> str:
    decimals = 0 if abs(litres) >= 100 else 1 if abs(litres) >= 10 else 2
    return f"{round(litres, decimals) + 0.0:.{decimals}f} L"


def duration_text(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.2f} s" if seconds < 1 else f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _overlays(job: LoggedJob) -> list[tuple[str, str]]:
    """The caption and picture of a few, from start to end."""
    paths = sorted(job.folder.glob("overlays/[!.]*.jpg"))
    count = min(len(paths), MAX_OVERLAYS)
    chosen = (paths[index] for index in np.linspace(0, len(paths) - 1, count).astype(int))
    return [(_caption(job, path.stem), uri) for path in chosen if (uri := _overlay_uri(path))]


def _caption(job: LoggedJob, stem: str) -> str:
    """A name of the form STAMP-CAMERA is told in the chart's time."""
    found = re.fullmatch(r"([0-9]+\.[0-9]+)-(.+)", stem)
    if not found:
        return stem
    return f"{found[2]} at {duration_text(job.tick_s[job.log.stamp_s < float(found[1])].sum())}"


def _overlay_uri(path: Path) -> str:
    """Empty for a file that a power cut tore."""
    encoded = path.read_bytes()
    return encoded_uri(encoded, "jpeg") if encoded.endswith(b"\xff\xd9") else ""
