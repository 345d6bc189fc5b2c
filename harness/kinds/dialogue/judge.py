"""A dialogue's judge: another provider, asked in a fresh context for a schema-checked verdict."""

from dataclasses import replace
from typing import Any

import anyio
from msgspec import convert

from harness.canonical import Json
from harness.drivers.protocol import Driver, Request, Turn, TurnVerdict
from harness.drivers.streams.scrub import scrub
from harness.errors import RefusedError
from harness.record.quota import combined
from harness.record.receipt import JudgeClient, JudgeFacts
from harness.record.status import FAILS, Reason, Status
from harness.record.transcript import Judgement
from harness.reviewing.asking import Asking
from harness.run.call import total_usage
from harness.study.checks.form import parse_json, schema_check
from harness.study.design import with_schema
from harness.study.providers import Limits

SYSTEM = "You are an impartial judge. Decide only from what you are shown."
_ASKS = 2


class NoVerdict(BaseException):
    """Ends the dialogue. Not an Exception, so that study code cannot swallow it by accident."""


class Judge:
    """The judge of one attempt. It is sent the counterpart's prompt and nothing of the trial."""

    def __init__(self, name: str, driver: Driver, limits: Limits, slots: anyio.Semaphore) -> None:
        self.name, self._driver, self._slots = name, driver, slots
        # Direct mode, because no CLI can then refuse a schema in the middle of a dialogue.
        self._request = Request(SYSTEM, answer_mode="direct", limits=limits)
        self._client: JudgeClient | None = None
        self.log: list[Judgement] = []
        self.turns: list[Turn] = []
        self.reasons: list[Reason] = []

    async def prepare(self, prompt: str = "Ready?") -> str | None:
        readiness = await self._driver.prepare(self._request, prompt)
        self._client = convert(readiness.facts, JudgeClient, from_attributes=True)
        return readiness.forecast

    async def ask(self, prompt: str, schema: Json, turn: int) -> Any:
        """`schema` has been found valid in the worker, where the counterpart gave it."""
        check, sent = schema_check(schema), with_schema(prompt, schema)
        asking: Asking[str] = Asking(_ASKS)
        while asking.is_due:
            verdict = await self._call(sent)
            parsed = check(verdict.text or "")
            is_valid = bool(parsed.grade.passed)
            value = parsed.value if is_valid else None
            asked = {"turn": turn, "prompt": sent, "text": verdict.text, "verdict": value}
            self.log.append(convert(asked | verdict.facts(), Judgement))
            asking.hear(verdict.text if is_valid else None)
            if verdict.status not in (Status.ACCEPTED, Status.NO_ANSWER):
                break
        if asking.verdict:
            return parse_json(asking.verdict)  # a copy that study code may alter
        invalid = Reason(Status.PROVIDER_ERROR, f"no valid verdict in {_ASKS} tries")
        # What a judge does wrong must never count against the model that it judges.
        self.reasons = [
            Reason(Status.PROVIDER_ERROR if r.status in FAILS else r.status, f"judge: {r.detail}")
            for r in verdict.reasons or [invalid]
        ]
        raise NoVerdict

    async def _call(self, prompt: str) -> TurnVerdict:
        try:
            await self.prepare(prompt)
        except RefusedError as error:
            return TurnVerdict((Reason(Status.HARNESS_ERROR, scrub(str(error))),))
        async with self._slots, self._driver.open(self._request) as session:
            turn = await session.send(prompt)
            verdict = turn.verdict.rejected(*await session.finish())
        self.turns.append(replace(turn, verdict=verdict))
        return verdict

    def facts(self) -> JudgeFacts:
        assert self._client  # an attempt is claimed only once its judge has been prepared
        each = [turn.verdict for turn in self.turns]
        last = each[-1] if each else TurnVerdict()
        return JudgeFacts(
            provider=self.name,
            client=self._client,
            calls=len(each),
            failed=bool(self.reasons),
            model=next((verdict.model for verdict in reversed(each) if verdict.model), None),
            usage=total_usage([verdict.usage for verdict in each]),
            flags=tuple(sorted({flag.value for verdict in each for flag in verdict.flags})),
            resets_at=last.resets_at,
            quota=combined(verdict.quota for verdict in each),
            login_lost=last.login_lost,
        )
