import struct
import zlib

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest

from canopy_spray.base.errors import InputError
from canopy_spray.recordings.images import image_size, list_images, read_image, write_image
from canopy_spray.segmentation.overlay import draw_overlay

NOISE = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_rotated_photo_is_read_as_a_viewer_shows_it(tmp_path, orientation, suffix):
    path = tmp_path / f"photo{suffix}"
    picture = PIL.Image.fromarray(NOISE[..., [0, 0, 0]])
    exif = picture.getexif()
    exif[0x0112] = orientation
    picture.info["exif"] = exif.tobytes()
    shown = np.asarray(PIL.ImageOps.exif_transpose(picture), int)
    picture.save(path, exif=exif, **({} if suffix == ".tif" else {"quality": 100}))
    assert np.abs(read_image(path) - shown).mean() < 2
    assert image_size(path) == (shown.shape[1], shown.shape[0])


def test_accents_and_upper_case_survive_and_hidden_files_are_passed_over(tmp_path):
    path = tmp_path / "olivar señal.PNG"
    write_image(path, NOISE)
    (tmp_path / "._olivar señal.PNG").write_bytes(b"\0")
    assert list_images([tmp_path, path]) == [path]
    assert np.array_equal(read_image(path), NOISE)
    assert read_image(path, reduce=2).shape == (24, 32, 3)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [12_000, 60_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    write_image(tmp_path / "huge.png", NOISE)
    small = (tmp_path / "huge.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    huge = small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]
    (tmp_path / "huge.png").write_bytes(huge)
    with pytest.raises(InputError, match="120 megapixels"):
        read_image(tmp_path / "huge.png")


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("kept", [0, 20, 1500])
def test_a_file_cut_short_is_refused_without_other_noise(tmp_path, capfd, suffix, kept):
    path = tmp_path / f"cut{suffix}"
    write_image(path, NOISE)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match="damaged"):
        read_image(path)
    assert not capfd.readouterr().err


def test_an_overlay_marks_only_the_canopy_of_a_smaller_mask():
    mask = np.zeros((12, 16), np.uint8)
    mask[:, 8:] = 255
    changed = (draw_overlay(NOISE, mask) != NOISE).any(axis=2)
    assert changed[:, 32:].all() and not changed[:, :32].any()
