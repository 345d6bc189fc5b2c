"""Where a study stands, and the commands that would take it further."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.analysis.versions import check_proportion
from harness.api.confirming import after_a_pilot
from harness.api.registry import open_frozen
from harness.errors import HarnessError
from harness.plurals import plural
from harness.record.attempt import ATTEMPTS
from harness.record.record import Record
from harness.report.ledger import is_another_releases, verify_ledger
from harness.reviewing.reviewers import review_calls
from harness.reviewing.verdicts import every_outcome
from harness.run import regrade
from harness.run.agenda import Agenda, Standing
from harness.run.binding import Bindings
from harness.study.config import FILE
from harness.study.frozen import Frozen, is_frozen
from harness.study.grid import Key
from harness.study.manifest import Mode
from harness.study.tries import count_calls, disclose

_AMEND = 'harness amend --why "..."'


@dataclass(frozen=True, kw_only=True)
class NotStarted:
    mode: None = None
    manifest_sha256: None = None
    next: list[str]


@dataclass(frozen=True)
class Progress:
    """This, or `NotStarted`, is what `harness --json` prints."""

    name: str
    mode: Mode
    manifest_sha256: str
    amendments: int
    trials: dict[str, int]
    attempts: dict[str, int]
    changed_since_freeze: list[str]
    undisclosed_tries: int
    ledger: str
    page_unchecked: bool
    """The ledger is current, but says that another release wrote it. Its page may say anything."""
    next: list[str]
    suggestion: str | None
    """Once a pilot has ended: how to choose an arm and confirm it."""


def status(root: Path) -> Progress | NotStarted:
    """Verify everything first."""
    if (root / FILE).exists() and not is_frozen(root) and not (root / ATTEMPTS).exists():
        steps = [
            "harness plan",
            "harness rehearse --out ../rehearsal",
            "harness try",
            "harness freeze",
        ]
        return NotStarted(next=steps)
    record = Record(frozen := open_frozen(root)).verify()
    check_proportion(record, figures=False)
    agenda, ledger_is_current, drift = Agenda(record), verify_ledger(record), frozen.drift()
    standings = {key: agenda.standing(trial) for key, trial in frozen.trials.items()}
    attempts = Counter(attempt.status.value for attempt in record.every_attempt())
    running = Counter(standings.values())[Standing.RUNNING]
    attempts.update(interrupted=-running, running=running)
    steps = [] if running else list(_work(record, agenda, standings))
    if drift and steps:
        steps = [_AMEND]
    if not running:
        steps += _work_for_people(record)
    if undisclosed := undisclosed_calls(frozen):
        steps.append(f"{_AMEND}  # to disclose {plural(undisclosed, 'call')} of `harness try`")
    page_unchecked = bool(ledger_is_current) and is_another_releases(record)
    if ledger_is_current:
        steps.append("harness --check-report")
    elif +attempts and not running:
        steps.append("harness --report" + ("" if ledger_is_current is None else " --supersede"))
    return Progress(
        name=frozen.design.config.name,
        mode=frozen.mode,
        manifest_sha256=frozen.sha256,
        amendments=len(frozen.amendments),
        trials=dict(Counter(standings.values())),
        attempts=dict(+attempts),
        changed_since_freeze=drift,
        undisclosed_tries=undisclosed,
        ledger={None: "none", True: "current", False: "out of date"}[ledger_is_current],
        page_unchecked=page_unchecked,
        next=steps,
        suggestion=None if drift else after_a_pilot(record),
    )


def undisclosed_calls(frozen: Frozen) -> int:
    """Of tries since the latest manifest. They lie outside the record, so damage is no error."""
    disclosed = frozen.manifests[-1].tries
    try:
        return count_calls(disclose(frozen.root, disclosed)) - count_calls(disclosed)
    except HarnessError:
        return 0


def warn_of_undisclosed(frozen: Frozen, then: str = "") -> None:
    if calls := undisclosed_calls(frozen):
        note = "note: this does not mention %s made by `harness try`. To disclose that, run `%s`%s."
        logging.getLogger("harness").warning(note, plural(calls, "call"), _AMEND, then)


def _work(record: Record, agenda: Agenda, standings: Mapping[Key, Standing]) -> Iterator[str]:
    frozen = record.frozen
    run = f"--run --manifest-sha256 {frozen.sha256}"
    due = [frozen.trials[key] for key, each in standings.items() if each is Standing.DUE]
    if due:
        yield from (f"{_AMEND}  # {change}" for change in Bindings(frozen).changes())
        phase = due[0].phase
        holds = [agenda.hold(trial) for trial in due if trial.phase == phase]
        if None in holds:
            yield f"harness sweep {run}" + (f" --phase {phase}" if due[-1].phase != phase else "")
        else:
            yield f"# {holds[0]}"
    lost = [key for key, each in standings.items() if each is Standing.LOST]
    reviews = {call.key: call for call in review_calls(record)}
    to_review = {agenda.standing(call) for call in reviews.values()}
    for name in agenda.unanswered(reviews.values()) if lost or Standing.LOST in to_review else ():
        yield f"# {name} has not answered yet; if a setting of it is wrong, correct it and amend"
    lost = [key for key in lost if key not in agenda.stopping.series_of]  # those are final
    most = frozen.design.config.limits.max_attempts
    if again := sorted({record.attempts(k)[-1].status for k in lost if agenda.has_calls_left(k)}):
        yield f"harness sweep {run}" + "".join(f" --retry {each}" for each in again)
    elif lost:
        yield f"# the lost trials have used limits.max_attempts ({most}); an amendment may raise it"
    left = (k for k, call in reviews.items() if agenda.standing(call) is Standing.LOST)
    again = sorted({record.attempts(k)[-1].status for k in left if agenda.has_calls_left(k)})
    if again or Standing.DUE in to_review:
        yield f"harness review run {run}" + "".join(f" --retry {each}" for each in again)
    if regrade.is_due(record) or regrade.ungraded(record):
        yield "harness regrade"


def _work_for_people(record: Record) -> Iterator[str]:
    """Name the sheets without which some figure of a review stays unknown."""
    unread = unsettled = 0
    for outcome in every_outcome(record):
        packet = outcome.packet
        if packet.plan.spot_check:
            unread += packet.trial.case in packet.plan.spot_check and not outcome.labels
        elif outcome.is_disputed or outcome.is_stuck:
            unsettled += 1
        elif not (outcome.deciding or outcome.awaits_a_model):
            unread += 1
    then = "then `harness review import`"
    if unread:
        yield f"harness review sheet  # for a person to judge {plural(unread, 'packet')}; {then}"
    if unsettled:
        ruling = f"for a person to rule on {plural(unsettled, 'packet')}"
        yield f"harness review sheet --adjudicate --out rulings.html  # {ruling}; {then}"
