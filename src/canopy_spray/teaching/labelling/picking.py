"""The few frames of a recording that differ most."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from canopy_spray.base.arrays import Array, Image
from canopy_spray.base.errors import InputError, suggest
from canopy_spray.base.outputs import fresh_folder
from canopy_spray.base.resizing import reduction, with_width
from canopy_spray.messages.camera_topics import IMAGE_TYPES, likely_inputs
from canopy_spray.recordings.bags.files import is_bag
from canopy_spray.recordings.image_messages import decode_image
from canopy_spray.recordings.images import (
    IMAGE_SUFFIXES,
    files_in,
    image_size,
    list_images,
    read_image,
    write_image,
)
from canopy_spray.recordings.recording import open_recording
from canopy_spray.recordings.video import Video, is_video
from canopy_spray.segmentation.quality import QualityLimits

MAX_CANDIDATES = 60
_GLANCE_WIDTH_PX = 480


class _Photos:
    def __init__(self, path: Path) -> None:
        self.paths = list_images(_photo_folders(path) if path.is_dir() else [path])
        self.count = len(self.paths)

    def frames(self, indices: list[int]) -> Iterator[tuple[int, Image]]:
        for index in indices:
            path = self.paths[index]
            yield index, read_image(path, reduction(image_size(path)[0], _GLANCE_WIDTH_PX))

    def save(self, indices: list[int], folder: Path) -> None:
        """Copies, so that each photo keeps its metadata."""
        stems = set()
        for index in indices:
            path = self.paths[index]
            stem = path.stem + (f"-{index}" if path.stem.casefold() in stems else "")
            stems.add(path.stem.casefold())
            shutil.copyfile(path, folder / f"{stem}{path.suffix}")


def _photo_folders(folder: Path) -> list[Path]:
    """The folder itself, or else its images/, or else a camera card's folders."""
    for pattern in ("", "images", "DCIM/[!.]*", "[!.]*"):
        places = sorted(folder.glob(pattern)) if pattern else [folder]
        if found := [one for one in places if one.is_dir() and files_in(one, IMAGE_SUFFIXES)]:
            return found
    raise InputError(f"{folder} holds no photos; name a folder of photos, a video file or a bag")


class _Bag:
    def __init__(self, path: Path, topic: str | None) -> None:
        self.path = path
        with open_recording(path) as bag:
            counts = {one.name: one.count for one in bag.topics.values() if one.type in IMAGE_TYPES}
        self.topic = _camera_topic(path, [name for name in counts if counts[name]], topic)
        self.count = counts[self.topic]

    def frames(self, indices: list[int]) -> Iterator[tuple[int, Image]]:
        with open_recording(self.path) as bag:
            for index, received in enumerate(bag.messages([self.topic])):
                if index in indices:
                    yield index, decode_image(received.message)
                if index >= indices[-1]:
                    return


def _camera_topic(path: Path, names: list[str], wanted: str | None) -> str:
    if not names:
        raise InputError(f"{path} has no camera topic; record an Image or CompressedImage topic")
    if wanted:
        if found := [name for name in names if name.strip("/") == wanted.strip("/")]:
            return found[0]
        raise InputError(f"{path} has no frames on {wanted}; {suggest(wanted, names)}")
    cameras = likely_inputs(names) or names
    if len(cameras) > 1:
        raise InputError(f"{path} has several cameras; pass --topic {' or '.join(sorted(cameras))}")
    return cameras[0]


def pick_frames(recording: Path, folder: Path, count: int, topic: str | None = None) -> None:
    """Look at frames from all through a recording, and save up to `count` in a new folder."""
    source = _open(recording, topic)
    spread = np.unique(np.linspace(0, source.count - 1, MAX_CANDIDATES).astype(int)).tolist()
    looks, sound, quality = {}, [], QualityLimits()
    glances = source.frames(spread)
    for index, image in tqdm(glances, "Picking frames", len(spread), leave=False, disable=None):
        small = with_width(image, _GLANCE_WIDTH_PX)
        looks[index] = _look(small)
        if not quality.doubt(small):
            sound.append(index)
    if not looks:
        raise InputError(f"no frame of {recording} can be read; copy it again")
    # A black or blurred frame is the most different of all, and teaches nothing.
    candidates = sound or list(looks)
    chosen = most_different(np.array([looks[index] for index in candidates]), count)
    picked = sorted(candidates[place] for place in chosen)
    fresh_folder(folder)
    if isinstance(source, _Photos):
        source.save(picked, folder)
    else:
        for index, image in source.frames(picked):
            write_image(folder / f"frame-{index:06}.png", image)


def _open(path: Path, topic: str | None) -> _Photos | Video | _Bag:
    if is_video(path):
        return Video(path)
    if not path.exists() or path.suffix.lower() in IMAGE_SUFFIXES:
        return _Photos(path)
    if is_bag(path):
        return _Bag(path, topic)
    if path.is_file():
        raise InputError(f"{path} is not a bag, a video or a photo; name one, or a photo folder")
    return _Photos(path)


def _look(image: Image) -> Array:
    """The share of each colour, as roots, so that a small patch of something new counts."""
    lab = cv2.cvtColor(image, cv2.COLOR_BGR2Lab)
    counts = cv2.calcHist([lab], [0, 1, 2], None, [8, 32, 32], [0, 256] * 3).ravel()
    return np.asarray(np.sqrt(counts / counts.sum()))


def most_different(looks: Array, count: int) -> list[int]:
    """The most typical row, then again and again the one farthest from all those chosen."""
    distances = np.array([np.linalg.norm(looks - look, axis=1) for look in looks])
    chosen = [int(distances.sum(axis=1).argmin())]
    while len(chosen) < count and (gaps := distances[chosen].min(axis=0)).max() > 0:
        chosen.append(int(gaps.argmax()))
    return chosen
