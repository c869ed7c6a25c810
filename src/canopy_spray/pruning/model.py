"""A trained pruning model: a line in the plane of the two scaled features."""

import json
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.base.outputs import new_file
from canopy_spray.pruning.shade import Features, Recipe

FORMAT_VERSION = 1
MAX_FILE_BYTES = 10_000
# How far outside the training trees' range a tree is still judged, in shadow rate and uniformity.
MAX_OVERSHOOT_SHARES = (0.25, 0.5)  # of that range
MAX_OVERSHOOTS = (0.1, 1000.0)
_PAIRS = ("lowest", "spans", "weights")


@dataclass(frozen=True)
class Verdict:
    verdict: str  # good or bad; empty for a tree that the model knows nothing of
    margin: float | None  # positive for good; from -1 to 1 lies within the SVM's margin
    caution: str


@dataclass(frozen=True)
class PruningModel:
    lowest: list[float]  # each of these is (shadow rate, uniformity)
    spans: list[float]
    weights: list[float]
    bias: float
    recipe: Recipe

    def scaled(self, points: Array) -> Array:
        """Equation 8, with the training trees' range."""
        return np.asarray((points - np.array(self.lowest)) / np.array(self.spans))

    def margins(self, points: Array) -> Array:
        return np.asarray(self.scaled(points) @ np.array(self.weights) + self.bias)

    def judge(self, features: Features) -> Verdict:
        point = np.array(astuple(features))
        shares = np.abs(self.scaled(point) - 0.5) - 0.5
        if (shares > MAX_OVERSHOOT_SHARES).any() or (shares * self.spans > MAX_OVERSHOOTS).any():
            return Verdict("", None, "unlike the training trees")
        margin = float(self.margins(point))
        caution = "close to the line" if abs(margin) < 0.999 else ""
        return Verdict("good" if margin > 0 else "bad", round(margin, 2), caution)

    def save(self, path: Path) -> None:
        stored = {"format_version": FORMAT_VERSION, **asdict(self)}
        new_file(path, json.dumps(stored, indent=2).encode())

    @classmethod
    def load(cls, path: Path) -> "PruningModel":
        no_model = InputError(
            f"{path} is not a pruning model; name the model.json from canopy-spray pruning train"
        )
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            raise no_model
        try:
            stored = json.loads(path.read_bytes())
            version = stored["format_version"]
            if version == FORMAT_VERSION:
                pairs = np.array([stored[name] for name in _PAIRS], float).reshape(3, 2)
                bias, recipe = float(stored["bias"]), Recipe(**stored["recipe"])
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise no_model from error
        if version != FORMAT_VERSION:
            raise InputError(f"{path} has format {version}; upgrade canopy-spray, or train again")
        if not np.isfinite([*pairs.ravel(), bias]).all() or pairs[1].min() <= 0:
            raise no_model
        lowest, spans, weights = pairs.tolist()
        return cls(lowest, spans, weights, bias, recipe)
