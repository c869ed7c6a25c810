import csv
import json
import shutil

import cv2
import numpy as np
import pytest

from canopy_spray.cli.main import main
from canopy_spray.pruning.model import Verdict
from canopy_spray.pruning.shade import Features, Recipe
from canopy_spray.pruning_assessment import training
from canopy_spray.recordings.images import image_size, write_image
from shadow_boards import board_photo

RATES = {"t1": 0.2, "t2": 0.3, "t3": 0.35, "t4": 0.7, "t5": 0.75, "=t6": 0.85}


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def photograph(folder, rates, seed=0):
    folder.mkdir(parents=True)
    for number, rate in enumerate(rates):
        write_image(folder / f"{number}.jpg", board_photo(rate, seed + number)[0])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("pruning")
    for seed, (tree, rate) in enumerate(RATES.items()):
        photograph(root / "photos" / tree, [rate], seed)
    rows = [f"{tree.upper()};{1 if rate < 0.5 else -1}" for tree, rate in RATES.items()]
    labels = root / "labels.csv"
    labels.write_text("\n".join(["Tree;Label", *rows]), encoding="utf-8-sig")
    assert main(["pruning", "train", root / "photos", "--labels", labels, "--out", root / "m"]) == 0
    return root


def test_training_reports_three_classifiers_and_draws_the_plot(trained):
    accuracy = {row["classifier"]: row for row in rows_of(trained / "m/accuracy.csv")}
    assert list(accuracy) == ["linear SVM", "RBF SVM", "majority class"]
    assert float(accuracy["linear SVM"]["cross_validated_percent"]) > 90
    assert accuracy["majority class"]["cross_validated_percent"] == "50.0"
    trees = rows_of(trained / "m/trees.csv")
    assert [row["verdict"] for row in trees] == [row["label"] for row in trees]
    assert trees[0]["tree"] == "'=t6"
    assert image_size(trained / "m/plot.png") == (960, 720)


def test_a_tree_is_judged_on_the_mean_of_its_measurable_boards(trained, tmp_path, command):
    photos = tmp_path / "photos"
    photograph(photos / "dense", [0.9, 0.6])
    photograph(photos / "open", [0.25])
    photograph(photos / "lost", [])
    write_image(photos / "dense/feet.jpg", np.full((90, 120, 3), 60, np.uint8))
    (photos / "lost/torn.jpg").write_bytes(b"\xff\xd8")
    model, out = trained / "m/model.json", tmp_path / "out"
    assert "feet.jpg is left out" in command(
        "pruning", "assess", photos, "--model", model, "--out", out
    )
    dense, lost, airy = rows_of(out / "trees.csv")
    assert (dense["boards"], dense["verdict"], airy["verdict"]) == ("2", "bad", "good")
    assert float(dense["shadow_rate"]) == pytest.approx(0.75, abs=0.01)
    assert (lost["verdict"], lost["caution"]) == ("", "no board measured")
    assert len(list(out.glob("previews/*/*.jpg"))) == 3


def test_a_shaded_board_a_stripped_tree_and_a_heic_photo_are_named(trained, tmp_path, command):
    photos, out = tmp_path / "photos", tmp_path / "out"
    photograph(photos / "dense", [0.8])
    write_image(photos / "dense/shade.jpg", cv2.convertScaleAbs(board_photo(1)[0], alpha=2.2))
    photograph(photos / "phone", [])
    (photos / "phone/IMG_1.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    photograph(photos / "stripped", [0.07])
    said = command("pruning", "assess", photos, "--model", trained / "m/model.json", "--out", out)
    dense, phone, stripped = rows_of(out / "trees.csv")
    assert float(dense["shadow_rate"]) == pytest.approx(0.8, abs=0.01)
    assert (dense["verdict"], dense["caution"].split("; ")[-1]) == ("bad", "photos left out: 1")
    assert (phone["boards"], stripped["verdict"], stripped["margin"]) == ("0", "", "")
    assert stripped["caution"] == "unlike the training trees"
    notes = {row["photo"]: row["note"] for row in rows_of(out / "boards.csv")}
    for name, cause in (("shade.jpg", "cannot be told apart"), ("IMG_1.HEIC", "save a JPEG")):
        assert cause in notes[name]
        assert f"{name} is left out" in said


def test_photos_with_no_board_leave_no_output(tmp_path, refusal, command):
    photo, out = tmp_path / "sky.png", tmp_path / "out"
    write_image(photo, np.uint8([[[250, 20, 20]] + [[20, 20, 20]] * 3]))
    assert "--no-board" in refusal("pruning", "measure", photo, "--out", out)
    assert not out.exists()
    whole = ("pruning", "measure", photo, "--no-board", "--channel", "blue", "--out", out)
    assert " 0.75" in command(*whole)
    assert "not empty" in refusal(*whole)


def test_too_few_trees_are_refused(trained, tmp_path, refusal):
    photos = shutil.copytree(trained / "photos", tmp_path / "photos")
    shutil.rmtree(photos / "t1")
    options = "--labels", trained / "labels.csv", "--out", tmp_path / "out"
    assert "2 good and 3 bad" in refusal("pruning", "train", photos, *options)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format_version": 2}, "format 2"), ({"spans": [0, 1]}, "not a"), ({"recipe": 1}, "not a")],
)
def test_a_damaged_model_is_refused(trained, tmp_path, refusal, change, cause):
    model = tmp_path / "model.json"
    model.write_text(json.dumps(json.loads((trained / "m/model.json").read_text()) | change))
    options = "--model", model, "--out", tmp_path / "out"
    assert cause in refusal("pruning", "assess", trained / "photos", *options)


def test_the_stored_line_is_scikit_learns_svm():
    points = np.random.default_rng(0).uniform((0.3, 500), (0.7, 3000), (40, 2))
    is_good = points @ [1, 1e-4] < 0.7
    model = training.train(points, is_good, Recipe())
    plain = training.svm("linear").fit(points, is_good).decision_function(points)
    assert model.margins(points) == pytest.approx(plain)
    assert model.judge(Features(0.27, 400.0)).verdict == "good"
    for unlike in ((1.0, 1500.0), (0.07, 1500.0), (0.5, 4500.0)):
        assert model.judge(Features(*unlike)) == Verdict("", None, "unlike the training trees")


def test_random_labels_score_no_better_than_chance():
    random = np.random.default_rng(0)
    linear, _, majority = training.accuracies(random.random((60, 2)), random.random(60) < 0.5)
    assert linear.cross_validated - linear.spread < majority.cross_validated
