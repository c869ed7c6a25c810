"""Which of a labelling tool's classes and colours are canopy."""

import re
from collections.abc import Iterable
from pathlib import Path

from canopy_spray.base.errors import InputError
from canopy_spray.formats.labels.files import name_key, read_lines
from canopy_spray.segmentation.base import BACKGROUND, CANOPY, UNLABELLED

ROLES_FILE = "roles.txt"
REST = "rest"  # in that file, whatever no shape covers
_ROLES = {
    "canopy": CANOPY,
    "background": BACKGROUND,
    "unlabelled": UNLABELLED,
    "unlabeled": UNLABELLED,
}
_USUAL_NAMES = {
    CANOPY: "canopy canopies tree crown vine leaf leaves foliage foreground",
    BACKGROUND: "background bg ground soil grass weed sky road shadow",
    UNLABELLED: "ignore unlabelled unlabeled void",
}
_USUAL_ROLES = {name: role for role, names in _USUAL_NAMES.items() for name in names.split()}


def usual_role(name: str) -> int | None:
    """The role of a name such as `Trees`, `tree_2` or `_background_`; None for any other."""
    word = name_key(name).strip("_- 0123456789")
    if re.match(r"(not?|non)[-_ ]", word):
        return BACKGROUND
    return _USUAL_ROLES.get(word, _USUAL_ROLES.get(word.removesuffix("s")))


class Roles:
    """What the folder's roles.txt says, if it has one: lines of `name = role`."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / ROLES_FILE
        self._stated: dict[str, int] = {}
        for number, line in read_lines(self.path) if self.path.is_file() else []:
            name, _, role = (name_key(part) for part in line.rpartition("="))
            if not name or role not in _ROLES:
                raise InputError(
                    f"{self.path} line {number} is {line[:60]!r}; write NAME = canopy, "
                    "NAME = background or NAME = unlabelled"
                )
            if self._stated.setdefault(name, _ROLES[role]) != _ROLES[role]:
                raise InputError(f"{self.path} gives {name} two roles; keep one")

    def stated(self, name: str) -> int | None:
        return self._stated.get(name_key(name))

    def unclear(self, where: object, names: Iterable[str]) -> InputError:
        listed = sorted(names)
        shown = ", ".join(f"'{name}'" for name in listed[:8]) + " and more" * (len(listed) > 8)
        return InputError(
            f"cannot tell what {shown} in {where} stands for; give each a line in {self.path}, "
            f"such as '{listed[-1]} = canopy' (or background, or unlabelled)"
        )
