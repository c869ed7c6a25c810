"""One file for the whole sprayer: each node's settings, filled in from and checked against the
others'.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from canopy_spray.base.errors import InputError, suggest
from canopy_spray.base.parameter_file import EVERY_NODE, applies_in, node_of, read_sections
from canopy_spray.base.parameters import Settings, build, declarations
from canopy_spray.canopy.settings import AerialSettings, CameraSettings, SideSettings
from canopy_spray.messages.mounts import mounted
from canopy_spray.messages.transforms import Transforms
from canopy_spray.pruning.settings import BoardSettings
from canopy_spray.spray.controller import Controller
from canopy_spray.spray.nozzles.shared_pump import SharedPump
from canopy_spray.spray.settings import ControlSettings
from canopy_spray.valves.settings import PUMP, MavlinkSettings, OutputSettings, Ros2ControlSettings
from canopy_spray.vehicles.settings import VehicleSettings

CONTROL, VEHICLE = "spray_control", "vehicle_odometry"
NodeSettings = VehicleSettings | CameraSettings | ControlSettings | OutputSettings | BoardSettings
KINDS: dict[str, type[NodeSettings]] = {  # in the order in which they can be built
    VEHICLE: VehicleSettings,
    "aerial_canopy": AerialSettings,
    "side_canopy": SideSettings,
    CONTROL: ControlSettings,
    "mavlink_valves": MavlinkSettings,
    "ros2_control_valves": Ros2ControlSettings,
    "pruning_board": BoardSettings,
}
Values = dict[str, Any]
_TOPIC_NAME = re.compile(r"(~?/)?[A-Za-z_]\w*(/[A-Za-z_]\w*)*|", re.ASCII)


def kind_of(node_name: str) -> str | None:
    """`side_canopy_left` is a `side_canopy`."""
    return next((kind for kind in KINDS if f"{node_name}_".startswith(f"{kind}_")), None)


@dataclass(frozen=True)
class Config:
    source: str
    sections: dict[str, NodeSettings]  # by node name
    simulated: set[str]  # the nodes with use_sim_time

    def of_type(self, settings: type[Settings]) -> dict[str, Settings]:
        return {name: one for name, one in self.sections.items() if isinstance(one, settings)}

    @property
    def cameras(self) -> dict[str, CameraSettings]:
        return {**self.of_type(AerialSettings), **self.of_type(SideSettings)}

    @property
    def vehicle(self) -> VehicleSettings | None:
        return next(iter(self.of_type(VehicleSettings).values()), None)

    @property
    def control(self) -> ControlSettings:
        found = list(self.of_type(ControlSettings).values())
        if not found:
            raise InputError(f"{self.source} has no /**/{CONTROL} section; add one")
        return found[0]

    def with_mounts(self, transforms: Callable[[], Transforms]) -> "Config":
        """The transforms are asked for only if a camera's mount is left to them."""
        if all(one.camera.is_known for one in self.cameras.values()):
            return self
        tree = transforms()
        cameras = {name: mounted(one, tree) for name, one in self.cameras.items()}
        config = replace(self, sections=self.sections | cameras)
        _check_together(config)
        return config

    def controller(self) -> Controller:
        """It knows of a shared pump, since that limits what each section can get."""
        pumped = [one for one in self.of_type(OutputSettings).values() if PUMP in one.outputs]
        if not pumped:
            return Controller(self.control)
        output, names = pumped[0], self.control.nozzles.names
        flows = output.pump.section_flow_l_min
        if len(flows) > 1:
            flows = tuple(flows[output.nozzles.index(name)] for name in names)
        pump = replace(output.pump, section_flow_l_min=flows)
        return Controller(self.control, SharedPump(pump, names))


def load_config(
    paths: Path | str | Sequence[Path],
    overrides: Mapping[str, Values] | None = None,
    model: Path | str | None = None,
    namespace: str = "/",
) -> Config:
    """Later files win, then `overrides` by node name, then `model` for every camera.

    Sections for another `namespace` are another robot's, and are left out.
    """
    paths = [Path(paths)] if isinstance(paths, Path | str) else paths
    source = ", ".join(map(str, paths)) or "the parameters"
    in_files = [(*one, path.parent) for path in paths for one in read_sections(path)]
    with _naming(source):
        sections = _own_sections(in_files, namespace, [*(overrides or [CONTROL])])
        sections += [(name, values, Path()) for name, values in (overrides or {}).items()]
        values = _merge(sections)
        simulated = {name for name, own in values.items() if own.pop("use_sim_time", None) is True}
        config = Config(source, {}, simulated)
        for kind, settings in KINDS.items():
            for name in (name for name in values if kind_of(name) == kind):
                own = values[name]
                if model and kind.endswith("_canopy"):
                    own = {key: own[key] for key in own.keys() - {"method", "channels"}}
                    own["model"] = Path(model).resolve()
                with _naming(name):
                    defaults = _defaults(name, kind, config, values)
                    config.sections[name] = build(settings, defaults | own)
                    _check_topic_names(own)
        _check_together(config)
    return config


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def _own_sections(
    sections: list[tuple[str, Values, Path]], namespace: str, needed: list[str]
) -> list[tuple[str, Values, Path]]:
    """By node name. A node that is set up only for another robot must not run on defaults."""
    own = [(node_of(one[0]), *one[1:]) for one in sections if applies_in(one[0], namespace)]
    names = {name for name, _, _ in own if kind_of(name)}
    for key, _, _ in sections:
        name = node_of(key)
        if kind_of(name) and name not in names and (name in needed or not names):
            raise InputError(
                f"{key} is for another namespace than this sprayer's, {namespace}; if it is "
                f"this sprayer's section, name it /**/{name}"
            )
    return own


def _merge(sections: list[tuple[str, Values, Path]]) -> dict[str, Values]:
    merged: dict[str, Values] = {name: {} for name, _, _ in sections if kind_of(name)}
    for name, values, folder in sections:
        if name != EVERY_NODE and name not in merged:
            # Other packages' nodes may share the file, but not under a name close to ours.
            close = get_close_matches(name.lower(), KINDS, cutoff=0.7)
            if close and values.keys() & {one.name for one in declarations(KINDS[close[0]])}:
                raise InputError(f"unknown section {name}; {suggest(name.lower(), KINDS)}")
            continue
        unused = set(values) - {"use_sim_time"}
        for node in merged if name == EVERY_NODE else [name]:
            kinds = {one.name: one.kind for one in declarations(KINDS[str(kind_of(node))])}
            for key, value in values.items():
                if kinds.get(key) is Path and isinstance(value, str | Path):
                    value = (folder / os.path.expanduser(value)).resolve() if value else None  # noqa: PTH111
                if name != EVERY_NODE or key in kinds or key == "use_sim_time":
                    merged[node][key] = value
                    unused.discard(key)
        if unused:
            raise InputError(f"no node here has the parameter {min(unused)} in /**; remove it")
    if not merged:
        raise InputError(f"no section names a node; add one of /**/{', /**/'.join(KINDS)}")
    return merged


def _defaults(name: str, kind: str, built: Config, values: dict[str, Values]) -> Values:
    """What a section takes from the others, unless it says otherwise."""
    if kind == VEHICLE:
        kinds = {kind_of(other) for other in values}
        return {"height.on_ground": "side_canopy" in kinds and "aerial_canopy" not in kinds}
    if kind.endswith("_canopy"):
        defaults = _camera_defaults(name.removeprefix(kind), built.vehicle)
        folders = [own.get("log.folder") for own in values.values() if own.get("log.folder")]
        return defaults | ({"log_folder": folders[0]} if folders else {})
    if kind.endswith("_valves") and built.of_type(ControlSettings):
        prefix = built.control.topics.output
        status = {"status_topic": f"{prefix}/status"} if kind == "mavlink_valves" else {}
        return {"flow_topic": f"{prefix}/flow", **status}
    return _control_defaults(built) if kind == CONTROL else {}


def _camera_defaults(suffix: str, vehicle: VehicleSettings | None) -> Values:
    defaults: Values = {
        "topics.image": f"camera{suffix}/image_raw",
        "topics.camera_info": f"camera{suffix}/camera_info",
        "topics.output": f"canopy{suffix}",
    }
    if suffix:  # a second camera is not on the first one's gimbal
        defaults["topics.gimbal"] = ""
    if vehicle:
        defaults["topics.odom"] = vehicle.topics.odom
    if vehicle and vehicle.preset == "dji" and not suffix:
        defaults |= {
            "topics.image": vehicle.topic("main_camera_stream"),
            "topics.gimbal": vehicle.topic("gimbal_angles"),
            "gimbal.timeout_s": 1.5,  # psdk_ros2 sends them once a second unless told otherwise
            "gimbal.max_yaw_error_deg": 15.0,
        }
    return defaults


def _control_defaults(built: Config) -> Values:
    defaults: Values = {}
    if cameras := list(built.cameras.values()):
        defaults["topics.cells"] = [camera.topics.cells for camera in cameras]
        if depth_m := min(camera.canopy.depth_m or 0 for camera in cameras):
            defaults["canopy.depth_m"] = depth_m
    if rows := {
        _aim(one): one.canopy.row_distance_m for one in built.of_type(SideSettings).values()
    }:
        either_m = next(iter(rows.values()))
        defaults["canopy.row_distance_m"] = [
            rows.get("left", either_m),
            rows.get("right", either_m),
        ]
    if vehicle := built.vehicle:
        defaults |= {"topics.odom": vehicle.topics.odom, "topics.fix": vehicle.topics.fix}
        defaults |= {"zones.antenna_m": vehicle.antenna_m, "job.odom_follows_fix": True}
        if state := {"dji": "display_mode", "mavros": "state"}.get(vehicle.preset):
            defaults |= {"autopilot.kind": vehicle.preset, "autopilot.topic": vehicle.topic(state)}
    return defaults


def _check_topic_names(values: Values) -> None:
    for key, value in values.items():
        if key.startswith("topics.") or key.endswith(("topic", "topics")):
            for name in value if isinstance(value, list) else [value]:
                if name and not _TOPIC_NAME.fullmatch(name.rstrip("/" * key.endswith("prefix"))):
                    raise InputError(f"{key} is {name!r}; a topic takes letters, digits, _ and /")


def _aim(camera: CameraSettings) -> str:
    if camera.view == "aerial":
        return "down"
    if not camera.camera.rpy_deg:
        return "sideways"  # TF will tell
    return "left" if camera.camera.rotation[1, 0] > 0 else "right"


def _check_together(config: Config) -> None:
    cameras = list(config.cameras.values())
    if len(config.of_type(ControlSettings)) > 1 or len(config.of_type(VehicleSettings)) > 1:
        raise InputError(f"keep one {CONTROL} section, and at most one {VEHICLE}")
    if len({camera.topics.output for camera in cameras}) < len(cameras):
        raise InputError("two cameras publish on the same topics; give each its own topics.output")
    if len({(one.view, one.canopy.cell_m) for one in cameras}) > len({one.view for one in cameras}):
        raise InputError("cameras of one view need the same canopy.cell_m")
    if not config.of_type(ControlSettings):
        return
    control = config.control
    if control.meter.topic.lstrip("/") == f"{control.topics.output}/flow".lstrip("/"):
        raise InputError("meter.topic is the controller's own command; name the meter's topic")
    own_cells = set(control.topics.cells) == {camera.topics.cells for camera in cameras}
    aims = set(map(_aim, cameras))
    blind = set(control.nozzles.aim) - aims - ({"left", "right"} if "sideways" in aims else set())
    if own_cells and blind and control.dose.model != "constant":
        raise InputError(
            f"nozzles aim {min(blind)}, where no camera looks; check nozzles.aim and camera.rpy_deg"
        )
    if control.dose.model == "canopy_volume" and not all(one.canopy.depth_m for one in cameras):
        raise InputError("dose.model canopy_volume needs canopy.depth_m on each camera")
    for name, output in config.of_type(OutputSettings).items():
        if set(output.nozzles) != set(control.nozzles.names):
            raise InputError(f"{name}: outputs must name each of nozzles.names, and no other")
