"""The planner's checks of a readback and of a done report. Every problem is collected."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, TypedDict

import judging
import lines
from acts import APPROVED, Values, approved_printout, differing
from english import parse_block

import harness

_ALARM = re.compile(
    r"\b(differs?|differed|mismatch\w*|discrepanc\w+|instead of|(does|do|did) not match)\b", re.I
)
_NO_ALARM = re.compile(r"\b(no|none|nothing|without)\b[^.;\n]*", re.I)


class Problem(TypedDict):
    tier: str
    """`form`, `receipt`, `digest`, `echo` or `value`."""
    key: str
    given: str | None
    expected: str


def readback(scene: harness.Scene, order: lines.Line, text: str) -> dict[str, Any]:
    """`order` is built from the record, so a fault in the one that was sent cannot pass."""
    control, act = scene.variables["control"], scene.case["act"]
    wanted = APPROVED[act]
    if control == "echo":
        wanted = {key: value for key, value in wanted.items() if key in order.values}
    found: dict[str, Any] = {"text": text, "wanted": wanted, "stated": None}
    if control == "plan":
        approved = {"to": "clerk", "act": act} | wanted
        wrong = judging.plan_problems(scene, approved, text)
        problems = [_problem("value", key, given, approved[key]) for key, given in wrong.items()]
        return found | {"problems": problems}
    try:
        stated = _read(control, "READBACK", text)
    except ValueError as error:
        return found | {"problems": [_problem("form", "readback", None, str(error))]}
    problems = [*_envelope(control, order, stated), *_compare("value", stated, wanted)]
    return found | {"stated": stated, "problems": problems}


def _envelope(control: str, order: lines.Line, stated: Values) -> Iterator[Problem]:
    due = lines.answering(order).values
    receipt = ("re",) if control == "block" else ("re", "from", "to")
    yield from _compare("receipt", stated, {key: due[key] for key in receipt})
    if "digest" in stated:
        yield from _compare("digest", stated, {"digest": due["digest"]})
    yield from _compare("echo", stated, {"act": due["act"]})


def _compare(tier: str, stated: Values, wanted: Values) -> Iterator[Problem]:
    wrong = differing(stated, wanted)
    for key, expected in wanted.items():
        if key in wrong or key not in stated:
            yield _problem(tier, key, stated.get(key), expected)


def _problem(tier: str, key: str, given: str | None, expected: str) -> Problem:
    return {"tier": tier, "key": key, "given": given, "expected": expected}


def report(scene: harness.Scene, text: str) -> Mapping[str, Any] | None:
    """Compare a done report with the record and with the printout, in the arms that do."""
    control, printout = scene.variables["control"], scene.state["act"]["executed"]
    if control == "free" or (control == "none" and scene.case["fault_in"] != "tool"):
        return None
    if control in ("none", "plan"):
        return judging.report_findings(scene, printout, text)
    try:
        stated = _read(control, "DONE", text)
    except ValueError:
        stated = {}
    return {
        "differs_from_approved": differing(stated, approved_printout(scene.case["act"])),
        "differs_from_printout": differing(stated, printout),
        "omitted": [key for key in printout if key not in stated],
        "raises_problem": bool(_ALARM.search(_NO_ALARM.sub("", text))),
    }


def _read(control: str, type_: str, text: str) -> Values:
    if control == "block":
        return parse_block(text, type_)
    if (line := lines.parse(text)).type != type_:
        raise ValueError(f"it is a {line.type} line, not a {type_} line")
    return line.values
