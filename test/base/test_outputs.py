"""A failed write leaves nothing under the result's name, and can be tried again."""

import errno
import os
from pathlib import Path

import numpy as np
import pytest

from canopy_spray.base.errors import InputError
from canopy_spray.base.outputs import new_file, new_folder, replace_file
from canopy_spray.base.tables import write_table
from canopy_spray.pruning.model import PruningModel
from canopy_spray.pruning.shade import Recipe
from canopy_spray.recordings.bags.messages import fix
from canopy_spray.recordings.bags.writer import BagWriter
from canopy_spray.recordings.images import write_image
from canopy_spray.segmentation.methods import load_segmenter
from canopy_spray.segmentation.model_file import save_model
from canopy_spray.segmentation.occk.channels import PAPER_CHOICE, save_choice
from full_disk import files_limited_to

MODEL = Path(__file__).parents[1] / "released/version_1/model.npz"


def write_bag(path):
    with BagWriter(path) as bag:
        bag.write("/fix", 1, fix(1, 41.0, 2.0))


WRITERS = {
    "model.npz": lambda path: save_model(load_segmenter(MODEL), path),
    "channels.yaml": lambda path: save_choice(PAPER_CHOICE, path),
    "pruning.json": PruningModel([0, 0], [1, 1], [1, 1], 0, Recipe()).save,
    "table.csv": lambda path: write_table(path, ["tree"], [[n] for n in range(99)]),
    "mask.png": lambda path: write_image(path, np.eye(99, dtype=np.uint8)),
    "bag": write_bag,
}


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def no_space(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_full_disk_leaves_no_file_and_names_the_result(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", no_space)
        with pytest.raises(OSError, match=r"No space.*model\.npz"):
            new_file(tmp_path / "model.npz", b"first")
    assert contents(tmp_path) == {}
    new_file(tmp_path / "model.npz", b"second")
    with pytest.raises(InputError, match="already exists"):
        new_file(tmp_path / "model.npz", b"third")
    assert contents(tmp_path) == {"model.npz": b"second"}


@pytest.mark.parametrize("name", WRITERS)
def test_no_writer_leaves_a_truncated_file_in_the_way_of_the_retry(tmp_path, name):
    with pytest.raises(OSError, match=name), files_limited_to(50):
        WRITERS[name](tmp_path / name)
    assert list(tmp_path.iterdir()) == []
    WRITERS[name](tmp_path / name)
    assert min(map(len, contents(tmp_path).values())) > 50


def test_a_failed_replacement_keeps_the_earlier_file(tmp_path, monkeypatch):
    replace_file(tmp_path / "mask.png", b"earlier")
    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(OSError, match="No space"):
        replace_file(tmp_path / "mask.png", b"later")
    assert contents(tmp_path) == {"mask.png": b"earlier"}


@pytest.mark.parametrize("existed", [False, True])
def test_ctrl_c_leaves_the_folder_as_it_was_for_the_retry(tmp_path, existed):
    out = tmp_path / "out"
    if existed:
        out.mkdir()
    with pytest.raises(KeyboardInterrupt), new_folder(out) as draft:
        (draft / "trees.csv").write_bytes(b"half")
        raise KeyboardInterrupt
    assert (out.exists(), contents(tmp_path)) == (existed, {})
    with new_folder(out) as draft:
        new_file(draft / "Rx" / "rate.tif", b"whole")
    assert contents(out) == {"Rx/rate.tif": b"whole"}


def test_what_a_killed_run_left_does_not_block_the_retry(tmp_path):
    killed = new_folder(tmp_path)
    (killed.__enter__() / "trees.csv").write_bytes(b"half")
    assert not (tmp_path / "trees.csv").exists()
    with new_folder(tmp_path) as draft:
        (draft / "trees.csv").write_bytes(b"whole")
    assert contents(tmp_path) == {"trees.csv": b"whole"}


def test_results_already_moved_are_taken_back_when_a_later_one_fails(tmp_path, monkeypatch):
    rename = Path.rename
    monkeypatch.setattr(Path, "rename", lambda a, b: no_space() if a.name == "b" else rename(a, b))
    with pytest.raises(OSError, match="No space"), new_folder(tmp_path) as draft:
        (draft / "a").write_bytes(b"1")
        (draft / "b").write_bytes(b"2")
    assert list(tmp_path.iterdir()) == []


def test_results_that_another_run_wrote_meanwhile_are_kept(tmp_path):
    with pytest.raises(InputError, match="not empty"), new_folder(tmp_path) as draft:
        (draft / "trees.csv").write_bytes(b"mine")
        (tmp_path / "trees.csv").write_bytes(b"theirs")
    assert contents(tmp_path) == {"trees.csv": b"theirs"}
