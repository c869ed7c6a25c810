import csv
import hashlib
import json
import multiprocessing
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml

from canopy_spray.cli.main import main
from canopy_spray.config import load_config
from canopy_spray.geometry import rotations
from canopy_spray.joblog.flow_log import read_log
from canopy_spray.messages import reading
from canopy_spray.recordings.bags.messages import message_type
from canopy_spray.recordings.bags.writer import BagWriter
from canopy_spray.recordings.image_messages import decode_image
from canopy_spray.recordings.recording import open_recording
from canopy_spray.replay.results import replay_recording
from canopy_spray.simulation.files import simulate
from canopy_spray.simulation.scenario import make_scenario
from canopy_spray.simulation.truth import score_log
from canopy_spray.teaching.picking import pick_frames
from rewritten_bags import FRAMES, AsVideo, as_dji, as_gnss, as_mavros, configured, link, rewrite


def replayed(vehicle, folder):
    job = simulate(make_scenario(vehicle, duration_s=6, frame_width_px=320), folder / "job")
    job.teach()
    assert (
        main(["replay", job.bag, "--config", job.config, "--out", folder / "out", "--bag-out"]) == 0
    )
    return job, folder / "out"


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    return replayed("drone", tmp_path_factory.mktemp("flight"))


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    return replayed("ground", tmp_path_factory.mktemp("drive"))


def flow(folder):
    return read_log(folder).columns["flow_l_min"]


def agreement(first, second):
    """The share of their liquid that two replays have in common."""
    first, second = flow(first)[-250:], flow(second)[-250:]
    return np.minimum(first, second).sum() / np.maximum(first, second).sum()


@pytest.mark.parametrize("which", ["flight", "drive"])
def test_spray_lands_on_the_simulated_trees(which, request):
    job, out = request.getfixturevalue(which)
    score = score_log(job.scenario, out)
    assert score.canopy_hit_percent > 90
    assert score.liquid_on_canopy_percent > score.blanket_on_canopy_percent + 20
    assert json.loads((out / "log.json").read_text())["simulated"]
    assert (out / "report.html").stat().st_size > 10_000
    assert json.loads((out / "summary.json").read_text())["complete"] is True


def test_the_log_holds_each_cameras_settings_and_model(drive):
    job, out = drive
    camera = json.loads((out / "log.json").read_text())["cameras"]["side_canopy_right"]
    digest = hashlib.sha256(job.model.read_bytes()).hexdigest()
    assert camera["model"] == {"name": "model.npz", "sha256": digest}
    assert camera["parameters"]["camera.rpy_deg"] == [0, 0, -90]


def test_a_replay_that_runs_dry_leads_with_what_it_missed(flight, tmp_path, command):
    job, _ = flight
    options = configured(job, tmp_path / "config.yaml", spray_control={"job.tank_l": 0.1})
    first, second = command("replay", job.bag, *options, "--out", tmp_path / "out").splitlines()[:2]
    assert first.startswith("Incomplete") and "tank_empty" in second
    assert json.loads((tmp_path / "out/missed.geojson").read_text())["features"]


def test_crowns_are_listed_near_the_true_trees(flight):
    job, out = flight
    with (out / "crowns.csv").open() as file:
        found_m = [complex(float(row["x_m"]), float(row["y_m"])) for row in csv.DictReader(file)]
    true_m = np.array([complex(*tree.position_m[:2]) for tree in job.scenario.trees])
    assert np.median([abs(true_m - one).min() for one in found_m]) < 0.7


def test_the_bag_out_holds_masks_cells_and_flow(flight):
    with open_recording(flight[1] / "bag") as bag:
        assert set(bag.topics) == {"/canopy/mask", "/canopy/cells", "/spray/flow"}
        flows = [one.message.velocity for one in bag.messages(["/spray/flow"])]
        *_, cells = bag.messages(["/canopy/cells"])
    assert np.array(flows) == pytest.approx(flow(flight[1]), abs=2e-4)
    assert reading.read_cells(cells.message)["cover"].max() == 1


def test_renamed_topics_are_found_by_type_and_give_the_same_bytes(flight, tmp_path, command):
    job, out = flight
    bag = rewrite(job.bag, tmp_path / "bag", lambda topic, one: [(f"/x{topic}_2", one)])
    command("replay", bag, "--config", job.config, "--out", tmp_path / "out")
    assert (tmp_path / "out/flow.csv").read_bytes() == (out / "flow.csv").read_bytes()


def test_a_bag_cut_short_gives_the_same_rows_up_to_the_cut(flight, tmp_path, command):
    job, out = flight
    (whole,) = job.bag.glob("*.mcap")
    (tmp_path / "cut.mcap").write_bytes(whole.read_bytes()[: whole.stat().st_size * 2 // 3])
    command("replay", tmp_path / "cut.mcap", "--config", job.config, "--out", tmp_path / "out")
    assert flow(tmp_path / "out").any()
    assert (out / "flow.csv").read_bytes().startswith((tmp_path / "out/flow.csv").read_bytes())


@pytest.mark.parametrize("encoding", ["rgba8", "bayer_rggb8"])
def test_raw_frames_with_padded_rows_give_the_same_flow(flight, tmp_path, command, encoding):
    def raw(topic, message):
        if topic != FRAMES:
            return [(topic, message)]
        pixels = cv2.cvtColor(decode_image(message), cv2.COLOR_BGR2RGBA)
        height, width = pixels.shape[:2]
        if encoding != "rgba8":
            down, across = np.indices((height, width))
            pixels = pixels[down, across, down % 2 + across % 2]
        rows = np.pad(pixels.reshape(height, -1), ((0, 0), (0, 12)))
        fields = (message.header, height, width, encoding, 0, rows.shape[1], rows.ravel())
        return [("/camera/image_raw", message_type(reading.IMAGE)(*fields))]

    job, out = flight
    command(
        "replay",
        rewrite(job.bag, tmp_path / "bag", raw),
        "--config",
        job.config,
        "--out",
        tmp_path / "out",
    )
    assert agreement(out, tmp_path / "out") > (0.999 if encoding == "rgba8" else 0.85)


@pytest.mark.parametrize(
    ("preset", "which", "convert"),
    [("mavros", "flight", as_mavros), ("dji", "flight", as_dji), ("gnss", "drive", as_gnss)],
)
def test_a_vehicle_preset_applies_in_replay(request, tmp_path, command, preset, which, convert):
    job, out = request.getfixturevalue(which)
    changes = {"vehicle_odometry": {"preset": preset}}
    if preset == "dji":
        lens = job.scenario.cameras[0].camera
        changes["aerial_canopy"] = {
            "camera.size_px": [lens.width, lens.height],
            "camera.focal_px": list(map(float, lens.focal_px)),
            "camera.distortion": lens.distortion.tolist(),
            "topics.gimbal": "",
        }
    options = configured(job, tmp_path / "config.yaml", **changes)
    command(
        "replay", rewrite(job.bag, tmp_path / "bag", convert), *options, "--out", tmp_path / "out"
    )
    assert agreement(out, tmp_path / "out") > 0.85


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda topic, one: [] if topic == FRAMES else [(topic, one)], "no camera"),
        (lambda topic, one: [] if topic == "/odom" else [(topic, one)], "no odometry"),
        (lambda topic, one: [] if "info" in topic else [(topic, one)], "camera.size_px"),
        (
            lambda topic, one: [("/a", one), ("/b", one)] if topic == "/odom" else [(topic, one)],
            "one of /a, /b",
        ),
    ],
)
def test_a_bag_without_an_input_is_refused_before_anything_is_written(
    flight, tmp_path, refusal, change, words
):
    job, _ = flight
    bag = rewrite(job.bag, tmp_path / "bag", change)
    assert words in refusal("replay", bag, "--config", job.config, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_colourless_camera_is_an_error_and_not_an_empty_orchard(flight, tmp_path, refusal):
    def grey(topic, message):
        if topic == FRAMES:
            jpeg = cv2.imencode(".jpg", decode_image(message)[..., 1])[1].ravel()
            message = replace(message, format="mono8; jpeg compressed ", data=jpeg)
        return [(topic, message)]

    job, _ = flight
    bag = rewrite(job.bag, tmp_path / "bag", grey)
    assert "colour" in refusal("replay", bag, "--config", job.config, "--out", tmp_path / "out")


def test_earlier_results_are_kept(flight, tmp_path, refusal):
    job, out = flight
    shutil.copy(out / "flow.csv", tmp_path)
    for words in (["replay", job.bag], ["run"]):
        assert "not empty" in refusal(*words, "--config", job.config, "--out", tmp_path)


def test_a_recorders_clock_that_jumps_years_does_not_fill_the_disk(flight, tmp_path, command):
    job, out = flight
    with open_recording(job.bag) as old, BagWriter(tmp_path / "bag") as new:
        for number, (topic, received_ns, message) in enumerate(old.messages(old.topics)):
            new.write(topic, received_ns if number > 20 else received_ns - 10**18, message)
    command("replay", tmp_path / "bag", "--config", job.config, "--out", tmp_path / "out")
    assert agreement(out, tmp_path / "out") > 0.9
    assert len(flow(tmp_path / "out")) < 500


def test_a_replay_in_a_pool_of_the_callers_own_gives_the_same_bytes(flight, tmp_path):
    job, out = flight
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(replay_recording, (job.bag, load_config(job.config), tmp_path / "out"))
    assert (tmp_path / "out/flow.csv").read_bytes() == (out / "flow.csv").read_bytes()


@pytest.mark.parametrize(
    "video", [("libx264", "foxglove"), ("libx265", "ffmpeg", {"x265-params": "log-level=none"})]
)
def test_a_bag_of_video_replays_and_is_labelled_as_one_of_pictures(
    flight, command, tmp_path, video
):
    job, out = flight
    bag = rewrite(job.bag, tmp_path / "bag", AsVideo(*video))
    command("replay", bag, "--config", job.config, "--out", tmp_path / "out")
    assert agreement(out, tmp_path / "out") > 0.9
    pick_frames(bag, tmp_path / "frames", 3)
    assert len(list((tmp_path / "frames").iterdir())) == 3


@pytest.mark.parametrize(
    ("changes", "first"), [({"lost": range(3)}, 10), ({"options": {"tune": "film", "bf": "2"}}, 0)]
)
def test_each_frame_of_a_video_keeps_its_own_stamp_and_colours(flight, tmp_path, changes, first):
    """Where recording starts between key frames, and where frames are sent out of order."""

    def frames(path, topic):
        with open_recording(path) as bag:
            return {reading.stamp_s(one): decode_image(one) for *_, one in bag.messages([topic])}

    bag = rewrite(flight[0].bag, tmp_path / "bag", AsVideo("libx264", "ffmpeg", **changes))
    given, decoded = frames(flight[0].bag, FRAMES), frames(bag, "/camera/image_raw/ffmpeg")
    assert len(decoded) > 10 and [*decoded] == [*given][first : first + len(decoded)]
    assert max(cv2.absdiff(given[at], image).mean() for at, image in decoded.items()) < 5


def as_pose(topic, message):
    if topic != "/odom":
        return [(topic, message)]
    pose = message_type("geometry_msgs/msg/PoseStamped")(message.header, message.pose.pose)
    return [("/slam/pose", pose), ("/goal_pose", pose)]


def as_tf(topic, message):
    if topic != "/odom":
        return [(topic, message)]
    pose, header, below_m = reading.read_pose(message), message.header, np.array([0, 0, 0.3])
    foot_m = pose.position_m - pose.rotation @ below_m
    links = {
        "/tf_static": [link(header, "base_footprint", "base_link", below_m, np.eye(3))],
        "/tf": [
            link(header, "map", "odom", [500, 0, 9], np.eye(3)),
            link(header, "odom", "base_footprint", foot_m, pose.rotation),
        ],
    }
    return [(name, ("tf2_msgs/msg/TFMessage", one)) for name, one in links.items()]


@pytest.mark.parametrize("change", [as_pose, as_tf])
def test_poses_without_a_twist_stand_in_for_odometry(flight, command, tmp_path, change):
    job, out = flight
    bag = rewrite(job.bag, tmp_path / "bag", change)
    command("replay", bag, "--config", job.config, "--out", tmp_path / "out")
    assert agreement(out, tmp_path / "out") > 0.95


@pytest.mark.parametrize("which", ["flight", "drive"])
@pytest.mark.parametrize("frame", ["{}_link", "{}_optical_frame"])
def test_mounts_come_from_tf_static(which, frame, request, command, refusal, tmp_path):
    job, out = request.getfixturevalue(which)
    sections, mounts = yaml.safe_load(job.config.read_text()), {}
    for name in load_config(job.config).cameras:
        camera = sections[f"/**/{name}"]["ros__parameters"]["camera"]
        mounts[name] = camera.pop("position_m"), rotations.from_rpy_deg(camera.pop("rpy_deg"))
        camera["frame"] = frame.format(name)
    (tmp_path / "tf.yaml").write_text(yaml.safe_dump(sections))
    optical = rotations.from_rpy_deg([-90, 0, -90])

    def with_mounts(topic, message):
        links = []
        while topic == "/odom" and mounts:
            name, mount = mounts.popitem()
            links.append(link(message.header, "base_link", f"{name}_link", *mount))
            links.append(
                link(message.header, f"{name}_link", f"{name}_optical_frame", [0, 0, 0], optical)
            )
        return [
            (topic, message),
            *[("/tf_static", ("tf2_msgs/msg/TFMessage", links))] * bool(links),
        ]

    words = ["--config", tmp_path / "tf.yaml", "--model", job.model, "--out", tmp_path / "out"]
    assert "/tf_static does not link base_link to" in refusal("replay", job.bag, *words)
    command("replay", rewrite(job.bag, tmp_path / "bag", with_mounts), *words)
    assert agreement(out, tmp_path / "out") > 0.99
