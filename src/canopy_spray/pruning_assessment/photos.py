"""Photos of shadow boards, by tree."""

from pathlib import Path

from canopy_spray.base.arrays import Image
from canopy_spray.base.errors import InputError
from canopy_spray.base.resizing import reduction
from canopy_spray.pruning_assessment.labels import tree_key
from canopy_spray.recordings.images import IMAGE_SUFFIXES, files_in, image_size, read_image

ENOUGH_PX = 1400  # along the shorter side


def photos_by_tree(path: Path) -> dict[str, list[Path]]:
    """Each folder inside `path` is one tree. So is each loose photo."""
    if not path.exists():
        raise InputError(f"{path} does not exist; check the path")
    if path.is_file():
        return {path.stem: [path]}
    found = [(photo.stem, [photo]) for photo in files_in(path, IMAGE_SUFFIXES)]
    for folder in sorted(path.iterdir()):
        if folder.is_dir() and not folder.name.startswith("."):
            found.append((folder.name, files_in(folder, IMAGE_SUFFIXES)))
    trees: dict[str, tuple[str, list[Path]]] = {}
    for name, photos in found:
        if trees.setdefault(tree_key(name), (name, photos))[1] is not photos:
            raise InputError(f"{path} has two trees named {name}; put its photos in one folder")
    if not any(photos for _, photos in found):
        raise InputError(f"{path} holds no JPEG or PNG photos; give each tree a folder of them")
    return dict(trees.values())


def read_board_photo(path: Path) -> Image:
    """The photo, decoded no larger than the measurement needs."""
    return read_image(path, reduction(min(image_size(path)), ENOUGH_PX))
