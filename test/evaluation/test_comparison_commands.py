import csv

import cv2
import numpy as np
import PIL.Image
import pytest

from canopy_spray import OccK
from canopy_spray.evaluation.error_sheet import FALSE_BGR, MISSED_BGR
from canopy_spray.recordings.images import read_image, write_image
from canopy_spray.segmentation.occk.channels import load_choice
from canopy_spray.segmentation.scores import Counts
from painted_groves import grove, labelled_folder

FRAMES = [grove(0), grove(1)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return labelled_folder(tmp_path_factory.mktemp("labelled"), FRAMES)


def scores_in(out):
    with (out / "scores.csv").open(encoding="utf-8") as file:
        return {row["method"]: row for row in csv.DictReader(file)}


def predictions(folder, change):
    folder.mkdir()
    for frame in FRAMES:
        write_image(folder / f"{frame.name}.png", change(frame.mask))
    return folder


def test_methods_and_baselines_share_one_table(folder, tmp_path, command):
    pytest.importorskip("pydensecrf", reason="the crf extra is not installed")
    methods = ["occ-k", "k-means", "gmm", "grabcut", "mahalanobis-crf"]
    options = [f"--method={method}" for method in methods]
    printed = command("evaluate", folder, *options, "--view", "aerial", "--out", tmp_path)
    rows = scores_in(tmp_path)
    assert list(rows) == methods
    for row in rows.values():
        assert float(row["f1"]) > 90
        assert row["f1"] in printed


def test_without_a_view_both_are_scored(folder, command):
    printed = command("evaluate", folder, "--method", "occ-k")
    assert "occ-k (aerial)" in printed
    assert "occ-k (side)" in printed


def test_a_model_scored_on_its_own_lesson_is_pointed_out(folder, tmp_path, command):
    pytest.importorskip("pydensecrf", reason="the crf extra is not installed")
    options = "--view", "aerial", "--method", "mahalanobis-crf"
    command("teach", folder, *options, "--out", tmp_path / "model.npz")
    assert "taught on 2 of these" in command("evaluate", folder, "--model", tmp_path / "model.npz")


def test_shifted_masks_get_their_exact_score_and_show_on_the_sheet(folder, tmp_path, command):
    masks = predictions(tmp_path / "net", lambda mask: np.roll(mask, 20, axis=1))
    command("evaluate", folder, "--masks", masks, "--out", tmp_path / "out")
    (row,) = scores_in(tmp_path / "out").values()
    expected = Counts.of(np.roll(FRAMES[0].mask, 20, axis=1), FRAMES[0].mask)
    assert (row["iou"], row["ms_per_frame"]) == (f"{expected.iou:.1f}", "")
    sheet = read_image(tmp_path / "out/errors.png")[30:]
    for colour in (FALSE_BGR, MISSED_BGR):
        assert (sheet == colour).all(axis=2).sum() > 3000


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda mask: mask // 255, id="0 and 1"),
        pytest.param(lambda mask: cv2.blur(mask, (5, 5)) // 2 + 64, id="probabilities"),
        pytest.param(lambda mask: np.dstack([0 * mask, 0 * mask, mask // 2]), id="red on black"),
        pytest.param(lambda mask: cv2.resize(mask, (240, 135)), id="half size"),
    ],
)
def test_masks_are_read_as_other_tools_save_them(folder, tmp_path, command, change):
    masks = predictions(tmp_path / "net", change)
    command("evaluate", folder, "--masks", masks, "--out", tmp_path / "out")
    assert float(scores_in(tmp_path / "out")[str(masks)]["f1"]) > 98


def test_a_palette_mask_with_a_coloured_background_is_read(folder, tmp_path, command):
    masks = predictions(tmp_path / "net", lambda mask: mask // 255)
    for path in masks.iterdir():
        with PIL.Image.open(path) as picture:
            picture.load()
            picture.putpalette([200, 200, 200, 0, 128, 0])
            picture.save(path)
    assert "100.0" in command("evaluate", folder, "--masks", masks)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda mask: mask // 255 + np.roll(mask, 9) // 255, "several classes"),
        (lambda mask: mask[:, :200], "not the shape"),
    ],
)
def test_ambiguous_masks_are_refused(folder, tmp_path, refusal, change, cause):
    masks = predictions(tmp_path / "net", change)
    assert cause in refusal("evaluate", folder, "--masks", masks, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_missing_mask_is_named(folder, tmp_path, refusal):
    masks = predictions(tmp_path / "net", np.copy)
    (masks / "frame1.png").unlink()
    assert "add frame1.png" in refusal("evaluate", folder, "--masks", masks)


def test_no_method_is_a_silent_default(folder, refusal):
    assert "--model FILE" in refusal("evaluate", folder)
    assert "did you mean k-means" in refusal("evaluate", folder, "--method", "kmeans")


def test_the_ranked_channels_drive_occk(folder, tmp_path, command, refusal):
    path = tmp_path / "channels.yaml"
    lines = command("channels", folder, "--out", path).splitlines()
    assert [len(line[19:].split()) for line in lines[:29]] == [10] * 29
    assert all(name in "".join(lines[29:]) for name in load_choice(path).channels)
    frame = grove(2)
    assert Counts.of(OccK(view="side", channels=path)(frame.image), frame.mask).f1 > 95
    assert "already exists" in refusal("channels", folder, "--out", path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("channels: [HSV.HS, HSV.H, YUV.U, YUV.YU, Lab.ba]", "unknown channel set Lab.ba"),
        ("channels: [HSV.HS, HSV.H]", "needs 5 values"),
        ("channels: [HSV.HS, hsv.hs, YUV.U, YUV.YU, Lab.ab]", "named twice"),
        ("channels: [HSV.HS, HSV.H, YUV.U, YUV.YU, Lab.ab]\nformat_version: 2", "upgrade"),
        ("[: oops", "not a channels file"),
    ],
)
def test_a_wrong_channels_file_is_refused(folder, tmp_path, refusal, text, cause):
    path = tmp_path / "channels.yaml"
    path.write_text(text)
    assert cause in refusal("evaluate", folder, "--method", "occ-k", "--channels", path)
