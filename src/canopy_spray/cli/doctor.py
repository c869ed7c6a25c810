"""`canopy-spray doctor`."""

import os
import shutil
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from canopy_spray.base.checks import CheckResult
from canopy_spray.base.errors import InputError, import_extra
from canopy_spray.cli.options import add_config_arguments, add_teacher_arguments, add_topic_argument
from canopy_spray.config import Config, load_config
from canopy_spray.messages.camera import CameraListener
from canopy_spray.messages.control import ControlListener
from canopy_spray.messages.transforms import Transforms
from canopy_spray.spray.preflight import check_dose, check_look_ahead
from canopy_spray.valves.settings import OutputSettings

_LOG_BYTES_A_NOZZLE_HOUR = 20_000_000


def add_arguments(parser: ArgumentParser) -> None:
    add_config_arguments(parser, required=False)
    parser.add_argument("--listen-s", type=float, default=2.0, help="how long to watch the topics")
    parser.add_argument(
        "--recording",
        type=Path,
        help="a short drive, to check the models and the cameras' mounts on",
    )
    parser.add_argument("--offline", action="store_true", help="check the files alone, without ROS")
    add_topic_argument(parser)
    add_teacher_arguments(parser)


def run(args: Namespace) -> int:
    if args.config:
        checks = _checks(load_config(args.config, model=args.model), args)
    elif args.model and args.recording:
        checks = iter([_check_fit("model fit", args.model, args.topic, args)])
    else:
        raise InputError("pass --config, or --model and --recording to check a model alone")
    failures = 0
    for check in checks:
        failures += not check.ok
        print(f"{'ok  ' if check.ok else 'FAIL'} {check}", flush=True)
    passed = "The files are in order; no topic was checked." if args.offline else "All checks pass."
    print(f"{failures} to fix." if failures else passed)
    return int(bool(failures))


def _checks(config: Config, args: Namespace) -> Iterator[CheckResult]:
    control = ControlListener(config.controller())
    yield CheckResult(True, "config", ", ".join(config.sections))
    yield check_dose(control.controller)
    if folder := config.control.log.folder:
        yield _check_log(folder, len(config.control.nozzles.names))
    try:
        config = config.with_mounts(partial(_transforms, args))
    except InputError as error:
        yield CheckResult.failure("camera mounts", error)
        return
    cameras = {}
    for name, settings in config.cameras.items():
        try:
            cameras[name] = CameraListener(settings)
            yield CheckResult(True, f"{name} model", str(settings.model or settings.method))
        except InputError as error:
            yield CheckResult.failure(f"{name} model", error)
    if args.recording and len(cameras) == len(config.cameras):
        from canopy_spray.calibration.preflight import check_mounts

        yield from check_mounts(args.recording, config)
        for name, settings in config.cameras.items():
            if settings.model:
                topic = args.topic or settings.topics.image
                yield _check_fit(f"{name} model fit", settings.model, topic, args)
    if not args.offline:
        yield from _live_checks(config, cameras, control, args.listen_s)
    for camera in cameras.values():
        if calibration := camera.perception.calibration:
            yield check_look_ahead(camera.settings, calibration, config.control)
    yield CheckResult(True, "inactive guards", ", ".join(control.inactive_guards()) or "none")


def _transforms(args: Namespace) -> Transforms:
    if args.recording:
        from canopy_spray.recordings.poses import static_transforms
        from canopy_spray.recordings.recording import open_recording

        with open_recording(args.recording) as recording:
            return static_transforms(recording)
    if args.offline:
        raise InputError("camera.frame needs /tf_static; pass --recording, or leave out --offline")
    import_extra("rclpy", "ros")
    from canopy_spray.nodes.static_transforms import heard_transforms

    return heard_transforms()


def _check_fit(subject: str, model: Path, topic: str | None, args: Namespace) -> CheckResult:
    from canopy_spray.teaching.preflight import check_model

    return check_model(subject, model, args.recording, topic, args.teacher)


def _live_checks(
    config: Config, cameras: dict[str, CameraListener], control: ControlListener, listen_s: float
) -> Iterator[CheckResult]:
    try:
        import_extra("rclpy", "ros")
    except InputError:
        yield CheckResult(False, "topics", "ROS 2 is not here", "source ROS 2, or pass --offline")
    else:
        from canopy_spray.nodes.tools.topic_check import check_topics

        yield from check_topics(config, cameras, control, listen_s)
    for output in config.of_type(OutputSettings).values():
        from canopy_spray.valves.preflight import check_outputs

        yield from check_outputs(output)


def _check_log(folder: Path, nozzles: int) -> CheckResult:
    existing = next(one for one in (folder, *folder.parents) if one.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        return CheckResult(
            False, "log", f"{existing} cannot be written", "choose another log.folder"
        )
    hours = shutil.disk_usage(existing).free / (nozzles * _LOG_BYTES_A_NOZZLE_HOUR)
    return CheckResult(
        hours > 12, "log", f"room for {hours:.0f} h in {folder}", "free some disk space"
    )
