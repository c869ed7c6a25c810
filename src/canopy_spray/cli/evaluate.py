"""`canopy-spray evaluate`: several methods in one table, on the user's own labelled frames."""

import argparse
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from tqdm import tqdm

from canopy_spray.arrays import Image
from canopy_spray.cli.evaluate_entrants import METHODS, Entrant, gather_entrants
from canopy_spray.cli.tables import print_table, write_table
from canopy_spray.errors import InputError
from canopy_spray.outputs import check_unused, fresh_folder, spreadsheet_text
from canopy_spray.recordings.images import write_image
from canopy_spray.recordings.labels import read_labelled
from canopy_spray.reports import error_sheet
from canopy_spray.segmentation.base import VIEWS, LabelledFrame
from canopy_spray.segmentation.lessons import CLASS_NAMES
from canopy_spray.segmentation.scores import Counts

SCORES = ("precision", "recall", "F1", "IoU", "accuracy")
SHEET_FRAMES = 12


@dataclass
class Result:
    name: str
    counts: list[Counts] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    tiles: list[Image] = field(default_factory=list)

    def summary(self) -> list[str]:
        milliseconds = f"{1000 * median(self.seconds):.1f}" if self.seconds else ""
        return [*_scores(sum(self.counts, Counts())), milliseconds]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="images/ and their labels")
    several = parser.add_argument_group("what to compare; repeat and mix these")
    several.add_argument(
        "--model", type=Path, action="append", default=[], help="a file from canopy-spray teach"
    )
    several.add_argument(
        "--method",
        action="append",
        default=[],
        help=f"{', '.join(METHODS)}. One that learns is taught on each half of the frames and "
        "scored on the other",
    )
    several.add_argument(
        "--masks",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="masks from another tool, named as the images",
    )
    parser.add_argument(
        "--view", choices=VIEWS, help="for --method (default: the model's, or both)"
    )
    parser.add_argument("--channels", type=Path, help="for occ-k: from canopy-spray channels")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="a new folder for the tables and a sheet of errors"
    )


def run(args: argparse.Namespace) -> None:
    if args.out:
        check_unused(args.out)
    frames = read_labelled(args.folder)
    for label, name in CLASS_NAMES.items():
        if not any((frame.mask == label).any() for frame in frames):
            raise InputError(
                f"the labels show no {name} to score on; mark some ({label} in a mask)"
            )
    entrants = gather_entrants(
        frames, args.model, args.method, args.masks, args.view, args.channels
    )
    results = [_score(entrant, frames, bool(args.out)) for entrant in entrants]
    print_table(["method", *SCORES, "ms/frame"], ([r.name, *r.summary()] for r in results))
    print(f"In percent, over the labelled pixels of all frames ({len(frames)}).")
    for entrant in entrants:
        if entrant.caution:
            print(f"note: {entrant.name} {entrant.caution}", file=sys.stderr)
    if args.out:
        _write(fresh_folder(args.out), frames, results)
        print(f"Wrote scores.csv, frames.csv and errors.png in {args.out}")


def _score(entrant: Entrant, frames: list[LabelledFrame], draw: bool) -> Result:
    result = Result(entrant.name)
    for frame in tqdm(frames, entrant.name, unit="frame", disable=None, leave=False):
        start = time.perf_counter()
        mask = entrant.segment(frame)
        if entrant.timed:
            result.seconds.append(time.perf_counter() - start)
        result.counts.append(Counts.of(mask, frame.mask))
        if draw:
            result.tiles.append(error_sheet.error_tile(frame, mask))
    return result


def _scores(counts: Counts) -> list[str]:
    scores = counts.precision, counts.recall, counts.f1, counts.iou, counts.accuracy
    return [f"{score:.1f}" for score in scores]


def _write(out: Path, frames: list[LabelledFrame], results: list[Result]) -> None:
    columns = [name.lower() for name in SCORES]
    write_table(
        out / "scores.csv",
        ["method", *columns, "ms_per_frame"],
        ([spreadsheet_text(result.name), *result.summary()] for result in results),
    )
    write_table(
        out / "frames.csv",
        ["method", "image", *columns],
        (
            [spreadsheet_text(result.name), spreadsheet_text(frame.name), *_scores(counts)]
            for result in results
            for frame, counts in zip(frames, result.counts, strict=True)
        ),
    )
    accuracies = [sum(r.counts[number].accuracy for r in results) for number in range(len(frames))]
    rows = [
        [
            (frames[number].name, error_sheet.thumbnail(frames[number].image)),
            *((f"F1 {r.counts[number].f1:.0f}  {r.name}", r.tiles[number]) for r in results),
        ]
        for number in sorted(range(len(frames)), key=accuracies.__getitem__)[:SHEET_FRAMES]
    ]
    write_image(out / "errors.png", error_sheet.contact_sheet(rows))
