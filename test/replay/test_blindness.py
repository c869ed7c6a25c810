"""A fouled lens through the whole chain."""

from dataclasses import replace
from pathlib import Path

import cv2
import pytest

from canopy_spray.joblog.flow_log import read_log
from canopy_spray.recordings.bags.writer import BagWriter
from canopy_spray.recordings.recording import open_recording
from canopy_spray.simulation.fouling import COATS, Fouling

STORED = Path(__file__).parents[1] / "released/version_1"
CLEAN_FRAMES = 5


def fouled_bag(path, coat):
    frames, fouling = 0, None
    with open_recording(STORED / "bag") as old, BagWriter(path) as new:
        for topic, received_ns, message in old.messages(old.topics):
            frames += topic.endswith("compressed")
            if topic.endswith("compressed") and frames > CLEAN_FRAMES:
                image = cv2.imdecode(message.data, cv2.IMREAD_COLOR)
                fouling = fouling or Fouling(COATS[coat], "whole", image.shape[1::-1])
                message = replace(message, data=cv2.imencode(".jpg", fouling(image))[1].ravel())
            new.write(topic, received_ns, message)
    return path


@pytest.mark.parametrize("coat", ["grey", "mud", "haze"])
def test_a_fouled_lens_keeps_the_tree_that_was_seen_and_holds_for_the_rest(coat, command, tmp_path):
    bag, outs = fouled_bag(tmp_path / "bag", coat), [tmp_path / "first", tmp_path / "again"]
    for out in outs:
        command("replay", bag, "--config", STORED / "config.yaml", "--out", out)
    first, again = ((out / "flow.csv").read_text() for out in outs)
    assert first == again
    assert "camera_fouled" in first
    log = read_log(outs[0])
    well_after = log.stamp_s > log.stamp_s[0] + 1.2
    assert log.columns["flow_l_min"][well_after].max() > 0.5
