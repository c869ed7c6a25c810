"""`canopy-spray evaluate`: several methods in one table, on the user's own labelled frames."""

import sys
import time
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from tqdm import tqdm

from canopy_spray.base.arrays import Image, Mask
from canopy_spray.base.errors import InputError
from canopy_spray.base.outputs import check_unused, new_folder
from canopy_spray.base.tables import spreadsheet_text, write_table
from canopy_spray.cli.printing import print_table
from canopy_spray.evaluation import error_sheet
from canopy_spray.evaluation.candidates import METHODS, Candidate, gather_candidates
from canopy_spray.formats.labels.reader import stream_labelled
from canopy_spray.recordings.images import write_image
from canopy_spray.segmentation.base import VIEWS, LabelledFrame
from canopy_spray.segmentation.scores import Counts
from canopy_spray.segmentation.training_set import CLASS_NAMES

SCORES = ("precision", "recall", "F1", "IoU", "accuracy")
SHEET_FRAMES = 12


@dataclass
class Result:
    name: str
    counts: list[Counts] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    taught_on: int = 0

    def summary(self) -> list[str]:
        milliseconds = f"{1000 * median(self.seconds):.1f}" if self.seconds else ""
        return [*_scores(sum(self.counts, Counts())), milliseconds]


def add_arguments(parser: ArgumentParser) -> None:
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


def run(args: Namespace) -> None:
    if args.out:
        check_unused(args.out)
    candidates = gather_candidates(
        args.folder, args.model, args.method, args.masks, args.view, args.channels
    )
    results = [Result(candidate.name) for candidate in candidates]
    names: list[str] = []
    worst: list[tuple[float, int, list[tuple[str, Image]]]] = []  # the sheet's rows
    missing = dict(CLASS_NAMES)
    for frame in tqdm(stream_labelled(args.folder), unit=" frames", disable=None, leave=False):
        names.append(frame.name)
        missing = {label: name for label, name in missing.items() if label not in frame.mask}
        masks = [_score(*pair, frame) for pair in zip(candidates, results, strict=True)]
        accuracy = sum(result.counts[-1].accuracy for result in results)
        if args.out and (len(worst) < SHEET_FRAMES or accuracy < worst[-1][0]):
            worst.append((accuracy, len(names), _sheet_row(frame, results, masks)))
            worst = sorted(worst)[:SHEET_FRAMES]
    for label, name in missing.items():
        raise InputError(f"the labels show no {name} to score on; mark some ({label} in a mask)")
    print_table(["method", *SCORES, "ms/frame"], ([r.name, *r.summary()] for r in results))
    print(f"In percent, over the labelled pixels of all frames ({len(names)}).")
    for candidate, result in zip(candidates, results, strict=True):
        seen = result.taught_on and f"was taught on {result.taught_on} of these frames"
        if caution := f"{seen}; score it on others" if seen else candidate.caution:
            print(f"note: {candidate.name} {caution}", file=sys.stderr)
    if args.out:
        with new_folder(args.out) as folder:
            _write(folder, names, results)
            write_image(
                folder / "errors.png", error_sheet.contact_sheet([row for *_, row in worst])
            )
        print(f"Wrote scores.csv, frames.csv and errors.png in {args.out}")


def _score(candidate: Candidate, result: Result, frame: LabelledFrame) -> Mask:
    start = time.perf_counter()
    mask = candidate.segment(frame)
    if candidate.timed:
        result.seconds.append(time.perf_counter() - start)
    result.counts.append(Counts.of(mask, frame.mask))
    result.taught_on += candidate.was_taught_on(frame)
    return mask


def _sheet_row(
    frame: LabelledFrame, results: list[Result], masks: list[Mask]
) -> list[tuple[str, Image]]:
    tiles = [
        (f"F1 {result.counts[-1].f1:.0f}  {result.name}", error_sheet.error_tile(frame, mask))
        for result, mask in zip(results, masks, strict=True)
    ]
    return [(frame.name, error_sheet.thumbnail(frame.image)), *tiles]


def _scores(counts: Counts) -> list[str]:
    scores = counts.precision, counts.recall, counts.f1, counts.iou, counts.accuracy
    return [f"{score:.1f}" for score in scores]


def _write(out: Path, names: list[str], results: list[Result]) -> None:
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
            [spreadsheet_text(result.name), spreadsheet_text(name), *_scores(counts)]
            for result in results
            for name, counts in zip(names, result.counts, strict=True)
        ),
    )
