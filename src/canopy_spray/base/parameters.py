"""Declare a parameter once; validation, ROS descriptors and the reference page follow from it.

Settings are frozen dataclasses. A field made with `parameter` is a ROS parameter, and a field
made with `group` holds more of them under a dotted prefix. Checks across fields go in
`__post_init__` and raise InputError.
"""

from collections.abc import Iterator, Mapping
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

from canopy_spray.base.errors import InputError, suggest

Settings = TypeVar("Settings")
Value = TypeVar("Value")
REQUIRED: Any = MISSING
_KIND_NAMES = {float: "a number", int: "a whole number", bool: "true or false"}


def parameter(
    default: Any,
    description: str,
    unit: str = "",
    *,
    within: tuple[float, float] | None = None,
    choices: tuple[str, ...] = (),
    length: int | None = None,
) -> Any:
    """Annotate it as float, int, bool, str or Path, a `tuple[X, ...]` of one, or `X | None`."""
    limits = {"within": within, "choices": choices, "length": length}
    return field(default=default, metadata={"description": description, "unit": unit, **limits})


def group(settings: type) -> Any:
    return field(default_factory=settings)


@dataclass(frozen=True)
class Declaration:
    name: str
    kind: type
    is_list: bool
    default: Any
    description: str
    unit: str
    within: tuple[float, float] | None
    choices: tuple[str, ...]
    length: int | None

    @property
    def limits(self) -> str:
        """The allowed values in words, or empty."""
        if self.within:
            return f"{self.within[0]:g} to {self.within[1]:g} {self.unit}".strip()
        return ", ".join(self.choices)

    def check(self, value: object) -> Any:
        """The value in its declared type. A list parameter also takes one bare value."""
        if not self.is_list:
            return self._check_one(value)
        values = value if isinstance(value, list | tuple) else [value]
        if self.length is not None and len(values) != self.length:
            raise InputError(f"{self.name} needs {self.length} values, not {len(values)}")
        return tuple(self._check_one(one) for one in values)

    def _check_one(self, value: Any) -> Any:
        accepted: dict[type, Any] = {float: (float, int), int: (int, float), Path: (str, Path)}
        whole = self.kind is not int or not isinstance(value, float) or value.is_integer()
        fits = isinstance(value, accepted.get(self.kind, self.kind))
        if not (whole and fits and (type(value) is bool) == (self.kind is bool)):
            raise InputError(f"{self.name} is {value!r}; write {self._expected(value)}")
        if self.kind is float and not abs(value) < 1e300:
            raise InputError(f"{self.name} is {str(value)[:20]}; write a finite number")
        if self.within and not self.within[0] <= value <= self.within[1]:
            raise InputError(f"{self.name} is {value}; write a value from {self.limits}")
        if self.choices:
            value = value.strip().lower()
            if value not in self.choices:
                raise InputError(f"{self.name} is {value!r}; {suggest(value, self.choices)}")
        return self.kind(value)

    def _expected(self, value: object) -> str:
        if self.kind is float and isinstance(value, str):
            return "a bare number, with a decimal point and no unit or quotes"
        return _KIND_NAMES.get(self.kind, "text, in quotes")


def declarations(settings: Any, prefix: str = "") -> Iterator[Declaration]:
    """Every parameter of a settings class, by dotted name."""
    for entry in fields(settings):
        kind: Any = entry.type
        if is_dataclass(kind):
            yield from declarations(kind, f"{prefix}{entry.name}.")
            continue
        if isinstance(kind, UnionType):
            kind = get_args(kind)[0]
        is_list = get_origin(kind) is tuple
        kind = get_args(kind)[0] if is_list else kind
        yield Declaration(prefix + entry.name, kind, is_list, entry.default, **entry.metadata)


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested keys as dotted names."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        name = f"{prefix}{key}"
        more = flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
        if twice := flat.keys() & more.keys():
            raise InputError(f"{min(twice)} is set twice; keep one")
        flat |= more
    return flat


def build(settings: type[Settings], values: Mapping[str, Any]) -> Settings:
    """Checked settings from nested or dotted keys. Unknown and missing keys are refused."""
    declared = {entry.name: entry for entry in declarations(settings)}
    checked = {}
    for name, value in flatten(values).items():
        if name not in declared:
            raise InputError(f"unknown parameter {name}; {suggest(name, declared)}")
        entry = declared[name]
        if value is None and entry.default is None:  # left blank
            continue
        checked[name] = entry.check(value)
    for name, entry in declared.items():
        if entry.default is REQUIRED and name not in checked:
            raise InputError(f"{name} is missing; set it ({entry.description.rstrip('.')})")
    return _assemble(settings, checked, "")


def _assemble(settings: type[Settings], checked: Mapping[str, Any], prefix: str) -> Settings:
    arguments: dict[str, Any] = {}
    for entry in fields(settings):  # type: ignore[arg-type]
        name = prefix + entry.name
        if isinstance(entry.type, type) and is_dataclass(entry.type):
            arguments[entry.name] = _assemble(entry.type, checked, f"{name}.")
        elif name in checked:
            arguments[entry.name] = checked[name]
    return settings(**arguments)


def plain_values(settings: Any) -> dict[str, Any]:
    """The set parameters by dotted name, in the types of YAML and JSON: the inverse of `build`."""
    values = {}
    for entry in declarations(settings):
        value = settings
        for part in entry.name.split("."):
            value = getattr(value, part)
        if value is not None and value != ():
            plain = str(value) if entry.kind is Path else value
            values[entry.name] = list(value) if entry.is_list else plain
    return values


def one_each(name: str, values: tuple[Value, ...], count: int) -> tuple[Value, ...]:
    """A list parameter that takes one value for all, or one each."""
    if len(values) not in (1, count):
        raise InputError(f"{name} has {len(values)} values; write one, or {count}")
    return values if len(values) == count else values * count
