"""A study's record: its attempts and later additions, verified as they are read, and its locks."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.canonical import Json, sha256
from harness.errors import RefusedError, VerificationError
from harness.files import (
    check_git_attributes,
    is_litter,
    list_folder,
    make_top_folder,
    publish,
    read_recorded,
    seal,
    sync_folder,
    unseal,
)
from harness.record.attempt import ATTEMPTS, Attempt, attempt_name, read_attempt, result_of
from harness.record.receipt import Ungraded
from harness.shipped import FORMAT
from harness.study.frozen import Frozen
from harness.study.grid import Key, Trial
from harness.study.manifest import utc_now

ADDED = "_added"
_FOLDER = f"{ATTEMPTS}/{ADDED}"
SIDE_PREFIX = "_"
"""Starts the id of a call that is no trial of the grid, such as a review."""


def try_lock(folder: str | Path) -> int | None:
    """A handle that holds the folder alone until it is closed, or None if another holds it."""
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(handle)
        return None
    return handle


def is_held(folder: str | Path) -> bool:
    if (handle := try_lock(folder)) is not None:
        os.close(handle)
    return handle is None


@contextmanager
def locked(root: Path, *, alone: bool) -> Iterator[None]:
    """Those who add to the record share it, and wait for a report or an amendment to finish."""
    handle = try_lock(root) if alone else os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    if handle is None:
        raise RefusedError("another harness command is at work on this study; wait for it to end")
    try:
        if not alone:
            fcntl.flock(handle, fcntl.LOCK_SH)
        yield
    finally:
        os.close(handle)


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


def add(frozen: Frozen, kind: str, content: Json, name: str | None = None) -> Addition:
    """Record a fact under the kind's next number, or under `name`, which must be new."""
    make_top_folder(frozen.root / ATTEMPTS)
    folder = frozen.root / _FOLDER / kind
    folder.mkdir(parents=True, exist_ok=True)
    sync_folder(folder.parent)
    sync_folder(folder.parent.parent)
    head = {"format": FORMAT, "kind": kind, "manifest_sha256": frozen.sha256}
    number = len(list_folder(frozen.root, f"{_FOLDER}/{kind}"))
    while True:
        number += 1
        chosen = name or f"{number:04}"
        data = seal({**head, "name": chosen, "created_at": utc_now(), "content": content})
        try:
            publish(folder, f"{chosen}.json", data)
        except FileExistsError:  # another process took the number
            if name:
                raise
        else:
            return Addition(kind, chosen, sha256(data), frozen.sha256, content)


def kinds(frozen: Frozen) -> list[str]:
    return list_folder(frozen.root, _FOLDER)


def additions(frozen: Frozen, kind: str) -> list[Addition]:
    """Those of one kind, verified, in the order of their names."""
    return [_read(frozen, kind, file) for file in list_folder(frozen.root, f"{_FOLDER}/{kind}")]


def _read(frozen: Frozen, kind: str, file: str) -> Addition:
    path = f"{_FOLDER}/{kind}/{file}"
    data = read_recorded(frozen.root, path)
    value = unseal(data, path)
    if (value.get("kind"), f"{value.get('name')}.json") != (kind, file) or "content" not in value:
        raise VerificationError(f"{path}: it was written under another name")
    if value.get("manifest_sha256") not in frozen.digests:
        raise VerificationError(f"{path}: it names a manifest that this study does not have")
    return Addition(kind, value["name"], sha256(data), value["manifest_sha256"], value["content"])


class Record:
    def __init__(self, frozen: Frozen) -> None:
        self.frozen = frozen
        self._root = str(frozen.root)
        self._manifests = frozenset(frozen.digests)
        self._attempts: dict[Key, list[Attempt]] = {}
        self._whole = False

    def attempts(self, key: Key) -> list[Attempt]:
        """A trial's attempts, in order. The cost does not depend on how many others there are."""
        if key in self._attempts:
            return self._attempts[key]
        return [] if self._whole else self.reread(key)

    def reread(self, key: Key) -> list[Attempt]:
        self._attempts[key] = found = self._read_trial(*key)
        return found

    def remember(self, attempt: Attempt) -> None:
        """Take note of an attempt that this process has just made."""
        self._attempts.setdefault((attempt.provider, attempt.trial), []).append(attempt)

    def is_running(self, key: Key) -> bool:
        return is_held(f"{self._root}/{ATTEMPTS}/{key[0]}/{key[1]}")

    def result(self, key: Key) -> Attempt | None:
        return result_of(self.attempts(key))

    def ungraded(self, key: Key) -> Ungraded | None:
        """The answer that its next attempt will grade, in place of making a call."""
        attempts = self.attempts(key)
        return attempts[-1].ungraded() if attempts and not result_of(attempts) else None

    def previous(self, trial: Trial) -> Attempt | None:
        """The result of the hop before, if there is such a hop and it has one."""
        return self.result(trial.at_hop(trial.hop - 1)) if trial.hop and trial.hop > 1 else None

    def verify(self) -> "Record":
        """Read everything. The VerificationError names every damaged attempt, not only one."""
        faults = []
        self._attempts = {}
        for key in self._keys():
            try:
                if (found := self.reread(key)) and key not in self.frozen.trials:
                    self._check_side_call(found[0])
            except VerificationError as error:
                faults.append(str(error))
        if faults:
            raise VerificationError("\n".join(faults))
        self._whole = True
        _ = self.additions
        return self

    def every_attempt(self) -> Iterator[Attempt]:
        """After `verify`: all of them, by provider, trial and number."""
        for attempts in self._attempts.values():
            yield from attempts

    @cached_property
    def additions(self) -> dict[str, list[Addition]]:
        return {kind: additions(self.frozen, kind) for kind in kinds(self.frozen)}

    def _keys(self) -> Iterator[Key]:
        root = self.frozen.root
        providers = list_folder(root, ATTEMPTS)
        check_git_attributes(root, ATTEMPTS)
        for provider in providers:
            if provider not in (ADDED, ".gitattributes"):
                for trial in list_folder(root, f"{ATTEMPTS}/{provider}"):
                    yield provider, trial

    def _read_trial(self, provider: str, trial: str) -> list[Attempt]:
        path = f"{ATTEMPTS}/{provider}/{trial}"
        try:
            folder = os.open(f"{self._root}/{path}", os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except FileNotFoundError:
            return []
        except OSError as error:
            raise VerificationError(f"{path}: not a plain folder: {error.strerror}") from None
        try:
            names = sorted(name for name in os.listdir(folder) if not is_litter(name))
        finally:
            os.close(folder)
        for number, name in enumerate(names, 1):
            if name != attempt_name(number):
                raise VerificationError(f"{path}/{name}: {attempt_name(number)} should be here")
        return [read_attempt(self._root, provider, trial, n, self._manifests) for n in names]

    def _check_side_call(self, attempt: Attempt) -> None:
        if not attempt.trial.startswith(SIDE_PREFIX):
            raise VerificationError(f"{attempt.path}: the frozen study has no such trial")
