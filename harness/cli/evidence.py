"""`harness evidence`: build and replay packages, and review the claims made from them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from harness.cli import flags
from harness.cli.calling import call_options
from harness.cli.common import (
    HERE,
    REHEARSAL,
    JsonOption,
    StudyOption,
    print_json,
    print_table,
    say,
    warn,
)
from harness.cli.sweep import run_work
from harness.errors import InputError
from harness.plurals import plural

if TYPE_CHECKING:
    from harness.kinds.evidence.critique import AnswerRow
    from harness.kinds.evidence.packages import PackageRow
    from harness.record.record import Record
    from harness.run.call import SideCall
    from harness.run.options import Options

app = typer.Typer(
    no_args_is_help=True,
    help="For answers that must cite your documents: build the evidence, and judge the claims.",
)


@app.command()
def build(study: StudyOption = HERE, as_json: JsonOption = False) -> None:
    """Choose the passages that each case will be given, and write them to packages/CASE.json."""
    from harness.api.registry import REGISTRY, open_frozen
    from harness.kinds.evidence import packages
    from harness.study.draft import drafted
    from harness.study.frozen import is_frozen

    before = open_frozen(study).design if is_frozen(study) else None
    with drafted(study, REGISTRY, before, rebuilding=True) as draft:
        rows = packages.describe(draft.design)
        packages.write_packages(draft.design, study)
    for warning in draft.warnings:
        warn(f"warning: {warning}")
    if as_json:
        print_json({"packages": [vars(row) for row in rows]})
        return
    print_table(("Case", "Status", "Records", "Bytes", "Compact form"), map(_package_row, rows))
    for row in rows:
        for line in (*row.conflicts, *row.missing_evidence, *row.omissions):
            say(f"{row.case}: {line}")
    if built := sum(row.built for row in rows):
        step = 'amend --why "..."` if they have changed' if before else "freeze`"
        say(f"\nWrote {built:,} to {study / 'packages'}. Read them, then run `harness {step}.")


def _package_row(row: "PackageRow") -> tuple[object, ...]:
    status = row.status + (", truncated" if row.truncated else "")
    change = row.compact_bytes / row.bytes - 1
    compact = f"{row.compact_bytes:,} ({abs(change):.0%} {'larger' if change > 0 else 'smaller'})"
    return row.case, status, row.records, row.bytes, compact


@app.command()
def check(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="FILE",
            help="A critique's file to check too. Recorded ones are always checked.",
        ),
    ] = None,
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Check offline that each case's evidence follows from the frozen documents."""
    from harness.api.registry import open_record
    from harness.kinds.evidence import acceptance, critique, packages

    record = open_record(study)
    found: dict[str, Any] = {"mode": record.frozen.mode, **packages.check(record.frozen.designs)}
    found["reviews"] = sum(map(len, critique.critiques(record).values()))
    acceptance.decisions(record)  # reading them verifies them
    found["file_reviews"] = len(critique.check_file(record, file)["reviews"]) if file else None
    if as_json:
        print_json(found)
        return
    if found["mode"] == "rehearsal":
        say(REHEARSAL)
    for key, noun, what in (
        ("replayed", "package", "rebuilt from the archived corpus, byte for byte"),
        ("own", "package", "of the study's own, unchanged, with no corpus to rebuild from"),
        ("compact_forms", "compact form", "expanded to the original bytes"),
        ("reviews", "recorded review", "checked against the answers, with every figure recomputed"),
        ("file_reviews", "review", f"in {file} checked against the answers; prose is not judged"),
    ):
        if found[key]:
            say(f"{plural(found[key], noun)} {what}.")


@app.command()
@call_options(without=("scheduler",))
def critique(
    *,
    run: flags.Run = False,
    manifest_sha256: flags.Manifest = None,
    provider: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Who judges; by default the study's first provider."),
    ] = None,
    case: flags.Cases = None,
    form: Annotated[
        bool,
        typer.Option(
            "--form", help="Print a blank critique, for a person or another tool to fill in."
        ),
    ] = False,
    file: Annotated[
        Path | None,
        typer.Option("--import", metavar="FILE", help="Add a filled-in critique to the record."),
    ] = None,
    export: Annotated[
        bool, typer.Option("--export", help="Print the recorded critique, as --import reads it.")
    ] = False,
    options: "Options",
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Have a model judge whether the evidence supports each claim. Without --run, list them."""
    from harness.api.registry import authorised, held_record, open_record
    from harness.kinds.evidence.critique import blank_form, critique_calls, export_form, import_file

    if sum((run, form, export, file is not None)) > 1:
        raise InputError("choose one of --run, --form, --import and --export")
    if (case and (form or file or export)) or (provider and (form or file)):
        raise InputError("a form covers every answer and names its own critic; drop the filter")
    if run:
        with authorised(study, manifest_sha256) as record:
            _run(record, critique_calls(record.verify(), provider, case or ()), options, as_json)
    elif file:
        with held_record(study) as record:
            path, is_new = import_file(record, file)
        text = f"Added {path}, as model-labelled." if is_new else f"It is there already: {path}"
        _print_added({"path": path, "added": is_new}, text, as_json)
    elif form:
        print_json(blank_form(open_record(study)))
    elif export:
        filled, blank = export_form(open_record(study), provider)
        print_json(filled)
        if blank:
            warn(
                f"Left the reviews of {plural(blank, 'answer')} blank, for lack of such a critique."
            )
    else:
        record = open_record(study)
        _list(record, critique_calls(record, provider, case or ()), options, as_json)


def _run(record: "Record", calls: list["SideCall"], options: "Options", as_json: bool) -> None:
    """To a sweep an unusable reply is an accepted attempt, but it leaves the job undone."""
    code = run_work(record, calls, options, as_json)
    replies = filter(None, (record.result(call.key) for call in calls))
    unusable = [reply.path for reply in replies if not reply.passed]
    for path in unusable:
        warn(f"{path}: not used, because it does not review each claim once in the given form")
    if unusable:
        warn("`harness show PATH` gives the cause. To ask again, run this again.")
    raise typer.Exit(code or int(bool(unusable)))


def _list(record: "Record", calls: list["SideCall"], options: "Options", as_json: bool) -> None:
    from harness.kinds.evidence.critique import overview
    from harness.run.start import due_work

    rows, waiting = overview(record), due_work(record, calls, options)
    due, lost = waiting[: options.max_calls], len(calls) - len(waiting)
    if as_json:
        listed = [{"provider": each.provider, "trial": each.id} for each in due]
        answers = [vars(row) for row in rows]
        print_json({"mode": record.frozen.mode, "answers": answers, "due": listed, "lost": lost})
        return
    if record.frozen.mode == "rehearsal":
        say(REHEARSAL)
    if rows:
        header = ("Answer", "Claims", "Critique (model-labelled)", "Specialist")
        print_table(header, ((r.answer, r.claims, _critics(r), r.acceptance) for r in rows))
    step = f" To make them, add: --run --manifest-sha256 {record.frozen.sha256}"
    say(
        f"Due: {plural(len(due), 'call')} to {due[0].provider}.{step}" if due else "No call is due."
    )
    if lost:
        say(f"Lost: {plural(lost, 'call')}. A lost call is redone only with --retry STATUS.")


def _critics(row: "AnswerRow") -> str:
    unusable = f"; unusable replies: {row.unusable_replies}" if row.unusable_replies else ""
    return (", ".join(row.critics) or ("awaited" if row.claims else "-")) + unusable


@app.command("reject", help="Record that a specialist rejects an answer.")
@app.command("accept", help="Record that a specialist accepts an answer.")
def decide(
    context: typer.Context,
    answer: Annotated[
        str,
        typer.Argument(metavar="PROVIDER/TRIAL", help="As `harness evidence critique` lists it."),
    ],
    by: Annotated[str, typer.Option(metavar="NAME", help="The person who decides.")],
    why: Annotated[str, typer.Option(metavar="TEXT", help="Their reason.")] = "",
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    from harness.api.registry import held_record
    from harness.kinds.evidence import acceptance

    decision = acceptance.ACCEPTED if context.info_name == "accept" else acceptance.REJECTED
    with held_record(study) as record:
        made = acceptance.decide(record, answer, decision, by, why)
    _print_added(made, f"Added {made['path']}: {made['by']} has {decision} {answer}.", as_json)


def _print_added(facts: dict[str, Any], text: str, as_json: bool) -> None:
    if as_json:
        print_json(facts)
    else:
        say(text)
