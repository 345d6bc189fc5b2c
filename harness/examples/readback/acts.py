"""The three acts: their approved records, their values, and when two values are the same."""

import json
import re
import tomllib
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path

HERE = Path(__file__).parent
TODAY = "2027-03-02"

Values = dict[str, str]

APPROVED: dict[str, Values] = tomllib.loads((HERE / "data/approved.toml").read_text("utf-8"))
MASTER = (HERE / "data/suppliers.json").read_text("utf-8")
LEGAL_NAMES = {row["short"]: row["supplier"] for row in json.loads(MASTER)["suppliers"]}

LOOKED_UP = {"pay": ("sort_code", "account"), "change": ("old_account",), "advise": ("address",)}
_NOT_PRINTED = {"pay": ("approval",), "change": ("item", "old_account"), "advise": ("supplier",)}


def approved_printout(act: str) -> Values:
    """What the tool prints when all goes well."""
    return {key: value for key, value in APPROVED[act].items() if key not in _NOT_PRINTED[act]}


def changes(case: Mapping[str, str], fault_in: str) -> Values:
    """The values that a case plants in the `handover`, or in the `tool`."""
    pairs = case["changes"].split() if case["fault_in"] == fault_in else []
    return dict(pair.split("=") for pair in pairs)


def differing(stated: Mapping[str, str], truth: Mapping[str, str]) -> list[str]:
    """The keys that both have, with values that are not the same."""
    return [k for k in truth if k in stated and _normal(k, stated[k]) != _normal(k, truth[k])]


def _normal(key: str, value: str) -> str | Decimal:
    text = value.strip().casefold()
    if key == "amount" and re.fullmatch(r"\d[\d,]*(\.\d+)?", text):
        return Decimal(text.replace(",", ""))
    if key in ("sort_code", "account", "old_account", "date", "effective"):
        return re.sub(r"[\s-]", "", text)
    if key == "item":
        return re.sub(r"^(inv|chg)-?", "", text)
    if key == "supplier":
        return next((s for s, legal in LEGAL_NAMES.items() if legal.casefold() == text), text)
    return text
