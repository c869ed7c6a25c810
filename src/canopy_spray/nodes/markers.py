"""Crowns for RViz."""

import math
from typing import Any

from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from canopy_spray.base.arrays import Array
from canopy_spray.nodes.ros import MESSAGES


def crown_markers(header: Any, crowns: Array) -> Any:
    """A ball and an id for each crown; paler while it has not been seen whole."""
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for crown in crowns:
        width_m = crown["width"]
        height_m = 0.2 if math.isnan(crown["height"]) else crown["height"]
        colour = ColorRGBA(r=0.2, g=0.8, b=0.3, a=0.6 if crown["whole"] else 0.25)
        ball = Marker(ns="crowns", type=Marker.SPHERE, color=colour)
        ball.scale = MESSAGES.geometry("Vector3", (width_m, width_m, height_m))
        label = Marker(ns="ids", type=Marker.TEXT_VIEW_FACING, text=str(crown["id"]))
        label.color, label.scale.z = ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0), 0.4
        for marker, lift_m in ((ball, 0), (label, height_m / 2 + 0.3)):
            marker.header, marker.id = header, int(crown["id"])
            place_m = (crown["x"], crown["y"], crown["z"] + lift_m)
            marker.pose.position = MESSAGES.geometry("Point", place_m)
            markers.append(marker)
    return MarkerArray(markers=markers)
