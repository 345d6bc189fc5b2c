"""`harness publish`: a page for people who are not to see every prompt and answer."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli.common import HERE, REHEARSAL, JsonOption, StudyOption, print_json, say, warn
from harness.errors import InputError


def publish(
    out: Annotated[Path, typer.Argument(help="The page to write. It must be a new file.")],
    excerpt: Annotated[
        list[str] | None,
        typer.Option(metavar="PROVIDER/TRIAL", help="Show this trial too; may be repeated."),
    ] = None,
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Write a page with the figures, and only those prompts and answers that you name."""
    from harness.api.registry import open_record
    from harness.report.page import excerpt_warnings, render_page, write_page
    from harness.report.report import Report
    from harness.settings import nearest

    record = open_record(study)
    keys = {"/".join(key): key for key in record.frozen.trials}
    for name in excerpt or []:
        if name not in keys:
            raise InputError(f"--excerpt: {name!r} is no PROVIDER/TRIAL; {nearest(name, keys)}")
    chosen = [keys[name] for name in excerpt or []]
    report = Report(record)
    write_page(study, out, render_page(report, public=True, excerpts=chosen))
    for warning in excerpt_warnings(report, chosen):
        warn(warning)
    if as_json:
        print_json({"mode": record.frozen.mode, "page": str(out)})
    else:
        say(f"{REHEARSAL} " * (record.frozen.mode == "rehearsal") + f"Wrote {out}")
