import numpy as np
import pytest

from canopy_spray.base.errors import InputError
from canopy_spray.recordings.dji import srt as dji_srt
from canopy_spray.recordings.dji.srt import read_srt


def srt(tmp_path, *texts, timecodes=True):
    cues = [
        f"{n + 1}\n" + timecodes * f"00:00:{n:02},000 --> 00:00:{n + 1:02},000\n" + f"{text}\n\n"
        for n, text in enumerate(texts)
    ]
    path = tmp_path / "DJI_0001.SRT"
    path.write_text("".join(cues), encoding="utf-8")
    return path


@pytest.mark.parametrize(
    "text",
    [
        "[latitude: 41.123456] [longitude: 2.654321] [rel_alt: 20.500 abs_alt: 99.000]",
        "[longtitude : 2.654321] [latitude : 41.123456] [rel_alt: 20.5]",
        "HOME(2.6,41.1) 2020.1.2 10:00:00\nGPS(2.654321,41.123456,16) BAROMETER:20.5\nISO:100",
        "HOME(2.6,41.1) 2020.1.2 10:00:00\nGPS(2.654321,41.123456,16) Hb:20.5 Hs:3.0",
        "2022.06.21 16:06:17\nGPS(41.123456,2.654321,0.0M) BAROMETER:20.5M",
        "F/2.8, SS 30.15, GPS (2.654321, 41.123456, 17), D 22.21m, H 20.50m, H.S 3.00m/s",
    ],
)
def test_every_dialect_gives_the_same_place_and_height(tmp_path, text):
    track = read_srt(srt(tmp_path, text, text)).track
    assert track.time_s.tolist() == [0, 1]
    assert (track.latitude_deg[1], track.longitude_deg[1]) == (41.123456, 2.654321)
    assert track.height_m[1] == 20.5


def test_an_order_taken_from_the_dialect_is_stated_and_can_be_overridden(tmp_path):
    path = srt(tmp_path, "GPS(2.654321,41.123456,16)")
    assert "--coordinate-order lat-lon" in read_srt(path).notes[0]
    assert read_srt(path, "lat-lon").track.latitude_deg[0] == 2.654321


def test_a_longitude_past_90_settles_the_order_whatever_the_dialect(tmp_path):
    subtitles = read_srt(srt(tmp_path, "GPS(41.123456,-121.654321,16)"))
    assert subtitles.track.longitude_deg[0] == -121.654321
    assert not subtitles.notes


def test_an_unknown_dialect_is_not_guessed_at(tmp_path):
    with pytest.raises(InputError, match="--coordinate-order"):
        read_srt(srt(tmp_path, "GPS(2.654321,41.123456,69.900)"))


def test_cues_without_timecodes_are_timed_by_their_dates(tmp_path):
    place = "[latitude : 41.123456] [longtitude : 2.654321]"
    texts = (f"2017.08.05 14:11:{second},393,525\n{place}" for second in (51, 53))
    assert read_srt(srt(tmp_path, *texts, timecodes=False)).track.time_s == pytest.approx([0, 2])


@pytest.mark.parametrize(
    ("lens", "focal_mm"),
    [
        ("[focal_len : 240]", 24),
        ("[focal_len: 24.00]", 24),
        ("[focal_len: 162.00]", 162),
        ("[focal_len : 240] [dzoom_ratio: 20000, delta:0]", 48),
        ("[focal_len: 24.00] [dzoom_ratio: 1.00]", 24),
    ],
)
def test_focal_lengths_in_either_unit(tmp_path, lens, focal_mm):
    path = srt(tmp_path, f"{lens} [latitude: 41.123456] [longitude: 2.654321]")
    assert read_srt(path).focal_mm[0] == focal_mm


def test_cues_before_the_first_fix_and_a_torn_last_one_are_left_out(tmp_path):
    good = "[latitude: 41.123456] [longitude: 2.654321]"
    path = srt(tmp_path, "[latitude: 0.000000] [longitude: 0.000000]", good, good)
    path.write_text(path.read_text().removesuffix("4321]\n\n"))
    assert read_srt(path).track.time_s.tolist() == [1]


def test_a_height_above_the_sea_is_not_taken_for_one_above_ground(tmp_path):
    path = srt(tmp_path, "[latitude: 41.123456] [longitude: 2.654321] [altitude: 327.3]")
    assert np.isnan(read_srt(path).track.height_m).all()


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.srt").open("wb") as file:
        file.truncate(dji_srt.MAX_SRT_BYTES + 1)
    with pytest.raises(InputError, match="over the limit"):
        read_srt(tmp_path / "huge.srt")


@pytest.mark.parametrize(
    ("name", "last"),
    [
        ("MAVIC3.srt", (3.41368, -3.37721, 3.6, np.nan)),
        ("mavic_2pro_new.SRT", (-35.077976, -60.314572, np.nan, np.nan)),
        ("mavic_air2.srt", (41.420686, 2.162162, np.nan, np.nan)),
        ("p4_rtk.SRT", (-34.232349, -58.849196, 85.8, -24.4)),
    ],
)
def test_real_subtitles_that_can_place_a_tree(shared_data, name, last):
    track = read_srt(shared_data / "dji-srt" / name).track
    columns = (track.latitude_deg, track.longitude_deg, track.height_m, track.pitch_deg)
    assert [column[-1] for column in columns] == pytest.approx(last, abs=1e-7, nan_ok=True)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("broken_empty.SRT", "no subtitles"),
        ("broken_empty2.SRT", "no subtitles"),
        ("mavic_air.SRT", "no GNSS positions"),
        ("broken_incomplete.SRT", "too coarse"),
        ("matrice_300.srt", "too coarse"),
        ("mavic_2_style.SRT", "too coarse"),
        ("mavic_mini.SRT", "too coarse"),
        ("mavic_pro.SRT", "too coarse"),
        ("old_format.SRT", "too coarse"),
    ],
)
def test_real_subtitles_that_cannot_say_why(shared_data, name, cause):
    with pytest.raises(InputError, match=cause):
        read_srt(shared_data / "dji-srt" / name)
