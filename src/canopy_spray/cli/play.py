"""`canopy-spray play`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from canopy_spray.base.errors import InputError
from canopy_spray.cli.options import add_flight_arguments, read_settings
from canopy_spray.nodes.tools.player import play
from canopy_spray.recordings.dji.flight import FlightOptions
from canopy_spray.recordings.recording import open_recording


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("recording", type=Path, help="a bag, a DJI video or a folder of photos")
    parser.add_argument("--rate", type=float, default=1.0, help="the speed; 1 is real time")
    parser.add_argument(
        "--wait-s", type=float, default=20.0, help="the longest wait for nodes to listen"
    )
    add_flight_arguments(parser)


def run(args: Namespace) -> None:
    if not 0.05 <= args.rate <= 20:
        raise InputError(f"--rate is {args.rate}; give a speed from 0.05 to 20")
    with open_recording(args.recording, read_settings(args, FlightOptions)) as recording:
        play(recording, args.rate, args.wait_s, print)
        for note in recording.notes:
            print(note)
