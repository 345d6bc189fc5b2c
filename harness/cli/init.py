from pathlib import Path
from typing import Annotated

import typer

from harness.cli.common import JsonOption, print_json, say

ExampleOption = Annotated[
    str, typer.Option(metavar="NAME", help="basic, compare, evidence, telephone or readback.")
]


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    example: ExampleOption = "basic",
    as_json: JsonOption = False,
) -> None:
    """Start a study from a working example."""
    import shlex

    from harness.api import examples

    examples.init(folder, example)
    if as_json:
        print_json({"folder": str(folder), "example": example})
    else:
        say(f"Copied the {example} example to {folder}. Edit study.toml there, then:")
        say(f"  cd {shlex.quote(str(folder))} && harness plan")
