"""Other sensors' say: a person detector, a bumper, a wind gauge."""

import math

from canopy_spray.spray.reasons import Reason
from canopy_spray.spray.settings import InhibitSettings


class Inhibits:
    def __init__(self, settings: InhibitSettings) -> None:
        self._settings = settings
        self._heard_s = dict.fromkeys(settings.topics, -math.inf)
        self._true_s = dict.fromkeys(settings.topics, -math.inf)
        self._is_true = dict.fromkeys(settings.topics, False)

    def hear(self, topic: str, is_true: bool, now_s: float) -> None:
        if is_true or self._is_true[topic]:  # a true stands until the false that ends it
            self._true_s[topic] = now_s
        self._heard_s[topic], self._is_true[topic] = now_s, is_true

    def holding(self, now_s: float) -> dict[str, Reason]:
        """By topic."""
        holds = {}
        for topic, heard_s in self._heard_s.items():
            if abs(now_s - heard_s) > self._settings.timeout_s:
                holds[topic] = Reason.inhibit_silent
            elif self._is_true[topic] or abs(now_s - self._true_s[topic]) < self._settings.clear_s:
                holds[topic] = Reason.inhibited
        return holds

    def reason(self, now_s: float) -> Reason | None:
        return next(iter(self.holding(now_s).values()), None)
