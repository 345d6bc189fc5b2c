"""One attempt, from the last checks before its call to its receipt."""

import json
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import anyio.lowlevel

from harness import shipped
from harness.canonical import Json, sha256
from harness.drivers.streams.scrub import scrub
from harness.errors import InputError, RefusedError
from harness.record.attempt import ANSWER, Attempt, attempt_name
from harness.record.claim import Claim, claiming
from harness.record.record import Record
from harness.record.status import Status
from harness.run.binding import Bindings
from harness.run.call import Executor, Order, Prepared, Returned, Work, lost
from harness.study.design import Design
from harness.study.grid import Trial
from harness.study.manifest import utc_now

_ROOM_BYTES = 1024 * 1024


class WithdrawnError(RefusedError):
    pass


@dataclass(frozen=True)
class Made:
    attempt: Attempt
    facts: Json
    """The receipt's account of the call."""


class Attempter:
    def __init__(self, record: Record, executor: Executor, keep_raw: Path | None) -> None:
        self._record, self._frozen, self._executor = record, record.frozen, executor
        self._bindings = Bindings(record.frozen)
        self._keep_raw = keep_raw and _raw_folder(keep_raw, record.frozen.root)

    async def attempt(self, work: Work, wanted: Callable[[], bool] = lambda: True) -> Made:
        """Make the next attempt. RefusedError means that no call was made and none is used up.

        `wanted` is asked just before the call, since the checks can take seconds. If it is
        cancelled during the call, the receipt says `interrupted`.
        """
        frozen, earlier = self._frozen, list(self._record.attempts(work.key))
        source = frozen.source(work) if isinstance(work, Trial) else frozen.design
        async with self._executor.prepare(self._order(work)) as prepared:
            for name, forecast in prepared.forecasts.items():
                self._bindings.check(name, source, forecast)
            await anyio.lowlevel.checkpoint_if_cancelled()  # or the attempt is used for nothing
            if not wanted():
                raise WithdrawnError("the call is no longer wanted")
            with claiming(frozen.root, *work.key, attempt_name(len(earlier) + 1)) as claim:
                self._start(claim, prepared, work, earlier)
                try:
                    result = await prepared.perform()
                except Exception as error:
                    result = Returned(lost(Status.HARNESS_ERROR, scrub(repr(error))))
                except BaseException:
                    self._finish(
                        claim, Returned(lost(Status.INTERRUPTED, "the harness was stopped"))
                    )
                    raise
                attempt = self._finish(claim, result)
        if attempt.counts:
            self._bind(attempt, source, prepared, result.facts["judge"])
        return Made(attempt, result.facts)

    def _order(self, work: Work) -> Order:
        previous = self._record.previous(work) if isinstance(work, Trial) else None
        data = previous.read(ANSWER) if previous else None
        return Order(work, json.loads(data)["text"], sha256(data)) if data else Order(work)

    def _start(self, claim: Claim, prepared: Prepared, work: Work, earlier: list[Attempt]) -> None:
        frozen = self._frozen
        facts = prepared.facts | {
            "format": shipped.FORMAT,
            "mode": frozen.mode,
            "manifest_sha256": frozen.sha256,
            "started_at": utc_now(),
        }
        disk = os.statvfs(frozen.root)
        if disk.f_blocks and disk.f_bavail * disk.f_frsize < _ROOM_BYTES:
            raise RefusedError("the study's disk is too full to keep an answer; free some space")
        try:
            claim.start(facts, lambda: not earlier or self._record.reread(work.key) == earlier)
        except OSError as error:
            raise RefusedError(f"attempts/ cannot be written: {error.strerror}") from None

    def _finish(self, claim: Claim, result: Returned) -> Attempt:
        attempt = claim.finish(result.facts, result.files)
        self._record.remember(attempt)
        if self._keep_raw:
            _write_raw(self._keep_raw / attempt.provider / attempt.trial / attempt.name, result)
        return attempt

    def _bind(self, attempt: Attempt, source: Design, prepared: Prepared, judge: Json) -> None:
        models = {judge["provider"]: judge["model"]} if judge else {}
        for name, model in (models | {prepared.facts["answered_by"]: attempt.model}).items():
            if model:
                self._bindings.note(name, source, model, prepared.forecasts[name], attempt.path)


def _write_raw(folder: Path, result: Returned) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in result.raw.items():
            (folder / name).touch(mode=0o600)
            (folder / name).write_bytes(data)
    except OSError as error:  # the attempt itself is safely recorded
        logging.getLogger("harness").warning("--keep-raw: %s: %s", folder, error.strerror)


def _raw_folder(folder: Path, root: Path) -> Path:
    """Raw output holds account and session ids, so it must never be published with the study."""
    folder = folder.resolve()
    if folder.is_relative_to(root.resolve()):
        raise InputError("--keep-raw: choose a folder outside the study, which is to be published")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077:
        if any(folder.iterdir()):
            raise InputError(f"--keep-raw: others can read {folder}; choose a new folder")
        folder.chmod(0o700)
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"--keep-raw: {folder} cannot be written; choose another folder")
    return folder
