"""The environment that ROS traffic runs in: large images, and discovery on this computer only."""

import os
from pathlib import Path

OPEN_NETWORK = "CANOPY_SPRAY_OPEN_NETWORK"
_PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")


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
        variables |= dict.fromkeys(_PROFILE_VARIABLES, str(Path(__file__).with_name(profile)))
    return variables
