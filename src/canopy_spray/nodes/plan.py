"""Which nodes a config asks for, and with what arguments. `run` and the launch files share it."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from canopy_spray.config import CONTROL, kind_of, load_config
from canopy_spray.nodes.transport import check_middleware
from canopy_spray.segmentation.methods import choose_segmenter
from canopy_spray.spray.settings import ControlSettings


@dataclass(frozen=True)
class PlannedNode:
    kind: str
    name: str
    ros_arguments: list[str]  # to follow --ros-args


def plan_nodes(
    config_path: Path,
    model: Path | None = None,
    log: Path | None = None,
    sim_time: bool = False,
    namespace: str = "/",
    open_network: bool = False,
) -> list[PlannedNode]:
    """Refuses now what a node would refuse. Under simulated time, no valve output starts.

    `namespace` is the one that the caller will start the nodes in.
    """
    config = load_config(config_path, model=model, namespace=namespace)
    for camera in config.cameras.values():
        choose_segmenter(camera.model, camera.method, camera.view, camera.channels)
    if config.of_type(ControlSettings):
        config.controller()
    planned = []
    for name in config.sections:
        kind = str(kind_of(name))
        if kind.endswith("_valves"):
            if sim_time:
                continue
            check_middleware(os.environ.get("RMW_IMPLEMENTATION", ""), open_network)
        values: dict[str, object] = {"use_sim_time": True} if sim_time else {}
        if name in config.cameras and model:
            values |= {"model": str(model.resolve()), "method": "", "channels": ""}
        if (log or sim_time) and (kind == CONTROL or name in config.cameras):
            # A replay stays out of the real log.
            key = "log.folder" if kind == CONTROL else "log_folder"
            values[key] = str(log.resolve()) if log else ""
        if kind == CONTROL and sim_time:
            values["arm_at_start"] = True
        arguments = ["--params-file", str(config_path.resolve())]
        for key, value in values.items():
            arguments += ["-p", f"{key}:={json.dumps(value, ensure_ascii=False)}"]
        planned.append(PlannedNode(kind, name, arguments))
    return planned
