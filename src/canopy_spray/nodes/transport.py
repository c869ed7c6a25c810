"""The environment that ROS traffic runs in: large images, and discovery on this computer only."""

import os
import random
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from canopy_spray.base.errors import InputError

OPEN_NETWORK = "CANOPY_SPRAY_OPEN_NETWORK"
SUPERVISOR_PID = "CANOPY_SPRAY_SUPERVISOR_PID"  # a node ends when that process does
_SHARED_NAME = re.compile(r"fast(rtps|dds)_([0-9a-f]{16}|port(?P<port>\d+))")
_PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_KEEPING_TO_RANGE = ("rmw_fastrtps", "rmw_cyclonedds")
_OWN_PORTS = range(33_001, 65_000, 2)  # above those of the usual domains; even ones are discovery's


def free_orphaned_segments(folder: Path = Path("/dev/shm")) -> None:
    """A killed node leaves its 64 MB of shared memory behind, and restarts would fill the RAM.

    As `fastdds shm clean` has it, a segment is an orphan if nobody holds the lock beside it.
    """
    import fcntl

    for segment in folder.glob("fast*"):
        named = _SHARED_NAME.fullmatch(segment.name)
        if not named or (named["port"] and int(named["port"]) not in _OWN_PORTS):
            continue
        locks = [*folder.glob(f"{segment.name}_[es]l")]  # a port that is only written to has none
        with suppress(OSError), ExitStack() as stack:
            status = [*locks, segment][0].stat()
            is_set_up = time.time() - status.st_mtime > 5
            if is_set_up and status.st_uid == os.getuid():
                for lock in locks:
                    fcntl.flock(stack.enter_context(lock.open("rb")), fcntl.LOCK_EX | fcntl.LOCK_NB)
                for path in (segment, *locks, folder / f"sem.{segment.name}_mutex"):
                    path.unlink(missing_ok=True)


@contextmanager
def fresh_port() -> Iterator[None]:
    """Has Fast DDS take data on a port of this process's own, and not on the first free one.

    A publisher holds on to the queue of a killed subscriber's port, and lets go only if the kill
    fell while the subscriber was waiting or reading. Otherwise it feeds the dead queue for ever,
    and whoever takes over that port's number hears nothing.
    """
    given = {name: os.environ[name] for name in _PROFILE_VARIABLES if os.environ.get(name)}
    with ExitStack() as stack:
        stack.callback(os.environ.update, given)
        for name, path in given.items():
            copy = stack.enter_context(NamedTemporaryFile(buffering=0, prefix="canopy-spray-"))
            copy.write(_with_own_port(path))
            os.environ[name] = copy.name
        yield


def _with_own_port(path: str) -> bytes:
    try:
        profile = minidom.parse(path)
    except (OSError, ExpatError) as error:
        raise InputError(f"cannot read the Fast DDS profile {path} ({error}); mend it") from error
    domain = os.environ.get("ROS_DOMAIN_ID", "")
    first_port = 7400 + 250 * int(domain if domain.isdigit() else 0)  # by the RTPS standard
    ports = [port for port in _OWN_PORTS if port > first_port + 10]
    for rtps in profile.getElementsByTagName("rtps") if ports else ():
        if not any(child.nodeName == "port" for child in rtps.childNodes):
            offset = f"<port><offsetd3>{random.choice(ports) - first_port}</offsetd3></port>"
            rtps.appendChild(minidom.parseString(offset).getElementsByTagName("port")[0])
    return profile.toxml(encoding="utf-8")


def check_middleware(name: str, open_network: bool = False) -> None:
    """Valves may not hang on middleware that ignores the discovery range, as rmw_zenoh does."""
    if name and not (name.startswith(_KEEPING_TO_RANGE) or _is_open(open_network)):
        raise InputError(
            f"{name} may let other computers arm the sprayer, so no valve is driven; unset "
            "RMW_IMPLEMENTATION, or secure the network and open it on purpose (docs/safety.md)"
        )


def _is_open(open_network: bool) -> bool:
    return open_network or os.environ.get(OPEN_NETWORK) == "1"


def ros_environment(open_network: bool = False) -> dict[str, str]:
    """The variables to set before ROS starts. A Fast DDS profile of the user's own is kept."""
    variables = {}
    if _is_open(open_network):
        variables[OPEN_NETWORK] = "1"
        profile = "large_images_open.xml"
    else:
        # Set, not defaulted: sourcing ROS has already chosen SUBNET.
        variables |= {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": ""}
        if os.environ.get("ROS_DISTRO") == "humble":
            variables["ROS_LOCALHOST_ONLY"] = "1"
        profile = "large_images.xml"
    if not any(map(os.environ.get, _PROFILE_VARIABLES)):
        variables[_profile_variable()] = str(Path(__file__).parents[1] / profile)
    return variables


def _profile_variable() -> str:
    """Version 3 renamed it and its library. Given both names, it loads the profile twice."""
    folders = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    return _PROFILE_VARIABLES[any(Path(one, "libfastdds.so").exists() for one in folders)]
