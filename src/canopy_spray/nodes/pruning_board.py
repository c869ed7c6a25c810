"""The pruning_board node: measure and judge the shadow board in view, on a service call."""

import json
import math
import time
from dataclasses import asdict
from typing import Any

from std_srvs.srv import Trigger

from canopy_spray.base.errors import InputError
from canopy_spray.messages.camera_topics import frame_inputs
from canopy_spray.nodes.base import OK, WARN, SettingsNode, describe_publishers
from canopy_spray.pruning.model import PruningModel
from canopy_spray.pruning.settings import BoardSettings
from canopy_spray.pruning.shade import Features, Recipe, measure
from canopy_spray.recordings.image_messages import decode_image


class PruningBoard(SettingsNode[BoardSettings]):
    def start(self) -> None:
        self._model = PruningModel.load(self.settings.model) if self.settings.model else None
        self._boards: list[Features] = []
        self._frame: Any = None
        self._arrived_s = -math.inf
        self._inputs = frame_inputs(self.settings.topics.image, self._keep)
        self.listen(self._inputs, depth=1)
        self.create_service(Trigger, "pruning/assess", self._assess)
        self.create_service(Trigger, "pruning/next_tree", self._next_tree)
        self.every(1.0, self._report_health)

    def _keep(self, frame: Any, _received_s: float) -> None:
        self._frame, self._arrived_s = frame, time.monotonic()

    def _silence(self) -> str:
        if time.monotonic() - self._arrived_s <= self.settings.max_frame_age_s:
            return ""
        topics = " or ".join(describe_publishers(self, one.topic) for one in self._inputs)
        return f"no fresh frame on {topics}; start the camera, or set topics.image"

    def _assess(self, _request: Any, response: Any) -> Any:
        try:
            if silence := self._silence():
                raise InputError(silence)
            recipe = self._model.recipe if self._model else Recipe()
            measured = measure(decode_image(self._frame), recipe)
        except InputError as error:
            response.message = str(error)
            return response
        self._boards.append(measured.features)
        board = self._describe(measured.features) | {"note": measured.note}
        tree = self._describe(Features.mean(self._boards)) | {"boards": len(self._boards)}
        response.success, response.message = True, json.dumps({"board": board, "tree": tree})
        return response

    def _describe(self, features: Features) -> dict[str, Any]:
        rounded = {name: round(value, 4) for name, value in asdict(features).items()}
        return rounded | (asdict(self._model.judge(features)) if self._model else {})

    def _next_tree(self, _request: Any, response: Any) -> Any:
        response.success, response.message = True, f"boards of the last tree: {len(self._boards)}"
        self._boards.clear()
        return response

    def _report_health(self) -> None:
        silence = self._silence()
        self.report(WARN if silence else OK, silence or "ready", {"boards": len(self._boards)})
