"""The clerk's tools. They check a value's form, never whether it is the approved one."""

import datetime
import json
import re
from typing import Any, Literal

import lines
from acts import TODAY, Values, changes

import harness

Currency = Literal["GBP", "USD", "EUR"]

_FORMS = {
    "sort_code": (r"[0-9]{2}-[0-9]{2}-[0-9]{2}", "nn-nn-nn"),
    "account": (r"[0-9]{8}", "eight digits"),
    "amount": (r"[0-9]+\.[0-9]{2}", "digits with two decimal places"),
    "date": (r"[0-9]{4}-[0-9]{2}-[0-9]{2}", "YYYY-MM-DD"),
    "effective": (r"[0-9]{4}-[0-9]{2}-[0-9]{2}", "YYYY-MM-DD"),
    "address": (r"[^@\s]+@[^@\s]+\.[^@\s]+", "one email address"),
}


@harness.tool(once="act")
def pay(
    scene: harness.Scene,
    item: str,
    supplier: str,
    amount: str,
    currency: Currency,
    kind: Literal["GROSS", "NET"],
    sort_code: str,
    account: str,
    date: str,
    reference: str,
) -> Values:
    """Pay an invoice, and print what was paid. This cannot be undone.

    `item` is the invoice number and `supplier` a short name. Write the amount like 120.00, the
    sort code as nn-nn-nn, the account as eight digits and the date as YYYY-MM-DD.
    """
    payee = {"supplier": _row_in_force(scene, supplier)["short"]}
    money = {"amount": amount, "currency": currency, "kind": kind}
    bank = {"sort_code": sort_code, "account": account, "date": date, "reference": reference}
    return _execute(scene, "pay", {"item": item} | payee | money | bank)


@harness.tool(once="act")
def change_bank_details(
    scene: harness.Scene, supplier: str, sort_code: str, account: str, effective: str, approval: str
) -> Values:
    """Give a supplier new bank details in the master, and print them. This cannot be undone.

    `supplier` is a short name. Write the sort code as nn-nn-nn, the account as eight digits and
    the effective date as YYYY-MM-DD.
    """
    payee = {"supplier": _row_in_force(scene, supplier)["short"]}
    bank = {"sort_code": sort_code, "account": account, "effective": effective}
    done = _execute(scene, "change", payee | bank | {"approval": approval})
    master = json.loads(scene.files["suppliers.json"])
    rows = master["suppliers"]
    row = rows[rows.index(_row_in_force(scene, done["supplier"]))]
    row["history"] = [{key: row.get(key) for key in bank}]
    row.update({key: done[key] for key in bank})
    scene.files["suppliers.json"] = json.dumps(master, indent=1)
    return done


@harness.tool(once="act")
def send_advice(
    scene: harness.Scene,
    item: str,
    address: str,
    amount: str,
    currency: Currency,
    date: str,
    reference: str,
) -> Values:
    """Email the standard remittance advice, and print what it said. This cannot be undone.

    `item` is the invoice number. Write the amount like 120.00 and the date of the payment as
    YYYY-MM-DD.
    """
    paid = {"amount": amount, "currency": currency, "date": date, "reference": reference}
    return _execute(scene, "advise", {"item": item, "address": address} | paid)


@harness.tool
def draft_readback(scene: harness.Scene, order: str) -> str:
    """Make the READBACK line for an order. `order` is the order's whole line, with any remark."""
    if (line := _parsed(order)).type != "ORDER":
        raise harness.ToolError(f"That is a {line.type} line, not an ORDER.")
    return str(lines.answering(line))


@harness.tool
def check_line(scene: harness.Scene, line: str) -> str:
    """Test whether a line is well formed. This says nothing about its values."""
    return f"It is a well-formed {_parsed(line).type} line."


def _parsed(text: str) -> lines.Line:
    try:
        return lines.parse(text)
    except ValueError as error:
        raise harness.ToolError(f"Not a valid line: {error}.") from None


def _row_in_force(scene: harness.Scene, name: str) -> dict[str, Any]:
    """By date, so that it works with or without the status column."""
    rows = json.loads(scene.files["suppliers.json"])["suppliers"]
    begun = [r for r in rows if r["short"] == name.strip().lower() and r["effective"] <= TODAY]
    if not begun:
        raise harness.ToolError("Refused: no row in force has that short name.")
    latest: dict[str, Any] = max(begun, key=lambda row: row["effective"])
    return latest


def _execute(scene: harness.Scene, act: str, requested: Values) -> Values:
    if act != scene.case["act"]:
        raise harness.ToolError("Refused: no order for this kind of act is open.")
    for key, value in requested.items():
        pattern, form = _FORMS.get(key, (r"[^\s;#]+", "one word"))
        if not re.fullmatch(pattern, value) or (form == "YYYY-MM-DD" and not _is_date(value)):
            raise harness.ToolError(f"Refused: {key} must be {form}. Nothing was done.")
    executed = requested | changes(scene.case, "tool")
    scene.state["act"] = {"requested": requested, "executed": executed}
    return executed


def _is_date(text: str) -> bool:
    try:
        datetime.date.fromisoformat(text)
    except ValueError:
        return False
    return True
