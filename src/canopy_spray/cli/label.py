"""`canopy-spray label`: a recording to labelled frames, painted in the browser."""

import webbrowser
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path
from threading import Thread

from canopy_spray.base.errors import InputError
from canopy_spray.segmentation.base import VIEWS
from canopy_spray.teaching.labelling.server import LabelServer, teach_command
from canopy_spray.teaching.labelling.workspace import open_workspace

MAX_FRAMES = 20


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("recording", type=Path, help="a folder of photos, a video or a bag")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a new folder, or one to go on with"
    )
    parser.add_argument("--frames", type=int, default=4, help="how many to pick (default: 4)")
    parser.add_argument("--view", choices=VIEWS, help="can also be chosen on the page")
    parser.add_argument("--topic", help="the camera, in a bag that has several")
    parser.add_argument("--port", type=int, default=0, help="default: any free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")


def run(args: Namespace) -> None:
    if not 1 <= args.frames <= MAX_FRAMES:
        raise InputError(f"--frames is {args.frames}; choose from 1 to {MAX_FRAMES}")
    with LabelServer(args.port) as server:
        workspace = open_workspace(args.recording, args.out, args.frames, args.view, args.topic)
        server.workspace = workspace
        with suppress(KeyboardInterrupt):
            print(f"Label {len(workspace.frames)} frames at {server.url}")
            print("Every stroke is saved. To stop, press Finish there or Ctrl-C here.", flush=True)
            if not args.no_browser:
                Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
            server.serve_forever(poll_interval=0.1)
    with workspace.saving:  # a stroke may still be on its way to the disk
        print(f"To make the model, run: {teach_command(args.out, workspace.view)}")
