"""Prints docs/parameters.md from the declarations: `make docs`."""

import json
from collections.abc import Iterator
from typing import Any

from canopy_spray.base.parameters import REQUIRED, Declaration, declarations
from canopy_spray.config import KINDS
from canopy_spray.spray.reasons import Reason

_INTRODUCTION = """\
# Parameters

`make docs` writes this page from the code's own declarations.

A config is a ROS 2 parameter file with a `/**/NODE` section for each node. A second camera is a
second section with a suffix, such as `/**/side_canopy_left`; its topics then default to
`camera_left/...` and `canopy_left/...`, with no gimbal. Paths are relative to the file. Unknown
keys are refused, `50` may stand for `50.0`, and one value may stand for a list of one. A list
that describes nozzles, sections or outputs takes a value for each, or one value for all of them.
Parameters are read-only while a node runs."""


def reference_page() -> str:
    return "\n".join([_INTRODUCTION, *_lines(), ""])


def _lines() -> Iterator[str]:
    aerial = set(declarations(KINDS["aerial_canopy"]))
    for kind, settings in KINDS.items():
        yield f"\n## {kind}\n"
        if kind == "side_canopy":
            yield "As `aerial_canopy`, with these in place of `canopy.height_m` and `cell_m`.\n"
        yield "| Name | Default | Allowed | Meaning |\n| --- | --- | --- | --- |"
        for entry in declarations(settings):
            if kind != "side_canopy" or entry not in aerial:
                cells = f"`{entry.name}`", _default(entry.default), _allowed(entry)
                yield f"| {' | '.join(cells)} | {entry.description} |"
    yield "\n## Reasons for holding flow\n\n| Reason | Meaning |\n| --- | --- |"
    yield from (f"| `{reason}` | {reason.value} |" for reason in Reason)


def _default(value: Any) -> str:
    if value is REQUIRED:
        return "required"
    return "" if value in (None, (), "") else f"`{json.dumps(value)}`"


def _allowed(entry: Declaration) -> str:
    kinds = {"float": "number", "int": "whole number", "str": "text", "Path": "path"}
    allowed = entry.limits or kinds.get(entry.kind.__name__, "true, false")
    return (
        f"list of {entry.length or ''} × {allowed}".replace("  ×", "") if entry.is_list else allowed
    )


if __name__ == "__main__":
    print(reference_page(), end="")
