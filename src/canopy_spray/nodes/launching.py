"""What the launch files share."""

import os
from pathlib import Path
from typing import Any

from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    OpaqueFunction,
    SetEnvironmentVariable,
    Shutdown,
)
from launch_ros.actions import Node
from launch_ros.substitutions import ExecutableInPackage

from canopy_spray.base.errors import BAD_INPUT_EXIT, InputError
from canopy_spray.base.outputs import check_unused
from canopy_spray.nodes.plan import plan_nodes
from canopy_spray.nodes.transport import ros_environment

_PACKAGE = "canopy_spray"
_ARGUMENTS = {
    "model": "A model for every camera, in place of the config's.",
    "out": "A new folder for the log, in place of log.folder.",
    "open_network": "true lets other computers reach the nodes, and so arm them.",
}


def describe_launch(default_config: Path, replay: bool = False) -> Any:
    """With `replay`, the nodes follow a recording, and no valve output starts."""
    config_help = "The sprayer's parameter file."
    declared = [
        DeclareLaunchArgument("config", default_value=str(default_config), description=config_help),
        *(
            DeclareLaunchArgument(name, default_value="", description=description)
            for name, description in _ARGUMENTS.items()
        ),
    ]
    if replay:
        declared.append(DeclareLaunchArgument("bag", description="The recording to play."))
    return LaunchDescription([*declared, OpaqueFunction(function=_actions, args=[replay])])


def _actions(context: Any, replay: bool) -> list[Any]:
    given = context.launch_configurations
    config, model, out = (
        Path(given[name]).expanduser() if given[name] else None
        for name in ("config", "model", "out")
    )
    if config is None:
        raise InputError("config is empty; give the sprayer's parameter file")
    if out:
        check_unused(out)
    open_network = given["open_network"].lower() == "true"
    environment = ros_environment(open_network)
    actions = [SetEnvironmentVariable(name, value) for name, value in environment.items()]
    namespace = given.get("ros_namespace") or "/"  # as PushRosNamespace leaves it
    actions += [
        Node(
            package=_PACKAGE,
            executable=node.kind,
            name=node.name,
            ros_arguments=node.ros_arguments,
            output="screen",
            respawn=not replay,  # a controller comes back disarmed
            respawn_delay=1.0,
            on_exit=_stop_if_refused,
        )
        for node in plan_nodes(config, model, out, replay, namespace, open_network)
    ]
    if replay:
        command = [ExecutableInPackage("canopy-spray", _PACKAGE), "play"]
        bag = os.fspath(Path(given["bag"]).expanduser().resolve())
        actions.append(ExecuteProcess(cmd=[*command, bag], output="screen", on_exit=Shutdown()))
    return actions


def _stop_if_refused(exited: Any, _context: Any) -> Any:
    """Within the respawn delay, which a shutdown cuts short."""
    if exited.returncode == BAD_INPUT_EXIT:
        return Shutdown(reason=f"{exited.process_name} refused its input")
    return None
