"""The tree of frames on /tf and /tf_static."""

from typing import Any

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.messages import reading

TF = "tf2_msgs/msg/TFMessage"
STATIC_TOPIC, MOVING_TOPIC = "/tf_static", "/tf"


class Transforms:
    """The latest of each link. A transform is a 4 by 4 matrix from a child to its parent."""

    def __init__(self) -> None:
        self._links: dict[str, tuple[str, Array]] = {}  # by child

    def add(self, stamped: Any) -> str:
        """A TransformStamped. Gives its child's name."""
        link, child = stamped.transform, str(stamped.child_frame_id).lstrip("/")
        matrix = np.eye(4)
        matrix[:3, :3] = reading.read_rotation(link.rotation)
        matrix[:3, 3] = reading.xyz(link.translation)
        self._links[child] = stamped.header.frame_id.lstrip("/"), matrix
        return child

    @property
    def frames(self) -> set[str]:
        return {*self._links, *(parent for parent, _ in self._links.values())}

    def named(self, name: str) -> str | None:
        """The frame of that name, or the only one that adds a prefix to it."""
        name, frames = name.lstrip("/"), self.frames
        prefixed = [one for one in frames if one.endswith((f"/{name}", f"_{name}"))]
        return name if name in frames else prefixed[0] if len(prefixed) == 1 else None

    def ancestors(self, frame: str) -> dict[str, Array]:
        """From the frame to itself, its parent and so on up."""
        found = {frame: np.eye(4)}
        while frame in self._links and (link := self._links[frame])[0] not in found:
            found[link[0]], frame = link[1] @ found[frame], link[0]
        return found

    def between(self, child: str, parent: str) -> Array | None:
        """None unless both are in one tree."""
        own, other = (self.ancestors(self.named(name) or name) for name in (child, parent))
        common = next((name for name in own if name in other), None)
        return None if common is None else np.asarray(np.linalg.inv(other[common]) @ own[common])
