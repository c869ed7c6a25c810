import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from canopy_spray.canopy.crown_splitting import split_crowns


def discs(*circles, scale=1):
    mask = np.zeros((300 * scale, 400 * scale), np.uint8)
    for x, y, radius in circles:
        cv2.circle(mask, (x * scale, y * scale), radius * scale, 255, -1)
    return mask


def count(crowns):
    return len(np.unique(crowns[crowns > 0]))


@pytest.mark.parametrize("scale", [1, 5])
@pytest.mark.parametrize("width_known", [True, False])
def test_touching_crowns_part_at_the_neck(scale, width_known):
    mask = discs((100, 150, 30), (150, 150, 30), (196, 150, 22), scale=scale)
    crowns = split_crowns(mask, 60 * scale if width_known else None)
    assert count(crowns) == 3
    along = crowns[150 * scale, ::scale]
    assert along[100] == along[120] != along[130] == along[170] != along[185]
    assert np.array_equal(crowns > 0, mask > 0)


def test_a_crown_of_twice_the_usual_width_stays_whole():
    assert count(split_crowns(discs((200, 150, 60)), 60)) == 1


def test_a_long_crown_with_no_neck_stays_whole():
    mask = cv2.ellipse(discs(), (200, 150), (42, 24), 30, 0, 360, 255, -1)
    assert count(split_crowns(mask, 60)) == 1


def test_holes_between_branches_do_not_break_a_crown():
    mask = discs((200, 150, 40)) - discs((200, 150, 7), (180, 135, 5), (215, 170, 5))
    assert count(split_crowns(mask, 70)) == 1


def test_specks_are_not_crowns_and_do_not_set_the_width():
    specks = [(x, y, 1) for x in range(10, 400, 20) for y in (20, 280)]
    assert count(split_crowns(discs((100, 150, 30), (150, 150, 30), *specks), None)) == 2


def test_saplings_beside_woodland_are_each_found():
    mask = discs((110, 150, 100), (240, 150, 10), (270, 150, 10), (300, 150, 10))
    assert count(split_crowns(mask, None)) == 4


def test_a_hedge_is_cut_about_a_crown_width_apart():
    mask = cv2.rectangle(discs(), (20, 130), (380, 170), 255, -1)
    crowns = split_crowns(mask, 40)
    assert 7 <= count(crowns) <= 11
    assert np.array_equal(crowns > 0, mask > 0)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=40)),
    st.none() | st.floats(0.01, 1e6),
)
def test_any_mask_gives_crowns_on_its_canopy_only(mask, width):
    crowns = split_crowns(mask.astype(np.uint8), width)
    assert (crowns.shape, crowns.dtype) == (mask.shape, np.int32)
    assert not crowns[~mask].any()
