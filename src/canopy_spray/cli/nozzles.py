"""`canopy-spray nozzles`: the catch test, and ArduPilot's expiry script."""

import os
import select
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from canopy_spray.base.errors import InputError, import_extra, suggest
from canopy_spray.base.outputs import check_unused, new_file
from canopy_spray.spray.nozzles.catch_table import write_blank_table
from canopy_spray.valves.ardupilot import SCRIPT_NAME, script_text
from canopy_spray.valves.catch_test import Step, plan
from canopy_spray.valves.settings import OutputSettings

MAX_SECONDS = 300
CONSENT = "open"


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    test = actions.add_parser("test", help="open each nozzle in turn, to catch what it gives")
    test.add_argument("--config", type=Path, required=True, metavar="YAML")
    test.add_argument("--out", type=Path, metavar="CSV", help="write a table for the catches")
    test.add_argument("--nozzle", nargs="+", metavar="NAME", help="default: all")
    test.add_argument(
        "--duty", type=float, nargs="+", default=[0.25, 0.5, 1.0], help="default: 0.25 0.5 1"
    )
    test.add_argument("--seconds", type=float, default=30.0, help="of each catch; default: 30")
    test.add_argument(
        "--yes-open-valves",
        type=float,
        metavar="PAUSE_S",
        help="ask nothing, and wait this long before each catch",
    )
    script = actions.add_parser("script", help="write the script that ArduPilot needs")
    script.add_argument(
        "--out", type=Path, default=Path(SCRIPT_NAME), help=f"default: {SCRIPT_NAME}"
    )


def run(args: Namespace) -> None:
    (_test if args.action == "test" else _script)(args)


def _script(args: Namespace) -> None:
    path = args.out / SCRIPT_NAME if args.out.is_dir() else args.out
    new_file(path, script_text().encode())
    print(f"Wrote {path}. Put it in APM/scripts on the autopilot's SD card, and set SCR_ENABLE 1.")


def _test(args: Namespace) -> None:
    section, settings = _the_output(args.config)
    steps = _steps(settings, args)
    if args.out:
        check_unused(args.out)
    import_extra("rclpy", "ros")
    pause_s = args.yes_open_valves
    if pause_s is None:
        _confirm(steps, args.seconds)
    from canopy_spray.nodes.tools.nozzle_bench import CLOSED, open_bench

    with open_bench(args.config, section) as bench:
        if args.out:
            rows = [(name, step.duty) for step in steps for name in step.nozzles]
            write_blank_table(args.out, rows, args.seconds)
        for step in steps:
            bench.hold_for(CLOSED, 0.1)
            if warning := bench.warning():
                print(f"Note: {warning}.")
            title = f"{', '.join(step.nozzles)} at duty {step.duty:g} for {args.seconds:g} s"
            if pause_s is None:
                _forget_typing()
                print(f"{title}: place an empty jug, then press Enter.", flush=True)
                bench.hold(CLOSED, until=_enter_pressed)
            else:
                print(f"{title}, in {pause_s:g} s.", flush=True)
                bench.hold_for(CLOSED, pause_s)
            bench.hold_for(step, args.seconds)
    print("All closed." + (f" Write each catch into {args.out}." if args.out else ""))


def _the_output(path: Path) -> tuple[str, OutputSettings]:
    from canopy_spray.config import load_config

    outputs = load_config(path).of_type(OutputSettings)
    if len(outputs) != 1:
        raise InputError(
            f"{path} has {len(outputs)} valve outputs; give it one section, /**/mavlink_valves "
            "or /**/ros2_control_valves"
        )
    return outputs.popitem()


def _steps(settings: OutputSettings, args: Namespace) -> list[Step]:
    for name in args.nozzle or ():
        if name not in settings.nozzles:
            raise InputError(f"unknown nozzle {name}; {suggest(name, settings.nozzles)}")
    if args.nozzle and settings.pump.controls == "flow":
        raise InputError("this pump's sections are tested together; leave out --nozzle")
    if not all(0 < duty <= 1 for duty in args.duty):
        raise InputError("--duty takes values over 0 and up to 1; write 0.5 for 50%")
    if not (0 < args.seconds <= MAX_SECONDS and 0 <= (args.yes_open_valves or 0) <= MAX_SECONDS):
        raise InputError(f"a catch or a pause is out of range; give up to {MAX_SECONDS} seconds")
    return plan(settings, args.nozzle or settings.nozzles, args.duty)


def _confirm(steps: list[Step], seconds: float) -> None:
    print(
        f"This opens the valves {len(steps)} times, for {seconds:g} s each, with no interlocks.\n"
        "Fill the tank with clean water, take off any propellers, and keep people clear.\n"
        f"Ctrl-C closes them. Type {CONSENT} to go on: ",
        end="",
        flush=True,
    )
    if (_read_line() or "").lower() != CONSENT:
        raise InputError(f"nothing was opened; type {CONSENT} to confirm")


def _read_line() -> str | None:
    """None at the end of input. Unbuffered, so that `select` sees whatever follows."""
    line = b""
    while (byte := os.read(sys.stdin.fileno(), 1)) not in (b"", b"\n"):
        line += byte
    return line.decode(errors="replace").strip() if line or byte else None


def _forget_typing() -> None:
    """An Enter pressed during one catch must not start the next."""
    if sys.stdin.isatty():
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)


def _enter_pressed() -> bool:
    if not select.select([sys.stdin], [], [], 0)[0]:
        return False
    if _read_line() is None:
        raise InputError("the input ended, so the test stopped; run it in a terminal")
    return True
