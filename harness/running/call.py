"""One order, from its frozen inputs to a graded result. Nothing here touches the record."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from harness.canonical import Json, compact, pretty, sha256
from harness.drivers.contract import Driver, Request, Turn
from harness.grading.answer import count_words, schema_check
from harness.record.attempt import ANSWER, TRANSCRIPT, UNGRADED
from harness.running.grader import BY_AMENDED, Grader
from harness.running.receipt import overall, receipt_facts
from harness.running.work import Order, Result, SideCall
from harness.streams.scrub import scrub
from harness.streams.verdict import FAILS, Flag, Reason, Status, Verdict
from harness.study.code import StudyCodeError
from harness.study.design import PREVIOUS, SCHEMA_CHECK, Design, Message, with_schema
from harness.study.frozen import Frozen
from harness.study.grid import Trial

if TYPE_CHECKING:
    from harness.running.dialogue import Dialogue


class Call:
    def __init__(
        self, frozen: Frozen, order: Order, grader: Grader, dialogue: "Dialogue | None"
    ) -> None:
        self._order, self._grader, self._dialogue = order, grader, dialogue
        work, limits = order.work, frozen.design.config.limits
        self._flags: set[Flag] = set()
        if isinstance(work, SideCall):
            system, self.prompt = work.system, with_schema(work.prompt, work.schema)
            self.request = Request(system, work.schema, "direct", limits=limits)
            self.identity: Json = {"role": work.role, "about": work.about}
            self.inputs = _digests(Message(system, self.prompt), work.schema)
            return
        grader.warm_up(work)
        source = frozen.source(work)
        config, message = source.config, source.message(work, order.previous_text)
        toolbox = dialogue.toolbox if dialogue and dialogue.toolbox.specs else None
        self.prompt = message.prompt
        self.request = Request(
            message.system,
            source.schema,
            config.answer_mode,
            config.formatter_tries,
            limits,
            toolbox,
            dialogue is not None,
        )
        self.identity = {"role": "trial", "about": _about(work)}
        self.inputs = _digests(message, source.schema) | _further_digests(source, work, order)
        if order.previous_text is not None and _imitates(source, work, order.previous_text):
            self._flags.add(Flag.IMITATES_DELIMITER)

    async def perform(self, driver: Driver) -> Result:
        dialogue, start = self._dialogue, time.monotonic()
        async with driver.open(self.request) as session:
            if dialogue:
                await dialogue.play(session, self.prompt)
                turns, reasons = dialogue.turns, dialogue.reasons
            else:
                turns, reasons = [await session.send(self.prompt)], []
            verdict = overall(turns, [*reasons, *await session.finish()])
        elapsed = time.monotonic() - start
        files = {TRANSCRIPT: dialogue.transcript(self.request.system)} if dialogue else {}
        verdict, graded = self._grade(verdict.flagged(self._flags), files)
        facts = receipt_facts(verdict, turns, elapsed) | graded
        raw = _raw(turns, "")
        if dialogue and verdict.status is Status.ACCEPTED:
            facts["outcome"] = dialogue.outcome
        if dialogue and dialogue.judge:
            facts["judge"] = dialogue.judge.facts()
            raw |= _raw(dialogue.judge.turns, "judge-")
        return Result(facts, files, raw)

    def _grade(self, verdict: Verdict, files: dict[str, bytes]) -> tuple[Verdict, Json]:
        """Adds the answer to `files`, and gives the receipt's `checks` and `words`."""
        work, text = self._order.work, verdict.text
        if verdict.status in FAILS:
            if isinstance(work, Trial):
                return verdict, {"checks": self._grader.failures(work, verdict.status)}
            return verdict, {"checks": {SCHEMA_CHECK: {"passed": False, "detail": verdict.status}}}
        if text is None:
            return verdict, {}
        if isinstance(work, SideCall):
            grade, answer = schema_check(work.schema)(text)
            checks, files[ANSWER] = {SCHEMA_CHECK: grade}, pretty(answer)
        else:
            try:
                checks, files[ANSWER] = self._grader.grade(work, text, files.get(TRANSCRIPT))
            except Exception as error:
                files[UNGRADED] = pretty({"text": text})
                cause = str(error) if isinstance(error, StudyCodeError) else repr(error)
                return verdict.rejected(Reason(Status.HARNESS_ERROR, scrub(cause))), {}
        if any(BY_AMENDED in grade for grade in checks.values()):
            verdict = verdict.flagged({Flag.AMENDED_CHECK})
        return verdict, {"checks": checks, "words": count_words(text)}


def _about(trial: Trial) -> Json:
    names = ("case", "arm", "repeat", "hop", "phase", "block")
    return {name: getattr(trial, name) for name in names}


def _digests(message: Message, schema: Json | None) -> dict[str, str]:
    digests = {"system": sha256(message.system), "prompt": sha256(message.prompt)}
    return digests if schema is None else digests | {"schema": sha256(compact(schema))}


def _further_digests(source: Design, trial: Trial, order: Order) -> dict[str, str]:
    package = source.package(trial.case)
    digests = {"package": package and sha256(package), "previous_answer": order.previous_sha256}
    return {name: digest for name, digest in digests.items() if digest}


def _imitates(source: Design, trial: Trial, text: str) -> bool:
    marks = source.templates(trial.arm)[1].delimiters(PREVIOUS)
    return any(mark.casefold() in text.casefold() for mark in marks)


def _raw(turns: Sequence[Turn], prefix: str) -> dict[str, bytes]:
    raw: dict[str, bytes] = {}
    for number, turn in enumerate(turns, 1):
        name = prefix + (f"turn-{number:02}." if len(turns) > 1 else "")
        raw |= {f"{name}stdout.jsonl": turn.stdout, f"{name}stderr.txt": turn.stderr}
        if turn.rollout:
            raw[f"{name}rollout.jsonl"] = turn.rollout
    return raw
