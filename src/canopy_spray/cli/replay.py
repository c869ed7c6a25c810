"""`canopy-spray replay`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from canopy_spray.base.outputs import check_unused
from canopy_spray.cli.options import (
    add_config_arguments,
    add_flight_arguments,
    add_out_folder,
    read_settings,
)
from canopy_spray.cli.printing import progress_bar
from canopy_spray.config import load_config
from canopy_spray.recordings.dji.flight import FlightOptions
from canopy_spray.records.report import shortfall_lines
from canopy_spray.replay.results import replay_recording


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("recording", type=Path, help="a bag, a DJI video or a folder of photos")
    add_config_arguments(parser)
    add_out_folder(parser)
    parser.add_argument(
        "--bag-out",
        type=Path,
        nargs="?",
        const=Path(),
        metavar="BAG",
        help="also write masks, cells and flow as a bag; by default in DIR/bag",
    )
    add_flight_arguments(parser)


def run(args: Namespace) -> None:
    check_unused(args.out)
    config, flight = load_config(args.config, model=args.model), read_settings(args, FlightOptions)
    bag_out = args.out / "bag" if args.bag_out == Path() else args.bag_out
    with progress_bar("s") as progress:
        summary = replay_recording(
            args.recording, config, args.out, flight=flight, bag_out=bag_out, progress=progress
        )
    for line in [*shortfall_lines(summary), *summary["notes"]]:
        print(line)
    print(f"Report: {args.out / 'report.html'}")
