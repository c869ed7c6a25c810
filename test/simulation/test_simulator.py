from dataclasses import replace

import cv2
import numpy as np
import pytest

from canopy_spray.formats.labels.reader import read_labelled
from canopy_spray.geometry.camera import Camera, PlacedCamera
from canopy_spray.geometry.rotations import from_quaternion, from_rpy
from canopy_spray.recordings.recording import open_recording
from canopy_spray.simulation.files import simulate
from canopy_spray.simulation.orchard import Planting, plant
from canopy_spray.simulation.renderer import NO_TREE, Renderer
from canopy_spray.simulation.route import STEP_S
from canopy_spray.simulation.scenario import VEHICLES, make_scenario
from canopy_spray.simulation.truth import canopy_share, score


@pytest.fixture(scope="module", params=VEHICLES)
def scenario(request):
    return make_scenario(request.param, frame_width_px=160)


@pytest.fixture(scope="module")
def renderer(scenario):
    return Renderer(scenario.trees)


def test_rendered_crowns_are_the_ones_that_the_score_counts(scenario, renderer):
    for step in range(200, len(scenario.route), 450):
        placed = scenario.place(scenario.cameras[0], step)
        picture = renderer.render(placed)
        rows, columns = np.mgrid[: placed.camera.height : 3, : placed.camera.width : 3]
        rays = placed.camera.rays(np.c_[columns.ravel(), rows.ravel()]) @ placed.axes.T
        origins_m = np.broadcast_to(placed.position_m, rays.shape)
        reach_m = np.array([tree.distance_m(origins_m, rays) for tree in scenario.trees])
        expected = np.where(np.isfinite(reach_m.min(axis=0)), reach_m.argmin(axis=0), NO_TREE)
        shown = picture.tree_index[::3, ::3].ravel()
        assert np.mean(shown == expected) > 0.995  # trunks hide a little
        on_crown = (shown == expected) & (shown != NO_TREE)
        depth_m = picture.depth_m[::3, ::3].ravel()
        np.testing.assert_allclose(depth_m[on_crown], reach_m.min(axis=0)[on_crown], atol=0.02)


def test_a_crown_seen_from_far_above_has_its_stated_area():
    (tree,) = plant(Planting(rows=1, trees_per_row=1))
    camera = Camera(200, 200, (4000, 4000), (99.5, 99.5))
    above = PlacedCamera(camera, np.r_[tree.position_m, 102], from_rpy(0, np.pi / 2, 0))
    pixels = np.count_nonzero(Renderer([tree]).render(above).tree_index == 0)
    assert pixels * (100 / 4000) ** 2 == pytest.approx(tree.area_m2, rel=0.02)


def test_greenness_does_not_tell_crowns_from_grass(scenario, renderer):
    crowns, grass = [], []
    for step in range(200, len(scenario.route), 200):
        picture = renderer.render(scenario.place(scenario.cameras[0], step))
        blue, green, red = cv2.split(picture.image.astype(np.float32) + 1)
        greenness = (2 * green - red - blue) / (red + green + blue)
        on_crown = picture.tree_index != NO_TREE
        crowns.extend(greenness[on_crown])
        grass.extend(greenness[~on_crown & (picture.depth_m < 20)])
    assert np.percentile(grass, 20) < np.median(crowns) < np.percentile(grass, 80)


def test_the_bags_twist_leads_to_its_poses_and_its_frames_come_late(tmp_path):
    job = simulate(make_scenario("drone", duration_s=12, frame_width_px=64), tmp_path)
    with open_recording(job.bag) as bag:
        assert {topic.name: topic.count for topic in bag.topics.values()} == {
            "/odom": 600,
            "/fix": 120,
            "/camera/camera_info": 12,
            "/camera/image_raw/compressed": 120,
        }
        odometry = [received.message for received in bag.messages(["/odom"])]
        frame = next(bag.messages(["/camera/image_raw/compressed"]))
    stamp = frame.message.header.stamp
    assert frame.received_ns - (stamp.sec * 10**9 + stamp.nanosec) > 40e6

    def xyz(vector):
        return np.array([vector.x, vector.y, vector.z])

    position_m = xyz(odometry[0].pose.pose.position)
    for message in odometry[:-1]:
        turn = message.pose.pose.orientation
        position_m += from_quaternion(*xyz(turn), turn.w) @ xyz(message.twist.twist.linear) * 0.02
    assert position_m[1] > 2  # well into the turn
    np.testing.assert_allclose(position_m, xyz(odometry[-1].pose.pose.position), atol=0.06)
    for written, frame in zip(read_labelled(job.teaching_folder), job.teaching_frames, strict=True):
        np.testing.assert_array_equal(written.mask, frame.mask)


@pytest.fixture(scope="module")
def perfect(scenario):
    """Commands at every step that open over canopy, with no allowance for lag."""
    shares = np.column_stack([canopy_share(scenario, nozzle) for nozzle in scenario.nozzles])
    speed_m_s = np.linalg.norm(np.diff(scenario.route.position_m, axis=0), axis=1).max() / STEP_S
    full_l_min = scenario.litres_per_ha / 10_000 * scenario.band_m * speed_m_s * 60
    return np.arange(len(shares)) * STEP_S - 1e-6, (shares > 0) * full_l_min


def test_commands_that_lead_by_the_lag_hit_everything(scenario, perfect):
    issued_s, flow_l_min = perfect
    even = replace(scenario, open_lag_s=0.3, close_lag_s=0.3)
    timely, late = score(even, issued_s - 0.3, flow_l_min), score(even, issued_s, flow_l_min)
    assert timely.canopy_hit_percent == pytest.approx(100)
    assert timely.liquid_on_canopy_percent > 80
    assert late.canopy_hit_percent < 85
    assert late.liquid_on_canopy_percent < timely.liquid_on_canopy_percent - 10


def test_each_lag_moves_its_own_edge(scenario):
    issued_s, pulse = np.array([1.0, 2.0]), np.outer([6, 0], np.ones(len(scenario.nozzles)))
    for open_s, close_s in ((0.4, 0.1), (0.1, 0.4)):
        lagged = replace(scenario, open_lag_s=open_s, close_lag_s=close_s)
        litres = score(lagged, issued_s, pulse).litres / len(scenario.nozzles)
        assert litres == pytest.approx(0.1 * (1 - open_s + close_s), abs=0.002)


def test_a_blanket_hits_all_and_wastes_much_and_a_trickle_hits_nothing(scenario, perfect):
    always = np.full((1, len(scenario.nozzles)), perfect[1].max())
    blanket = score(scenario, np.array([-1.0]), always)
    assert blanket.canopy_hit_percent == pytest.approx(100)
    assert blanket.liquid_on_canopy_percent < 40
    assert score(scenario, np.array([-1.0]), always * 0.3).canopy_hit_percent == 0
    assert score(scenario, np.zeros(0), always[:0]).litres == 0
