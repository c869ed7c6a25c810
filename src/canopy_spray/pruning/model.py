"""A trained pruning model: a line in the plane of the two scaled features."""

import json
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.pruning.shade import Features, Recipe

FORMAT_VERSION = 1
MAX_FILE_BYTES = 10_000
MAX_OVERSHOOT = 0.25  # of the training trees' range
_PAIRS = ("lowest", "spans", "weights")


@dataclass(frozen=True)
class Verdict:
    verdict: str  # good or bad
    margin: float  # positive for good; from -1 to 1 lies within the SVM's margin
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
        margin = float(self.margins(point))
        caution = "close to the line" if abs(margin) < 0.999 else ""
        if np.abs(self.scaled(point) - 0.5).max() > 0.5 + MAX_OVERSHOOT:
            caution = "unlike the training trees"
        return Verdict("good" if margin > 0 else "bad", round(margin, 2), caution)

    def save(self, path: Path) -> None:
        with path.open("x", encoding="utf-8") as file:
            json.dump({"format_version": FORMAT_VERSION, **asdict(self)}, file, indent=2)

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
