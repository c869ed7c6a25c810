"""A photo in a format that cannot be read is named by every command that lists its folder."""

import shutil
from pathlib import Path

import pytest

from canopy_spray.recordings.images import list_images

STORED = Path(__file__).parents[1] / "released/version_1"


@pytest.fixture
def labels(tmp_path):
    folder = shutil.copytree(STORED / "labels", tmp_path / "labels")
    (folder / "images/IMG_7.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    shutil.copy(folder / "masks/frame.png", folder / "masks/IMG_7.png")
    return folder


@pytest.mark.parametrize(
    ("name", "inside", "options"),
    [
        ("segment", "images", ("--method", "occ-k", "--view", "aerial")),
        ("label", "images", ()),
        ("teach", "", ("--view", "aerial")),
        ("evaluate", "", ("--model", STORED / "model.npz")),
        ("channels", "", ()),
    ],
)
def test_a_heic_photo_is_named(labels, tmp_path, refusal, name, inside, options):
    said = refusal(name, labels / inside, *options, "--out", tmp_path / "out.npz")
    assert "IMG_7.HEIC: photos of this format cannot be read" in said


def test_a_jpeg_beside_a_heic_or_raw_photo_stands_for_it(tmp_path):
    for name in ("a.HEIC", "A.jpg", "b.dng", "b.JPG", "c.jfif", "notes.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in list_images([tmp_path])] == ["A.jpg", "b.JPG", "c.jfif"]
