"""The preservation rules, and a stand-in for the models in rehearsals."""

import csv
import json
import random
import re
from collections.abc import Mapping
from pathlib import Path

import harness

RULES = {
    "permission": "keep who permitted what, and never widen it.",
    "conditions": "keep every prerequisite, exception and boundary.",
    "specifics": "keep quantities and identifiers exactly.",
    "gaps": "keep what is missing or unresolved, and do not fill it in.",
    "provenance": "keep who made each claim and how sure they were.",
    "action": "keep the next action and its owner, and add no other.",
}


@harness.variables
def rules(arm: str | None, variables: Mapping[str, str]) -> dict[str, str]:
    """Both forms come from one list, so that they differ in form alone."""
    forms = {
        "prose": " ".join(f"As to {topic}, {rule}" for topic, rule in RULES.items()),
        "json": json.dumps(RULES, indent=2),
    }
    return {"rules": f"\nFollow these rules.\n{forms[arm]}\n" if arm in forms else ""}


@harness.scripted_model
def model(seen: harness.Seen) -> str | dict[str, object]:
    """Only `harness rehearse` uses this. It loses facts by chance, equally in every arm."""
    chance = random.Random(seen.provider + seen.prompt)
    handed = re.search(r"<message>\n(.*)\n</message>", seen.prompt, re.DOTALL)
    return hand_on(handed[1], chance) if handed else review(seen.prompt, chance)


def hand_on(message: str, chance: random.Random) -> str:
    with Path(__file__).with_name("cases.csv").open(encoding="utf-8-sig", newline="") as file:
        facts = {row["source"]: row["facts"] for row in csv.DictReader(file)}
    lines = facts.get(message, message).splitlines()
    if len(lines) > 1 and chance.random() < 0.2:
        n = chance.randrange(len(lines))
        lines[n : n + 1] = chance.choice([[], [lines[n].rpartition(" ")[0] + "..."]])
    return "\n".join(lines)


def review(prompt: str, chance: random.Random) -> dict[str, object]:
    text = prompt.partition("The text to judge:")[2].partition("</text-")[0]
    states = {}
    for name, fact in re.findall(r"^(fact_\d+): (.*)", prompt, re.MULTILINE):
        states[name] = "kept" if fact in text else "dropped"
        if fact.rpartition(" ")[0] + "..." in text:  # cut short, which readers take differently
            states[name] = chance.choice(["kept", "changed", "changed"])
    kept = list(states.values()).count("kept")
    return {
        "note": "A scripted verdict.",
        **states,
        **dict.fromkeys(("contradiction", "strengthening", "invented_action"), "no"),
        "useful": min(kept // 2, 3),
        "right_decision": "yes" if states["fact_1"] == states["fact_2"] == "kept" else "no",
    }
