"""Image files, upright and within a size limit, whatever letters their paths hold."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import PIL.ImageFile

from canopy_spray.base.arrays import Array, Image
from canopy_spray.base.errors import InputError
from canopy_spray.base.outputs import replace_file
from canopy_spray.base.resizing import REDUCED_DECODING

_READABLE = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp")
_RAW = (".dng", ".raw", ".arw", ".cr2", ".cr3", ".nef", ".orf", ".pef", ".raf", ".rw2", ".srw")
_UNREADABLE = (".heic", ".heif", ".hif", ".avif", ".jxl", ".jp2", ".ppm", ".pgm", *_RAW)
IMAGE_SUFFIXES = _READABLE + _UNREADABLE  # a photo that cannot be read is named, never passed over
MAX_PIXELS = 120_000_000
MAX_IMAGE_BYTES = 500_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF")
_END_MARKS: dict[str | None, bytes] = {"JPEG": b"\xff\xd9", "PNG": b"IEND"}
_TIFF_WIDTH, _TIFF_HEIGHT, _EXIF_ORIENTATION = 0x0100, 0x0101, 0x0112

# Pillow warns from 89 megapixels, which drone cameras pass. MAX_PIXELS takes its place.
warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)


@contextmanager
def open_image(path: Path) -> Iterator[PIL.ImageFile.ImageFile]:
    """A picture whose header has been read and checked. Its pixels load on first use."""
    too_large = InputError(
        f"{path} is over the limit of {MAX_PIXELS // 10**6} megapixels or "
        f"{MAX_IMAGE_BYTES // 10**6} MB; shrink it or cut it into tiles"
    )
    if not path.is_file():
        raise InputError(f"{path} is not a file; check the path")
    _check_formats([path])
    if path.stat().st_size > MAX_IMAGE_BYTES:
        raise too_large
    with path.open("rb") as file:
        try:
            with PIL.Image.open(file, formats=_FORMATS) as picture:
                if picture.width * picture.height > MAX_PIXELS:
                    raise too_large
                yield picture
        except PIL.Image.DecompressionBombError:
            raise too_large from None
        except (OSError, SyntaxError) as error:
            raise _unreadable(path) from error


def _check_formats(paths: list[Path]) -> None:
    """By name, since a raw file can open as a TIFF and give its thumbnail."""
    if found := [path for path in paths if path.suffix.lower() in _UNREADABLE]:
        more = f" and {len(found) - 3} more" if len(found) > 3 else ""
        raise InputError(
            f"{', '.join(map(str, found[:3]))}{more}: photos of this format cannot be read; "
            "save a JPEG of the same name beside each"
        )


def _unreadable(path: Path) -> InputError:
    return InputError(f"{path} is damaged or is not an image; copy it again, or save it as JPEG")


def orientation_of(picture: PIL.Image.Image) -> int:
    """The EXIF orientation still to be applied, 1 to 8. The decoders turn a TIFF themselves."""
    if picture.format == "TIFF":
        return 1
    # PNG's own getexif decodes every pixel in search of a late chunk.
    orientation = PIL.Image.Image.getexif(picture).get(_EXIF_ORIENTATION)
    return int(orientation) if orientation is not None and orientation in range(1, 9) else 1


def turn_upright(pixels: Array, orientation: int) -> Array:
    """Stored pixels as a viewer shows them."""
    if orientation > 4:
        pixels = cv2.transpose(pixels)
    flip = (None, 1, -1, 0)[(orientation - 1) % 4]
    return pixels if flip is None else cv2.flip(pixels, flip)


def image_size(path: Path | str) -> tuple[int, int]:
    """Upright width and height, from the header alone."""
    with open_image(Path(path)) as picture:
        (width, height), orientation = picture.size, orientation_of(picture)
        if picture.format == "TIFF":  # whether its size is upright depends on Pillow's version
            tags = picture.getexif()
            width, height = tags[_TIFF_WIDTH], tags[_TIFF_HEIGHT]
            orientation = tags.get(_EXIF_ORIENTATION, 1)
        return (height, width) if orientation in range(5, 9) else (width, height)


def read_image(path: Path | str, reduce: int = 1) -> Image:
    """Upright BGR. `reduce` is 1, 2, 4 or 8, and divides each side; a JPEG decodes faster so."""
    path = Path(path)
    with open_image(path) as picture:
        header_end = picture.fp.tell() if picture.fp else 0
        orientation = orientation_of(picture)
    data = path.read_bytes()  # cv2.imread cannot open a path with accents on Windows
    # OpenCV 4 fills in the missing part of a file cut short, and libpng prints a line of its own.
    if data.rfind(_END_MARKS.get(picture.format, b""), header_end) < 0:
        raise _unreadable(path)
    flags = REDUCED_DECODING[reduce] | cv2.IMREAD_IGNORE_ORIENTATION
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if pixels is None:
        raise _unreadable(path)
    return turn_upright(pixels, orientation)


def write_image(path: Path | str, image: Array) -> None:
    """Save BGR or grey pixels in the format that the extension names."""
    path = Path(path)
    replace_file(path, cv2.imencode(path.suffix, image)[1].tobytes())


def files_in(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """A folder's files by name, in any letter case, without hidden ones such as macOS's `._`.

    A HEIC or raw photo is left out only if a readable copy lies beside it.
    """
    paths = sorted(
        path
        for path in folder.iterdir()
        if path.suffix.lower() in suffixes and not path.name.startswith(".") and path.is_file()
    )
    copies = {path.stem.casefold() for path in paths if path.suffix.lower() in _READABLE}
    return [
        p for p in paths if p.suffix.lower() not in _UNREADABLE or p.stem.casefold() not in copies
    ]


def list_images(paths: Iterable[Path | str]) -> list[Path]:
    """The files named, and the images directly inside the folders named, each once."""
    images: list[Path] = []
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"{path} does not exist; check the path")
        found = files_in(path, IMAGE_SUFFIXES) if path.is_dir() else [path]
        if not found:
            kinds = ", ".join(_READABLE)
            raise InputError(f"{path} holds no images; name the folder with the {kinds} files")
        images += found
    _check_formats(images)
    return list(dict.fromkeys(images))
