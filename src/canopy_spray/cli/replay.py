"""`canopy-spray replay`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tqdm import tqdm

from canopy_spray.cli.flight_options import add_flight_arguments, flight_options
from canopy_spray.config import load_config
from canopy_spray.outputs import check_unused
from canopy_spray.recordings.recording import open_recording
from canopy_spray.replay.results import replay


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("recording", type=Path, help="a bag, a DJI video or a folder of photos")
    parser.add_argument("--config", type=Path, required=True, metavar="YAML")
    parser.add_argument("--model", type=Path, help="for every camera, in place of the config's")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder")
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
    config = load_config(args.config, model=args.model)
    with open_recording(args.recording, flight_options(args)) as recording:
        start_ns = recording.start_ns
        length_s = round((recording.end_ns - start_ns) / 1e9)
        # The delay keeps a refusal to its one line.
        with tqdm(
            total=length_s,
            unit="s",
            desc="replay",
            delay=0.5,
            leave=False,
            mininterval=0.2 if sys.stderr.isatty() else 10,
        ) as bar:
            summary = replay(
                recording,
                config,
                args.out,
                source=args.recording.name,
                bag_out=args.out / "bag" if args.bag_out == Path() else args.bag_out,
                progress=lambda now_ns: bar.update((now_ns - start_ns) // 10**9 - bar.n),
            )
    for note in summary["notes"]:
        print(note)
    print(f"Report: {args.out / 'report.html'}")
