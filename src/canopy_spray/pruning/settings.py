"""The parameters of the pruning_board node."""

from dataclasses import dataclass
from pathlib import Path

from canopy_spray.base.parameters import group, parameter


@dataclass(frozen=True)
class BoardTopics:
    image: str = parameter("camera/image_raw", "Frames. Its `/compressed` twin is heard too.")


@dataclass(frozen=True)
class BoardSettings:
    model: Path | None = parameter(
        None, "model.json from `pruning train`. Without one, boards are measured but not judged."
    )
    topics: BoardTopics = group(BoardTopics)
    max_frame_age_s: float = parameter(
        1.0, "A call fails when the newest frame arrived longer ago.", "s", within=(0.05, 60.0)
    )
