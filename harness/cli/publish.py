"""`harness publish`: a page for people who are not to see every prompt and answer."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli.common import HERE, REHEARSAL, JsonOption, StudyOption, print_json, say, warn
from harness.errors import InputError

_MARKDOWN = (".md", ".markdown")


def publish(
    out: Annotated[
        Path, typer.Argument(help="A new file: a page or, if it ends in .md, a short summary.")
    ],
    excerpt: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PROVIDER/TRIAL",
            help="Show this trial too, or this file that an ablation splits; may be repeated.",
        ),
    ] = None,
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Write a page with the figures, and only those prompts and answers that you name.

    A file that ends in .md gets the study in brief instead, as Markdown for a pull request.
    """
    from harness.api.registry import open_record
    from harness.report.ablation import showable
    from harness.report.page import excerpt_warnings, render_page, write_page
    from harness.report.pull_request import markdown_summary
    from harness.report.report import Report
    from harness.settings import nearest

    record = open_record(study)
    keys = {"/".join(key): key for key in record.frozen.trials}
    report, names = Report(record), excerpt or []
    ablated = showable(report.analysis)
    for name in names:
        if name not in keys and name not in ablated:
            hint = nearest(name, [*ablated, *keys])
            raise InputError(f"--excerpt: {name!r} is no PROVIDER/TRIAL; {hint}")
    chosen = [keys[name] for name in names if name in keys]
    files = [name for name in names if name in ablated]
    if out.suffix.lower() not in _MARKDOWN:
        write_page(study, out, render_page(report, public=True, excerpts=chosen, files=files))
    elif chosen:
        raise InputError("--excerpt: a Markdown summary shows no trials; publish a .html page")
    else:
        write_page(study, out, markdown_summary(report, files))
    if ablated and not files:
        warn(f"It only numbers the parts. To show their text, add --excerpt {ablated[0]}")
    for warning in excerpt_warnings(report, chosen):
        warn(warning)
    if as_json:
        print_json({"mode": record.frozen.mode, "page": str(out)})
    else:
        notice = f"{REHEARSAL} " if record.frozen.mode == "rehearsal" else ""
        say(f"{notice}Wrote {out}")
