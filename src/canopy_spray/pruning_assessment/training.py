"""Fit the SVM, and say how often it is right on trees that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedShuffleSplit, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.pruning.model import PruningModel
from canopy_spray.pruning.shade import Recipe

MIN_TREES_OF_EACH = 3
FOLDS, REPEATS = 5, 5
# On features from 0 to 1, the usual C of 1 gives a few dozen trees all the commoner label.
PENALTY = 10.0


@dataclass(frozen=True)
class Accuracy:
    """In percent."""

    classifier: str
    cross_validated: float
    spread: float  # the standard deviation over the folds
    split_60_40: float


def check_classes(is_good: Sequence[bool]) -> None:
    good = sum(is_good)
    if min(good, len(is_good) - good) < MIN_TREES_OF_EACH:
        raise InputError(
            f"{good} good and {len(is_good) - good} bad trees have both a label and a board; "
            f"label at least {MIN_TREES_OF_EACH} of each, by the names of their folders"
        )


def svm(kernel: str) -> Pipeline:
    """The scaling is part of the fit, so a fold learns nothing from its test trees."""
    return make_pipeline(MinMaxScaler(), SVC(kernel=kernel, C=PENALTY))


def train(points: Array, is_good: Array, recipe: Recipe) -> PruningModel:
    """`points` has a row of (shadow rate, uniformity) for each tree."""
    check_classes(is_good.tolist())
    scaler, line = (step for _, step in svm("linear").fit(points, is_good).steps)
    return PruningModel(
        scaler.data_min_.tolist(),
        (1 / scaler.scale_).tolist(),
        line.coef_[0].tolist(),
        float(line.intercept_[0]),
        recipe,
    )


def accuracies(points: Array, is_good: Array) -> list[Accuracy]:
    """A row is a whole tree, so no tree has boards on both sides of a split."""
    fold_count = int(min(FOLDS, is_good.sum(), (~is_good).sum()))
    folds = RepeatedStratifiedKFold(n_splits=fold_count, n_repeats=REPEATS, random_state=0)
    one_split = StratifiedShuffleSplit(1, test_size=0.4, random_state=0)
    classifiers = {
        "linear SVM": svm("linear"),
        "RBF SVM": svm("rbf"),
        "majority class": DummyClassifier(strategy="most_frequent"),
    }
    rows = []
    for name, classifier in classifiers.items():
        folded, split = (
            100 * cross_val_score(classifier, points, is_good, cv=cv) for cv in (folds, one_split)
        )
        rows.append(Accuracy(name, float(np.mean(folded)), float(np.std(folded)), float(split[0])))
    return rows
