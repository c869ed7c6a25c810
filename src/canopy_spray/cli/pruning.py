"""`canopy-spray pruning`: measure shadow boards, train on a grower's labels, and assess trees."""

from argparse import ArgumentParser, Namespace
from dataclasses import astuple, dataclass, field
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.base.outputs import check_unused, new_folder
from canopy_spray.base.tables import spreadsheet_text, write_table
from canopy_spray.cli.printing import print_table, warn
from canopy_spray.pruning.model import PruningModel
from canopy_spray.pruning.shade import CHANNELS, Features, Recipe, measure
from canopy_spray.pruning_assessment.labels import read_labels, tree_key
from canopy_spray.pruning_assessment.photos import photos_by_tree, read_board_photo
from canopy_spray.pruning_assessment.pictures import board_preview, plot_trees

TREE_COLUMNS = ("tree", "boards", "shadow_rate", "uniformity")
VERDICT_COLUMNS = (*TREE_COLUMNS, "verdict", "margin", "caution")
BOARD_COLUMNS = ("tree", "photo", "shadow_rate", "uniformity", "note")


@dataclass
class Orchard:
    """The measurements, kept until all input has been checked."""

    boards: dict[str, list[Features]] = field(default_factory=dict)  # by tree
    photo_counts: dict[str, int] = field(default_factory=dict)
    board_rows: list[list[str]] = field(default_factory=list)
    previews: dict[Path, bytes] = field(default_factory=dict)

    def points(self, trees: list[str]) -> Array:
        return np.array([astuple(Features.mean(self.boards[tree])) for tree in trees])

    def measured(self) -> list[str]:
        return [tree for tree, boards in self.boards.items() if boards]

    def tree_row(self, tree: str, model: PruningModel | None = None) -> list[str]:
        boards = self.boards[tree]
        row = [spreadsheet_text(tree), str(len(boards))]
        if not boards:
            return row + (["", "", "", "", "no board measured"] if model else ["", ""])
        features = Features.mean(boards)
        if model is None:
            return [*row, *_cells(features)]
        verdict, margin, caution = astuple(model.judge(features))
        if left_out := self.photo_counts[tree] - len(boards):
            caution += f"{'; ' if caution else ''}photos left out: {left_out}"
        return [*row, *_cells(features), verdict, "" if margin is None else str(margin), caution]

    def write(self, out: Path, columns: tuple[str, ...], rows: list[list[str]]) -> None:
        write_table(out / "trees.csv", columns, rows)
        write_table(out / "boards.csv", BOARD_COLUMNS, self.board_rows)
        for name, jpeg in self.previews.items():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).write_bytes(jpeg)


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="measure|train|assess")
    for name, action in (("measure", _measure), ("train", _train), ("assess", _assess)):
        options = actions.add_parser(name, help=action.__doc__, description=action.__doc__)
        options.set_defaults(action=action)
        options.add_argument(
            "photos", type=Path, metavar="PHOTOS", help="holds a folder of photos for each tree"
        )
        options.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder")
        if action is _assess:
            options.add_argument("--model", type=Path, required=True, help="model.json from train")
            continue
        if action is _train:
            options.add_argument(
                "--labels", type=Path, required=True, metavar="CSV", help="columns tree and label"
            )
        options.add_argument(
            "--no-board", action="store_true", help="measure the whole photo; look for no board"
        )
        options.add_argument(
            "--channel", choices=CHANNELS, default="grey", help="blue suits crowns against the sky"
        )


def run(args: Namespace) -> None:
    check_unused(args.out)
    args.action(args)
    print(f"Wrote {args.out}; check the outlines in its previews folder")


def _measure(args: Namespace) -> None:
    """Give each tree's shadow rate and uniformity."""
    orchard = _measure_trees(photos_by_tree(args.photos), Recipe(args.channel, not args.no_board))
    rows = [orchard.tree_row(tree) for tree in orchard.boards]
    with new_folder(args.out) as folder:
        orchard.write(folder, TREE_COLUMNS, rows)
    print_table(TREE_COLUMNS, rows)


def _train(args: Namespace) -> None:
    """Learn good from bad pruning, and report the accuracy on unseen trees."""
    from canopy_spray.pruning_assessment import training

    labels, photos = read_labels(args.labels), photos_by_tree(args.photos)
    is_good = {tree: labels[tree_key(tree)] for tree in photos if tree_key(tree) in labels}
    training.check_classes(list(is_good.values()))
    _warn_of("no label, so not trained on", [tree for tree in photos if tree not in is_good])
    _warn_of("a label but no photos", sorted(labels.keys() - map(tree_key, photos)))
    recipe = Recipe(args.channel, not args.no_board)
    orchard = _measure_trees({tree: photos[tree] for tree in is_good}, recipe)
    trees = orchard.measured()
    points, classes = orchard.points(trees), np.array([is_good[tree] for tree in trees])
    model = training.train(points, classes, recipe)
    words = {tree: "good" if good else "bad" for tree, good in is_good.items()}
    rows = [[*orchard.tree_row(tree, model), word] for tree, word in words.items()]
    linear, _, majority = results = training.accuracies(points, classes)
    columns = ("classifier", "cross_validated_percent", "spread_percent", "split_60_40_percent")
    table = [[row.classifier, *(f"{v:.1f}" for v in astuple(row)[1:])] for row in results]
    with new_folder(args.out) as folder:
        orchard.write(folder, (*VERDICT_COLUMNS, "label"), rows)
        model.save(folder / "model.json")
        plotted = [words[tree] for tree in trees]
        plot_trees(folder / "plot.png", model, trees, points, plotted, "Trees by their labels")
        write_table(folder / "accuracy.csv", columns, table)
    print_table(columns, table)
    print(f"Trees: {classes.sum()} good, {(~classes).sum()} bad")
    if linear.cross_validated - linear.spread <= majority.cross_validated:
        warn("the model is not clearly better than always giving the commoner label")


def _assess(args: Namespace) -> None:
    """Judge each tree with a trained model."""
    model = PruningModel.load(args.model)
    orchard = _measure_trees(photos_by_tree(args.photos), model.recipe)
    rows = [orchard.tree_row(tree, model) for tree in orchard.boards]
    trees = orchard.measured()
    points = orchard.points(trees)
    verdicts = [model.judge(Features(*point)).verdict for point in points]
    with new_folder(args.out) as folder:
        orchard.write(folder, VERDICT_COLUMNS, rows)
        plot_trees(folder / "plot.png", model, trees, points, verdicts, "Trees by their verdicts")
    print_table(VERDICT_COLUMNS, rows)


def _measure_trees(photos: dict[str, list[Path]], recipe: Recipe) -> Orchard:
    orchard = Orchard({tree: [] for tree in photos}, {t: len(p) for t, p in photos.items()})
    pairs = [(tree, path) for tree, paths in photos.items() for path in paths]
    notes = []
    for tree, path in tqdm(pairs, unit="photo", disable=None, leave=False):
        row = [spreadsheet_text(tree), spreadsheet_text(path.name)]
        try:
            photo = read_board_photo(path)
            measured = measure(photo, recipe)
        except InputError as error:
            orchard.board_rows.append([*row, "", "", spreadsheet_text(str(error))])
            notes.append(f"{path} is left out: {error}")
            continue
        orchard.boards[tree].append(measured.features)
        orchard.board_rows.append([*row, *_cells(measured.features), measured.note])
        jpeg = cv2.imencode(".jpg", board_preview(photo, measured), [cv2.IMWRITE_JPEG_QUALITY, 70])
        orchard.previews[Path("previews", tree, f"{path.name}.jpg")] = jpeg[1].tobytes()
        if measured.note:
            notes.append(f"{path}: {measured.note}")
    if not orchard.measured():
        hint = " (--no-board takes whole photos)" if "no white board" in notes[0] else ""
        raise InputError(f"none of {len(pairs)} photos could be measured{hint}; {notes[0]}")
    _warn_of("a folder with no photos directly in it", [t for t in photos if not photos[t]])
    for note in notes:
        warn(note)
    return orchard


def _cells(features: Features) -> list[str]:
    return [f"{features.shadow_rate:.4f}", f"{features.uniformity:.1f}"]


def _warn_of(problem: str, trees: list[str]) -> None:
    if trees:
        more = f" and {len(trees) - 10} more" if len(trees) > 10 else ""
        warn(f"{problem}: {', '.join(trees[:10])}{more}")
