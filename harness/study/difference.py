"""How two designs differ, in terms that their author would know: by file, and by setting."""

import json
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

from msgspec import to_builtins

from harness import shipped
from harness.canonical import Json
from harness.files import same_but_for_line_endings
from harness.settings import brief
from harness.study.config import FILE
from harness.study.design import CASES, RESOLVED, Design
from harness.study.settled import SETTLED

# These say what a study is for, or how a client is reached. No prompt or grade depends on them.
_INCIDENTAL = (
    *("name", "question", "limitations", "follows", "follows.*", "sources.*", "preflight"),
    *("provider.*.version", "provider.*.api_key_env"),
)


class Difference(NamedTuple):
    """A setting has its two values, as they would be written. A file has none."""

    place: str
    first: str | None = None
    second: str | None = None

    def describe(self, first: str, second: str) -> str:
        """Given a name for each design."""
        if self.first is None:
            return f"{self.place} differs"
        return f"{self.place} is {self.first} in {first}, and {self.second} in {second}"


def differences(first: Design, second: Design) -> Iterator[Difference]:
    """Of what is asked and how it is judged. Comments in `study.toml` and line endings are not."""
    authored = [*settings(first, second), *_files(first, second)]
    yield from authored or _derived(first, second)


def settings(first: Design, second: Design) -> Iterator[Difference]:
    """A setting that is spelt out in one, and is the default in the other, is the same."""
    for key, one, other in _unequal("", _settings(first), _settings(second)):
        if not any(fnmatchcase(key, pattern) for pattern in _INCIDENTAL):
            yield Difference(f"{FILE}: {key}", _spelt(one), _spelt(other))


def _settings(design: Design) -> Json:
    table: Json = to_builtins(design.config) | {k.table: to_builtins(k) for k in design.kinds}
    providers = to_builtins(design.config.all_providers)
    return table | {"provider": providers, "cluster": design.config.cluster_column}


def _unequal(key: str, one: object, other: object) -> Iterator[tuple[str, object, object]]:
    """The innermost values that differ. Tables in a list are numbered from 1, as in errors."""
    if one == other:
        return
    if isinstance(one, dict) and isinstance(other, dict):
        for name in one | other:
            yield from _unequal(f"{key}.{name}".lstrip("."), one.get(name), other.get(name))
    elif isinstance(one, tuple) and isinstance(other, tuple) and isinstance((one + other)[0], dict):
        for number, pair in enumerate(zip_longest(one, other), 1):
            yield from _unequal(f"{key}[{number}]", *pair)
    else:
        yield key, one, other


def _spelt(value: object) -> str:
    if value is None or isinstance(value, dict):
        return "not set" if value is None else "set"
    return brief(value, partial(json.dumps, ensure_ascii=False))


def _files(first: Design, second: Design) -> Iterator[Difference]:
    one, other = first.inputs, second.inputs
    for name in sorted(one.keys() | other.keys()):
        if name == FILE or shipped.is_client_data(name) or one.digest(name) == other.digest(name):
            continue
        if name not in one or name not in other:
            yield Difference(
                name, *("there" if name in each else "absent" for each in (one, other))
            )
        elif not same_but_for_line_endings(one[name], other[name]):
            yield Difference(name)


def _derived(first: Design, second: Design) -> Iterator[Difference]:
    """What the freeze gathered or worked out, such as an agent's tasks."""
    for case in first.cases | second.cases:
        if first.cases.get(case) != second.cases.get(case):
            yield Difference(f"the case {case}")
    # What was settled bears on verdicts alone, and on no prompt or grade.
    resolved = (
        {key: value for key, value in design.resolved.items() if value and key != SETTLED}
        for design in (first, second)
    )
    for key, *_ in _unequal("", *resolved):
        yield Difference(f"{RESOLVED}: {key}")
    for path in sorted((first.files.keys() | second.files.keys()) - {RESOLVED, CASES}):
        if path.startswith("derived/") and first.files.digest(path) != second.files.digest(path):
            yield Difference(path)
