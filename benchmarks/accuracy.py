"""Teach and segment each labelled site, and count the frames that the models doubt.

SITES holds <view>/<site>/{teach,test}/{images,masks}. OUT/<view>/<site> gets what `segment`
writes, for a scorer to read. Sites whose names agree up to the first dash share a source.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

from canopy_spray import load_segmenter
from canopy_spray.cli.main import main as canopy_spray
from canopy_spray.recordings.images import list_images, read_image


def run(*words):
    if canopy_spray(words):
        raise SystemExit(1)


def crown_width_option(site):
    """A grower knows the crown width; the median side of a site's boxes stands in for that."""
    for path in site.glob("test/boxes/*.csv"):
        boxes = np.loadtxt(path, delimiter=",", skiprows=1)
        return ["--crown-width-px", np.median(boxes[:, 2:] - boxes[:, :2])]
    return []


def doubts(model, sites):
    segmenter = load_segmenter(model)
    paths = [path for site in sites for path in list_images([site / "test/images"])]
    return Counter(segmenter.segment(read_image(path)).doubt for path in paths)


def describe(counts):
    doubted = counts.total() - counts[""]
    causes = ", ".join(f"{cause} {count}" for cause, count in sorted(counts.items()) if cause)
    return f"{doubted}/{counts.total()} = {doubted / max(1, counts.total()):.1%} ({causes})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", type=Path, metavar="SITES")
    parser.add_argument("out", type=Path, metavar="OUT")
    args = parser.parse_args()
    sites = sorted(path.parent for path in args.sites.glob("*/*/teach"))
    models = {site: args.out / "models" / f"{site.parent.name}-{site.name}.npz" for site in sites}
    for site, model in models.items():
        view = site.parent.name
        run("teach", site / "teach", "--view", view, "--out", model)
        options = ["--out", args.out / view / site.name, *crown_width_option(site)]
        run("segment", site / "test/images", "--model", model, *options)

    side = [site for site in sites if site.parent.name == "side"]
    all_own, all_other = Counter(), Counter()
    for site in side:
        others = [one for one in side if one.name.split("-")[0] != site.name.split("-")[0]]
        own, other = doubts(models[site], [site]), doubts(models[site], others)
        print(f"{site.name}: doubts own {describe(own)}; other sources {describe(other)}")
        all_own, all_other = all_own + own, all_other + other
    print(f"side models: doubt own {describe(all_own)}; other sources {describe(all_other)}")


if __name__ == "__main__":
    main()
