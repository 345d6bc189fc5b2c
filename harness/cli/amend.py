from typing import Annotated

import typer

from harness.cli.common import HERE, CommitOption, JsonOption, StudyOption
from harness.cli.freeze import print_registration


def amend(
    why: Annotated[str, typer.Option(metavar="TEXT", help="The reason. The report shows it.")],
    waive: Annotated[
        list[str] | None,
        typer.Option(metavar="PROVIDER/CASE", help="Go on although this control has not passed."),
    ] = None,
    commit: CommitOption = None,
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Record changed inputs in a new manifest that names the one before it."""
    from harness.api import overview

    print_registration(overview.amend(study, why, waive or [], commit), as_json)
