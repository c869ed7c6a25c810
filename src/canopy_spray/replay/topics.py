"""Which of a recording's topics feeds each input."""

from canopy_spray.canopy.settings import CameraTopics
from canopy_spray.errors import InputError
from canopy_spray.recordings.recording import Recording
from canopy_spray.spray.settings import ControlTopics
from canopy_spray.wiring import reading
from canopy_spray.wiring.reading import Input

_IMAGES = (reading.IMAGE, reading.COMPRESSED)
_NOUNS = {
    reading.IMAGE: "camera",
    reading.ODOMETRY: "odometry",
    reading.CAMERA_INFO: "CameraInfo",
    reading.FIX: "GNSS fix",
}
# Only a topic that the user has not named is looked for by type.
_USUAL = (CameraTopics.image, CameraTopics.camera_info, CameraTopics.odom, ControlTopics.fix)


def find_topic(recording: Recording, wanted: Input) -> str | None:
    """By name, in any namespace; failing that by type. None for an optional one that is absent."""
    types = _IMAGES if wanted.type in _IMAGES else (wanted.type,)
    of_type = sorted(
        name for name, topic in recording.topics.items() if topic.type in types and topic.count
    )
    ending = "/" + wanted.topic.lstrip("/")
    for twin in ("", "/compressed", "/compressedDepth"):
        named = [name for name in of_type if f"/{name}".endswith(ending + twin)]
        if ending + twin in named or len(named) == 1:
            return ending + twin if ending + twin in named else named[0]
    if wanted.topic in _USUAL:
        likely = [name for name in of_type if _could_be_input(name, of_type)]
        if len(likely) == 1:
            return likely[0]
    if not wanted.required:
        return None
    noun = _NOUNS.get(wanted.type, wanted.type)
    if of_type:
        raise InputError(
            f"the recording has no {noun} on {wanted.topic}; "
            f"set {wanted.parameter} to one of {', '.join(of_type)}"
        )
    preset = ", or add a vehicle_odometry preset" if wanted.type == reading.ODOMETRY else ""
    raise InputError(
        f"the recording has no {noun} ({wanted.topic}); "
        f"record it, or set {wanted.parameter}{preset}"
    )


def _could_be_input(name: str, siblings: list[str]) -> bool:
    """Not depth, not our own output, and not the compressed twin of a raw topic."""
    is_twin = name.endswith("/compressed") and name.removesuffix("/compressed") in siblings
    return not (is_twin or "depth" in name.lower() or name.endswith(("/mask", "/overlay")))
