"""`harness` with no command: verify, make one attempt, or write or check the ledger."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from harness.cli import flags
from harness.cli.common import HERE, REHEARSAL, JsonOption, StudyOption, print_json, say, tally
from harness.errors import InputError, VerificationError
from harness.plurals import plural

if TYPE_CHECKING:
    from harness.canonical import Json
    from harness.report.ledger import Reported


def _option(text: str, panel: str, *names: str, value: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=value, rich_help_panel=panel, show_default=False)


_NOT_REBUILT = (
    "The page was not rebuilt: the summary says that another release wrote it, so what it says "
    "has not been checked."
)
_READ_INSTEAD = "Read this one instead, which was just made from the record:"
_UNCHECKED = (
    "lists every attempt, but its page claims another release and is unchecked. "
    "`harness --check-report` makes the true page"
)
_LEDGER = "The report"


def root(
    context: typer.Context,
    run: Annotated[
        bool,
        _option(
            "Make one call. Without this, verify and show the attempt.", flags.ONE_ATTEMPT, "--run"
        ),
    ] = False,
    provider: flags.Provider = None,
    case: flags.Case = None,
    attempt: flags.Attempt = None,
    arm: flags.Arm = None,
    repeat: flags.Repeat = None,
    hop: flags.Hop = None,
    phase: flags.Phase = None,
    report: Annotated[
        bool, _option("Write the report, with its page, to ledger/.", _LEDGER, "--report")
    ] = False,
    supersede: Annotated[
        bool,
        _option(
            "With --report: write it anew, and keep the old one in its history.",
            _LEDGER,
            "--supersede",
        ),
    ] = False,
    check_report: Annotated[
        bool,
        _option(
            "Check offline that the report follows from the recorded answers.",
            _LEDGER,
            "--check-report",
        ),
    ] = False,
    ledger_sha256: Annotated[
        str | None,
        _option(
            "With --check-report: fail unless the report has this published digest.",
            _LEDGER,
            value="H",
        ),
    ] = None,
    page: Annotated[
        Path | None,
        _option(
            "With --check-report: also build the page afresh, as this new file.",
            _LEDGER,
            value="FILE",
        ),
    ] = None,
    require: Annotated[
        list[str] | None,
        _option(
            "With --check-report: exit 5 unless this hypothesis is supported. May be repeated.",
            _LEDGER,
            value="NAME",
        ),
    ] = None,
    allow_rehearsal: Annotated[
        bool,
        _option(
            "With --require: let a rehearsal's scripted answers meet it.",
            _LEDGER,
            "--allow-rehearsal",
        ),
    ] = False,
    manifest_sha256: flags.Manifest = None,
    keep_raw: flags.KeepRaw = None,
    study: StudyOption = HERE,
    as_json: JsonOption = False,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Pre-registered model trials through your own Claude Code and Codex subscriptions.

    With no command, it checks the study in this folder and says what to do next.

    Only --run and `doctor --live` call a model. To see it work with no account: harness demo
    """
    wanted = {"provider": provider, "case": case, "phase": phase, "arm": arm}
    trial: dict[str, str | int | None] = {**wanted, "repeat": repeat, "hop": hop}
    one = bool(run or keep_raw or attempt or any(value is not None for value in trial.values()))
    command = context.invoked_subcommand
    if sum((one, report, check_report, bool(command))) > 1 or (command and manifest_sha256):
        raise InputError(
            "choose one of these: a single attempt, --report, --check-report or a command. A "
            "command's options go after its name, as in `harness sweep --run`"
        )
    _check_company("--report", report, {"--supersede": supersede or None})
    checking = {"--ledger-sha256": ledger_sha256, "--page": page, "--require": require or None}
    _check_company("--check-report", check_report, checking)
    _check_company("--require", bool(require), {"--allow-rehearsal": allow_rehearsal or None})
    if command:
        context.default_map = _handed_down(context.command, {"study": study, "as_json": as_json})
    elif version:
        from harness.shipped import VERSION

        say(f"trial-harness {VERSION}")
    elif one:
        _attempt(study, trial, attempt, run, manifest_sha256, keep_raw, as_json)
    else:
        since = _check_digest(study, manifest_sha256, as_json)
        if report:
            _report(study, supersede, since, as_json)
        elif check_report:
            required = require or [], allow_rehearsal
            _check_report(study, ledger_sha256, page, *required, since, as_json)
        else:
            _status(study, since, as_json)


def _check_company(flag: str, is_given: bool, others: Mapping[str, object]) -> None:
    for other, value in others.items():
        if value is not None and not is_given:
            raise InputError(f"{other} goes with {flag}")


def _handed_down(command: object, defaults: dict[str, object]) -> dict[str, object]:
    below = getattr(command, "commands", {})
    return defaults | {name: _handed_down(each, defaults) for name, each in below.items()}


def _check_digest(study: Path, digest: str | None, as_json: bool) -> "Json":
    """Tie a record to a digest that was published before it, and say what has been amended since.

    Return the keys that this adds to a command's JSON.
    """
    from harness.api.registry import open_frozen
    from harness.study.digests import whole_digest

    if digest is None:
        return {}
    frozen, digest = open_frozen(study), whole_digest(digest, "--manifest-sha256")
    if digest not in frozen.digests:
        raise VerificationError("frozen/manifest.json: no manifest here has that digest")
    if digest == frozen.sha256:
        return {}
    from harness.report.amended import amended_hypotheses

    number = frozen.digests.index(digest)
    changes = amended_hypotheses(frozen, since=number)
    if not as_json:
        later = plural(len(frozen.amendments) - number, "amendment")
        effect = "The hypotheses are no longer the same" if changes else "No hypothesis changed"
        say(f"That digest is this study's, and {later} came after it. {effect}.")
        for each in changes:
            say("\n  ".join([each.title, *each.lines]))
    return {"amended_hypotheses": [vars(each) for each in changes]}


def _attempt(
    study: Path,
    wanted: dict[str, str | int | None],
    name: str | None,
    run: bool,
    manifest_sha256: str | None,
    keep_raw: Path | None,
    as_json: bool,
) -> None:
    """Make one attempt, or verify one that has been made."""
    from harness.api.registry import authorised, open_frozen
    from harness.cli.show import find_attempt, print_attempt
    from harness.record.record import Record
    from harness.study.frozen import find_trial

    if not run:
        _check_digest(study, manifest_sha256, as_json)
        record = Record(open_frozen(study))
        attempt = find_attempt(record, find_trial(record.frozen.trials, **wanted).key, name)
    elif wanted["provider"] and wanted["case"] and name:
        from harness.run.start import run_one

        with authorised(study, manifest_sha256) as record:
            attempt = run_one(record, find_trial(record.frozen.trials, **wanted), name, keep_raw)
    else:
        raise InputError("--run needs --provider, --case and --attempt; `harness sweep` runs many")
    print_attempt(record, attempt, as_json)
    raise typer.Exit(attempt.status != "accepted")


def _report(study: Path, supersede: bool, since: "Json", as_json: bool) -> None:
    from harness.api.overview import report
    from harness.cli.figures import print_summary

    reported = report(study, supersede)
    if as_json:
        return print_json(reported.as_json() | since)
    print_summary(reported.report)
    if reported.page_rebuilt:
        say(f"{'Wrote' if reported.written else 'No change to'} {study / 'ledger/report.html'}")
    else:
        say(f"{_NOT_REBUILT} --supersede keeps it in the history, and writes a new one.")
        say(f"{_READ_INSTEAD} {reported.page}")
    return _print_digests(reported)


def _check_report(
    study: Path,
    ledger_sha256: str | None,
    page: Path | None,
    names: list[str],
    allow_rehearsal: bool,
    since: "Json",
    as_json: bool,
) -> None:
    from harness.api.registry import open_record
    from harness.report.ledger import check_report
    from harness.report.page import render_page, write_page
    from harness.report.requirement import insist, requirements

    reported = check_report(open_record(study), ledger_sha256)
    required = requirements(reported, names, allow_rehearsal)
    if page:
        write_page(study, page, render_page(reported.report))
    if as_json:
        met = {"required": [*map(vars, required)]} if names else {}
        print_json(reported.as_json() | met | since)
    else:
        _print_checked(reported, page)
        for each in required:
            say("\n  ".join([each.headline, *each.results]))
    insist(required)


def _print_checked(reported: "Reported", page: Path | None) -> None:
    from harness.report.wording import uncorrected

    if reported.summary["mode"] == "rehearsal":
        say(REHEARSAL)
    if reported.page_rebuilt:
        say("The ledger, its summary and its page are what the record gives.")
    else:
        say(f"The ledger and its summary are what the record gives. {_NOT_REBUILT}")
        if not page:
            say(f"{_READ_INSTEAD} {reported.page}")
    if reported.summary["analysis_version"] == 1:
        for line in uncorrected(reported.report.corrections):
            say(line)
    if page:
        say(f"Wrote {page} from the record.")
    _print_digests(reported)


def _print_digests(reported: "Reported") -> None:
    say(f"SHA-256 of ledger/results.json: {reported.results_sha256}")
    say(f"The digest to publish, which covers results, summary and page: {reported.ledger_sha256}")


def _status(study: Path, since: "Json", as_json: bool) -> None:
    from harness.api.status import NotStarted, status

    found = status(study)
    if as_json:
        return print_json(vars(found) | since)
    if found.mode == "rehearsal":
        say(REHEARSAL)
    if isinstance(found, NotStarted):
        say("This study is not frozen yet.")
    else:
        amended = (f", after {plural(found.amendments, 'amendment')}") if found.amendments else ""
        say(f"{found.name}: the frozen inputs and every attempt verify.")
        say(f"Manifest  {found.manifest_sha256}{amended}")
        say(f"Trials    {tally(found.trials)}")
        say(f"Attempts  {tally(found.attempts)}")
        say(f"Ledger    {_UNCHECKED if found.page_unchecked else found.ledger}")
        if found.changed_since_freeze:
            say(f"Changed   {', '.join(found.changed_since_freeze)} (no call until amended)")
    for step in found.next:
        say(f"Next      {step}")
    if not isinstance(found, NotStarted) and found.suggestion:
        say(f"\n{found.suggestion}")
    return None
