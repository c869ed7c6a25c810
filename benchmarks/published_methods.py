"""F1 of the published methods and their baselines on SITES/<view>/<site>/{teach,test}."""

import argparse
from pathlib import Path
from statistics import mean

import numpy as np

from canopy_spray.cli.printing import print_table
from canopy_spray.evaluation.candidates import gather_candidates
from canopy_spray.formats.labels.reader import read_labelled
from canopy_spray.segmentation.base import CANOPY, UNLABELLED, VIEWS, LabelledFrame
from canopy_spray.segmentation.mahalanobis.segmenter import MahalanobisCrf
from canopy_spray.segmentation.scores import Counts
from canopy_spray.segmentation.training_set import training_size

UNTAUGHT = ["occ-k", "k-means", "gmm", "grabcut"]


def cut_out(frame):
    crown = frame.mask == CANOPY
    mask = np.where(crown, CANOPY, UNLABELLED).astype(np.uint8)
    return LabelledFrame(frame.name, frame.image * crown[..., None], mask)


def site_scores(site, view):
    lesson = [training_size(frame) for frame in read_labelled(site / "teach")]
    test = read_labelled(site / "test")
    methods = [
        lambda frame, model=model: model(frame.image)
        for model in (
            MahalanobisCrf.teach(frames, view, None)
            for frames in (lesson, [cut_out(frame) for frame in lesson])
        )
    ]
    methods += [
        candidate.segment for candidate in gather_candidates(test, [], UNTAUGHT, [], view, None)
    ]
    return [sum((Counts.of(method(f), f.mask) for f in test), Counts()).f1 for method in methods]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", type=Path)
    sites = parser.parse_args().sites
    rows = {}
    for view in VIEWS:
        scores = {site.name: site_scores(site, view) for site in sorted((sites / view).iterdir())}
        rows |= scores | {f"{view}, mean": list(map(mean, zip(*scores.values(), strict=True)))}
    print_table(
        ["site", "mahalanobis-crf", "cut-outs alone", *UNTAUGHT],
        ([name, *(f"{score:.1f}" for score in row)] for name, row in rows.items()),
    )


if __name__ == "__main__":
    main()
