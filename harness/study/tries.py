"""Tries: a few calls from the working copy, which count in no figure and are disclosed.

Each `harness try --run` keeps its attempts in a folder of its own under `tries/`, written as the
record's are. An attempt's `started.json` is on the disk before its call begins, so the folder is a
log that neither Ctrl-C nor a crash can leave short. Each manifest takes over the tries of the one
before it and adds those in the log, so that what has been disclosed outlives the folder.
"""

import os
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct, ValidationError

from harness.errors import InputError, VerificationError
from harness.files import list_folder, read_recorded, unseal_as
from harness.plurals import plural
from harness.settings import Count, Settings
from harness.study.design import Design
from harness.study.grid import HELD_OUT

TRIES = "tries"
_NAME = re.compile(r"[0-9]{8}-[0-9]{6}-[0-9a-f]{6}")


class Try(Settings, frozen=True):
    """One `harness try --run`, as a manifest discloses it."""

    name: str
    """Of its folder, which starts with the date and time in UTC."""
    calls: Count
    cases: tuple[str, ...]


class _About(Struct):
    case: str


class _Started(Struct):
    about: _About


def new_folder(root: Path) -> Path:
    return root / TRIES / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(3).hex()}"


def logged_attempts(root: Path) -> Iterator[tuple[str, str, str, str]]:
    """The try, provider, trial and attempt of each call. A study may keep other files there."""
    top = root / TRIES
    for name in filter(_NAME.fullmatch, list_folder(root, TRIES) if top.is_dir() else ()):
        for path in sorted((top / name).glob("attempts/*/*/attempt-*/started.json")):
            provider, trial, attempt = path.parts[-4:-1]
            yield name, provider, trial, attempt


def disclose(root: Path, earlier: Iterable[Try] = ()) -> tuple[Try, ...]:
    """The tries for a new manifest: those of the one before it, and those in the log."""
    logged: dict[str, list[str]] = {}
    for name, *place in logged_attempts(root):
        path = "/".join((TRIES, name, "attempts", *place, "started.json"))
        try:
            started = unseal_as(_Started, read_recorded(root, path), path)
        except (VerificationError, ValidationError):
            raise InputError(
                f"{path}: it is damaged, so its try cannot be disclosed; restore it"
            ) from None
        logged.setdefault(name, []).append(started.about.case)
    tries = {each.name: each for each in earlier}
    for name, cases in logged.items():
        # A try may have been under way when the last manifest was written.
        if name not in tries or tries[name].calls < len(cases):
            tries[name] = Try(name, len(cases), tuple(sorted(set(cases))))
    return tuple(tries[name] for name in sorted(tries))


def count_calls(tries: Iterable[Try]) -> int:
    return sum(each.calls for each in tries)


def tried_cases(tries: Iterable[Try]) -> list[str]:
    return sorted({case for each in tries for case in each.cases})


def held_out(cases: Iterable[str], design: Design) -> list[str]:
    return [name for name in cases if name in design.cases and HELD_OUT in design.cases[name].tags]


def notes(tries: tuple[Try, ...], earlier: tuple[Try, ...], design: Design) -> Iterator[str]:
    """What a freeze or an amendment says of the tries that it discloses."""
    if new := count_calls(tries) - count_calls(earlier):
        cases = tried_cases(set(tries) - set(earlier))
        yield (
            f"The report will say that `harness try` made {plural(new, 'call')}, on "
            f"{plural(len(cases), 'case')}."
        )
    if seen := held_out(tried_cases(tries), design):
        yield (
            f"Tagged {HELD_OUT}, but already tried: {', '.join(seen)}. The report will say that "
            "answers to these had been seen."
        )
