import sys
from typing import Annotated, Any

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
from harness.cli.figures import print_power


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
    """Validate the study, and count its trials and calls."""
    from harness.api.overview import planned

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
        else:
            (print_json if as_json else _print_counts)(found.counts())


def _print_exactly(text: str) -> None:
    if sys.stdout.isatty():
        say(text)
    else:
        sys.stdout.buffer.write(text.encode("utf-8", "surrogatepass"))


def _print_counts(counts: Any) -> None:
    blocks = counts["blocks"]
    factors = ("providers", "cases", "arms", "repeats", "hops")
    shown = [name for name in factors if name in factors[:2] or any(b[name] > 1 for b in blocks)]
    columns = ["phase", *(["block"] if blocks[0]["block"] else []), *shown, "trials"]
    print_table(columns, ([block[name] for name in columns] for block in blocks))
    say()
    if len(blocks) > len(counts["phases"]):
        say(f"By phase: {tally(counts['phases'])}")
    each = "one call each"
    if counts["max_turns"] > 1:
        each = f"each a dialogue of up to {counts['max_turns']} turns"
    say(f"{counts['name']}: {counts['trials']:,} trials, {each}: {tally(counts['providers'])}")
    if counts["judge"]:
        say(f"The judge, {counts['judge']}, is called whenever the counterpart asks.")
    if counts["review_calls"]:
        say(f"Review calls, besides these: {tally(counts['review_calls'])}")
    if counts["power"]:
        print_power(counts["power"])
