"""Command-line options made from declared parameters, and those that every DJI input takes."""

from argparse import ArgumentParser, Namespace
from typing import Any

from canopy_spray.errors import InputError
from canopy_spray.parameters import Settings, build, declarations
from canopy_spray.recordings.dji_flight import FlightOptions


def add_flight_arguments(parser: ArgumentParser) -> None:
    add_settings(parser, FlightOptions, "what DJI photos or video leave out")


def flight_options(args: Namespace) -> FlightOptions:
    return read_settings(args, FlightOptions)


def add_settings(parser: ArgumentParser, settings: Any, title: str) -> None:
    """One option a parameter: `margin_m` becomes `--margin-m`."""
    group = parser.add_argument_group(title)
    for entry in declarations(settings):
        default = "" if entry.default is None else f" Default: {entry.default}."
        group.add_argument(
            _option(entry.name),
            type=entry.kind,
            metavar="|".join(entry.choices) or "N",
            help=entry.description.replace("`", "").replace("%", "%%") + default,
        )


def read_settings(args: Namespace, settings: type[Settings]) -> Settings:
    given = {}
    for entry in declarations(settings):
        if (value := getattr(args, entry.name)) is not None:
            try:
                given[entry.name] = entry.check(value)
            except InputError as error:
                raise InputError(str(error).replace(entry.name, _option(entry.name), 1)) from None
    return build(settings, given)


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")
