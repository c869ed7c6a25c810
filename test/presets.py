"""A vehicle preset, fed with plain objects in place of messages."""

from types import SimpleNamespace

from canopy_spray.base.parameters import build
from canopy_spray.geometry import rotations
from canopy_spray.geometry.georeference import Fix
from canopy_spray.messages.writing import Messages
from canopy_spray.vehicles.presets import PRESETS
from canopy_spray.vehicles.settings import VehicleSettings
from drive import EARTH, START_S

MESSAGES = Messages(lambda _, /, **fields: SimpleNamespace(**fields))


class Preset:
    def __init__(self, preset, **values):
        self.poses, self.fixes = [], []
        settings = build(VehicleSettings, {"preset": preset, **values})
        keep = [lambda one, _, kept=kept: kept.append(one) for kept in (self.poses, self.fixes)]
        self.vehicle = PRESETS[preset](settings, *keep)
        inputs = self.vehicle.inputs()
        self._handlers = {one.topic.rpartition("/")[2]: one.handle for one in inputs}

    def hear(self, topic, time_s, make):
        header = MESSAGES.header(MESSAGES.time(round((START_S + time_s) * 1e9)), "")
        self._handlers[topic](make(header), START_S + time_s)

    def fields(self, topic, time_s, **fields):
        self.hear(topic, time_s, lambda header: SimpleNamespace(header=header, **fields))

    def fix(self, topic, time_s, place_m):
        fix = Fix(0, *EARTH.to_degrees(place_m))
        self.hear(topic, time_s, lambda header: MESSAGES.fix(header, fix))

    def heading(self, topic, time_s, yaw_rad):
        parts = rotations.to_quaternion(rotations.from_rpy(0, 0, yaw_rad))
        self.fields(topic, time_s, quaternion=MESSAGES.geometry("Quaternion", parts))
