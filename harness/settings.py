"""Read a TOML or JSON table into a typed value, with errors that name the key.

The annotations are the schema, and msgspec holds the table to them. A rule that spans fields goes
in `__post_init__`, which raises ValueError with the cause; the place is added here.
"""

import difflib
import sys
import tomllib
from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Any, TypeVar, get_args, get_origin

import msgspec
from msgspec import Meta

from harness.errors import InputError

T = TypeVar("T")

Count = Annotated[int, Meta(ge=1)]
Share = Annotated[float, Meta(ge=0, le=1)]
Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]

_PLAIN_WORDS = {
    "Expected ": "expected ",
    "`int` >=": "a whole number of at least",
    "`int` <=": "a whole number of at most",
    "`float` >=": "a number of at least",
    "`float` <=": "a number of at most",
    "`": "",
    " | null": "",
    " | ": " or ",
    "str": "text in quotes",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "a table",
}


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    """A table whose keys are the fields of a subclass. A misspelt key is an error."""


def nearest(word: str, known: Iterable[str]) -> str:
    """The end of a sentence about an unknown name: the nearest known one, or else a few."""
    names = list(known)
    if close := difflib.get_close_matches(word, names, n=1):
        return f"did you mean {close[0]!r}?"
    more = ", ..." if len(names) > 12 else ""
    return f"choose from: {', '.join(names[:12])}{more}" if names else "there are none"


def check_known(key: str, names: Iterable[str] | None, known: Iterable[str]) -> None:
    """Raise ValueError unless a list, if given, names known things, each once."""
    seen: set[str] = set()
    known = dict.fromkeys(known)
    for name in names or ():
        if name not in known:
            raise ValueError(f"{key}: unknown name {name!r}; {nearest(name, known)}")
        if name in seen:
            raise ValueError(f"{key}: {name!r} is listed twice")
        seen.add(name)


def parse_toml(text: str, file: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{file}: not valid TOML: {error}") from None
    except RecursionError:
        raise InputError(f"{file}: not valid TOML: it is nested too deeply") from None


def load(kind: type[T], table: object, file: str, key: str = "", more: Iterable[str] = ()) -> T:
    """Build `kind` from the table at `key` of `file`. `more` names keys that are read elsewhere."""
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        place, cause = _explain(kind, table, key, str(error), more)
        raise InputError(": ".join(filter(None, (file, place.lstrip("."), cause)))) from None


def _explain(hint: Any, value: Any, key: str, said: str, more: Iterable[str]) -> tuple[str, str]:
    """The innermost value that msgspec refuses, since its own path leaves out a table's keys."""
    for part_hint, part, part_key in _parts(hint, value, key):
        try:
            msgspec.convert(part, part_hint)
        except msgspec.ValidationError as error:
            return _explain(part_hint, part, part_key, str(error), ())
    name = said.rpartition(" `")[2].rstrip("`")
    if said.startswith("Object contains unknown field"):
        struct = next(each for each in (hint, *get_args(hint)) if _is_struct(each))
        return (
            key,
            f"unknown key {brief(name)}; {nearest(name, [*struct.__struct_fields__, *more])}",
        )
    if said.startswith("Object missing required field"):
        return key, f"the key {name!r} is missing"
    if said.startswith("Invalid enum value"):
        choices = [choice for each in get_args(hint) for choice in get_args(each) or [each]]
        return (
            key,
            f"unknown value {brief(value)}; {nearest(str(value), map(str, choices))}",
        )
    if not said.startswith("Expected `"):
        return key, said
    said = said.partition(", got")[0]
    for word, plain in _PLAIN_WORDS.items():
        said = said.replace(word, plain)
    if " of at " in said:
        said = "must be at " + said.partition(" of at ")[2].removesuffix(".0")
    return key, f"{said}, found {brief(value)}"


def brief(value: object, spell: Callable[[object], str] = repr) -> str:
    """A value for a message: if it is long, both of its ends."""
    text = spell(value)
    return text if len(text) <= 80 else f"{text[:60]} ... {text[-15:]}"


def _parts(hint: Any, value: Any, key: str) -> Iterator[tuple[Any, Any, str]]:
    origin, arguments = get_origin(hint), get_args(hint)
    if _is_struct(hint) and isinstance(value, dict):
        fields = (field for field in msgspec.structs.fields(hint) if field.name in value)
        yield from ((field.type, value[field.name], f"{key}.{field.name}") for field in fields)
    elif origin is dict and isinstance(value, dict):
        yield from ((arguments[0], name, key) for name in value)
        yield from ((arguments[1], part, f"{key}.{name}") for name, part in value.items())
    elif origin is tuple and isinstance(value, list):
        yield from ((arguments[0], part, f"{key}[{n}]") for n, part in enumerate(value, 1))
    elif origin not in (dict, tuple):  # a union, of which one member at most has this shape
        for member in arguments:
            yield from _parts(member, value, key)


def _is_struct(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, msgspec.Struct)
