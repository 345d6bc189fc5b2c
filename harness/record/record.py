"""A study's record: its attempts and later additions, verified as they are read, and its locks."""

import fcntl
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from harness.errors import RefusedError, VerificationError
from harness.files import (
    GIT_FILES,
    check_git_files,
    is_litter,
    list_folder,
    stray,
)
from harness.record.additions import ADDED, Addition, about_attempts, additions, kinds
from harness.record.attempt import ATTEMPTS, Attempt, attempt_name, read_attempt, result_of
from harness.record.mending import check_mends
from harness.record.receipt import Ungraded
from harness.record.upgrades import check_regraded
from harness.study.frozen import Frozen
from harness.study.grade import marks
from harness.study.grid import Key, Trial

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


class Record:
    def __init__(self, frozen: Frozen) -> None:
        self.frozen = frozen
        self._root = str(frozen.attempts_root)
        self._manifests = frozenset(frozen.digests)
        self._attempts: dict[Key, list[Attempt]] = {}
        self._whole = False

    def attempts(self, key: Key) -> list[Attempt]:
        """A trial's attempts, in order. The cost does not depend on how many others there are."""
        if key in self._attempts:
            return self._attempts[key]
        return [] if self._whole else self.reread(key)

    def since_mend(self, key: Key) -> list[Attempt]:
        """Its attempts, less those that were lost to settings which an amendment has mended."""
        attempts = self.attempts(key)
        if not (attempts and self.frozen.designs[1:] and (number := self.frozen.mended_at(key))):
            return attempts
        older = self.frozen.digests[:number]
        lost = max((n for n, a in enumerate(attempts, 1) if a.manifest_sha256 in older), default=0)
        return attempts if result_of(attempts[:lost]) else attempts[lost:]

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
        about_attempts(self.additions)
        check_mends(self.frozen, self.attempts)
        check_regraded(self.frozen, self.attempts)
        return self

    def every_attempt(self) -> Iterator[Attempt]:
        """After `verify`: all of them, by provider, trial and number."""
        for attempts in self._attempts.values():
            yield from attempts

    @cached_property
    def additions(self) -> dict[str, list[Addition]]:
        return {kind: additions(self.frozen, kind) for kind in kinds(self.frozen)}

    def _keys(self) -> Iterator[Key]:
        root = self.frozen.attempts_root
        providers = list_folder(root, ATTEMPTS)
        check_git_files(root, ATTEMPTS)
        for provider in providers:
            if provider not in (ADDED, *GIT_FILES):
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
                for odd in (each for each in names if not re.fullmatch(r"attempt-\d\d", each)):
                    raise stray(f"{path}/{odd}")
                raise VerificationError(f"{path}/{name}: {attempt_name(number)} should be here")
        attempts = [read_attempt(self._root, provider, trial, n, self._manifests) for n in names]
        for attempt in attempts if self.frozen.regraded else ():
            if grades := self.frozen.regraded.get(attempt.path):
                attempt.checks, attempt.regraded = {**attempt.checks, **marks(grades)}, grades
        return attempts

    def _check_side_call(self, attempt: Attempt) -> None:
        if not attempt.trial.startswith(SIDE_PREFIX):
            raise VerificationError(f"{attempt.path}: the frozen study has no such trial")
