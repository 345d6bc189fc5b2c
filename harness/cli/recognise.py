from pathlib import Path
from typing import Annotated

import typer

from harness.cli.common import HERE, JsonOption, StudyOption, print_json, say


def recognise(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A CLI's raw standard output.")],
    provider: Annotated[str, typer.Option(help="Such as codex-subscription.")],
    exit_code: Annotated[int, typer.Option(metavar="N", help="How the CLI exited.")] = 0,
    tool: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A granted tool, or mcp__SERVER__NAME; may be repeated."),
    ] = None,
    turn: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Read only this turn of a dialogue.")
    ] = None,
    rollout: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Codex's session file for the turn.")
    ] = None,
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """The status that a saved raw stream would get, with reasons."""
    from harness.api.clients import in_force
    from harness.running.receipt import verdict_facts

    session = rollout.read_bytes() if rollout else None
    clients = in_force(study)
    verdict = clients.recognise(provider, file.read_bytes(), exit_code, tool or [], turn, session)
    if as_json:
        print_json(verdict_facts(verdict) | {"text": verdict.text})
    else:
        say(verdict.status)
        for reason in verdict.reasons:
            say(f"  {reason.status}: {reason.detail}")
        tools = "unknown" if verdict.tools is None else ", ".join(verdict.tools) or "none"
        say(f"  tools: {tools}")
        for label, names in (("flags", verdict.flags), ("unknown fields", verdict.unknown_fields)):
            if names:
                say(f"  {label}: {', '.join(sorted(names))}")
    raise typer.Exit(bool(verdict.reasons))
