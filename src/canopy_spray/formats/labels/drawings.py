"""LabelMe, COCO and YOLO files to drawings."""

import json
from base64 import b64decode
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import PIL.Image
import yaml

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.formats.labels.files import LabelFiles, name_key, read_label_bytes, read_lines
from canopy_spray.formats.labels.shapes import Drawing, Kind, Shape
from canopy_spray.recordings.images import files_in, image_size

_LABELME_KINDS: dict[str, Kind] = {
    "polygon": "polygon",
    "oriented_rectangle": "polygon",
    "rectangle": "box",
    "circle": "circle",
    "line": "stroke",
    "linestrip": "stroke",
    "point": "stroke",
    "mask": "bitmap",
}
_YOLO_NAME_FILES = ("classes.txt", "obj.names")
_YOLO_SLACK = 0.01  # exporters round coordinates a little past the image's edge
_MALFORMED = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
    RecursionError,
    yaml.YAMLError,
    PIL.UnidentifiedImageError,
    PIL.Image.DecompressionBombError,
)


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Turn whatever a malformed file provokes into one line."""
    try:
        yield
    except InputError:
        raise
    except _MALFORMED as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"{source} is not valid ({' '.join(cause.split())[:150]}); export the labels again"
        ) from error


def read_drawings(folder: Path, files: LabelFiles) -> Iterator[tuple[Path | None, Drawing]]:
    """Each drawing, with its image where the folder has it. Other JSON and text is passed over."""
    for path in files.json_files:
        with blaming(path):
            content = json.loads(read_label_bytes(path))
            keys = content if isinstance(content, dict) else {}
            if "annotations" in keys and "images" in keys:
                yield from _coco(path, content, files)
            elif "shapes" in keys:
                yield _labelme(path, content, files)
            elif files.image_for(path):
                raise InputError(f"{path} is neither LabelMe nor COCO; export one of those")
    yolo = [(image, path) for path in files.text_files if (image := files.image_for(path))]
    names = _yolo_names(folder, files) if yolo else {}
    for image, path in yolo:
        yield image, _yolo(path, image_size(image), names)


def _image_named(name: str, files: LabelFiles) -> Path | None:
    return files.images.get(name_key(PureWindowsPath(name).stem))  # it splits at / and at \


def _size(width: Any, height: Any, image: Path | None) -> tuple[int, int]:
    if width and height:
        return int(width), int(height)
    return image_size(image) if image else (0, 0)


def _labelme(path: Path, content: Any, files: LabelFiles) -> tuple[Path | None, Drawing]:
    image = files.image_for(path) or _image_named(content.get("imagePath") or "", files)
    size = _size(content.get("imageWidth"), content.get("imageHeight"), image)
    shapes = []
    for entry in content["shapes"]:
        kind = _LABELME_KINDS[entry.get("shape_type") or "polygon"]
        points, bitmap = np.array(entry["points"], float), None
        if kind == "bitmap":
            points, bitmap = np.trunc(points), partial(_labelme_bitmap, entry["mask"], size)
        shapes.append(Shape(str(entry["label"]), kind, points, bitmap))
    return image, Drawing(path, size, shapes)


def _labelme_bitmap(encoded: str, size: tuple[int, int]) -> Array:
    with PIL.Image.open(BytesIO(b64decode(encoded)), formats=["PNG"]) as patch:
        if patch.width > size[0] + 1 or patch.height > size[1] + 1:
            raise ValueError("a mask shape is larger than its image")
        return np.asarray(patch.convert("L")) > 0


def _coco(path: Path, content: Any, files: LabelFiles) -> Iterator[tuple[Path | None, Drawing]]:
    names = {str(entry["id"]): str(entry["name"]) for entry in content.get("categories", [])}
    annotations = defaultdict(list)
    for annotation in content["annotations"]:
        annotations[str(annotation["image_id"])].append(annotation)
    for entry in content["images"]:
        image = _image_named(entry["file_name"], files)
        size = _size(entry.get("width"), entry.get("height"), image)
        shapes: list[Shape] = []
        for annotation in annotations[str(entry["id"])] if image else []:
            category = str(annotation["category_id"])
            shapes += _coco_shapes(annotation, names.get(category, category), size)
        yield image, Drawing(path, size, shapes)


def _coco_shapes(annotation: Any, name: str, size: tuple[int, int]) -> list[Shape]:
    outline = annotation.get("segmentation")
    if isinstance(outline, dict):
        if tuple(outline["size"]) != size[::-1]:
            raise ValueError("a run-length mask is not the size of its image")
        runs = _run_lengths(outline["counts"])
        if runs.min() < 0 or runs.max() > size[0] * size[1] or runs.sum() != size[0] * size[1]:
            raise ValueError("a run-length mask does not fill its image")
        # The second point only gives the shape its area, for the order of painting.
        side_px = np.sqrt(runs[1::2].sum())
        corners = np.array([[0, 0], [side_px, side_px]])
        return [Shape(name, "bitmap", corners, partial(_unroll, runs, size))]
    if outline and any(outline):
        parts = outline if isinstance(outline[0], list) else [outline]
        polygons = (np.array(part, float).reshape(-1, 2) for part in parts)
        return [Shape(name, "polygon", points) for points in polygons if len(points) > 2]
    x, y, width, height = map(float, annotation["bbox"])
    return [Shape(name, "box", np.array([[x, y], [x + width, y + height]]))]


def _run_lengths(counts: str | list[int]) -> Array:
    """COCO's runs: a plain list, or text that holds signed numbers five bits a character."""
    if not isinstance(counts, str):
        return np.array(counts, np.int64)
    runs: list[int] = []
    number = bits = 0
    for code in counts.encode("ascii"):
        goes_on, digit = divmod(code - 48, 32)
        number, bits = number + (digit << bits), bits + 5
        if bits > 60:
            raise ValueError("a run-length mask is garbled")
        if not goes_on:
            signed = number - (1 << bits) if digit >= 16 else number
            runs.append(signed + runs[-2] if len(runs) > 2 else signed)
            number = bits = 0
    return np.array(runs, np.int64)


def _unroll(runs: Array, size: tuple[int, int]) -> Array:
    """Runs alternate, start outside the shape, and go down the columns."""
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(size).T


def _yolo_names(folder: Path, files: LabelFiles) -> dict[int, str]:
    for path in files.text_files:
        if name_key(path.name) in _YOLO_NAME_FILES:
            return dict(enumerate(line for _, line in read_lines(path)))
    beside_splits = folder.resolve().parent / "data.yaml"  # of a train/ or valid/ folder
    for path in filter(Path.is_file, [*files_in(folder, (".yaml", ".yml")), beside_splits]):
        with blaming(path):
            content = yaml.safe_load(read_label_bytes(path))
            if isinstance(content, dict) and (names := content.get("names")):
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                return {int(number): str(name) for number, name in pairs}
    return {}


def _yolo(path: Path, size: tuple[int, int], names: dict[int, str]) -> Drawing:
    shapes = []
    for number, line in read_lines(path):
        try:
            category, *values = map(float, line.split())
        except ValueError:
            category, values = 0.0, []
        if len(values) < 4 or not category.is_integer():
            raise InputError(
                f"{path} line {number} is not a YOLO label; write a class number, then x y width "
                "height or a polygon's x y pairs, with spaces and decimal points"
            )
        # A number left over is a detector's confidence.
        points = np.array(values[: len(values) // 2 * 2]).reshape(-1, 2)
        if not (np.abs(points - 0.5) <= 0.5 + _YOLO_SLACK).all():
            raise InputError(
                f"{path} line {number} has coordinates outside 0 to 1; divide pixels by the "
                "image's width and height"
            )
        kind: Kind = "box" if len(points) == 2 else "polygon"
        if kind == "box":
            points = points[0] + np.outer([-0.5, 0.5], points[1])
        shapes.append(Shape(names.get(int(category), f"{category:.0f}"), kind, points * size))
    return Drawing(path, size, shapes)
