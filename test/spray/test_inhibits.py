from types import SimpleNamespace

from canopy_spray.messages.control import ControlListener
from drive import drone, held_for
from spray_logs import summary_of, write_drive


def guarded(**state):
    """`state` has each topic's value, or None for silence."""
    drive = drone({"inhibit.topics": [*state]})
    inputs = {one.topic: one for one in ControlListener(drive.controller).inputs()}

    def publish():
        for topic, value in state.items():
            if value is not None and drive.ticks % 5 == 0:
                inputs[topic].hear(SimpleNamespace(data=value), drive.now_s)

    drive.before_tick = publish
    return drive, state


def test_any_true_holds_flow_and_a_flicker_does_not_open_it(tmp_path):
    drive, state = guarded(person=False, wind=False)
    assert drive.go(2).flow_l_min.all()
    state["wind"] = True
    assert held_for(drive.go(0.1)) == ["inhibited"] * 2
    state["wind"] = False
    assert not drive.go(0.8).flow_l_min.any()
    assert drive.go(2).flow_l_min.all()
    assert [*summary_of(write_drive(tmp_path / "log", drive))["missed_m"]] == ["inhibited"]


def test_silence_holds_flow_from_the_start_and_later():
    drive, state = guarded(person=False, bumper=None)
    assert held_for(drive.go(2)) == ["inhibit_silent"] * 2
    assert not any(command.flow_l_min.any() for command in drive.commands)
    state["bumper"] = False
    assert drive.go(0.2).flow_l_min.all()
    state["person"] = None
    assert not drive.go(0.6).flow_l_min.any()
    assert [*drive.controller.inhibits.holding(drive.now_s)] == ["person"]
