"""A camera's topic, and the twins that image_transport gives it."""

import re
from collections.abc import Callable, Collection
from typing import Any

from canopy_spray.messages.reading import COMPRESSED, IMAGE, Input

IMAGE_TYPES = (IMAGE, COMPRESSED)
TWINS = ("/compressed", "/compressedDepth", "/ffmpeg", "/foxglove")


def frame_inputs(named: str, handle: Callable[[Any, float], object]) -> list[Input]:
    """The compressed topic, then the raw one unless only the first is named. Either will do."""
    raw = named.removesuffix(TWINS[0])
    types = {raw + TWINS[0]: COMPRESSED} | ({raw: IMAGE} if raw == named else {})
    return [Input(topic, kind, handle, "topics.image", False) for topic, kind in types.items()]


def is_own_picture(topic: str) -> bool:
    return topic.removesuffix(TWINS[0]).endswith(("/mask", "/overlay"))


def likely_inputs(topics: Collection[str]) -> list[str]:
    """Without depth, infrared, our own pictures, and the compressed twins of raw topics."""
    twins = {topic + twin for topic in topics for twin in TWINS}
    return [
        topic
        for topic in topics
        if not (topic in twins or is_own_picture(topic) or re.search("depth|infra", topic, re.I))
    ]
