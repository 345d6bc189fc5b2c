"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from harness.cli import completion
from harness.cli.completion import Completer


def _only(what: str, complete: Completer | None = None) -> Any:
    text = f"Only this {what}; may be repeated."
    return typer.Option(f"--{what}", metavar="NAME", help=text, autocompletion=complete)


def _which(value: str, text: str, complete: Completer | None = None) -> Any:
    return typer.Option(
        metavar=value, help=text, rich_help_panel=ONE_ATTEMPT, autocompletion=complete
    )


ONE_ATTEMPT = "One attempt"
Provider = Annotated[
    str | None, _which("NAME", "Who answers, such as claude-subscription.", completion.providers)
]
Case = Annotated[str | None, _which("ID", "The case's id.")]
Arm = Annotated[str | None, _which("NAME", "Which arm, if the study has several.", completion.arms)]
Repeat = Annotated[int | None, _which("N", "Which repeat, from 1, if cases are repeated.")]
Hop = Annotated[int | None, _which("N", "Which step of a chain, from 1.")]
Phase = Annotated[
    str | None, _which("NAME", "Which phase, if the case is in several.", completion.phases)
]
Attempt = Annotated[
    str | None,
    _which("NAME", "Such as attempt-01. --run needs it; otherwise, the one that counts."),
]

Providers = Annotated[list[str] | None, _only("provider", completion.providers)]
Phases = Annotated[list[str] | None, _only("phase", completion.phases)]
Blocks = Annotated[list[str] | None, _only("block", completion.blocks)]
Cases = Annotated[list[str] | None, _only("case")]
Jobs = Annotated[
    int,
    typer.Option(
        "--jobs", metavar="N", min=1, max=256, help="How many calls each provider makes at once."
    ),
]
MaxCalls = Annotated[
    int | None, typer.Option("--max-calls", metavar="N", min=0, help="Pause after N attempts.")
]
Wait = Annotated[
    bool,
    typer.Option(
        "--wait", help="At a usage limit or an outage, wait for it to pass and then go on."
    ),
]
AllowOverage = Annotated[
    bool,
    typer.Option(
        "--allow-overage", help="Go on when your plan is used up and calls cost extra money."
    ),
]
Retry = Annotated[
    list[str] | None,
    typer.Option(
        "--retry",
        metavar="STATUS",
        help="Also try again the trials that ended so, such as timeout or usage-limit.",
    ),
]
Run = Annotated[
    bool, typer.Option("--run", help="Make the calls, which uses up your plan's quota.")
]
Manifest = Annotated[
    str | None,
    typer.Option(
        "--manifest-sha256",
        metavar="H",
        help="The digest that `harness freeze`, or the latest amendment, printed. To make calls, "
        "its first 12 characters are enough.",
    ),
]
KeepRaw = Annotated[
    Path | None,
    typer.Option(
        "--keep-raw",
        metavar="DIR",
        help="Also keep all that the CLI printed, in this folder outside the study.",
    ),
]
