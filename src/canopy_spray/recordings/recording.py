"""One way to read a bag, a DJI video or a folder of DJI photos: as timed ROS 2 messages."""

from pathlib import Path

from canopy_spray.base.errors import InputError, import_extra
from canopy_spray.recordings.bags.files import is_bag
from canopy_spray.recordings.base import Recording
from canopy_spray.recordings.dji.flight import FlightOptions


def open_recording(path: str | Path, options: FlightOptions | None = None) -> Recording:
    """`options` fill in what a DJI video or photo folder lacks."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist; give a bag, a DJI video or a folder of photos")
    if is_bag(path):
        for library in ("rosbags", "mcap"):  # a robot's rosdep installs neither
            import_extra(library, "bags")
        from canopy_spray.recordings.bags.reader import Bag

        return Bag(path)
    if path.is_dir() and not any(path.glob("*.[jJ][pP]*[gG]")):
        for inner in sorted(path.iterdir()):
            if inner.is_dir() and is_bag(inner):
                raise InputError(f"{path} is not itself a bag; give one inside it, such as {inner}")
    from canopy_spray.recordings.dji.recording import DjiRecording

    return DjiRecording(path, options)
