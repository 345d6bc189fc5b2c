"""Which providers an amendment may still mend, and whether those that were mended could be."""

from collections.abc import Callable, Iterator, Sequence

from harness.errors import VerificationError
from harness.record.attempt import Attempt, result_of
from harness.record.status import Flag, Status
from harness.study.frozen import Frozen, callees
from harness.study.grid import Key
from harness.study.manifest import NAME, Mend, folder_of

AttemptsOf = Callable[[Key], Sequence[Attempt]]


def answered(frozen: Frozen, attempts_of: AttemptsOf) -> set[Mend]:
    """Each provider, with each phase in which an answer of its own could have been read."""
    found = set()
    for key, trial in frozen.trials.items():
        if not (attempts := attempts_of(key)):
            continue
        source = frozen.source(trial)
        kept = result_of(attempts) or next((each for each in attempts if each.ungraded()), None)
        if kept or (source.converses and any(map(_cut_short, attempts))):
            found.add(Mend(source.called(trial), trial.phase))
        if kept and source.judge and (judge := Mend(source.judge, trial.phase)) not in found:
            receipt = kept.receipt()
            if not receipt or (receipt.judge and receipt.judge.calls):  # it is not always asked
                found.add(judge)
    return found


def _cut_short(attempt: Attempt) -> bool:
    """The model had replied, and it was the judge or the study's code that failed."""
    if not (_by_judge(attempt) or attempt.status is Status.HARNESS_ERROR):
        return False
    transcript = attempt.transcript()
    return transcript is not None and any(turn.reply for turn in transcript.turns)


def _by_judge(attempt: Attempt) -> bool:
    receipt = attempt.receipt()
    return bool(receipt and receipt.judge and receipt.judge.failed)


def suggests_bad_settings(attempt: Attempt) -> bool:
    """It was lost as it would be with a misspelt model."""
    is_refused = attempt.status in (Status.PROVIDER_ERROR, Status.WRONG_MODEL)
    return is_refused and Flag.OUTAGE not in attempt.flags


def unanswered(frozen: Frozen, attempts_of: AttemptsOf) -> list[Mend]:
    """Those that have no answer in a phase, and whose losses there suggest a bad setting."""
    failing = dict.fromkeys(_failing(frozen, attempts_of))
    sound = answered(frozen, attempts_of) if failing else set()
    return [each for each in failing if each not in sound]


def _failing(frozen: Frozen, attempts_of: AttemptsOf) -> Iterator[Mend]:
    for key, trial in frozen.trials.items():
        if (attempts := attempts_of(key)) and suggests_bad_settings(last := attempts[-1]):
            own, *judge = callees(frozen.source(trial), trial)
            yield Mend(judge[0] if judge and _by_judge(last) else own, trial.phase)


def check_mends(frozen: Frozen, attempts_of: AttemptsOf) -> None:
    """Raise VerificationError if a provider had answered before the amendment that mends it."""
    for number, amendment in enumerate(frozen.amendments, 1):
        if not amendment.mended:
            continue
        earlier = _made_under(frozen.digests[:number], attempts_of)
        sound = answered(frozen, earlier)
        for mend in (each for each in amendment.mended if each in sound):
            raise VerificationError(
                f"{folder_of(number)}/{NAME}: it says that {mend.provider} had no answer in the "
                f"phase {mend.phase}, but the record holds one from before this amendment"
            )


def _made_under(digests: Sequence[str], attempts_of: AttemptsOf) -> AttemptsOf:
    return lambda key: [each for each in attempts_of(key) if each.manifest_sha256 in digests]
