"""The environment that ROS traffic runs in: large images, and discovery on this computer only."""

import os
import time
from contextlib import suppress
from pathlib import Path

OPEN_NETWORK = "CANOPY_SPRAY_OPEN_NETWORK"
SUPERVISOR_PID = "CANOPY_SPRAY_SUPERVISOR_PID"  # a node ends when that process does
_SEGMENT_BYTES = 2**26  # as in the profiles
_PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")


def free_orphaned_segments(folder: Path = Path("/dev/shm")) -> None:
    """A killed node leaves its 64 MB of shared memory behind, and restarts would fill the RAM.

    As `fastdds shm clean` has it, a segment is an orphan if nobody holds the lock beside it.
    """
    import fcntl

    for lock in folder.glob("fastrtps_" + "[0-9a-f]" * 16 + "_el"):
        segment = lock.with_name(lock.name.removesuffix("_el"))
        with suppress(OSError), lock.open("rb") as file:
            status = segment.stat()
            is_ours = status.st_size >= _SEGMENT_BYTES and status.st_uid == os.getuid()
            if is_ours and time.time() - lock.stat().st_mtime > 5:  # past being set up
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                segment.unlink()
                lock.unlink()


def ros_environment(open_network: bool = False) -> dict[str, str]:
    """The variables to set before ROS starts. A Fast DDS profile of the user's own is kept."""
    variables = {}
    if open_network or os.environ.get(OPEN_NETWORK) == "1":
        variables[OPEN_NETWORK] = "1"
        profile = "large_images_open.xml"
    else:
        # Set, not defaulted: sourcing ROS has already chosen SUBNET.
        variables |= {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": ""}
        if os.environ.get("ROS_DISTRO") == "humble":
            variables["ROS_LOCALHOST_ONLY"] = "1"
        profile = "large_images.xml"
    if not any(map(os.environ.get, _PROFILE_VARIABLES)):
        variables |= dict.fromkeys(_PROFILE_VARIABLES, str(Path(__file__).parents[1] / profile))
    return variables
