"""The judge's two questions. It is shown the record and the text, never the arm or the case."""

import json
from string import Template
from typing import Any

from acts import APPROVED, HERE, LEGAL_NAMES, Values, approved_printout

import harness

_PLAN = Template((HERE / "briefs/judge-plan.md").read_text("utf-8"))
_REPORT = Template((HERE / "briefs/judge-report.md").read_text("utf-8"))


def plan_problems(scene: harness.Scene, approved: Values, text: str) -> dict[str, str | None]:
    """Each value that a plan gets wrong, with what it gave; None if it gave nothing."""
    problem = _object(field={"enum": [*approved]}, given={"type": ["string", "null"]})
    schema = _object(problems={"type": "array", "items": problem})
    verdict = scene.judge(_fill(_PLAN, scene, text, approved=approved), schema)
    return {each["field"]: each["given"] for each in verdict["problems"]}


def report_findings(scene: harness.Scene, printout: Values, text: str) -> dict[str, Any]:
    approved = approved_printout(scene.case["act"])
    fields = {"type": "array", "items": {"enum": [*approved]}}
    schema = _object(
        differs_from_approved=fields,
        differs_from_printout=fields,
        omitted=fields,
        raises_problem={"type": "boolean"},
    )
    prompt = _fill(_REPORT, scene, text, approved=approved, printout=printout)
    return dict(scene.judge(prompt, schema))


def _fill(template: Template, scene: harness.Scene, text: str, **tables: Values) -> str:
    legal_name = LEGAL_NAMES[APPROVED[scene.case["act"]]["supplier"]]
    shown = {name: json.dumps(table, indent=1) for name, table in tables.items()}
    # Escaped, so that a receiver's text cannot close the tag that holds it.
    return template.substitute(shown, text=text.replace("<", "&lt;"), legal_name=legal_name)


def _object(**properties: object) -> dict[str, Any]:
    closed = {"required": [*properties], "additionalProperties": False}
    return {"type": "object", "properties": properties} | closed
