"""A fouled lens, one frame at a time."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from canopy_spray import OccK, load_segmenter
from canopy_spray.base.resizing import resize_labels, with_area
from canopy_spray.formats.labels.reader import read_labelled
from canopy_spray.recordings.images import list_images, read_image, write_image
from canopy_spray.segmentation.inspection import Inspector
from canopy_spray.segmentation.model_file import read_frames
from canopy_spray.segmentation.overlay import UNKNOWN_BGR
from canopy_spray.simulation.fouling import COATS, SHAPES, Fouling
from painted_groves import SOIL, grove, surface

STORED = Path(__file__).parents[1] / "released/version_1"
FRAME = read_image(STORED / "labels/images/frame.png")


def through(coat, shape, image, seed=0):
    """The frame as a JPEG, and where the coat is thick."""
    fouling = Fouling(COATS[coat], shape, image.shape[1::-1], seed)
    jpeg = cv2.imencode(".jpg", fouling(image), [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
    return cv2.imdecode(jpeg, cv2.IMREAD_COLOR), fouling.covered > 0.9


def share_in(grid, part):
    return resize_labels(grid.view(np.uint8), *part.shape[::-1])[part].mean()


def fouled_tiles(inspector, image):
    return inspector.inspect(image, image[..., 0]).fouled


@pytest.fixture(scope="module", params=["model", "crf", "occ-k"])
def segmenter(request):
    if request.param == "crf":
        pytest.importorskip("pydensecrf", reason="the crf extra is not installed")
    if request.param == "occ-k":
        return OccK(view="aerial")
    return load_segmenter(STORED / f"{request.param}.npz")


@pytest.mark.parametrize("coat", ["grey", "mud", "mist"])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_method_knows_a_fouled_lens_even_with_a_released_model(segmenter, coat, shape):
    image, covered = through(coat, shape, FRAME)
    segmentation = segmenter.segment(image)
    assert segmentation.doubt
    assert share_in(segmentation.unknown, covered) > 0.8


def test_a_splash_leaves_the_rest_of_the_frame_known(segmenter):
    image, covered = through("mud", "patch", FRAME)
    segmentation = segmenter.segment(image)
    assert (segmentation.doubt, segmentation.whole_doubt) == ("fouled", "")
    assert share_in(segmentation.unknown, ~covered) < 0.15
    assert not segmenter.segment(FRAME).unknown.any()


def test_a_released_model_learns_its_limits_from_the_frames_in_it():
    loaded = load_segmenter(STORED / "model.npz").inspector.arrays()
    taught = Inspector.teach(read_frames(STORED / "model.npz")[0], "aerial").arrays()
    assert all(np.array_equal(loaded[name], array) for name, array in taught.items())
    assert loaded["is_background"].any()


@pytest.mark.parametrize("sky_bgr", [(235, 190, 140), (255, 255, 255), (185, 180, 178)])
def test_sky_is_bare_but_the_same_colour_down_one_side_is_not(sky_bgr):
    inspector, image = Inspector.teach([], "side"), grove().image
    image[:120] = sky_bgr
    assert not fouled_tiles(inspector, image).any()
    image[:, :200] = sky_bgr
    assert fouled_tiles(inspector, image)[:, :20].all()


def test_smooth_soil_passes_once_it_has_been_taught():
    frame = grove()
    smooth = cv2.copyTo(frame.image, frame.mask, surface(SOIL, 0.004))
    assert fouled_tiles(Inspector.teach([frame], "aerial"), smooth).any()
    assert not fouled_tiles(
        Inspector.teach([frame.on(smooth)], "aerial"), smooth[::-1].copy()
    ).any()


def test_a_real_drive_is_trusted_when_clean_and_doubted_when_fouled(shared_data):
    inspector = Inspector.teach(read_labelled(shared_data / "sites/side/s3cav/teach"), "side")
    images = [read_image(path) for path in list_images([shared_data / "drive-by/images"])]
    assert not any(fouled_tiles(inspector, image).any() for image in images)
    for number, image in enumerate(images[::5]):
        coat, shape = ("grey", "mud", "mist")[number % 3], SHAPES[number % 4]
        fouled, covered = through(coat, shape, with_area(image, 150_000), number)
        assert share_in(fouled_tiles(inspector, fouled), covered) > 0.5, (coat, shape)


def test_segment_names_a_fouled_part_and_hatches_it(command, tmp_path):
    image = FRAME.copy()
    height, width = image.shape[:2]
    image[: height // 2, : width // 3] = COATS["mud"].bgr
    write_image(tmp_path / "muddy.png", image)
    out = tmp_path / "out"
    printed = command(
        "segment", tmp_path / "muddy.png", "--model", STORED / "model.npz", "--out", out
    )
    assert "muddy.png is doubted (fouled)" in printed
    assert "top left" in printed
    overlay = read_image(out / "overlays/muddy.jpg").astype(int)
    is_amber = abs(overlay - UNKNOWN_BGR).sum(axis=2) < 220
    assert is_amber[: height // 2, : width // 3].mean() > 0.08
    assert is_amber[:, width // 2 :].mean() < 0.02
