import numpy as np
import pytest

from canopy_spray.base.errors import InputError
from canopy_spray.spray.nozzles.catch_table import write_blank_table
from canopy_spray.spray.nozzles.curve import NozzleCurve

HEADING = "nozzle,duty,seconds,millilitres\n"
CLEAN = HEADING + "a,0.2,30,0\na,0.5,30,200.5\na,1,30,1200\nb,1,60,800\n"


@pytest.fixture
def read(tmp_path):
    def curve(text, nozzles=("a", "b")):
        (tmp_path / "catch.csv").write_bytes(text.encode())
        return NozzleCurve.from_catch_test(tmp_path / "catch.csv", nozzles)

    return curve


def test_a_plain_maximum_is_proportional_and_bounded():
    curve = NozzleCurve.from_max_flow([2.0, 4.0, 4.0, 4.0])
    assert curve.duty(np.array([1, 9, -1, np.nan])).tolist() == [0.5, 1, 0, 0]
    assert curve.flow(np.array([0.5, 2, -1, np.nan])).tolist() == [1, 4, 0, 0]


def test_iso_flow_goes_as_the_root_of_pressure():
    curve = NozzleCurve.from_iso(["02", " Yellow", "gray"], pressure_bar=12)
    assert curve.max_flow_l_min == pytest.approx([1.6, 1.6, 4.8])
    with pytest.raises(InputError, match="did you mean yellow"):
        NozzleCurve.from_iso(["yelow"], 3)


def test_a_catch_test_skips_the_duties_at_which_the_valve_stays_shut(read):
    curve = read(CLEAN)
    assert curve.max_flow_l_min == pytest.approx([2.4, 0.8])
    assert curve.duty(np.array([0.2005, 0.4])) == pytest.approx([0.35, 0.5])
    assert curve.duty(np.array([0, np.nan])).tolist() == [0, 0]
    assert curve.flow(np.array([0.1, 0.25])) == pytest.approx([0, 0.2])


def test_no_nozzle_is_driven_past_what_was_measured(read):
    curve = read(HEADING + "a,0.8,60,1000\nb,0.9,60,1000\nb,1,60,990\n")
    assert curve.duty(np.array([5.0, 5.0])).tolist() == [0.8, 0.9]


def test_repeated_catches_are_averaged(read):
    assert read(HEADING + "a,1,60,900\na,1,30,550\n", ["a"]).max_flow_l_min == pytest.approx([1])


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        "Catch test, north shed\n\n" + CLEAN + ",,,\n\n",
        "Volume (mL),Nozzle ,Time (s),Duty %,Notes\n0,A,30,20\n200.5,A,30,50,drips\n"
        "1 200 ml,A,30 s,100\n800,B,60,100\n",
        CLEAN.replace("0.2,", "20%,").replace("0.5,", "50 %,").replace(",1,", ",100%,"),
    ],
)
def test_a_table_as_spreadsheets_save_it_reads_the_same(read, saved):
    assert np.concatenate(read(saved).points, axis=1) == pytest.approx(
        np.concatenate(read(CLEAN).points, axis=1)
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADING + "a,0.5,60,400\nb,1,60,900\nTotal,1.5,120,1300\n", "unknown nozzle 'Total'"),
        (CLEAN.replace("1200", '"1,200"'), "line 4.*two ways"),
        (CLEAN.replace("1200", "1,200"), "line 4 has more cells"),
        (CLEAN.replace("1200", ""), "line 4: millilitres is ''"),
        (CLEAN.replace("1200", "nan"), "plain number"),
        (CLEAN.replace("1200", "100"), "a gave less at duty 1"),
        (CLEAN.replace("b,1,", "b,75,"), "all in per cent"),
        (CLEAN.replace("b,1,60", "b,1,0"), "check its units"),
        (CLEAN.replace("b,1,60,800", "b,0,60,800"), "flows while closed"),
        (CLEAN.replace("b,1,60,800\n", ""), "catch for nozzle b"),
        (CLEAN.replace("b,", "c,"), "unknown nozzle 'c'"),
        (CLEAN.replace("millilitres", "ounces"), "no columns headed"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_the_blank_table_reads_back_once_filled_and_runs_no_formula(tmp_path, read):
    write_blank_table(tmp_path / "blank.csv", [("=left", 1.0)], 30)
    blank = (tmp_path / "blank.csv").read_text(encoding="utf-8")
    assert "\n'=left," in blank
    assert read(blank.rstrip() + "500", ["=left"]).max_flow_l_min == pytest.approx([1])
