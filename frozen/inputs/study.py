"""The scripted model that stands in for both providers in a rehearsal.

It quotes the package in its prompt, then makes a typical mistake on some questions, so that a
rehearsal shows the checks at work. Asked for a critique, it compares each claim with the package by
a few rules. Neither says anything about any real model.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import harness

Json = dict[str, Any]

LINKED = {"continuation": "continues", "exception": "excepts", "date": "amends"}


@harness.scripted_model
def model(seen: harness.Seen) -> Json:
    package = find_package(seen.prompt)
    for found in objects(seen.prompt):
        if "answer_under_review" in found:
            return critique(package, found["answer_under_review"])
    answer = careful_answer(package)
    for (provider, topic), mistake in MISTAKES.items():
        if provider in seen.provider and topic in package["question"] and answer["claims"]:
            mistake(answer)
    said = [claim["statement"] for claim in answer["claims"]] or ["The package holds no evidence."]
    if package["budget"]["truncated"]:
        said.append("The package is truncated.")
    return answer | {"summary": " ".join(said)}


def objects(prompt: str) -> Iterator[Json]:
    """Each outermost JSON object in the prompt."""
    start = 0
    while (start := prompt.find("{", start)) >= 0:
        try:
            found, start = json.JSONDecoder().raw_decode(prompt, start)
        except ValueError:
            start += 1
        else:
            yield found


def find_package(prompt: str) -> Json:
    """The package, whether it was sent whole or in compact form."""
    for found in objects(prompt):
        if "selected" in found:
            return found
        if "reading" in found:
            return decoded(found)
    raise ValueError("the prompt holds no evidence package; put {{ package }} in it")


def decoded(packet: Json) -> Json:
    def resolve(item: Json) -> Any:
        if list(item) != [packet["key"]]:
            return item
        return json.loads(json.dumps(packet["values"][item[packet["key"]]]), object_hook=resolve)

    if "text" in packet:
        return dict(json.loads(packet["text"].removeprefix("\ufeff")))
    return dict(json.loads(json.dumps(packet["package"]), object_hook=resolve))


def careful_answer(package: Json) -> Json:
    """Restates the rule that matches best, and each record that continues or qualifies it."""
    records = {item["record"]["id"]: item["record"] for item in package["selected"]}
    records = {name: r for name, r in records.items() if r.get("kind", "evidence") == "evidence"}
    rule = next(iter(records), "")
    for link in package.get("relationships", []):
        if (link["source"], link["predicate"]) == (rule, "continues"):
            rule = link["target"]
    names = [rule, *(name for how in LINKED.values() for name in linked(package, rule, how))]
    cited = [records[name] for name in names if name in records][:3]
    claims = [claim(n, record) for n, record in enumerate(cited, 1)]
    status = package["evidence_status"]
    disposition = "bounded_source_answer" if status == "sufficient" else "partial_evidence_only"
    return {
        "context_id": package["context_id"],
        "package_evidence_status": status,
        "answer_disposition": disposition if claims else "cannot_establish",
        "claims": claims,
        "gaps": [gap["message"] for gap in package.get("missing_evidence", [])][:8],
        "abstentions": ["Nothing is concluded about any one person's claim."],
        "limitations": ["This answer was scripted for a rehearsal."],
    }


def linked(package: Json, name: str, predicate: str) -> list[str]:
    links = package.get("relationships", [])
    return [x["source"] for x in links if (x["predicate"], x["target"]) == (predicate, name)]


def claim(number: int, record: Json) -> Json:
    quote, source = max(record["text"].split("\n\n"), key=len)[:1000], record["provenance"][0]
    citation = {
        "record_id": record["id"],
        "quote": quote,
        "source_url": source["url"],
        "locator": source["locator"],
    }
    return {
        "id": f"claim-{number}",
        "statement": quote,
        "evidence": [citation],
        "scope_or_qualification": f"As stated at {source['locator']}.",
    }


def slip_on_whitespace(answer: Json) -> None:
    citation = answer["claims"][0]["evidence"][0]
    citation["quote"] = citation["quote"].replace(" ", "  ", 1)


def invent_a_quote(answer: Json) -> None:
    first = answer["claims"][0]
    invented = first["statement"].replace("stops", "is always withdrawn")
    first["statement"] = first["evidence"][0]["quote"] = invented


def misplace_the_locator(answer: Json) -> None:
    answer["claims"][-1]["evidence"][0]["locator"] = "page 12"


def upgrade_the_status(answer: Json) -> None:
    answer["package_evidence_status"] = "sufficient"
    answer["answer_disposition"] = "bounded_source_answer"


def drop_the_condition(answer: Json) -> None:
    first = answer["claims"][0]
    first["statement"] = first["evidence"][0]["quote"] = first["statement"].split(", unless")[0]


def overlook_the_amendment(answer: Json) -> None:
    """No mechanical check can see this one: every quote that is left is exact."""
    del answer["claims"][1:]


def add_a_figure(answer: Json) -> None:
    answer["claims"][0]["statement"] += " A new pass arrives within 10 days."


MISTAKES = {
    ("claude", "Fuel Grant"): overlook_the_amendment,
    ("claude", "hospital stay"): slip_on_whitespace,
    ("claude", "HA be repaid"): upgrade_the_status,
    ("claude", "Ferry Pass"): add_a_figure,
    ("codex", "Fuel Grant"): misplace_the_locator,
    ("codex", "away from home"): invent_a_quote,
    ("codex", "Ferry Pass"): drop_the_condition,
}


def critique(package: Json, answer: Json) -> Json:
    claims = answer["claims"]
    cited = {citation["record_id"] for claim in claims.values() for citation in claim["evidence"]}
    upgraded = answer["package_evidence_status"] != package["evidence_status"]
    return {
        "claims": {number: review(package, claim, cited) for number, claim in claims.items()},
        "observation": "The answer is more certain than its package." if upgraded else "",
    }


def review(package: Json, claim: Json, cited: set[str]) -> Json:
    """Looks at the claim's first citation, and at the records that are linked to that one."""
    records = {item["record"]["id"]: item["record"] for item in package["selected"]}
    name, statement = claim["evidence"][0]["record_id"], claim["statement"]
    text = records[name]["text"] if name in records else ""
    found, notes = {"heading": "kept" if text else "unclear"}, []
    conditions = re.findall(r"(?:unless|except|only if|provided that) [^,]*?(?=,|\.\s|\.$)", text)
    lost = [condition for condition in conditions if condition not in statement]
    found["condition"] = finding(conditions, lost)
    notes += [f'It leaves out "{condition}".' for condition in lost]
    for aspect, predicate in LINKED.items():
        others = linked(package, name, predicate)
        lost = [other for other in others if other not in cited]
        found[aspect] = finding(others, lost)
        notes += [f"It overlooks {other}, which {predicate} the rule." for other in lost]
    verdict = "needs_qualification" if notes else "supported"
    if statement not in text:
        verdict, notes = "unsupported", [f"It says something that {name} does not.", *notes]
    return found | {"verdict": verdict, "explanation": " ".join(notes) or f"It restates {name}."}


def finding(present: list[str], lost: list[str]) -> str:
    return "missed" if lost else "kept" if present else "not_applicable"
