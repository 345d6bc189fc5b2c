"""`harness tasks from-skill`: start a study from a skill and the evals beside it."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli.common import HERE, JsonOption, StudyOption, print_json, say
from harness.plurals import plural


def from_skill(
    skill: Annotated[
        Path, typer.Argument(metavar="DIR", exists=True, help="The folder that holds SKILL.md.")
    ],
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Start a study from a skill, its evals/evals.json and any trigger set in evals/."""
    from harness.api.registry import REGISTRY
    from harness.kinds.agent.skill_study.writing import OVERLAY, start_study

    clients = {name: client.own_files for name, client in REGISTRY.clients.items()}
    name, (work, triggers), gaps = start_study(skill, study, clients)
    statements = sum(len(each.statements) for each in work)
    should = sum(each.should_load for each in triggers)
    if as_json:
        counts = {"should_load": should, "should_not_load": len(triggers) - should}
        counts |= {"work": len(work), "statements": statements}
        print_json({"skill": name, **counts, "not_carried_over": gaps})
        return
    say(f"Wrote a study of the skill {name}, of which {OVERLAY} has a copy for each CLI.")
    if triggers:
        say(
            f"  {plural(should, 'prompt')} should load it, and {len(triggers) - should:,} should "
            "not."
        )
    if work:
        say(
            f"  {plural(len(work), 'task')} will be done with and without it, and a masked review "
            f"will judge {plural(statements, 'statement')}."
        )
    if gaps:
        say()
        say("Not carried over as it was:")
        for gap in gaps:
            say(f"  {gap}")
    say()
    say("Next: `harness plan`")
