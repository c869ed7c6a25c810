"""Tree count and crown area from simulated photos: 75% overlap and 1 m of GNSS noise an axis.

python benchmarks/survey_accuracy.py [SEEDS]
"""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

import survey_flights as made
from canopy_spray.cli.main import main
from canopy_spray.segmentation.base import CANOPY, LabelledFrame
from canopy_spray.segmentation.model_file import save_model
from canopy_spray.simulation.orchard import Planting, plant
from canopy_spray.simulation.renderer import Renderer
from canopy_spray.teaching.training import teach

HEIGHTS_M = (15, 20, 30)
MISSING = ((2, 3), (4, 6))


def measure(seed, folder):
    trees = plant(Planting(rows=8, trees_per_row=13, missing=MISSING, seed=seed))
    trees_m = np.array([complex(*tree.position_m) for tree in trees])
    renderer, height_m = Renderer(trees, seed), HEIGHTS_M[seed % len(HEIGHTS_M)]
    flown = made.lawnmower(trees_m, height_m)
    recorded = made.as_recorded(flown, gnss_m=1.0, heading_deg=1.0, height_m=0.3, seed=seed)
    made.write_photos(folder / "photos", lambda at: renderer.render(at).image, flown, recorded)
    frames = []
    for station in (flown[1], flown[len(flown) // 2]):
        picture = renderer.render(station.placed(made.camera_of((640, 480))))
        frames.append(
            LabelledFrame("", picture.image, np.uint8(CANOPY) * (picture.tree_index >= 0))
        )
    save_model(teach("texture", frames, "aerial"), folder / "model.npz")
    words = ["survey", folder / "photos", "--model", folder / "model.npz", "--out", folder / "out"]
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()) as err,
    ):
        assert main(words) == 0, err.getvalue()
    found = made.score(folder / "out", trees_m, np.array([tree.area_m2 for tree in trees]))
    gaps = len(made.read_places(folder / "out/gaps.csv")[0])
    print(
        f"seed {seed}, {len(flown)} photos at {height_m} m: {found.count} of {len(trees)} trees, "
        f"{gaps} of {len(MISSING)} gaps, median errors {found.area_error:.1%} in area and "
        f"{found.position_error_m:.2f} m in place",
        flush=True,
    )


if __name__ == "__main__":
    for seed in range(int(sys.argv[1]) if sys.argv[1:] else 6):
        with tempfile.TemporaryDirectory() as scratch:
            measure(seed, Path(scratch))
