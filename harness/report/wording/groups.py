"""The titles of groups of trials. A count links to one, and the page shows it as a filter."""

from harness.canonical import Json
from harness.study.rubric import PREFERRED

PACKETS = {
    "total": "Sent for review",
    "awaiting": "Awaiting review",
    "disputed": "Still disputed",
    "adjudicated": "Ruled on",
    "final": "Settled by a person",
    "read_once": "Had only one reader",
    "invalid_verdicts": "A model reviewer did not answer in the required form",
    "stuck": "Got no valid verdict from a reviewer",
    "corrected": "A person corrected their verdict",
    "failed": "Gave no answer to review",
    "unanswered": "Not reviewed, as an answer is lost or pending",
    "identical": "Both arms gave the same answer",
}
"""By the summary's name for the count."""
UNDECIDED = "Its result awaits review"
DRAWN, LABELLED = "Drawn for the audit", "Labelled by people in the audit"
_AUDIT = {
    "labelled": "Checked by people",
    "awaited": "Awaiting a label from people",
    "passed": "Wrongly passed by the models",
    "failed": "Wrongly failed by the models",
}


def _name(reader: Json) -> str:
    return f"{reader['name']} ({reader['model']})" if reader["model"] else str(reader["name"])


def result(measure: str, value: str, ruled: bool = False) -> str:
    return f"{'Ruling' if ruled else 'Review'} of {measure}: {value}"


def said(reader: Json, measure: str, answer: str) -> str:
    return f"{_name(reader)} on {measure}: {answer}"


def agreement(row: Json, count: str) -> str:
    """`row` is one of the summary's rows of agreement, and `count` one of its keys."""
    first = _name(row["first"])
    second = _name(row["second"]) if "second" in row else f"the check {row['check']}"
    if count == "agreed":
        return f"{first} and {second} agreed on {row['measure']}"
    one, other = (first, second) if count == "only_first" else (second, first)
    what = "picked a winner" if row["measure"] == PREFERRED else "said yes"
    return f"On {row['measure']}, {one} {what} and {other} did not"


def audit(measure: str, count: str) -> str:
    return f"{_AUDIT[count]}: {measure}"


def side_call(provider: str, status: str) -> str:
    return f"A review or critique by {provider} ended as {status}"


def judged(provider: str, failed: bool = False) -> str:
    return f"Judged by {provider}, who gave no verdict" if failed else f"Judged by {provider}"


def attempted(provider: str, status: str) -> str:
    return f"An attempt by {provider} ended as {status}"


def flagged(provider: str, flag: str) -> str:
    return f"An attempt by {provider} was flagged {flag}"
