"""Grading an answer, at its attempt or later from the record.

Built-in checks take microseconds, and run at once. A check in `study.py` runs in a worker; so does
a pattern or a schema that turns out to be slow on some answer, since only there can it be stopped.
A kind's slow check, such as a run of tests, waits in the same thread.
"""

import importlib
import json
import pickle
import threading
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, cast, runtime_checkable

import anyio

from harness.canonical import Json, pretty
from harness.errors import GraderError, InputError
from harness.record.attempt import CHANGES, TRANSCRIPT
from harness.record.receipt import Ungraded
from harness.record.status import FAILS
from harness.run.call import SideCall, Work
from harness.study.checks.check import run_built_in
from harness.study.checks.form import (
    SCHEMA_CHECK,
    SIZE_CHECK,
    Parsed,
    run_schema_check,
    schema_check,
    size_grade,
)
from harness.study.code import CODE_FILE, Hooks, StudyCodeError, run_check
from harness.study.cpu import within_cpu_time
from harness.study.design import Design
from harness.study.frozen import Frozen
from harness.study.grade import Grade, Grades
from harness.study.grid import Case, Trial
from harness.study.hooks import Answer
from harness.study.work_checks import RunJob, grader_of_work, work_checks
from harness.study.worker import Workers, off_loop

BY_AMENDED = "by_amended_check"
_UNREADABLE = Grade.because(False, "the answer does not fit the schema")
_QUICK_CPU_SECONDS = 0.1
_WAIT_FOR_TURN_SECONDS = 0.3

Products = Mapping[str, bytes]
"""An attempt's transcript and diff, by file name, if it has them."""


@runtime_checkable
class NeedsTools(Protocol):
    """A kind of trial whose results depend on programs that are installed on this machine."""

    def check_tools(self, source: Design, latest: Design, trial: Trial) -> None:
        """Raise InputError if a trial's programs are not those that `latest` was made with."""


class Graded(NamedTuple):
    grades: Grades
    answer: bytes | None
    """`answer.json`, unless the attempt failed without an answer."""


@dataclass
class _Subject:
    """An answer that awaits its checks."""

    trial: Trial
    source: Design
    text: str
    stored: bytes
    files: Products
    fits_schema: bool
    _pickled: dict[int, bytes] = field(default_factory=dict)
    """By design: the answer, made ready once for all the checks in `study.py`."""

    def grade(self, name: str, design: Design, case: Case, run: RunJob) -> Grade:
        check = next((each for each in design.config.checks if each.name == name), None)
        if check and (grader := grader_of_work(design, check)):
            return grader.grade_work(check, self.source, self.trial, self.answer(case), run)
        needs_value = check is None or (check.reads_json and check.applies(case.cells))
        if needs_value and not self.fits_schema:
            return _UNREADABLE
        what = f"the check {name}"
        if check is None:
            if design.number not in self._pickled:
                self._pickled[design.number] = pickle.dumps(self.answer(case))
            return cast(
                Grade, run(what, design.code, run_check, name, self._pickled[design.number])
            )
        answer = self.answer(case)
        if check.may_never_end:
            return cast(Grade, run(what, None, run_built_in, check, answer))
        for kind in self.source.kinds:
            if check.kind in kind.check_kinds:
                return kind.grade(check.kind, self.source, self.trial, answer)
        return check.grade(answer)

    def answer(self, case: Case) -> Answer:
        """Make a copy for each check, so that none can alter what the next one sees."""
        value = None if self.source.schema is None else json.loads(self.stored)["value"]
        told = json.loads(self.files[TRANSCRIPT]) if TRANSCRIPT in self.files else None
        changes = self.files.get(CHANGES)
        diff = None if changes is None else changes.decode(errors="surrogateescape")
        arm = self.source.config.authored_arm(self.trial.arm)
        return Answer(self.text, dict(case.cells), arm, self.trial.hop, value, told, diff)


class Grader:
    """It uses the checks that a trial's phase began with, so no figure mixes two answer keys.

    With `amended`, it uses the latest checks instead.
    """

    def __init__(self, frozen: Frozen, workers: Workers, *, amended: bool = False) -> None:
        self._frozen, self._workers, self._amended = frozen, workers, amended
        self._loaded: set[int] = set()
        self._tried: set[tuple[int, str | None]] = set()
        self._trying = anyio.Lock()
        self._turn = anyio.Lock(fast_acquire=True)
        self._turns_taken = 0

    def _basis(self, trial: Trial) -> tuple[Design, Case]:
        if self._amended:
            return self._frozen.design, self._frozen.amended_case(trial)
        source = self._frozen.source(trial)
        return source, source.cases[trial.case]

    async def warm_up(self, work: Work) -> None:
        """Load now whatever could fail to load, while no call depends on it."""
        if isinstance(work, SideCall):
            importlib.import_module("jsonschema")
            return
        if (design := self._basis(work)[0]).number not in self._loaded:
            if design.schema is not None:
                schema_check(design.schema)
            for check in design.config.checks:
                check.require_library()
            if design.code_checks:
                with self._workers.lent() as worker:
                    await off_loop(worker.run, CODE_FILE, design.code, Hooks.names)
            self._loaded.add(design.number)
        source = self._frozen.source(work)
        for kind in (kind for kind in source.kinds if kind.grades_slowly):
            await off_loop(self._check_tools, work)
            async with self._trying:
                if (source.number, work.arm) not in self._tried:
                    await off_loop(kind.check_grader, source, work)
                    self._tried.add((source.number, work.arm))

    def _check_tools(self, trial: Trial) -> None:
        source = self._frozen.source(trial)
        for kind in source.kinds:
            if isinstance(kind, NeedsTools):
                kind.check_tools(source, self._frozen.design, trial)

    def reads_work(self, work: Work) -> bool:
        """Say whether some check has a grade to give even if there is no answer."""
        return isinstance(work, Trial) and bool(work_checks(self._basis(work)[0]))

    def without_answer(
        self, work: Work, why: str, files: Products, run: RunJob, known: Grades | None = None
    ) -> Graded:
        """Fail every check of the answer, and grade the work as it stood when the trial ended."""
        grades, known = self.failures(work, why), known or {}
        if isinstance(work, Trial):
            design, case = self._basis(work)
            subject = _Subject(work, self._frozen.source(work), "", b"", files, fits_schema=False)
            for name in (check.name for check in work_checks(design)):
                grades[name] = known.get(name) or self._check(subject, name, design, case, run)
        return Graded(grades, None)

    def failures(self, work: Work, why: str) -> Grades:
        """Fail every check that applies, for a trial that counts with no usable answer."""
        if isinstance(work, SideCall):
            return {SCHEMA_CHECK: Grade.because(False, why)}
        design, case = self._basis(work)
        idle = {check.name for check in design.config.checks if not check.applies(case.cells)}
        return {
            name: Grade.because(None if name in idle else False, why) for name in design.check_names
        }

    def at_once(
        self, work: Work, text: str, files: Products, known: Grades | None = None
    ) -> Graded | None:
        """Return None if this takes a worker, or fails in a way that `patiently` will explain."""
        if isinstance(work, Trial):
            design = self._basis(work)[0]
            slow = any(check.needs_worker for check in design.config.checks)
            if slow or design.code_checks or any(kind.grades_slowly for kind in design.kinds):
                return None
        try:
            return self.grade(work, text, files, _run_briefly, known)
        except Exception:
            return None

    async def patiently(self, work: Work, saved: Ungraded, files: Products) -> Graded:
        """Quick checks take turns in one worker, since starting another costs more than they do."""
        async with AsyncExitStack() as stack:
            seen = None
            while seen != self._turns_taken:  # until the line stands still behind a slow check
                seen = self._turns_taken
                with anyio.move_on_after(_WAIT_FOR_TURN_SECONDS):
                    await stack.enter_async_context(self._turn)
                    self._turns_taken += 1
                    break
            worker = stack.enter_context(self._workers.lent())
            if (status := saved.receipt.status) in FAILS:
                return await off_loop(self.without_answer, work, status, files, worker.run)
            return await off_loop(self.grade, work, saved.text, files, worker.run)

    def grade(
        self, work: Work, text: str, files: Products, run: RunJob, known: Grades | None = None
    ) -> Graded:
        """Grade an answer by every check, but keep any grade that is `known`.

        It raises StudyCodeError if a check does, or never ends, and GraderError if a kind's does.
        """
        if isinstance(work, SideCall):
            fit: Parsed = run("the check schema", None, run_schema_check, work.schema, text)
            return Graded({SCHEMA_CHECK: fit.grade}, pretty({"text": text, "value": fit.value}))
        (design, case), source = self._basis(work), self._frozen.source(work)
        schema, config, known = source.schema, source.config, known or {}
        grades: Grades = {}
        stored: Json = {"text": text} if schema is None else {"text": text, "value": None}
        if config.max_answer_bytes:
            size = grades[SIZE_CHECK] = size_grade(text, config.max_answer_bytes)
            if not size.passed:
                failed = self.without_answer(work, size.detail or "", files, run, known)
                return Graded(failed.grades | grades, pretty(stored))
        if schema is not None:
            fit = run("the check schema", None, run_schema_check, schema, text, config.allow_fence)
            grades[SCHEMA_CHECK], stored["value"] = fit
        data = pretty(stored)
        fits = schema is None or bool(grades[SCHEMA_CHECK].passed)
        subject = _Subject(work, source, text, data, files, fits)
        if any(kind.grades_slowly for kind in design.kinds):
            try:
                self._check_tools(work)  # they may have changed during the call
            except InputError as error:
                raise GraderError(str(error)) from None
        for kind in design.kinds:
            for name in kind.own_checks():
                grades[name] = known.get(name) or kind.grade(
                    name, source, work, subject.answer(case)
                )
        for name in _authored_checks(design):
            grades[name] = known.get(name) or self._check(subject, name, design, case, run)
        _refuse_undeclared_scores(design, grades)
        return Graded(grades, data)

    def _check(
        self, subject: _Subject, name: str, design: Design, case: Case, run: RunJob
    ) -> Grade:
        """Where a check raises, its amended form stands in: otherwise it could never be mended."""
        latest = self._frozen.design
        try:
            return subject.grade(name, design, case, run)
        except StudyCodeError:
            if design is latest:
                raise
        mended = Grade(None)
        if name in _authored_checks(latest):
            mended = subject.grade(name, latest, self._frozen.amended_case(subject.trial), run)
        return mended.with_details(**{BY_AMENDED: True})


def _refuse_undeclared_scores(design: Design, grades: Grades) -> None:
    """A score that was taken for a yes or no would be reported as a rate."""
    for name, grade in grades.items():
        is_score = type(grade.passed) is float
        if is_score and name not in design.declared_scores and name not in design.code_checks:
            raise GraderError(f"the check {name} gave a score, which its kind does not declare")


def _authored_checks(design: Design) -> list[str]:
    return [*(check.name for check in design.config.checks), *design.code_checks]


def _run_briefly(what: str, code: None, job: Callable[..., Any], *arguments: object) -> Any:
    """Raise TimeoutError if the job is slow, or where no signal could tell, as in a notebook."""
    if threading.current_thread() is not threading.main_thread():
        raise TimeoutError
    return within_cpu_time(_QUICK_CPU_SECONDS, job, None, *arguments)
