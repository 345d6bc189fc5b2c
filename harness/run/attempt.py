"""The life of an attempt: prepare, claim, converse, grade, seal."""

import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import anyio.lowlevel
from msgspec import to_builtins
from msgspec.structs import asdict, replace

from harness import shipped
from harness.canonical import compact, pretty, sha256
from harness.drivers.masking import EMAIL, Mask
from harness.drivers.streams.scrub import scrub
from harness.errors import GraderError, InputError, RefusedError, UnsendableError
from harness.record.attempt import ANSWER, TRANSCRIPT, UNGRADED, Attempt, attempt_name
from harness.record.claim import Claim, claiming
from harness.record.receipt import Receipt, Requested, Started, Timings, Ungraded
from harness.record.record import Record
from harness.record.status import FAILS, Flag, Reason, Status
from harness.run.binding import Bindings
from harness.run.call import (
    CallResult,
    Executor,
    Order,
    Prepared,
    SideCall,
    Work,
    overall,
    providers_of,
)
from harness.run.grading import BY_AMENDED, Graded, Grader, Products
from harness.study.checks.comparisons import count_words
from harness.study.checks.table import CHOICES_STATED
from harness.study.code import StudyCodeError
from harness.study.design import Design
from harness.study.grid import Trial
from harness.study.manifest import utc_now

_ROOM_BYTES = 1024 * 1024
_STOPPED = Reason(Status.INTERRUPTED, "the harness was stopped")
_FLAGS_BY_DETAIL = {BY_AMENDED: Flag.AMENDED_CHECK, CHOICES_STATED: Flag.TWO_CHOICES}
_ABOUT_A_TRIAL = ("case", "arm", "repeat", "hop", "phase", "block")


class WithdrawnError(RefusedError):
    pass


class SealedAttempt(NamedTuple):
    attempt: Attempt
    receipt: Receipt


class Attempter:
    def __init__(
        self, record: Record, executor: Executor, grader: Grader, keep_raw: Path | None
    ) -> None:
        self._record, self._frozen = record, record.frozen
        self.executor, self._grader = executor, grader
        self._bindings = Bindings(record.frozen)
        self._keep_raw = keep_raw and _raw_folder(keep_raw, record.frozen.root)

    async def attempt(
        self,
        work: Work,
        wanted: Callable[[], bool] = lambda: True,
        on_saved: Callable[[Receipt], None] = lambda _: None,
    ) -> SealedAttempt:
        """Make the next attempt. RefusedError means that no call was made and none is used up.

        `wanted` is asked just before the call, since preparing can take seconds. `on_saved` is told
        when an answer is on disk and its checks may take a while. If this is cancelled once it has
        claimed the attempt, the receipt says `interrupted`.
        """
        earlier, source = list(self._record.attempts(work.key)), self._source(work)
        try:
            await self._grader.warm_up(work)
        except InputError as error:
            raise RefusedError(str(error)) from None
        if saved := self._record.ungraded(work.key):
            return await self._grade_later(work, saved, earlier)
        order = self._order(work)
        async with self.executor.prepare(order) as prepared:
            for name, forecast in prepared.forecasts.items():
                self._bindings.check(name, source, forecast)
            await anyio.lowlevel.checkpoint_if_cancelled()  # or the attempt is used for nothing
            if not wanted():
                raise WithdrawnError("the call is no longer wanted")
            with self._claim(self._started(work, prepared, earlier), earlier) as claim:
                receipt, text, files = await self._converse(claim, prepared, order)
                if receipt.status in FAILS and not self._grader.reads_work(work):
                    receipt = receipt.with_grades(self._grader.failures(work, receipt.status))
                elif receipt.status in FAILS or text is not None:
                    answer = Ungraded(text or "", receipt)
                    receipt = await self._grade(claim, work, answer, files, on_saved)
                made = self._seal(claim, receipt)
        self._bind(made, source, prepared.forecasts)
        return made

    def _source(self, work: Work) -> Design:
        return self._frozen.source(work) if isinstance(work, Trial) else self._frozen.design

    def _order(self, work: Work) -> Order:
        previous = self._record.previous(work) if isinstance(work, Trial) else None
        data = previous.read(ANSWER) if previous else None
        return Order(work, json.loads(data)["text"], sha256(data)) if data else Order(work)

    def _started(self, work: Work, prepared: Prepared, earlier: list[Attempt]) -> Started:
        frozen, source = self._frozen, self._source(work)
        name = providers_of(frozen, work)[0]
        provider = frozen.provider(name, source)
        if isinstance(work, SideCall):
            role, about = work.role, work.about
        else:
            role, about = "trial", {field: getattr(work, field) for field in _ABOUT_A_TRIAL}
        return Started(
            format=shipped.FORMAT,
            mode=frozen.mode,
            manifest_sha256=frozen.sha256,
            provider=work.provider,
            trial=work.id,
            attempt=attempt_name(len(earlier) + 1),
            role=role,
            about=about,
            answered_by=name,
            billing=source.client(name).billing,
            client=prepared.client,
            requested=Requested(provider.model, provider.effort),
            inputs=prepared.inputs,
            inputs_sha256=sha256(compact(prepared.inputs)),
            started_at=utc_now(),
        )

    @contextmanager
    def _claim(self, started: Started, earlier: list[Attempt]) -> Iterator[Claim]:
        root, key = self._frozen.attempts_root, (started.provider, started.trial)
        disk = os.statvfs(root)
        if disk.f_blocks and disk.f_bavail * disk.f_frsize < _ROOM_BYTES:
            raise RefusedError("the study's disk is too full to keep an answer; free some space")
        with claiming(root, started) as claim:
            try:
                claim.start(lambda: not earlier or self._record.reread(key) == earlier)
            except OSError as error:
                raise RefusedError(f"attempts/ cannot be written: {error.strerror}") from None
            yield claim

    async def _converse(
        self, claim: Claim, prepared: Prepared, order: Order
    ) -> tuple[Receipt, str | None, Products]:
        """Make the call. Return its ungraded receipt, any answer, and what else was saved."""
        work, source = order.work, self._source(order.work)
        try:
            returned = await prepared.converse()
        except Exception as error:
            returned = CallResult(reasons=[Reason(Status.HARNESS_ERROR, scrub(repr(error)))])
        except BaseException:
            self._seal(claim, _receipt(claim.started, CallResult(reasons=[_STOPPED]))[0])
            raise
        mask = _address_mask(returned, source)
        files = {TRANSCRIPT: mask(returned.transcript.as_bytes())} if returned.transcript else {}
        files |= returned.files
        for name, data in files.items():
            claim.keep(name, data)
        if self._keep_raw:
            _write_raw(self._keep_raw.joinpath(*work.key, claim.started.attempt), returned)
        receipt, text = _receipt(claim.started, returned)
        if isinstance(work, Trial):
            for kind in source.kinds:
                receipt = _flagged(receipt, *kind.flags(source, work, order.previous_text))
        if text is not None:
            text = mask(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")
        return receipt, text, files

    async def _grade(
        self,
        claim: Claim,
        work: Work,
        answer: Ungraded,
        files: Products,
        on_saved: Callable[[Receipt], None],
    ) -> Receipt:
        """The answer was paid for, so it is on disk before any check that could hang or fail."""
        has_answer = answer.receipt.status not in FAILS
        graded = self._grader.at_once(work, answer.text, files) if has_answer else None
        if not graded:
            claim.keep(UNGRADED, pretty(to_builtins(answer)))
            on_saved(answer.receipt)
            try:
                graded = await self._grader.patiently(work, answer, files)
            except Exception as error:
                return _lost(answer.receipt, Reason(Status.HARNESS_ERROR, _cause(error)))
            except BaseException:
                self._seal(claim, _lost(answer.receipt, _STOPPED))
                raise
        if graded.answer:
            claim.keep(ANSWER, graded.answer)
        return _graded(answer, graded)

    async def _grade_later(
        self, work: Work, saved: Ungraded, earlier: list[Attempt]
    ) -> SealedAttempt:
        """Make an attempt with no call, which repeats the facts of the last and adds the grades."""
        files = earlier[-1].products()
        try:
            graded = await self._grader.patiently(work, saved, files)
        except Exception as error:
            step = '. Mend the check, and run `harness amend --why "..."`'
            raise UnsendableError(
                f"The answer in {earlier[-1].path} is kept, but still cannot be graded: "
                f"{_cause(error)}{'' if isinstance(error, GraderError) else step}"
            ) from None
        receipt = replace(
            _flagged(_graded(saved, graded), Flag.GRADED_LATER),
            format=shipped.FORMAT,
            manifest_sha256=self._frozen.sha256,
            attempt=attempt_name(len(earlier) + 1),
        )
        started = Started(**{name: getattr(receipt, name) for name in Started.__struct_fields__})
        with self._claim(started, earlier) as claim:
            for name, data in files.items():
                claim.keep(name, data)
            if graded.answer:
                claim.keep(ANSWER, graded.answer)
            made = self._seal(claim, receipt)
        preflight = receipt.client.preflight
        forecast = preflight.model if preflight else None
        self._bind(made, self._source(work), {receipt.answered_by: forecast})
        return made

    def _seal(self, claim: Claim, receipt: Receipt) -> SealedAttempt:
        self._record.remember(attempt := claim.finish(receipt))
        return SealedAttempt(attempt, receipt)

    def _bind(
        self, made: SealedAttempt, source: Design, forecasts: Mapping[str, str | None]
    ) -> None:
        attempt, receipt = made
        models = {receipt.judge.provider: receipt.judge.model} if receipt.judge else {}
        for name, model in (models | {receipt.answered_by: receipt.model}).items():
            if model and attempt.counts:
                self._bindings.note(name, source, model, forecasts.get(name), attempt.path)


def _address_mask(returned: CallResult, design: Design) -> Callable[[bytes], bytes]:
    """A CLI tells the model the account's address, which is masked unless the study has it too."""

    def is_frozen(address: str) -> bool:
        return any(address.lower().encode() in data.lower() for data in design.files.values())

    private = {
        text: label
        for turn in (*returned.turns, *returned.judge_turns)
        for text, label in turn.verdict.private.items()
        if label == EMAIL
    }
    return Mask(private, is_frozen).file if private else lambda data: data


def _receipt(started: Started, returned: CallResult) -> tuple[Receipt, str | None]:
    """Every receipt is built here. With it comes the answer, if the call was sound."""
    turns = returned.turns
    verdict = overall(turns, returned.reasons)
    receipt = Receipt(
        **asdict(started),
        status=verdict.status,
        reasons=verdict.reasons,
        flags=tuple(sorted(flag.value for flag in verdict.flags)),
        tools=verdict.tools,
        offered_tools=verdict.offered,
        model=verdict.model,
        accounting_models=verdict.accounting_models,
        events=dict(verdict.events),
        unknown_fields=verdict.unknown_fields,
        usage=verdict.usage,
        resets_at=verdict.resets_at,
        plan_used_percent=verdict.plan_used_percent,
        quota=verdict.quota,
        login_lost=verdict.login_lost,
        turns=returned.turn_count or len(turns) or None,
        exit_code=turns[-1].exit_code if turns else None,
        stdout_sha256=sha256(b"".join(turn.stdout for turn in turns)) if turns else None,
        timings=Timings(utc_now(), returned.elapsed_ms),
        outcome=None if verdict.reasons else returned.outcome,
        judge=returned.judge,
        checks={},
        words=None,
        files={},
    )
    return receipt, verdict.text


def _graded(answer: Ungraded, graded: Graded) -> Receipt:
    """An attempt that failed keeps its status. Any other is accepted, now that it has grades."""
    receipt = answer.receipt.with_grades(graded.grades)
    if receipt.status not in FAILS:
        words = count_words(answer.text)
        receipt = replace(receipt, status=Status.ACCEPTED, reasons=(), words=words)
    details = {key for grade in graded.grades.values() for key in grade.details}
    flags = [flag for key, flag in _FLAGS_BY_DETAIL.items() if key in details]
    return _flagged(receipt, *flags) if flags else receipt


def _lost(receipt: Receipt, reason: Reason) -> Receipt:
    return replace(receipt, status=reason.status, reasons=(reason,), outcome=None)


def _flagged(receipt: Receipt, *flags: str) -> Receipt:
    return replace(receipt, flags=tuple(sorted({*receipt.flags, *map(str, flags)})))


def _cause(error: Exception) -> str:
    return scrub(str(error) if isinstance(error, StudyCodeError | GraderError) else repr(error))


def _write_raw(folder: Path, returned: CallResult) -> None:
    raw: dict[str, bytes] = {}
    for prefix, turns in (("", returned.turns), ("judge-", returned.judge_turns)):
        for number, turn in enumerate(turns, 1):
            name = prefix + (f"turn-{number:02}." if len(turns) > 1 else "")
            raw |= {f"{name}stdout.jsonl": turn.stdout, f"{name}stderr.txt": turn.stderr}
            if turn.rollout:
                raw[f"{name}rollout.jsonl"] = turn.rollout
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in raw.items():
            (folder / name).touch(mode=0o600)
            (folder / name).write_bytes(data)
    except OSError as error:  # the attempt itself can still be recorded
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
