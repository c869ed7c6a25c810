"""`canopy-spray survey`: a recorded flight to a tree map and a prescription."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from canopy_spray.cli import flight_options as options
from canopy_spray.errors import InputError
from canopy_spray.outputs import check_unused, fresh_folder
from canopy_spray.parameters import plain_values
from canopy_spray.recordings.bag_files import is_bag
from canopy_spray.recordings.dji_flight import read_flight
from canopy_spray.recordings.rasters import GEOTIFF_SUFFIXES
from canopy_spray.reports.survey_prescription import write_prescription
from canopy_spray.reports.survey_report import write_report
from canopy_spray.reports.survey_tables import write_tables
from canopy_spray.segmentation.base import Segmenter
from canopy_spray.segmentation.methods import choose_segmenter
from canopy_spray.segmentation.model_file import read_frames
from canopy_spray.survey.block import survey_block
from canopy_spray.survey.canopy_map import CanopyMap
from canopy_spray.survey.control_points import control_shift_m, shifted
from canopy_spray.survey.fence import Fence
from canopy_spray.survey.from_orthomosaic import map_orthomosaic
from canopy_spray.survey.mosaic import map_shots
from canopy_spray.survey.settings import Rate, SurveySettings
from canopy_spray.survey.shots import Ground, shots_of_flight
from canopy_spray.survey.workers import Progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, help="a folder of DJI photos, a DJI video, a GeoTIFF or a bag")
    add("--out", type=Path, required=True, metavar="DIR", help="a new folder")
    add("--model", type=Path, help="a file from canopy-spray teach")
    add("--method", help="occ-k, which needs no labels, instead of a model")
    add("--channels", type=Path, help="for occ-k: from canopy-spray channels")
    add("--config", type=Path, metavar="YAML", help="for a bag: its camera's mount and topics")
    add("--boundary", type=Path, metavar="GEOJSON", help="keep to the polygons in this file")
    add("--no-spray", type=Path, metavar="GEOJSON", help="ditches, houses and the like")
    add("--terrain", type=Path, metavar="GEOTIFF", help="the bare ground's heights")
    add("--takeoff", type=degrees, nargs=2, metavar=("LAT", "LON"), help="for --terrain")
    add(
        "--control-point",
        type=degrees,
        nargs=4,
        action="append",
        metavar=("MAP_LAT", "MAP_LON", "TRUE_LAT", "TRUE_LON"),
        help="a tree's place in an earlier trees.csv, and its true place; may be repeated",
    )
    add("--span-alley", action="store_true", help="zones reach across the alleys, for a tractor")
    options.add_settings(parser, Rate, "the prescription's rate")
    options.add_settings(parser, SurveySettings, "the orchard")
    options.add_flight_arguments(parser)


def degrees(text: str) -> float:
    """Maps copy a place as `46.84, -91.99`."""
    return float(text.removesuffix(","))


def run(args: argparse.Namespace) -> None:
    settings, rate = options.read_settings(args, SurveySettings), options.read_settings(args, Rate)
    dose = rate.dose(settings)
    if not args.input.exists():
        raise InputError(f"{args.input} does not exist; check the path")
    if args.control_point:
        control_shift_m(args.control_point)
    fence = Fence(args.boundary, args.no_spray, settings.no_spray_buffer_m)
    check_unused(args.out)
    with tqdm(unit="picture", disable=None, leave=False) as bar:

        def progress(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        canopy = _map_input(args, settings, progress)
    if args.control_point:
        canopy = shifted(canopy, args.control_point)
    if args.method:
        canopy.notes.append("occ-k uses no labels, and can take grass for trees.")
    block = survey_block(canopy, settings, dose, fence, args.span_alley)

    folder = fresh_folder(args.out)
    write_tables(block, folder)
    if block.prescription:
        write_prescription(block, block.prescription, folder)
    used = plain_values(settings) | plain_values(rate) | plain_values(options.flight_options(args))
    write_report(block, args.input, used | {"span_alley": args.span_alley}, folder)
    for note in block.notes:
        print(f"note: {note}", file=sys.stderr)
    found = f"trees {len(block.trees)}, gaps {len(block.gaps_m)}"
    if plan := block.prescription:
        found += f", {plan.litres:.1f} L against {plan.blanket_litres:.1f} L for blanket spraying"
    print(f"Wrote {folder / 'report.html'}: {found}")


def _map_input(args: argparse.Namespace, settings: SurveySettings, progress: Progress) -> CanopyMap:
    flight_options = options.flight_options(args)
    for_flights = [*plain_values(flight_options)]
    if args.takeoff and not args.terrain:
        raise InputError("--takeoff is for a terrain model; add --terrain, or leave it out")
    ground = Ground(settings.canopy_height_m, args.terrain, args.takeoff and tuple(args.takeoff))
    if args.input.suffix.lower() in GEOTIFF_SUFFIXES:
        _refuse(args, [*for_flights, "terrain", "config"], "an orthomosaic")
        segmenter = _segmenter(args)
        needs_scale = args.model and not segmenter.working_metres_per_px
        taught_on = [frame.image for frame in read_frames(args.model)[0]] if needs_scale else []
        return map_orthomosaic(args.input, segmenter, progress, settings.window_m, taught_on)
    if is_bag(args.input):
        _refuse(args, for_flights, "a bag")
        return _map_bag(args, ground, progress)
    _refuse(args, ["config"], "DJI photos or video")
    segmenter = _segmenter(args)
    shots = shots_of_flight(read_flight(args.input, flight_options), ground)
    return map_shots(shots, segmenter, progress)


def _map_bag(args: argparse.Namespace, ground: Ground, progress: Progress) -> CanopyMap:
    from canopy_spray.canopy.settings import AerialSettings
    from canopy_spray.config import load_config
    from canopy_spray.recordings.recording import open_recording
    from canopy_spray.survey.from_bag import shots_of_bag
    from canopy_spray.wiring.camera import CameraWiring

    if not args.config:
        raise InputError(
            "a bag does not say how its camera is mounted; pass --config, as for replay"
        )
    config = load_config(args.config)
    settings = next(iter(config.of_type(AerialSettings).values()), None)
    if settings is None:
        raise InputError(f"{args.config} has no /**/aerial_canopy section; a survey looks down")
    if args.model or args.method:
        settings = replace(settings, model=args.model, method=args.method, channels=args.channels)
    if ground.canopy_height_m is None:
        ground = replace(ground, canopy_height_m=settings.canopy.height_m)
    camera = CameraWiring(settings)
    with open_recording(args.input) as recording:
        shots = shots_of_bag(recording, config, camera, ground)
        return map_shots(shots, camera.perception.segmenter, progress)


def _segmenter(args: argparse.Namespace) -> Segmenter:
    return choose_segmenter(args.model, args.method, "aerial", args.channels)


def _refuse(args: argparse.Namespace, names: list[str], kind: str) -> None:
    for name in names:
        if getattr(args, name) is not None:
            raise InputError(f"--{name.replace('_', '-')} does not apply to {kind}; leave it out")
