"""Where a labelled folder keeps its images and label files."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path

from canopy_spray.base.errors import InputError, check_size
from canopy_spray.recordings.images import IMAGE_SUFFIXES, files_in

LABEL_FOLDERS = ("masks", "labels", "annotations", "cutouts", "templates")
MAX_LABEL_BYTES = 100_000_000
_MASK_ENDINGS = ("_mask", "-mask", ".mask")


def name_key(name: str) -> str:
    """A name without letter case, and with accents spelt one way: macOS splits them off."""
    return unicodedata.normalize("NFC", name).casefold().strip()


def read_label_bytes(path: Path) -> bytes:
    check_size(path, MAX_LABEL_BYTES, "export fewer frames")
    return path.read_bytes()


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that hold anything, with their numbers."""
    try:
        lines = read_label_bytes(path).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    return [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]


@dataclass(frozen=True)
class LabelFiles:
    images: dict[str, Path]  # by the name_key of the stem
    masks: list[Path]
    json_files: list[Path]
    text_files: list[Path]

    def image_for(self, label: Path) -> Path | None:
        """The image of `row.png`, `row_mask.png` or `row.jpg.png`."""
        stem = name_key(label.stem)
        names = (stem.removesuffix(ending) for ending in ("", *_MASK_ENDINGS, *IMAGE_SUFFIXES))
        return next((self.images[name] for name in names if name in self.images), None)


def holds_images(folder: Path) -> bool:
    """Where a labelled folder keeps them."""
    return folder.is_dir() and bool(_files(_image_folders(folder), IMAGE_SUFFIXES))


def find_label_files(folder: Path) -> LabelFiles:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; name the one that holds images/ and masks/")
    image_folders = _image_folders(folder)
    label_folders = _named_subfolders(folder, LABEL_FOLDERS)
    pictures = _files(image_folders, IMAGE_SUFFIXES)
    masks_beside = {path for path in pictures if name_key(path.stem).endswith(_MASK_ENDINGS)}
    images: dict[str, Path] = {}
    for path in pictures:
        if path not in masks_beside and images.setdefault(name_key(path.stem), path) != path:
            raise InputError(
                f"{path} and {images[name_key(path.stem)]} share a name; rename one, or move "
                "it to masks/ if it is a mask"
            )
    if not images:
        raise InputError(f"{folder} holds no images; put the photos in {folder / 'images'}")
    everywhere = list(dict.fromkeys([folder, *image_folders, *label_folders]))
    return LabelFiles(
        images,
        masks=_files(label_folders, IMAGE_SUFFIXES) + sorted(masks_beside),
        json_files=_files(everywhere, (".json",)),
        text_files=_files(everywhere, (".txt", ".names")),
    )


def _image_folders(folder: Path) -> list[Path]:
    return _named_subfolders(folder, ("images",)) or [folder]


def _named_subfolders(folder: Path, names: tuple[str, ...]) -> list[Path]:
    """Those subfolders, and the ones inside them, such as YOLO's images/train."""
    named = [path for path in _subfolders(folder) if name_key(path.name) in names]
    return named + [inner for outer in named for inner in _subfolders(outer)]


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.is_dir())


def _files(folders: list[Path], suffixes: tuple[str, ...]) -> list[Path]:
    return [path for folder in folders for path in files_in(folder, suffixes)]
