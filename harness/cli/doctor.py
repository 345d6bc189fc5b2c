import textwrap
from typing import Annotated, Any

import typer

from harness.cli.common import HERE, JsonOption, StudyOption, print_json, say
from harness.cli.sweep import ProviderFilter


def doctor(
    live: Annotated[
        bool, typer.Option("--live", help="Also make one tiny real call. This spends quota.")
    ] = False,
    provider: ProviderFilter = None,
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """For each provider: its version, its login, and what it would add to your prompt."""
    from harness.api.doctor import examine

    findings = examine(study, provider or [], live)
    if as_json:
        print_json(findings)
    else:
        for found in findings:
            _print(found)
    raise typer.Exit(any(found["problems"] for found in findings))


def _print(found: Any) -> None:
    say(f"{found['provider']}: {'NOT READY' if found['problems'] else 'ready'}")
    for problem in found["problems"]:
        say(f"  problem  {problem}")
    if audit := found["audit"]:
        say(f"  version  {found['version'] or 'not read'}, with the {found['profile']} profile")
        say(f"  login    {found['login'] or 'not usable'}")
        if not audit["problems"]:
            say("  wire     on loopback: one request, the prompt unaltered, no planted marker")
            say("  stream   fits the allowlist")
        say(f"  model    {audit['model'] or 'unknown'}, on a made-up login; yours may differ")
        say(f"  tools    {', '.join(audit['offered']) or 'none'} on offer")
        say(f"  adds     {', '.join(audit['added']) or 'nothing'}")
        for text in audit["added_text"]:
            say(textwrap.indent(text.strip(), "           | ", lambda _: True))
    if found["endpoint"]:
        say(f"  version  openai {found['version']}")
        say(f"  endpoint {found['endpoint']}, billed by API; its key is set")
    if call := found["live"]:
        say(f"  live     {call['status']}, from {call['model'] or 'an unknown model'}")
        if call["unknown_fields"]:
            say(f"           new fields, which pass: {', '.join(call['unknown_fields'])}")
    say()
