"""Facts that arrive after an attempt, such as new grades or a person's verdicts.

Each is a sealed file of its own, so nothing recorded ever changes. Its name is a number and a
random part, and it names the one that it follows. Two copies of a study can therefore each add a
third, say, and be merged: both are kept, in the order of their dates.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta, Struct, to_builtins

from harness import formats
from harness.canonical import Json, sha256
from harness.errors import InputError, VerificationError
from harness.files import (
    list_folder,
    make_top_folder,
    publish,
    read_recorded,
    seal,
    stray,
    sync_folder,
    unseal,
)
from harness.record.attempt import ATTEMPTS
from harness.settings import Settings, load
from harness.shipped import FORMAT
from harness.study.frozen import Frozen
from harness.study.manifest import utc_now

T = TypeVar("T")

ADDED = "_added"
BINDING, REGRADE = "model", "regrade"
_FOLDER = f"{ATTEMPTS}/{ADDED}"
_NAME = re.compile(r"([0-9]{4,9})(-[0-9a-f]{12})?\.json")


class _Stored(Settings, frozen=True):
    format: int
    kind: str
    name: str
    manifest_sha256: str
    created_at: str
    content: Json
    follows: str | None = None
    """The name of the last of its kind when it was written."""


class Binding(Settings, frozen=True):
    """The model that a provider's first counted attempt had, or a later change of it."""

    provider: str
    requested: str | None
    event: Literal["bound", "changed"]
    model: str | None
    forecast: str | None
    attempt: str | None


class _Grade(Struct):
    passed: bool | Annotated[float, Meta(ge=0, le=1)] | None


class _Regrade(Settings, frozen=True):
    checks: dict[str, dict[str, _Grade]]
    """By an attempt's path, and then by check."""


@dataclass(frozen=True)
class Addition:
    kind: str
    name: str
    sha256: str
    manifest_sha256: str
    content: Json

    @property
    def path(self) -> str:
        return f"{_FOLDER}/{self.kind}/{self.name}.json"

    @property
    def number(self) -> int:
        return int(self.name.partition("-")[0])

    def read_as(self, kind: type[T]) -> T:
        return _load(kind, self.content, self.path, "content")


def add(frozen: Frozen, kind: str, content: Json) -> Addition:
    make_top_folder(frozen.attempts_root / ATTEMPTS)
    folder = frozen.attempts_root / _FOLDER / kind
    folder.mkdir(parents=True, exist_ok=True)
    sync_folder(folder.parent)
    sync_folder(folder.parent.parent)
    last = next(reversed(additions(frozen, kind)), None)
    name = f"{last.number + 1 if last else 1:04}-{os.urandom(6).hex()}"
    previous = last.name if last else None
    data = seal(
        to_builtins(_Stored(FORMAT, kind, name, frozen.sha256, utc_now(), content, previous))
    )
    publish(folder, f"{name}.json", data)
    return Addition(kind, name, sha256(data), frozen.sha256, content)


def kinds(frozen: Frozen) -> list[str]:
    return list_folder(frozen.attempts_root, _FOLDER)


def additions(frozen: Frozen, kind: str) -> list[Addition]:
    """Those of one kind, verified, in order."""
    read = [
        _read(frozen, kind, file) for file in list_folder(frozen.attempts_root, f"{_FOLDER}/{kind}")
    ]
    read.sort(key=lambda each: (each[0].number, each[1].created_at, each[0].name))
    by_name = {added.name: added for added, _ in read}
    for added, stored in read:
        follows = stored.follows or formats.addition_before(added.number)
        if not (before := by_name.get(follows or "")) and follows:
            raise VerificationError(f"{added.path}: it follows {follows}.json, which has gone")
        if added.number != (before.number + 1 if before else 1):
            raise VerificationError(f"{added.path}: its number is out of sequence")
        order = frozen.digests.index
        if before and order(before.manifest_sha256) > order(added.manifest_sha256):
            raise VerificationError(f"{added.path}: it names an older manifest than the one before")
    return [added for added, _ in read]


def _read(frozen: Frozen, kind: str, file: str) -> tuple[Addition, _Stored]:
    path = f"{_FOLDER}/{kind}/{file}"
    if not _NAME.fullmatch(file):
        raise stray(path)
    data = read_recorded(frozen.attempts_root, path)
    stored = _load(_Stored, unseal(data, path), path, "")
    if (stored.kind, f"{stored.name}.json") != (kind, file):
        raise VerificationError(f"{path}: it was written under another name")
    if stored.manifest_sha256 not in frozen.digests:
        raise VerificationError(f"{path}: it names a manifest that this study does not have")
    if not 1 <= stored.format <= FORMAT:
        raise VerificationError(
            f"{path}: this release cannot read its format; upgrade trial-harness"
        )
    return Addition(kind, stored.name, sha256(data), stored.manifest_sha256, stored.content), stored


def _load(kind: type[T], value: Any, path: str, key: str) -> T:
    try:
        return load(kind, value, path, key)
    except InputError as error:
        raise VerificationError(str(error)) from None


def about_attempts(found: Mapping[str, list[Addition]]) -> list[tuple[Addition, str]]:
    """Each binding and regrade with each attempt that it names. Raises if one is malformed."""
    bindings = [(each, each.read_as(Binding).attempt) for each in found.get(BINDING, ())]
    regrades = [(each, each.read_as(_Regrade).checks) for each in found.get(REGRADE, ())]
    named = [(each, path) for each, path in bindings if path]
    return named + [(each, path) for each, paths in regrades for path in paths]
