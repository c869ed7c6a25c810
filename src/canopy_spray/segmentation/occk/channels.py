"""The five channel sets and the K that occ-k uses, and the file that holds a user's own."""

from dataclasses import dataclass
from pathlib import Path

import yaml

from canopy_spray.base.errors import InputError
from canopy_spray.base.outputs import new_file
from canopy_spray.base.parameters import REQUIRED, build, parameter, plain_values
from canopy_spray.segmentation.occk.colour_spaces import ChannelSet, channel_set

FORMAT_VERSION = 1
MAX_FILE_BYTES = 10_000


@dataclass(frozen=True)
class ChannelChoice:
    channels: tuple[str, ...] = parameter(
        REQUIRED, "Five channel sets, such as HSV.HS; the first is the reference.", length=5
    )
    clusters: int = parameter(5, "K, the number of clusters.", within=(2, 16))
    format_version: int = parameter(FORMAT_VERSION, "The version of this format.")

    def __post_init__(self) -> None:
        if self.format_version != FORMAT_VERSION:
            raise InputError(f"format {self.format_version} is unknown; upgrade canopy-spray")
        if len(set(self.sets)) < len(self.channels):
            raise InputError("a channel set is named twice; name five different ones")

    @property
    def sets(self) -> list[ChannelSet]:
        return [channel_set(name) for name in self.channels]


PAPER_CHOICE = ChannelChoice(("HSV.HS", "HSV.H", "YUV.U", "YUV.YU", "Lab.ab"))


def save_choice(choice: ChannelChoice, path: Path) -> None:
    new_file(path, yaml.safe_dump(plain_values(choice), default_flow_style=None).encode())


def load_choice(path: Path) -> ChannelChoice:
    no_choice = InputError(f"{path} is not a channels file; make one with canopy-spray channels")
    if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
        raise no_choice
    try:
        values = yaml.safe_load(path.read_bytes())
        if isinstance(values, dict):
            return build(ChannelChoice, values)
    except (yaml.YAMLError, RecursionError) as error:
        raise no_choice from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    raise no_choice
