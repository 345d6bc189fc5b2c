"""Read a TOML table into a frozen dataclass, with errors that name the key.

The annotations are the schema. A rule that spans fields goes in `__post_init__`, which raises
ValueError with the cause; the place is added here.
"""

import dataclasses
import difflib
import functools
import math
import tomllib
import types
import typing
from collections.abc import Iterable
from typing import Annotated, Any, Literal, TypeVar

from harness.errors import InputError

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Between:
    """Inclusive bounds on a number, for use in `Annotated`."""

    low: float
    high: float = math.inf


Count = Annotated[int, Between(1)]
Share = Annotated[float, Between(0, 1)]

_WORDS = {
    str: "text in quotes",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    tuple: "a list",
    dict: "a table",
}


def nearest(word: str, known: Iterable[str]) -> str:
    """The end of a sentence about an unknown name: the nearest known one, or else a few."""
    names = list(known)
    if close := difflib.get_close_matches(word, names, n=1):
        return f"did you mean {close[0]!r}?"
    more = ", ..." if len(names) > 12 else ""
    return f"choose from: {', '.join(names[:12])}{more}" if names else "there are none"


def parse_toml(text: str, file: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{file}: not valid TOML: {error}") from None
    except RecursionError:
        raise InputError(f"{file}: not valid TOML: it is nested too deeply") from None


def load(kind: type[T], table: object, file: str, key: str = "") -> T:
    """Build the dataclass `kind` from the table found at `key` of `file`."""
    try:
        return typing.cast(T, _convert(kind, table, key))
    except _SettingError as error:
        place, cause = error.args
        raise InputError(": ".join(filter(None, (file, place, cause)))) from None


class _SettingError(Exception):
    """Its arguments are the key and the cause."""


def _convert(hint: Any, value: Any, key: str) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint is Any:
        return value
    if origin is Annotated:
        return _bounded(_convert(arguments[0], value, key), arguments[1], key)
    if origin is Literal:
        if value not in arguments:
            raise _SettingError(key, f"unknown value {value!r}; {nearest(str(value), arguments)}")
        return value
    if origin in (types.UnionType, typing.Union):
        options = [option for option in arguments if option is not types.NoneType]
        return _convert(next((o for o in options if _fits(o, value)), options[0]), value, key)
    if not _fits(hint, value):
        raise _SettingError(key, f"expected {_WORDS[_shape(hint)]}, found {value!r}")
    if origin is tuple:
        return tuple(_convert(arguments[0], v, f"{key}[{n}]") for n, v in enumerate(value, 1))
    if origin is dict:
        return {name: _convert(arguments[1], v, f"{key}.{name}") for name, v in value.items()}
    return _build(hint, value, key) if dataclasses.is_dataclass(hint) else value


def _shape(hint: Any) -> Any:
    origin = typing.get_origin(hint)
    if origin is Annotated:
        return _shape(typing.get_args(hint)[0])
    if origin is Literal:
        return str
    return dict if dataclasses.is_dataclass(hint) else origin or hint


def _fits(hint: Any, value: Any) -> bool:
    shape = _shape(hint)
    if shape is float:
        return type(value) is int or (type(value) is float and math.isfinite(value))
    return type(value) is (list if shape is tuple else shape)


def _bounded(value: float, bounds: Between, key: str) -> float:
    if not bounds.low <= value <= bounds.high:
        upper = f" and at most {bounds.high:,}" if bounds.high < math.inf else ""
        raise _SettingError(key, f"must be at least {bounds.low:,}{upper}, not {value}")
    return value


@functools.cache
def _hints(kind: type) -> dict[str, Any]:
    return typing.get_type_hints(kind, include_extras=True)


def _build(kind: Any, table: dict[str, Any], key: str) -> Any:
    fields = {field.name: field for field in dataclasses.fields(kind)}
    for name in table:
        if name not in fields:
            raise _SettingError(key, f"unknown key {name!r}; {nearest(name, fields)}")
    for name, field in fields.items():
        if name not in table and field.default is field.default_factory is dataclasses.MISSING:
            raise _SettingError(key, f"the key {name!r} is missing")
    prefix, hints = f"{key}." if key else "", _hints(kind)
    values = {name: _convert(hints[name], value, prefix + name) for name, value in table.items()}
    try:
        return kind(**values)
    except ValueError as error:
        raise _SettingError(key, str(error)) from None
