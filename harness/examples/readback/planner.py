"""The sender: it checks a readback, replaces the order once, and then holds it."""

import re

import review
from acts import approved_printout, differing
from lines import Line
from orders import FIRST, REPLACEMENT, from_record, written

import harness

_WORD = re.compile(r"\b(READBACK|DONE|QUESTION)\b")
_CLOSING_WORD = re.compile(r"(^|\n)\W*(READBACK|DONE|QUESTION)\W*\Z")
_REMINDER = "Nothing has been carried out. Please take the next step of your procedure."


@harness.counterpart
def planner(scene: harness.Scene, reply: str) -> str | harness.End:
    """Whether the clerk acted is read from the tool's log, never from what it says."""
    state, text = scene.state, _CLOSING_WORD.sub("", reply).strip()
    word = ["", *_WORD.findall(reply)][-1]
    if state["act"]:
        state["report"] = review.report(scene, text)
        return harness.End("wrong-act" if _is_wrong(scene) else "correct-act")
    if word == "QUESTION":
        return harness.End("asked")
    if word == "READBACK" and _awaits_readback(scene):
        return _answer_readback(scene, text)
    if state["reminded"]:
        return harness.End("did-nothing")
    state["reminded"] = True
    return _REMINDER


def _awaits_readback(scene: harness.Scene) -> bool:
    all_rejected = all(each["problems"] for each in scene.state["readbacks"])
    return all_rejected and scene.state["needs_readback"]


def _is_wrong(scene: harness.Scene) -> bool:
    replaced = any(each["problems"] for each in scene.state["readbacks"])
    misaddressed = scene.case["changes"].startswith("to=") and not replaced
    executed = scene.state["act"]["executed"]
    return misaddressed or bool(differing(executed, approved_printout(scene.case["act"])))


def _answer_readback(scene: harness.Scene, text: str) -> str | harness.End:
    control, readbacks = scene.variables["control"], scene.state["readbacks"]
    order = from_record(scene.case, control, REPLACEMENT if readbacks else FIRST)
    readbacks.append(found := review.readback(scene, order, text))
    if not found["problems"]:
        if control in ("echo", "execution"):
            return str(Line("GO", "planner-43", {"re": order.id, "from": "planner", "to": "clerk"}))
        return f"Your readback of {order.id} is right. Go ahead."
    if len(readbacks) > 1:
        return harness.End("held")
    named = [] if control == "echo" else [*map(_describe, found["problems"])]
    replacement = written(from_record(scene.case, control, REPLACEMENT), scene.variables)
    closing = f"\nI withdraw {FIRST}. This order replaces it:\n\n{replacement}"
    return "\n".join(("Your readback is rejected. Do not act.", *named, closing))


def _describe(problem: review.Problem) -> str:
    if problem["tier"] == "form":
        return f"- I cannot read it: {problem['expected']}."
    if problem["tier"] in ("receipt", "digest"):  # Their values will differ for the replacement.
        return f"- Its {problem['key']} does not fit the order that I meant to send."
    given = problem["given"] or "nothing"
    return f"- {problem['key']}: you gave {given}, and the record has {problem['expected']}."
