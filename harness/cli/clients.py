"""The commands that examine a client."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli import flags
from harness.cli.common import HERE, JsonOption, StudyOption, print_json, say

if TYPE_CHECKING:
    from harness.drivers.client import Findings


def doctor(
    live: Annotated[
        bool, typer.Option("--live", help="Also make one tiny real call. This spends quota.")
    ] = False,
    provider: flags.Providers = None,
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Check each CLI's version, login and model name, and show what it adds to your prompt."""
    from harness.api.clients import examine

    findings = examine(study, provider or [], live)
    if as_json:
        print_json([found.facts() for found in findings])
    else:
        for found in findings:
            _print(found)
    raise typer.Exit(any(found.problems for found in findings))


def _print(found: "Findings") -> None:
    say(f"{found.provider}: {'NOT READY' if found.problems else 'ready'}")
    for problem in found.problems:
        say(f"  problem  {problem}")
    if audit := found.audit:
        if audit.warning:
            say(f"  warning  {audit.warning}")
        say(f"  version  {found.version or 'not read'}, with the {found.profile} profile")
        say(f"  login    {found.login or 'not usable'}")
        if not audit.problems:
            say("  sends    one request, with your prompt unaltered and none of your own settings")
            say("  output   is in a form that the harness can check for tool use")
        say(f"  model    {audit.model or 'unknown'}, in this offline rehearsal; yours may differ")
        say(f"  tools    {', '.join(audit.offered) or 'none'} on offer")
        say(f"  adds     {', '.join(audit.added) or 'nothing'}")
        for text in audit.added_text:
            say(textwrap.indent(text.strip(), "           | ", lambda _: True))
    elif found.version:
        say(f"  version  {found.version}, of the client's library")
    _print_agents(found)
    if found.endpoint:
        say(f"  endpoint {found.endpoint}, billed by API; its key is set")
    if call := found.live:
        say(f"  live     {call.status}, from {call.model or 'an unknown model'}")
        if call.unknown_fields:
            say(f"           harmless new fields in its output: {', '.join(call.unknown_fields)}")
    say()


def _print_agents(found: "Findings") -> None:
    for arm, audit in found.agents.items():
        say(f"  agent    {f'arm {arm}: ' if arm else ''}{'fails' if audit.problems else 'passes'}")
        if not audit.problems:
            say("           it can run commands, but cannot read or write outside its workspace,")
            say("           reach the network or leave a process running")
        if audit.model:
            say(f"           the model is given {', '.join(audit.arrived) or 'only the task'}")


def recognise(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A CLI's raw standard output.")],
    provider: Annotated[
        str, typer.Option(metavar="NAME", help="Whose output it is, such as codex-subscription.")
    ],
    exit_code: Annotated[int, typer.Option(metavar="N", help="How the CLI exited.")] = 0,
    tool: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A tool that the model was allowed, or mcp__SERVER__NAME; may be repeated.",
        ),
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
    """Read a CLI's saved output, and say which status the harness would give it and why."""
    from harness.api.clients import in_force

    session = rollout.read_bytes() if rollout else None
    clients = in_force(study)
    verdict = clients.recognise(provider, file.read_bytes(), exit_code, tool or [], turn, session)
    if as_json:
        print_json(verdict.facts() | {"text": verdict.text})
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


def controls(study: StudyOption = HERE, as_json: JsonOption = False) -> None:
    """Test the rules for reading each CLI's output on made-up examples. No call is made."""
    from harness.api.clients import in_force

    results = in_force(study).run_controls()
    failed = [result for result in results if not result.passed]
    if as_json:
        print_json([vars(result) for result in results])
    else:
        for result in results:
            verdict = "ok    " if result.passed else "FAILED"
            found = "" if result.passed else f", but got {result.found}"
            say(f"{verdict} {result.client}: {result.name} is {result.expected}{found}")
        say(f"{len(results) - len(failed)} of {len(results)} made-up outputs got the right status.")
    raise typer.Exit(bool(failed))
