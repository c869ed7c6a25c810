"""DJI photos, placed by their EXIF and XMP, as a flight."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from canopy_spray.base.arrays import Array, Image
from canopy_spray.base.errors import InputError
from canopy_spray.base.resizing import reduction
from canopy_spray.geometry.camera import Camera, focal_px_from_fov
from canopy_spray.recordings.dji.flight import (
    CLOCK_NOTE,
    UNDATED_START_S,
    Flight,
    FlightOptions,
    LoadFrame,
    Track,
    focal_px_from_35mm,
)
from canopy_spray.recordings.dji.overrides import override, require_complete
from canopy_spray.recordings.dji.srt import check_fine_enough, is_position
from canopy_spray.recordings.images import open_image, orientation_of, read_image, turn_upright
from canopy_spray.recordings.video import is_video

MAX_PHOTOS = 10_000
_XMP_MARK = b"http://ns.adobe.com/xap/1.0/\0"
_DJI = "{http://www.dji.com/drone-dji/1.0/}"
_EXIF_IFD, _GPS_IFD = 0x8769, 0x8825
_TAKEN_AT, _FOCAL_35MM = 0x9003, 0xA405
_UNDO_ORIENTATION = {6: 8, 8: 6}  # every other orientation undoes itself


@dataclass(frozen=True)
class _Lens:
    width: int
    height: int
    focal_mm: float  # 35 mm equivalent; 0 if unknown
    calibration: tuple[float, ...]  # fx, fy, cx, cy from the middle, k1, k2, p1, p2, k3
    calibrated_width: float  # of the picture that the calibration is for


@dataclass(frozen=True)
class _Photo:
    path: Path
    orientation: int
    lens: _Lens
    sample: tuple[float, ...]  # in the order of Track's fields


def read_photos(path: Path, options: FlightOptions) -> Flight:
    notes: list[str] = []
    photos = _usable_photos(path, options, notes)
    photos.sort(key=lambda photo: (np.nan_to_num(photo.sample[0]), photo.path))
    track = Track(*np.array([photo.sample for photo in photos]).T)
    check_fine_enough(path, track, "use the drone's own files, unedited")
    is_dated = bool(np.isfinite(track.time_s).all())
    every_two_seconds = UNDATED_START_S + 2.0 * np.arange(len(photos))
    time_s = _spread_within_seconds(track.time_s) if is_dated else every_two_seconds
    track = override(replace(track, time_s=time_s), options)
    camera = _camera(photos[0].lens, options)
    require_complete(path, track, has_lens=camera is not None, needs_heading=True)
    assert camera is not None
    is_whole = np.isfinite(track.height_m + track.pitch_deg + track.heading_deg)
    _note_left_out(photos, is_whole, "no height, heading or gimbal angle", notes)
    photos = [photo for photo, whole in zip(photos, is_whole, strict=True) if whole]
    if not photos:
        raise InputError(f"no photo in {path} has all of DJI's data; use the drone's own files")

    def frames(samples: Iterable[int]) -> Iterator[tuple[int, LoadFrame]]:
        return ((sample, partial(_decode, photos[sample])) for sample in samples)

    return Flight(
        camera=camera,
        track=track[is_whole],
        frames=frames,
        is_video=False,
        takeoff_deg=None,
        notes=notes,
        clock_note=CLOCK_NOTE
        if is_dated
        else "Some photos have no date, so all were spaced 2 s apart and speeds mean nothing.",
    )


def _find_photos(path: Path) -> list[Path]:
    """A card keeps them in subfolders, beside hidden files and thumbnails."""
    if path.is_file():
        if path.suffix.lower() not in (".jpg", ".jpeg"):
            raise InputError(f"{path} is of no known kind; give a bag, a DJI video or DJI photos")
        return [path]
    found = (
        file
        for file in path.rglob("*.[jJ][pP]*[gG]")
        if file.is_file() and not any(part[0] == "." for part in file.relative_to(path).parts)
    )
    files = sorted(islice(found, MAX_PHOTOS + 1))
    if len(files) > MAX_PHOTOS:
        raise InputError(f"{path} is over the limit of {MAX_PHOTOS} photos; take a block at a time")
    if not files:
        video = next((file for file in path.iterdir() if is_video(file)), None)
        fix = f"name a video itself, such as {video}" if video else "name the flight's folder"
        raise InputError(f"{path} holds no JPEG photos; {fix}")
    return files


def _usable_photos(path: Path, options: FlightOptions, notes: list[str]) -> list[_Photo]:
    """Those with a position, from the camera that took the most."""
    photos, errors = [], []
    for file in _find_photos(path):
        try:
            photos.append(_read_header(file))
        except InputError as error:
            errors.append(error)
    if not photos:
        raise errors[0]
    if errors:
        notes.append(f"{len(errors)} of the photos cannot be read. The first: {errors[0]}.")
    is_placed = is_position(*np.array([photo.sample[1:3] for photo in photos]).T)
    if not is_placed.any():
        raise InputError(
            f"no photo in {path} has a GNSS position; copy the drone's own files from its card, "
            "as phone apps and messengers strip the data"
        )
    _note_left_out(photos, is_placed, "no position", notes)
    photos = [photo for photo, placed in zip(photos, is_placed, strict=True) if placed]
    counts = Counter(photo.lens for photo in photos)
    # A thermal or zoom camera takes as many photos as the wide one beside it.
    lens = max(counts, key=lambda one: (counts[one], one.width, -one.focal_mm))
    if lens.height > lens.width and options.heading_deg is None:
        raise InputError(
            f"the photos in {path} are upright, so their recorded heading does not apply; use the "
            "drone's own files, unrotated, or pass --heading-deg for the top of the picture"
        )
    is_same = np.array([photo.lens == lens for photo in photos])
    _note_left_out(photos, is_same, "another camera, size or zoom than the rest", notes)
    return [photo for photo in photos if photo.lens == lens]


def _note_left_out(photos: list[_Photo], is_kept: Array, fault: str, notes: list[str]) -> None:
    if not is_kept.all():
        first = photos[int(is_kept.argmin())].path.name
        notes.append(f"Left out for having {fault}: {(~is_kept).sum()} photos, from {first}.")


def _read_header(path: Path) -> _Photo:
    with open_image(path) as picture:
        exif, (width, height) = picture.getexif(), picture.size
        details, gps = exif.get_ifd(_EXIF_IFD), exif.get_ifd(_GPS_IFD)
        dji = _dji_fields(getattr(picture, "applist", []))
        orientation = orientation_of(picture)

    def first_of(*names: str) -> float:
        return next((_number(dji[name]) for name in names if name in dji), math.nan)

    latitude = first_of("GpsLatitude", "Latitude")
    longitude = first_of("GpsLongitude", "GpsLongtitude", "Longitude")
    if not abs(latitude) + abs(longitude) > 0:
        latitude, longitude = _degrees(gps, 1, "S"), _degrees(gps, 3, "W")
    sample = (
        _taken_at_s(details.get(_TAKEN_AT)),
        latitude,
        longitude,
        first_of("RelativeAltitude"),
        first_of("GimbalRollDegree"),
        first_of("GimbalPitchDegree"),
        first_of("GimbalYawDegree"),
    )
    focal_mm = float(np.nan_to_num(_number(details.get(_FOCAL_35MM))))
    calibrated_width = float(np.nan_to_num(2 * first_of("CalibratedOpticalCenterX"))) or width
    lens = _Lens(width, height, focal_mm, _calibration(dji), calibrated_width)
    return _Photo(path, orientation, lens, sample)


def _dji_fields(segments: list[tuple[str, bytes]]) -> dict[str, str]:
    """The drone writes XMP attributes; photo tools rewrite them as elements."""
    packet = next((data for _, data in segments if data.startswith(_XMP_MARK)), b"")
    try:
        root = ElementTree.fromstring(packet.removeprefix(_XMP_MARK).strip(b"\0 \r\n"))
    except ElementTree.ParseError:
        return {}
    return {
        name.removeprefix(_DJI): value
        for element in root.iter()
        for name, value in [(element.tag, element.text or ""), *element.attrib.items()]
        if name.startswith(_DJI)
    }


def _number(value: Any) -> float:
    try:
        return float(value) if math.isfinite(float(value)) else math.nan
    except (TypeError, ValueError):
        return math.nan


def _degrees(gps: dict[int, Any], reference_tag: int, negative: str) -> float:
    """EXIF keeps the hemisphere in one tag, and degrees, minutes and seconds in the next."""
    parts = gps.get(reference_tag + 1)
    if not isinstance(parts, tuple) or reference_tag not in gps:
        return math.nan
    degrees = sum(_number(part) / 60.0**place for place, part in enumerate(parts))
    return -degrees if str(gps[reference_tag]).startswith(negative) else degrees


def _taken_at_s(text: object) -> float:
    try:
        moment = datetime.strptime(str(text)[:19], "%Y:%m:%d %H:%M:%S")
    except ValueError:
        return math.nan
    return moment.replace(tzinfo=timezone.utc).timestamp()


def _calibration(dji: dict[str, str]) -> tuple[float, ...]:
    """The factory's, on mapping drones. It describes the photo only before dewarping."""
    terms = tuple(map(_number, dji.get("DewarpData", "").rpartition(";")[2].split(",")))
    is_raw = _number(dji.get("DewarpFlag", 0)) == 0
    if is_raw and len(terms) == 9 and math.isfinite(sum(terms)) and min(terms[:2]) > 0:
        return terms
    focal_px = _number(dji.get("CalibratedFocalLength"))
    return (focal_px, focal_px, 0, 0) if focal_px > 0 else ()


def _camera(lens: _Lens, options: FlightOptions) -> Camera | None:
    width, height = lens.width, lens.height
    if options.fov_deg is not None:
        focal_px = focal_px_from_fov(width, options.fov_deg)
    elif lens.calibration:
        fx, fy, right, down = (
            term * width / lens.calibrated_width for term in lens.calibration[:4]
        )
        centre_px = ((width - 1) / 2 + right, (height - 1) / 2 + down)
        return Camera(width, height, (fx, fy), centre_px, np.array(lens.calibration[4:]))
    elif lens.focal_mm > 0:
        focal_px = focal_px_from_35mm(width, height, lens.focal_mm)
    else:
        return None
    return Camera.pinhole(width, height, focal_px)


def _spread_within_seconds(time_s: Array) -> Array:
    """EXIF counts whole seconds, and a fast camera takes several photos in one."""
    _, first, which, count = np.unique(
        time_s, return_index=True, return_inverse=True, return_counts=True
    )
    return np.asarray(time_s + (np.arange(len(time_s)) - first[which]) / count[which])


def _decode(photo: _Photo, min_width: int) -> Image:
    """As the sensor saw it, since the gimbal angles take no account of a viewer's rotation."""
    undo = _UNDO_ORIENTATION.get(photo.orientation, photo.orientation)
    return turn_upright(read_image(photo.path, reduction(photo.lens.width, min_width)), undo)
