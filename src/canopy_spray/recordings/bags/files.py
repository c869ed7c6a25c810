"""Which files make up a bag. They are believed; metadata.yaml is only checked against them."""

import re
from pathlib import Path
from typing import NamedTuple

import yaml

from canopy_spray.base.errors import InputError

METADATA = "metadata.yaml"
_BAG_FILE = re.compile(r"(?!\._)(?P<stem>.+)\.(mcap|db3|bag)(\.zstd|\.active)?", re.IGNORECASE)
# ROS 1 dates each part of a split bag afresh.
_PART = re.compile(r"(?P<name>.*?)(\d{4}(-\d\d){5})?_(?P<number>\d+)")


class BagFiles(NamedTuple):
    paths: list[Path]
    declared_messages: int | None
    notes: list[str]


def is_bag(path: Path) -> bool:
    """Whether this is a bag's file or folder, going by names alone."""
    if path.is_dir():
        return (path / METADATA).is_file() or bool(_files_by_stem(path))
    return path.name == METADATA or bool(_BAG_FILE.fullmatch(path.name))


def find_bag_files(path: Path) -> BagFiles:
    if path.is_file() and path.name != METADATA:
        name = _recording_name(_stem(path.name))
        others = [stem for stem in _files_by_stem(path.parent) if _recording_name(stem) == name]
        note = f"{path.name} is one of {len(others)} parts; give its folder to read them all."
        return BagFiles([path], None, [note] if len(others) > 1 else [])

    folder = path if path.is_dir() else path.parent
    files = _files_by_stem(folder)
    if not files:
        raise InputError(f"{folder} has no .mcap or .db3 file; copy the bag's whole folder")
    listed, declared_messages = _read_metadata(folder / METADATA)
    if not files.keys() <= listed and not _are_parts_of_one(list(files)):
        first, second, *_ = sorted(file.name for file in files.values())
        raise InputError(
            f"{folder} holds separate recordings, such as {first} and {second}; give one of them"
        )
    stems = sorted(files, key=lambda stem: (_part_number(stem), stem))
    numbers = [_part_number(stem) for stem in stems]
    notes = []
    if missing := sorted(listed - files.keys()):
        if len(listed) > len(files):  # else the files were only renamed
            notes.append(f"Missing from the bag's folder: {', '.join(missing)}.")
    elif not listed and (absent := numbers[-1] - numbers[0] + 1 - len(numbers)) > 0:
        notes.append(f"Going by their numbers, {absent} of the bag's parts are missing.")
    return BagFiles([files[stem] for stem in stems], declared_messages, notes)


def _stem(name: str) -> str:
    match = _BAG_FILE.fullmatch(name)
    return match["stem"] if match else ""


def _files_by_stem(folder: Path) -> dict[str, Path]:
    """Of a file and its compressed copy the plain one, since the copy may be unfinished."""
    files = sorted(folder.iterdir(), reverse=True)
    return {stem: file for file in files if (stem := _stem(file.name)) and file.is_file()}


def _recording_name(stem: str) -> str:
    part = _PART.fullmatch(stem)
    return f"{part['name']}_" if part else stem


def _part_number(stem: str) -> int:
    part = _PART.fullmatch(stem)
    return int(part["number"]) if part else 0


def _are_parts_of_one(stems: list[str]) -> bool:
    names, numbers = set(map(_recording_name, stems)), set(map(_part_number, stems))
    return len(names) == 1 and len(numbers) == len(stems)


def _read_metadata(path: Path) -> tuple[set[str], int | None]:
    """The stems and the number of messages that it lists. A power cut leaves none."""
    try:
        about = yaml.safe_load(path.read_bytes())["rosbag2_bagfile_information"]
        stems = {_stem(Path(name).name) for name in about["relative_file_paths"]}
        return stems - {""}, int(about["message_count"])
    except (OSError, yaml.YAMLError, KeyError, TypeError, ValueError):
        return set(), None
