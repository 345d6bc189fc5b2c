"""The commands that start a study, check it and register it."""

import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.common import (
    HERE,
    JsonOption,
    StudyOption,
    print_json,
    print_table,
    say,
    tally,
    warn,
)
from harness.errors import InputError
from harness.plurals import plural

if TYPE_CHECKING:
    from harness.api.overview import Counts

if TYPE_CHECKING:
    from harness.study.freeze import Registration

CommitOption = Annotated[
    str | None,
    typer.Option(
        "--commit",
        metavar="REV",
        help="Fail unless your files are as in this git commit, and record it.",
    ),
]
ExampleOption = Annotated[
    str,
    typer.Option(metavar="NAME", help="basic, compare, evidence, telephone, readback or agent."),
]


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    example: ExampleOption = "basic",
    as_json: JsonOption = False,
) -> None:
    """Start a study in a new folder, from a working example that you then edit."""
    import shlex

    from harness.api import rehearse as examples

    examples.init(folder, example)
    if as_json:
        print_json({"folder": str(folder), "example": example})
    else:
        say(f"Copied the {example} example to {folder}. Edit study.toml there, then:")
        say(f"  cd {shlex.quote(str(folder))} && harness plan")


def plan(
    prompt: Annotated[
        str | None, typer.Option(metavar="TRIAL", help="Print this trial's exact prompt.")
    ] = None,
    system: Annotated[
        str | None, typer.Option(metavar="TRIAL", help="Print this trial's exact system prompt.")
    ] = None,
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Check the study's files for mistakes, and say what it would take and what it could show."""
    from dataclasses import asdict

    from harness.api.overview import planned
    from harness.cli.forecast import print_forecast
    from harness.cli.parts import print_parts
    from harness.cli.power import print_power

    with planned(study) as found:
        if not as_json:
            for warning in found.warnings:
                warn(f"note: {warning}")
        if name := prompt or system:
            texts = dict(zip(("system", "prompt"), found.message(name), strict=True))
            if as_json:
                print_json(texts)
            else:
                _print_exactly(texts["prompt" if prompt else "system"])
        elif as_json:
            print_json(asdict(found.counts()))
        else:
            counts = found.counts()
            _print_counts(counts)
            if found.ablation:
                print_parts(found.ablation)
            print_power(found.power)
            if counts.reach:
                say()
                say(textwrap.fill(counts.reach, 98))
            print_forecast(counts.forecast, bool(counts.judge or counts.review_calls))


def _print_exactly(text: str) -> None:
    if sys.stdout.isatty():
        say(text)
    else:
        sys.stdout.buffer.write(text.encode("utf-8", "surrogatepass"))


def _print_counts(counts: "Counts") -> None:
    blocks = list(map(vars, counts.blocks))
    factors = ("providers", "cases", "arms", "repeats", "hops")
    shown = [name for name in factors if name in factors[:2] or any(b[name] > 1 for b in blocks)]
    columns = ["phase", *(["block"] if blocks[0]["block"] else []), *shown, "trials"]
    print_table(columns, ([block[name] for name in columns] for block in blocks))
    say()
    if len(blocks) > len(counts.phases):
        say(f"By phase: {tally(counts.phases)}")
    each = "one call each"
    if counts.max_turns > 1:
        each = f"each a dialogue of up to {counts.max_turns} turns"
    say(f"{counts.name}: {plural(counts.trials, 'trial')}, {each}: {tally(counts.providers)}")
    if counts.judge:
        say(f"The judge, {counts.judge}, is called whenever the counterpart asks.")
    if counts.review_calls:
        say(f"Review calls, besides these: {tally(counts.review_calls)}")


def freeze(
    commit: CommitOption = None, study: StudyOption = HERE, as_json: JsonOption = False
) -> None:
    """Fix the design for good before the first call, and print the digest that names it.

    Your files are copied to frozen/, and every call uses that copy.

    Publish the digest, and anyone can tell later that nothing was changed.
    """
    from harness.api.registry import REGISTRY
    from harness.study import freeze

    print_registration(freeze.freeze(study, REGISTRY, commit), as_json)
    if not as_json:
        warn("`harness registration` prints a text to post with it.")


def print_registration(registration: "Registration", as_json: bool) -> None:
    """Standard output gets the digest alone, so that a shell can capture it."""
    if as_json:
        print_json(vars(registration))
        return
    for note in registration.notes:
        warn(f"note: {note}")
    say(registration.manifest_sha256)
    warn("Publish this digest before the next call, and pass it as --manifest-sha256.")


def amend(
    why: Annotated[str, typer.Option(metavar="TEXT", help="The reason. The report shows it.")],
    waive: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PROVIDER/CASE",
            help="Go on although this provider has not passed this control case.",
        ),
    ] = None,
    commit: CommitOption = None,
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Change a frozen study in the open: record your edits and why, and print a new digest."""
    from harness.api import overview

    print_registration(overview.amend(study, why, waive or [], commit), as_json)


def replicate(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A published study's folder.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    manifest_sha256: Annotated[
        str | None,
        typer.Option(metavar="H", help="Fail unless the source has this published digest."),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PROVIDER=NAME", help="Ask this provider for another model. May be repeated."
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Verify a published study, and freeze its design afresh, to run on your own login."""
    from harness.api.replicate import replicate

    print_registration(replicate(source, folder, manifest_sha256, _models(model or [])), as_json)


def _models(given: list[str]) -> dict[str, str]:
    models: dict[str, str] = {}
    for each in given:
        provider, equals, name = each.partition("=")
        if not equals:
            raise InputError(f"--model: write PROVIDER=NAME, such as claude-subscription={each}")
        if provider in models:
            raise InputError(f"--model: {provider} is given twice")
        models[provider] = name
    return models
