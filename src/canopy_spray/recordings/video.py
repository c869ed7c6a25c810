"""Frames from a video file. No telemetry is needed."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from canopy_spray.base.arrays import Image
from canopy_spray.base.errors import InputError

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".avi", ".mkv")
MAX_FRAME_PIXELS = 8192 * 4320
MAX_DURATION_S = 2 * 3600
# A seek decodes from the key frame before its target, so short steps are cheaper to read through.
_SEEK_FROM_FRAMES = 60


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and path.is_file()


class Video:
    """A video whose header has been read and checked. It holds no file open."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_file():
            raise InputError(f"{path} is not a file; check the path")
        capture = self._open()
        self.width = int(capture.get(cv2.CAP_PROP_FRAME_WIDTH))
        self.height = int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        self.count = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
        self.rate_hz = capture.get(cv2.CAP_PROP_FPS)
        capture.release()
        if not min(self.width, self.height, self.count, self.rate_hz) > 0:
            raise InputError(
                f"{path} is not a video, or its recording was never finished; copy it again, or "
                "put the card back in the drone and switch it on, which may repair the file"
            )
        if self.width * self.height > MAX_FRAME_PIXELS or self.duration_s > MAX_DURATION_S:
            raise InputError(
                f"{path} is over the limit of 8K or {MAX_DURATION_S // 3600} hours; "
                "shrink it or cut it into parts"
            )

    @property
    def duration_s(self) -> float:
        return self.count / self.rate_hz

    def frames(self, indices: Iterable[int]) -> Iterator[tuple[int, Image]]:
        """These frames, each with its index. It stops early where the file is damaged."""
        capture, position = self._open(), 0
        try:
            for index in indices:
                if not 0 <= index - position < _SEEK_FROM_FRAMES:
                    capture.set(cv2.CAP_PROP_POS_FRAMES, index)
                    position = index
                for _ in range(index - position):
                    capture.grab()
                was_read, image = capture.read()
                if not was_read:
                    return
                position = index + 1
                yield index, image
        finally:
            capture.release()

    def spread(self, count: int) -> Iterator[tuple[int, Image]]:
        """Up to `count` frames, evenly spaced from start to end."""
        return self.frames(np.unique(np.linspace(0, self.count - 1, count).astype(int)).tolist())

    def _open(self) -> cv2.VideoCapture:
        # FFmpeg would print its own lines beside our message.
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        # An absolute path cannot be taken for one of FFmpeg's protocols.
        return cv2.VideoCapture(str(self.path.resolve()))
