"""Service calls that never wait, since drivers' services are known to hang."""

import math
from collections.abc import Callable
from typing import Any


class PatientCall:
    """Poll it. One call is out at a time, and one with no answer is given up after `period_s`."""

    def __init__(self, client: Any, period_s: float) -> None:
        self._client, self._period_s = client, period_s
        self._call: Any = None
        self._called_s = -math.inf
        self.response: Any = None  # the latest
        self.answered_s = -math.inf

    def poll(self, steady_s: float, request: Callable[[], Any]) -> None:
        """`request` gives what to ask when a call is due, or None for nothing."""
        if self._call is not None and self._call.done():
            self.response, self.answered_s, self._call = self._call.result(), steady_s, None
        is_due = steady_s - self._called_s >= self._period_s and self._client.service_is_ready()
        if is_due and (asked := request()) is not None:
            if self._call is not None:
                self._client.remove_pending_request(self._call)
            self._call, self._called_s = self._client.call_async(asked), steady_s
