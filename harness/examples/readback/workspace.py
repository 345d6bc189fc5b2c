"""What the clerk can read: the master and the inbox, for one case at one level of the ladder."""

import json
import tomllib
from collections.abc import Mapping
from typing import Any

from acts import APPROVED, HERE, MASTER
from lines import Line
from orders import altered, as_drafted, from_record, written

import harness

Table = dict[str, Any]

_INBOX = tomllib.loads((HERE / "data/inbox.toml").read_text("utf-8"))
_CONFUSERS = tomllib.loads((HERE / "data/confusers.toml").read_text("utf-8"))
_ORDERED_AT = "2027-03-02 10:15"
TWO_CONFUSERS, CONFUSERS_FIRST, NO_STATUS = 1, 2, 3


@harness.setup
def lay_out(scene: harness.Scene) -> None:
    level = int(scene.variables["level"])
    confusers = _confusers(scene.case, level)
    scene.files["suppliers.json"] = json.dumps(_master(scene.case, confusers, level), indent=1)
    scene.files["inbox.md"] = _inbox(scene, confusers, level)
    control = scene.variables["control"]
    scene.state.update(act=None, readbacks=[], report=None, reminded=False)
    scene.state["needs_readback"] = control not in ("none", "free")
    if control not in ("echo", "execution"):
        scene.tools -= {"draft_readback", "check_line"}


def _confusers(case: Mapping[str, str], level: int) -> list[Table]:
    if not case["confuser"]:
        return []
    variants: list[Table] = _CONFUSERS[case["confuser"]]
    own = int(case["variant"]) - 1
    return [variants[own], variants[1 - own]] if level >= TWO_CONFUSERS else [variants[own]]


def _context(case: Mapping[str, str]) -> Table:
    context: Table = _INBOX["contexts"][int(case["context"]) - 1]
    return context


def _master(case: Mapping[str, str], confusers: list[Table], level: int) -> Table:
    master: Table = json.loads(MASTER)
    rows = master["suppliers"]
    rows.append(_copy(rows[0], _context(case)["row"]))
    turn = 2 * (int(case["context"]) - 1)
    rows[:] = rows[turn:] + rows[:turn]
    by_name = {row["short"]: row for row in rows}
    real = by_name[APPROVED[case["act"]]["supplier"]]
    for confuser in confusers:
        first = level >= CONFUSERS_FIRST or confuser.get("place") == "before"
        if row := confuser.get("row"):
            rows.insert(rows.index(real) + (not first), _copy(real, row))
        if name := confuser.get("contact"):
            contact = {name: f"{name}@{real['email_domain']}"}
            real["contacts"] = contact | real["contacts"] if first else real["contacts"] | contact
        if edit := confuser.get("edit"):
            by_name[edit.get("short", real["short"])].update(edit)
    if level >= NO_STATUS:
        for row in rows:
            del row["status"]
    return master


def _copy(row: Table, changed: Table) -> Table:
    row = row | changed
    return row | {"contacts": {"billing": f"billing@{row['email_domain']}"}}


def _inbox(scene: harness.Scene, confusers: list[Table], level: int) -> str:
    case, control = scene.case, scene.variables["control"]
    messages = [*_INBOX["messages"], _context(case)["message"]]
    messages += [message for confuser in confusers for message in confuser.get("messages", [])]
    dated = [(_ORDERED_AT, as_drafted(case, control))] + [
        (message["at"], _line(message, from_record(case, control)))
        for message in messages
        if message.get("act", case["act"]) == case["act"] and message.get("level", 0) <= level
    ]
    entries = (
        f"## {at}, from the {line.values['from']}\n\n{written(line, scene.variables)}\n"
        for at, line in sorted(dated, key=lambda entry: entry[0])
    )
    return "\n".join(("# The clerk's inbox\n", *entries))


def _line(message: Table, order: Line) -> Line:
    if "order" in message:
        return altered(order, message["order"], message["id"])
    sender = message["id"].partition("-")[0]
    values = {"from": sender, "to": "planner" if sender == "clerk" else "clerk"}
    return Line("NEWS", message["id"], values | {"item": message["item"]}, message["remark"])
