"""Text for the ground station, paced for a thin radio link and a busy pilot."""

import math

MAX_BYTES = 50
GAP_S = 1.0


class StatusText:
    """Says each source's newest text once. Sources take turns, so none drowns another."""

    def __init__(self) -> None:
        self._newest: dict[str, str] = {}
        self._said: dict[str, str] = {}
        self._said_s = -math.inf

    def set(self, source: str, text: str) -> None:
        self._newest[source] = text

    def say_again(self) -> None:
        self._said.clear()

    def due(self, steady_s: float) -> bytes | None:
        if steady_s - self._said_s < GAP_S:
            return None
        for source, text in self._newest.items():
            if text != self._said.get(source):
                self._said[source] = text
                if text:
                    self._newest[source] = self._newest.pop(source)  # To the back of the queue.
                    self._said_s = steady_s
                    return text.encode()[:MAX_BYTES].decode(errors="ignore").encode()
        return None
