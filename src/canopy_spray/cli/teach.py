"""`canopy-spray teach`: labelled frames to a model."""

import argparse
from pathlib import Path

from canopy_spray.outputs import check_unused
from canopy_spray.recordings.labels import read_labelled
from canopy_spray.segmentation.base import VIEWS
from canopy_spray.segmentation.methods import TAUGHT_METHODS, teach
from canopy_spray.segmentation.model_file import save_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="holds images/ and the labels beside it")
    parser.add_argument("--view", choices=VIEWS, required=True)
    parser.add_argument("--out", type=Path, required=True, metavar="MODEL")
    parser.add_argument("--method", choices=TAUGHT_METHODS, default="texture")
    parser.add_argument("--metres-per-px", type=float)


def run(args: argparse.Namespace) -> None:
    check_unused(args.out)
    frames = read_labelled(args.folder)
    save_model(teach(args.method, frames, args.view, args.metres_per_px), args.out)
    print(f"Wrote {args.out}")
