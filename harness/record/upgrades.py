"""What it means for the stored answers when a study goes on under a later release."""

from harness import formats
from harness.canonical import sha256
from harness.errors import VerificationError
from harness.record.attempt import Attempt, result_of
from harness.record.mending import AttemptsOf
from harness.study.frozen import Frozen
from harness.study.grid import Trial
from harness.study.manifest import NAME, folder_of

UNFILLED = "as it is filled in now; this answer's had a placeholder left in it"


def check_regraded(frozen: Frozen, attempts_of: AttemptsOf) -> None:
    """Raise VerificationError if an amendment replaces a grade that newer checks cannot explain.

    These grades count as registered, so they may be given only to an earlier answer, and only by a
    built-in check whose rule has changed since.
    """
    for number, amendment in enumerate(frozen.amendments, 1):
        if not amendment.regraded:
            continue
        version, earlier = frozen.manifests[number - 1].checks_version, frozen.digests[:number]
        allowed = {}
        if version < frozen.manifests[number].checks_version:
            allowed = {
                attempt.path: outdated_checks(frozen, trial, version)
                for key, trial in frozen.trials.items()
                for attempt in attempts_of(key)
                if attempt.counts and attempt.manifest_sha256 in earlier
            }
        for path, grades in amendment.regraded.items():
            if not grades.keys() <= set(allowed.get(path, ())):
                raise VerificationError(
                    f"{folder_of(number)}/{NAME}: it grades {path} again, but no check of that "
                    "attempt has a newer rule"
                )


def outdated_checks(frozen: Frozen, trial: Trial, version: int) -> list[str]:
    """Name the built-in checks that a study at this version may have graded by an older rule."""
    source = frozen.source(trial)
    if version < formats.FIRST_CHECKS_THAT_REGRADE:
        version = min(version, source.versions.checks)
    cells = source.cases[trial.case].cells
    return [check.name for check in source.config.checks if check.has_changed_since(version, cells)]


def was_sent_unfilled(frozen: Frozen, trial: Trial, attempts_of: AttemptsOf) -> bool:
    """Say whether a trial's result answers a prompt in which a placeholder was left as text."""
    source = frozen.source(trial)
    if formats.fills_every_placeholder(source.versions.format):
        return False
    result = result_of(attempts_of(trial.key))
    if not (result and (receipt := result.receipt())):
        return False
    before = result_of(attempts_of(trial.at_hop(trial.hop - 1))) if trial.hop else None
    system, prompt = source.message(trial, _text(before))
    return (receipt.inputs["system"], receipt.inputs["prompt"]) != (sha256(system), sha256(prompt))


def _text(attempt: Attempt | None) -> str | None:
    answer = attempt.answer() if attempt else None
    return answer["text"] if answer else None
