"""Which answers await a critique, and the calls that would give them one."""

from collections.abc import Collection

from harness.canonical import Json
from harness.errors import InputError
from harness.record.record import Record
from harness.review.critique.acceptance import decisions, standing
from harness.review.critique.answers import Answered, answers, with_claims
from harness.review.critique.recorded import critiques
from harness.review.critique.request import MOST_REPLIES, call_id, side_call
from harness.running.due import Selection
from harness.running.work import SideCall
from harness.settings import nearest


def critique_calls(
    record: Record, critic: str | None = None, cases: Collection[str] = ()
) -> list[SideCall]:
    """A call for each answer that has no critique from `critic`, or by default from anyone.

    A lost attempt leaves its call here, for a sweep to retry only when it is told to.
    """
    known = record.frozen.design.config.all_providers
    if critic is not None and critic not in known:
        raise InputError(f"--provider: the study has no {critic!r}; {nearest(critic, known)}")
    wanted = {trial.key for trial in Selection(case=cases).of(record.frozen.trials)}
    done, found, calls = critiques(record), with_claims(record), []
    provider = critic or _default_critic(record, found.values())
    for path, answer in found.items():
        has_one = any(critic in (None, each.provider) for each in done.get(path, ()))
        if answer.trial.key in wanted and not has_one:
            number = _replies(record, provider, answer) + 1
            calls += [side_call(answer, provider, number)] if number <= MOST_REPLIES else []
    return calls


def overview(record: Record) -> list[Json]:
    """For each answer: who has critiqued it, and what specialists have decided."""
    done, decided = critiques(record), decisions(record)
    providers, rows = record.frozen.design.config.all_providers, []
    for path, answer in answers(record).items():
        used = done.get(path, [])
        replies = sum(_replies(record, provider, answer) for provider in providers)
        rows.append(
            {
                "answer": f"{answer.trial.provider}/{answer.trial.id}",
                "claims": len(answer.claims),
                "critics": [critique.review["critic"] for critique in used],
                "unusable_replies": replies - sum(each.provider is not None for each in used),
                "acceptance": standing(decided.get(path, [])),
            }
        )
    return rows


def _default_critic(record: Record, found: Collection[Answered]) -> str:
    """One critic for all, so that both sides of a pair meet one standard.

    It is the first provider to have answered, since one that has not may be held by its control.
    """
    config, answering = record.frozen.design.config, {each.trial.provider for each in found}
    names = (*config.providers, *config.all_providers)
    return next((name for name in names if name in answering), names[0])


def _replies(record: Record, critic: str, answer: Answered) -> int:
    numbers = range(1, MOST_REPLIES + 1)
    return sum(record.result((critic, call_id(answer, n))) is not None for n in numbers)
