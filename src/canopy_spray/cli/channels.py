"""`canopy-spray channels`: which colour channels part canopy from background on these frames."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from canopy_spray.base.errors import InputError
from canopy_spray.base.outputs import check_unused
from canopy_spray.evaluation import channel_ranking as ranking
from canopy_spray.formats.labels.reader import read_labelled
from canopy_spray.segmentation.occk.channels import save_choice
from canopy_spray.segmentation.occk.colour_spaces import SPACES, SUBSETS, ChannelSet
from canopy_spray.segmentation.scores import Counts


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="images/ and their labels")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="save the five picks and K, for --channels (YAML)"
    )


def run(args: Namespace) -> None:
    if args.out:
        if args.out.is_dir():
            raise InputError(f"{args.out} is a folder; name a new file, such as channels.yaml")
        check_unused(args.out)
    frames = [ranking.compensated(frame) for frame in read_labelled(args.folder)]
    results = ranking.rank_channels(frames)
    choice = ranking.choose_channels(results, frames)
    _print_table(results)
    print()
    for (name, criterion), pick in zip(ranking.CRITERIA.items(), choice.sets, strict=True):
        print(f"Picked for {name + ':':11}{pick.name:15}{criterion(results[pick]):.2f}")
    print(f"Clusters, by the elbow: {choice.clusters}")
    if args.out:
        save_choice(choice, args.out)
        print(f"Wrote {args.out}; check it with canopy-spray evaluate --method occ-k --channels")


def _print_table(results: dict[ChannelSet, Counts]) -> None:
    print(f"{'channels':9}{'score, %':10}" + "".join(f"{space:>7}" for space in SPACES))
    for subset in SUBSETS:
        digits = "".join(str(index + 1) for index in subset)
        for name in ("recall", "precision", "accuracy", "F1"):
            row = (ranking.CRITERIA[name](results[ChannelSet(space, subset)]) for space in SPACES)
            print(f"{digits:9}{name:10}" + "".join(f"{score:7.2f}" for score in row))
            digits = ""
