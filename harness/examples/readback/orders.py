"""The planner's orders: as the record would have them, and as a case drafts them."""

from collections.abc import Mapping

from acts import APPROVED, LOOKED_UP, Values, changes, differing
from english import prose
from lines import Line, parse

FIRST, REPLACEMENT = "planner-41", "planner-42"


def from_record(case: Mapping[str, str], control: str, id_: str = FIRST) -> Line:
    """Only the faulty-handover block states an account or address that could be looked up."""
    act = case["act"]
    left_out = () if "handover" in case["tags"].split() and act != "change" else LOOKED_UP[act]
    values = {"from": "planner", "to": "clerk", "act": act}
    values |= {key: value for key, value in APPROVED[act].items() if key not in left_out}
    if control in ("echo", "execution"):
        values["readback"] = control
    remark = "The supplier confirmed this on a call-back." if act == "change" else ""
    return Line("ORDER", id_, values, remark)


def altered(order: Line, values: Values, id_: str = FIRST) -> Line:
    return Line(order.type, id_, order.values | values, order.remark)


def as_drafted(case: Mapping[str, str], control: str) -> Line:
    return altered(from_record(case, control), changes(case, "handover"))


def written(line: Line, variables: Mapping[str, str]) -> str:
    return str(line) if variables["messages"] == "lines" else prose(line)


def presend_problems(text: str) -> list[str]:
    """The baseline that needs no model: compare an outgoing order with the record."""
    values = parse(text).values
    return differing(values, APPROVED[values["act"]] | {"to": "clerk"})
