"""ROS 2 parameter files, read as people write them.

rcl's own parser refuses `[0, 90.0]` and silently drops a misspelt section, so nodes read their
files here too.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError

from canopy_spray.base.errors import InputError, check_size
from canopy_spray.base.parameters import flatten

MAX_FILE_BYTES = 200_000
EVERY_NODE = "**"
_KEY = "ros__parameters"


class _Constructor(SafeConstructor):
    """launch_ros writes the lists in its own parameter files as Python tuples."""


_Constructor.add_constructor("tag:yaml.org,2002:python/tuple", SafeConstructor.construct_sequence)


def read_sections(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each section's node name, without its namespace, and its values by dotted name."""
    if not path.is_file():
        raise InputError(f"{path} does not exist; give a YAML file such as config/drone_dji.yaml")
    check_size(path, MAX_FILE_BYTES, "give a parameter file")
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = _Constructor
    try:
        document = reader.load(path.read_bytes())
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else str(path)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise InputError(
            f"{where}: {problem}; save it as UTF-8, indent with spaces and set each key once"
        ) from error
    try:
        namespaces: dict[str, str] = {}
        for key, values in _sections(document, ""):
            namespace, _, name = key.strip("/ ").rpartition("/")
            if namespaces.setdefault(name, namespace) != namespace:
                raise InputError(f"{name} is in two namespaces; keep one sprayer to a file")
            yield name, values
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except RecursionError as error:
        raise InputError(f"{path} refers to itself; write the values out") from error


def _sections(level: object, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    if not isinstance(level, Mapping) or not level:
        raise InputError(
            f"found {f'`{name}`' if name else 'no section'} where a section should be; start each "
            f"with `/**/NODE:`, then an indented `{_KEY}:`, and indent its parameters under that"
        )
    for key, inner in level.items():
        if key != _KEY:
            yield from _sections(inner, f"{name}/{key}".replace("//", "/"))
        elif isinstance(inner, Mapping):
            yield name, flatten(inner)
        else:
            raise InputError(f"{name} has no parameters; indent them under {_KEY}")
