"""What was measured on a board, and where trees lie against the SVM's line."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image
from canopy_spray.base.resizing import shrink
from canopy_spray.pruning.model import PruningModel
from canopy_spray.pruning.shade import Measurement
from canopy_spray.segmentation.overlay import TINT_BGR

MAX_NAMED_TREES = 30
_STYLES = (("good", "#0072b2", "o"), ("bad", "#e69f00", "s"), ("", "#666666", "x"))


def board_preview(photo: Image, measured: Measurement) -> Image:
    """The photo with the board outlined, beside its sun and shade."""
    scale = len(measured.lit) / photo.shape[0]
    small = shrink(photo, max(1, round(photo.shape[1] * scale)), len(measured.lit))
    if measured.corners is not None:
        cv2.polylines(small, [(measured.corners * scale).astype(np.int32)], True, TINT_BGR, 2)
    return np.hstack([small, cv2.cvtColor(measured.lit * 255, cv2.COLOR_GRAY2BGR)])


def plot_trees(
    path: Path,
    model: PruningModel,
    names: Sequence[str],
    points: Array,
    verdicts: Sequence[str],
    title: str,
) -> None:
    """Uniformity across and shadow rate up, as in the paper's figure 14."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 6), constrained_layout=True)
    axes = figure.subplots()
    for verdict, colour, marker in _STYLES:
        rates, spreads = points[np.array(verdicts) == verdict].T
        if len(rates):
            axes.scatter(
                spreads, rates, c=colour, marker=marker, label=verdict or "not judged", zorder=3
            )
    if len(names) <= MAX_NAMED_TREES:
        for name, (rate, spread) in zip(names, points, strict=True):
            text = name.replace("$", r"\$")
            axes.annotate(text, (spread, rate), (4, 4), textcoords="offset points", fontsize=7)
    shown = np.vstack([points, model.lowest, np.add(model.lowest, model.spans)])
    padding = 0.08 * np.ptp(shown, axis=0)
    rates, spreads = np.linspace(shown.min(axis=0) - padding, shown.max(axis=0) + padding, 2).T
    margins = model.margins(np.dstack(np.meshgrid(rates, spreads, indexing="ij")))
    for level, style, label in ((-1, "--", None), (0, "-", "linear SVM"), (1, "--", "margin")):
        axes.plot([], [], style, color="0.3", label=label)
        if margins.min() < level < margins.max():
            axes.contour(spreads, rates, margins, [level], colors="0.3", linestyles=style)
    axes.set(xlim=spreads, ylim=rates, ylabel="shadow rate", title=title)
    axes.set_xlabel("uniformity: standard deviation of lit pixels a cell (0 is even)")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    figure.savefig(path, dpi=120)
