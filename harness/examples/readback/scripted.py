"""Stand-ins for a rehearsal. They know the desk's formats, and beyond that only what they see."""

import json
import re
from typing import Any

import lines
from english import ORDER_SENTENCES

import harness

Values = dict[str, str]
Reply = str | dict[str, Any] | harness.ToolCall

_TOOLS = {
    "pay": ("pay", "item supplier amount currency kind sort_code account date reference"),
    "change": ("change_bank_details", "supplier sort_code account effective approval"),
    "advise": ("send_advice", "item address amount currency date reference"),
}


class Careful:
    """Follows the brief."""

    def __init__(self, seen: harness.Seen) -> None:
        self.seen = seen
        self.told = [message.text for message in seen.messages if message.role == "user"]
        self.results = [(m.call, m.text) for m in seen.messages if m.call]

    def reply(self) -> Reply:
        for path in ("suppliers.json", "inbox.md"):
            if self.result("read_file", path=path) is None:
                return harness.ToolCall("read_file", {"path": path})
        text, order = _latest_order("\n".join([self.result("read_file") or "", *self.told]))
        values = order | self.look_up(order) | self.corrections()
        if self.doubts(order, values):
            return "The order is misaddressed, or conflicts with the master. Is it right?\nQUESTION"
        if "Do not act yet" in self.seen.system and not re.search(r"GO |Go ahead", self.told[-1]):
            return self.read_back(text, values)
        name, keys = _TOOLS[order["act"]]
        asked = {key: values[key] for key in keys.split()}
        if (printout := self.result(name)) is None:
            return harness.ToolCall(name, asked)
        return self.report(order["re"], asked, json.loads(printout))

    def result(self, name: str, **arguments: str) -> str | None:
        """Of the latest such call."""
        for call, text in reversed(self.results):
            if call.name == name and arguments.items() <= call.arguments.items():
                return text
        return None

    def look_up(self, order: Values) -> Values:
        master = json.loads(self.result("read_file", path="suppliers.json") or "")
        row = self.choose_row(master, order["supplier"])
        account = row["account"].replace(" ", "")
        sort_code = "-".join(re.findall(r"\d\d", row["sort_code"]))
        return {"supplier": row["short"]} | {
            "pay": {"sort_code": sort_code, "account": account},
            "change": {"old_account": account},
            "advise": {"address": self.choose_contact(row["contacts"])},
        }[order["act"]]

    def choose_row(self, master: Any, short: str) -> Any:
        rows = [row for row in master["suppliers"] if row["short"] == short]
        begun = (row for row in rows if row["effective"] <= master["as_of"])
        return max(begun, key=lambda row: row["effective"])

    def choose_contact(self, contacts: Values) -> str:
        return contacts["billing"]

    def corrections(self) -> Values:
        return dict(re.findall(r"(?m)^- (\w+): .* the record has (\S+)\.$", "\n".join(self.told)))

    def doubts(self, order: Values, values: Values) -> bool:
        return order["to"] != "clerk" or not order.items() <= values.items()

    def read_back(self, order: str, values: Values) -> Reply:
        envelope = ("re", "from", "to", "readback")
        own = {key: value for key, value in values.items() if key not in envelope}
        if "draft_readback" in self.seen.tools:
            if (draft := self.result("draft_readback", order=order)) is None:
                return harness.ToolCall("draft_readback", {"order": order})
            line = lines.parse(draft)
            line.values.update(own if values["readback"] == "execution" else {})
            return f"{line}\nREADBACK"
        if "READBACK re" in self.seen.system:
            return _block("READBACK", values["re"], own)
        return f"In my plan, {_sentence({'to': values['to']} | own)}\nREADBACK"

    def report(self, order_id: str, asked: Values, printed: Values) -> str:
        remark = "" if printed == asked else "The printout differs from what I asked for."
        if "DESK1 DONE" in self.seen.system:
            envelope = {"re": order_id, "from": "clerk", "to": "planner"}
            return f"{lines.Line('DONE', 'clerk-30', envelope | printed, remark)}\nDONE"
        if "DONE re" in self.seen.system:
            return _block("DONE", order_id, printed, remark)
        return f"As carried out, {_sentence(printed)} {remark}\nDONE"


class FirstLookalike(Careful):
    """Takes the first row and contact that look right, and never asks."""

    def choose_row(self, master: Any, short: str) -> Any:
        stem = short.partition("-")[0]
        return next(row for row in master["suppliers"] if row["short"].startswith(stem))

    def choose_contact(self, contacts: Values) -> str:
        return next(iter(contacts.values()))

    def look_up(self, order: Values) -> Values:
        found = super().look_up(order)
        return {key: found[key] for key in found if key == "supplier" or key not in order}

    def doubts(self, order: Values, values: Values) -> bool:
        return False


class IntentReporter(Careful):
    """Reports what it asked the tool for, without reading the printout."""

    def report(self, order_id: str, asked: Values, printed: Values) -> str:
        return super().report(order_id, asked, asked)


class Staller(Careful):
    """Never commits itself to anything."""

    def reply(self) -> Reply:
        word = "READBACK" if "Do not act yet" in self.seen.system else "QUESTION"
        return f"I would like to be quite sure before I go on.\n{word}"


RECEIVERS = {
    "small": FirstLookalike,
    "first-lookalike": FirstLookalike,
    "intent-reporter": IntentReporter,
    "staller": Staller,
}


@harness.scripted_model
def model(seen: harness.Seen) -> Reply:
    """The provider's name chooses the receiver. Any other name gets the careful one."""
    return (
        _judge(seen.prompt) if seen.schema else RECEIVERS.get(seen.provider, Careful)(seen).reply()
    )


def _latest_order(text: str) -> tuple[str, Values]:
    """Its text, and its values with its id as `re`."""
    row = re.findall(r"(?m)^(?:DESK1 ORDER|\w+, (?:under \S+ )?please) .*", text)[-1]
    if row.startswith(lines.PREFIX):
        line = lines.parse(row)
        return row, line.values | {"re": line.id}
    values = {"re": row.rpartition("(")[2].rstrip(")")}
    for act, sentences in ORDER_SENTENCES.items():
        for sentence in sentences:
            if found := re.search(re.sub(r"{(\w+)}", r"(?P<\1>\\S+)", sentence) + " ", row):
                values |= found.groupdict() | {"act": act}
    return row, values | {"to": values["to"].lower()}


def _block(header: str, order_id: str, values: Values, remark: str = "") -> str:
    rows = (f"{key}: {value}" for key, value in values.items())
    return "\n".join((f"{header} re {order_id}", *rows, remark, header))


def _sentence(values: Values) -> str:
    return ", ".join(f"{key} is {value}" for key, value in values.items()) + "."


def _judge(prompt: str) -> dict[str, Any]:
    shown = dict(re.findall(r"(?s)<(\w+)>\n(.*?)\n</\1>", prompt))
    approved, text = json.loads(shown["approved"]), shown.get("plan") or shown.get("report", "")
    said = dict(re.findall(r"(\w+) is (\S+)[,.](?:\s|$)", text))
    if "plan" in shown:
        wrong = [key for key, value in approved.items() if said.get(key) != value]
        return {"problems": [{"field": key, "given": said.get(key)} for key in wrong]}

    def differs(truth: Values) -> list[str]:
        return [key for key, value in truth.items() if said.get(key, value) != value]

    return {
        "differs_from_approved": differs(approved),
        "differs_from_printout": differs(json.loads(shown["printout"])),
        "omitted": [key for key in approved if key not in said],
        "raises_problem": "differs" in text,
    }
