from types import SimpleNamespace

import pytest

from canopy_spray.valves.forward_controller import check_controller


@pytest.mark.parametrize(
    ("listeners", "state", "joints", "fault"),
    [
        ({"valves", "foxglove_bridge"}, "active", 3, ""),
        ({"valves"}, "inactive", 0, "valves is inactive"),
        ({"valves"}, "active", 2, "2 joints for 3 outputs"),
        ({"recorder"}, "active", 3, "no controller listens to the commands, only recorder"),
    ],
)
def test_only_an_active_controller_with_every_joint_is_ready(listeners, state, joints, fault):
    listed = [
        SimpleNamespace(name="wheels", state="active", claimed_interfaces=["w"] * 3),
        SimpleNamespace(name="valves", state=state, claimed_interfaces=["v"] * joints),
    ]
    check = check_controller(listeners, listed, 3)
    assert check.ok == (not fault) and fault in check.detail
