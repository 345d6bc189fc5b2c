"""`harness trim`: shorter files from an ablation, and the lines that confirm them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.common import HERE, REHEARSAL, JsonOption, StudyOption, print_json, say, warn
from harness.plurals import plural

if TYPE_CHECKING:
    from harness.api.trim import Trimmed


def trim(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A new folder, best in the study's.")],
    keep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PART", help="Keep this part too, by its name or number; may be repeated."
        ),
    ] = None,
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Write an ablation's files without the parts that showed no benefit.

    It prints the lines for study.toml that test them against the whole files, on held-out cases.
    """
    from dataclasses import asdict

    from harness.api import trim as trimming

    trimmed = trimming.trim(study, out, keep or [])
    if as_json:
        print_json(asdict(trimmed))
    else:
        _print(trimmed)


def _print(trimmed: "Trimmed") -> None:
    """Standard output gets the lines alone, so that a shell can add them to study.toml."""
    if trimmed.mode == "rehearsal":
        warn(REHEARSAL)
    for part in trimmed.parts:
        warn(f"{'kept' if part.kept else 'dropped':<8} {part.part}: {part.why}")
    dropped = [part for part in trimmed.parts if not part.kept]
    warn(
        f"\nWrote {plural(len(trimmed.files), 'file')} to {trimmed.folder}, without "
        f"{len(dropped)} of the {len(trimmed.parts)} parts "
        f"({plural(sum(part.bytes for part in dropped), 'byte')})."
    )
    if dropped:
        warn("A part that no measure covers may still matter. To keep one, trim with --keep PART.")
    for note in trimmed.notes:
        warn(f"note: {note}")
    if trimmed.lines:
        warn("\nThis is only a proposal. To test it, add the printed lines to study.toml.")
        say(trimmed.lines.rstrip("\n"))
        warn('\nThen:\n  digest=$(harness amend --why "Confirm the shorter files")')
        warn(f'  harness sweep --run --manifest-sha256 "$digest" --phase {trimmed.phase}')
