import re
import subprocess
import sys

import cv2
import numpy as np
import PIL.Image
import pytest

from canopy_spray.base.errors import InputError
from canopy_spray.geometry import rotations
from canopy_spray.recordings import video
from canopy_spray.recordings.bags.messages import stock_types
from canopy_spray.recordings.dji.flight import FlightOptions
from canopy_spray.recordings.dji.reader import read_flight
from canopy_spray.recordings.recording import open_recording
from survey_flights import PaintedOrchard, Station, write_photo, write_photos, write_video

NOSE_DOWN = FlightOptions(gimbal_pitch_deg=-90)
HERE = Station(3 + 4j, 20, 30)
NOISE = np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8)


@pytest.fixture(scope="module")
def orchard():
    return PaintedOrchard(rows=3, per_row=7, pixel_m=0.08)


def there_and_back(heading_out_deg, heading_back_deg):
    """East and then west at 4 m/s, ten frames a second."""
    out = [Station(0.4 * step + 3j, 20, heading_out_deg) for step in range(50)]
    return out + [Station(20 - 0.4 * step + 3j, 20, heading_back_deg) for step in range(50)]


@pytest.fixture(scope="module")
def film(orchard, tmp_path_factory):
    """It flies east with its nose to the north."""
    path = tmp_path_factory.mktemp("film") / "vol été.MP4"
    return write_video(path, orchard.view, there_and_back(0, 0)[:50])


def edited(film, folder, edit):
    copy = folder / film.name
    copy.write_bytes(film.read_bytes())
    copy.with_suffix(".srt").write_text(edit(film.with_suffix(".SRT").read_text()))
    return copy


@pytest.mark.parametrize("headings_deg", [(90, -90), (-90, 90), (20, 20)])
def test_a_missing_heading_comes_from_the_picture_and_not_the_course(
    orchard, tmp_path, headings_deg
):
    path = write_video(
        tmp_path / "a.mp4", orchard.view, there_and_back(*headings_deg), gimbal=False
    )
    flight = read_flight(path, NOSE_DOWN)
    assert flight.track.heading_deg[[10, -10]] == pytest.approx(headings_deg, abs=3)
    assert any("no heading" in note for note in flight.notes)


def test_a_heading_that_the_picture_cannot_give_is_asked_for(tmp_path):
    blank = np.full((270, 480, 3), 90, np.uint8)
    path = write_video(tmp_path / "a.mp4", lambda _: blank, there_and_back(0, 0), gimbal=False)
    with pytest.raises(InputError, match="--heading-from-course-deg"):
        read_flight(path, NOSE_DOWN)


def test_everything_missing_is_named_at_once_and_the_options_then_serve(film, tmp_path):
    path = edited(film, tmp_path, lambda text: re.sub(r"\[(rel_alt|gb_|focal)[^]]*]", "", text))
    with pytest.raises(InputError, match=r"--flight-height-m.*--gimbal-pitch-deg.*--fov-deg"):
        read_flight(path, FlightOptions())
    flight = read_flight(path, FlightOptions(flight_height_m=20, gimbal_pitch_deg=-90, fov_deg=90))
    assert flight.camera.focal_px[0] == pytest.approx(240)
    assert set(flight.track.height_m) == {20}


def test_frames_flown_without_a_fix_are_left_out(film, tmp_path):
    def lose_fix(text):
        cues = text.split("\n\n")
        cues[10:40] = [re.sub(r"itude: [\d.]+", "itude: 0.000000", cue) for cue in cues[10:40]]
        return "\n\n".join(cues)

    flight = read_flight(edited(film, tmp_path, lose_fix), FlightOptions())
    assert 20 <= len(flight.track.time_s) <= 22
    assert any("no position" in note for note in flight.notes)


def test_a_video_without_its_subtitles_says_how_to_get_them(film, tmp_path):
    (tmp_path / "alone.mp4").write_bytes(film.read_bytes())
    with pytest.raises(InputError, match="switch on video subtitles"):
        read_flight(tmp_path / "alone.mp4", FlightOptions())


def test_a_video_that_was_never_finished_is_refused_without_decoder_chatter(film, tmp_path):
    path = edited(film, tmp_path, str)
    path.write_bytes(path.read_bytes()[:5000])
    # FFmpeg's log level is set once a process, and this one has already written a video.
    words = ["survey", path, "--method", "occ-k", "--out", tmp_path / "out"]
    run = subprocess.run([sys.executable, "-m", "canopy_spray", *words], capture_output=True)
    *chatter, line = run.stderr.splitlines()
    assert b"never finished" in line
    assert not chatter or cv2.__version__.startswith("4.5.")  # which cannot quieten FFmpeg


def test_a_video_past_the_limit_is_refused(film, monkeypatch):
    monkeypatch.setattr(video, "MAX_DURATION_S", 4)
    with pytest.raises(InputError, match="over the limit"):
        video.Video(film)


def test_seeking_gives_the_frames_that_reading_through_does(film):
    clip = video.Video(film)
    in_order = dict(clip.frames(range(50)))
    for index, image in clip.frames([40, 7, 8, 30]):
        assert np.array_equal(image, in_order[index])
    assert [index for index, _ in clip.spread(3)] == [0, 24, 49]


def test_a_video_replays_with_steady_odometry_in_the_body_frame(film):
    with open_recording(film) as recording:
        received = list(recording.messages(recording.topics))
    for topic in recording.topics.values():
        ours = [one.message for one in received if one.topic == topic.name]
        assert len(ours) == topic.count
        assert stock_types().serialize_cdr(ours[0], topic.type)
    stamps_ns = [one.received_ns for one in received]
    assert stamps_ns == sorted(stamps_ns)
    assert (stamps_ns[0], stamps_ns[-1]) == (recording.start_ns, recording.end_ns)
    odometry = [one for one in received if one.topic == "/odom"]
    assert set(np.diff([one.received_ns for one in odometry])) == {50_000_000}
    for one in odometry:
        velocity = one.message.twist.twist.linear
        assert (velocity.x, velocity.y) == pytest.approx((0, -4), abs=0.3)
    gimbal = next(one.message.vector for one in received if one.topic == "/gimbal")
    assert (gimbal.y, gimbal.z) == pytest.approx((np.pi / 2, np.pi / 2))


def test_photos_replay_with_no_odometry_across_a_battery_change(tmp_path):
    for index, second in enumerate([0, 2, 2, 600, 602]):
        write_photo(tmp_path / f"{index}.JPG", NOISE, Station(5.0 * index, 20, 90), second=second)
    with open_recording(tmp_path) as recording:
        stamps_s = np.array([one.received_ns for one in recording.messages(["/odom"])]) / 1e9
        assert len(list(recording.messages(["/camera/image_raw"]))) == 5
    assert (np.diff(stamps_s) > 0.051).sum() == 1
    assert np.diff(stamps_s).max() > 590


def test_a_half_turn_of_roll_at_nadir_is_the_same_view(tmp_path):
    write_photo(tmp_path / "a.jpg", NOISE, HERE)
    write_photo(tmp_path / "b.jpg", NOISE, HERE, GimbalRollDegree=180, GimbalYawDegree=-150)
    first, second = read_flight(tmp_path, FlightOptions()).track.rpy_rad
    assert rotations.from_rpy(*first) == pytest.approx(rotations.from_rpy(*second), abs=1e-9)


@pytest.mark.parametrize("orientation", [3, 6, 8])
def test_a_photo_turned_in_a_viewer_is_read_as_the_sensor_saw_it(tmp_path, orientation):
    write_photo(tmp_path / "a.jpg", NOISE, HERE)
    write_photo(tmp_path / "b.jpg", NOISE, HERE, orientation=orientation)
    plain, turned = (load(64) for _, load in read_flight(tmp_path, FlightOptions()).frames([0, 1]))
    assert np.array_equal(plain, turned)


def test_a_factory_calibration_is_used_only_for_photos_that_were_not_dewarped(tmp_path):
    dewarp = " 2018-09-04;80,81,2,-2,-0.1,0.01,0,0,0"
    cameras = []
    for flag in (0, 1):
        fields = {"DewarpData": dewarp, "DewarpFlag": flag, "CalibratedOpticalCenterX": 64}
        write_photo(tmp_path / "a.jpg", NOISE, HERE, CalibratedFocalLength=78, **fields)
        cameras.append(read_flight(tmp_path, FlightOptions()).camera)
    assert (cameras[0].focal_px, cameras[0].centre_px) == ((40, 40.5), (32.5, 22.5))
    assert cameras[0].distortion[0] == -0.1
    assert cameras[1].focal_px == (39, 39)
    assert not cameras[1].distortion.any()


def test_a_whole_card_is_read_and_its_strays_are_counted(orchard, tmp_path):
    media = write_photos(tmp_path / "DCIM/100MEDIA", orchard.view, there_and_back(0, 0)[:3])
    (media / "._DJI_0000.JPG").write_bytes(b"resource fork")
    (media / "torn.JPG").write_bytes(b"\xff\xd8")
    cv2.imwrite(str(media / "screenshot.jpg"), NOISE)
    write_photo(media / "thermal.jpeg", NOISE, HERE)
    flight = read_flight(tmp_path, FlightOptions())
    assert len(flight.track.time_s) == 3
    for name, note in zip(("torn", "screenshot", "thermal"), flight.notes, strict=True):
        assert name in note


def test_photos_whose_xmp_was_stripped_name_the_options(tmp_path):
    write_photo(tmp_path / "a.jpg", NOISE, HERE)
    with PIL.Image.open(tmp_path / "a.jpg") as picture:
        picture.load()
        picture.save(tmp_path / "a.jpg", exif=picture.getexif(), xmp=b"")
    with pytest.raises(InputError, match=r"--flight-height-m.*--gimbal-pitch-deg.*--heading-deg"):
        read_flight(tmp_path, FlightOptions())


def test_real_photos_are_placed_by_their_metadata(shared_data):
    flight = read_flight(shared_data / "dji-stills", FlightOptions())
    track = flight.track
    assert (track.latitude_deg[-1], track.longitude_deg[-1]) == pytest.approx(
        (46.842629, -91.993579), abs=1e-6
    )
    assert track.heading_deg.tolist() == [41.4, 42.0, 42.9, 44.7]
    # A 3.61 mm lens over pixels of 1.56 micrometres.
    assert flight.camera.focal_px[0] == pytest.approx(2314, rel=0.01)
