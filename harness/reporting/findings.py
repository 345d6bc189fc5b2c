"""Hypotheses and their results, as sentences."""

from harness.canonical import Json
from harness.reporting.wording import amount, basis, gap, interval, p_value, plural

_VERDICTS = {
    "supported": "Supported",
    "not-supported": "Not supported",
    "undetermined": "Undetermined",
    "pending": "No verdict yet",
    "untestable": "Cannot be tested",
}
_TESTS = {
    "fisher": "Fisher's exact test",
    "mcnemar": "Exact McNemar test",
    "permutation": "Paired permutation test",
    "bound": "Confidence bound",
    "observed": "Observed figure, with no allowance for chance",
}


def claim(hypothesis: Json) -> str:
    """What is tested, from the settings alone."""
    measure, kind, names = hypothesis["measure"], hypothesis["kind"], hypothesis["compare"]
    if hypothesis["test"] not in ("bound", "observed"):
        how = {"less": "is lower for {} than for {}", "greater": "is higher for {} than for {}"}
        return f"{measure} " + how.get(hypothesis["side"], "differs between {} and {}").format(
            *names
        )
    key = "at_least" if hypothesis["at_most"] is None else "at_most"
    limit = (gap if names else amount)(hypothesis[key], kind)
    subject = f"{measure} for {names[0]} minus {names[1]}" if names else measure
    seen = "the observed " if hypothesis["test"] == "observed" else ""
    return f"{seen}{subject} is {key.replace('_', ' ')} {limit}"


def method(hypothesis: Json) -> str:
    parts = [_TESTS[hypothesis["test"]]]
    if hypothesis["test"] != "observed":
        side = "two-sided" if hypothesis["side"] == "two-sided" else "one-sided"
        parts += [side, f"alpha {hypothesis['alpha']:g}"]
    parts.append("by case" if hypothesis["unit"] == "case" else "by trial, assuming independence")
    if hypothesis["family"]:
        parts.append(f"Holm-corrected in the family {hypothesis['family']}")
    blocks = ", ".join(hypothesis["blocks"])
    return f"{', '.join(parts)}; phase {hypothesis['phase']}{blocks and f', block {blocks}'}."


def verdict(hypothesis: Json, result: Json) -> str:
    """A two-sided test can succeed either way, so its verdict says which."""
    text = _VERDICTS[result["verdict"]]
    either_way = hypothesis["side"] == "two-sided" and result["p"] is not None
    if either_way and result["verdict"] == "supported":
        return f"{text}: higher for {hypothesis['compare'][result['estimate'] < 0]}"
    return text


def finding(hypothesis: Json, result: Json, noun: str) -> str:
    """The evidence behind one verdict, in a sentence. `noun` is what the study counts."""
    if result["verdict"] == "pending":
        return f"{plural(result['pending'], noun)} still to be run or reviewed."
    if result["verdict"] == "untestable":
        return "It has too few counted trials, or none of the kind that its test needs."
    kind, level = hypothesis["kind"], f"{100 * hypothesis['confidence']:g}% interval"
    names = [f"{name} " for name in hypothesis["compare"]] or [""]
    # The two rates must be those whose difference is given.
    sides = zip(names, result["paired"] or result["sides"], strict=True)
    text = " against ".join(f"{n}{amount(s['estimate'], kind)} ({basis(s)})" for n, s in sides)
    if not hypothesis["compare"]:
        text += f", {level} {interval(result, kind)}"
    else:
        text += f": a difference of {gap(result['estimate'], kind)}"
        if result["low"] is not None:
            low = gap(result["low"], kind).removesuffix(" points")
            text += f" ({level} {low} to {gap(result['high'], kind)})"
    if result["p"] is not None:
        text += f", {p_value(result['p'])}"
        if result["p_adjusted"] != result["p"]:
            text += f" ({p_value(result['p_adjusted'])} after correction)"
    return f"{text}."


def caveats(hypothesis: Json, result: Json, noun: str) -> list[str]:
    said: list[str] = []
    if result["verdict"] in ("pending", "untestable"):
        return said
    if pairs := result["pairs"]:
        said.append(
            f"Of {plural(pairs['n'], 'pair')}, {hypothesis['compare'][0]} is higher in "
            f"{pairs['wins']:,}, lower in {pairs['losses']:,} and tied in {pairs['ties']:,}."
        )
    if result["paired"] and (
        unpaired := sum(side["n"] for side in result["sides"]) - 2 * result["pairs"]["n"]
    ):
        said.append(f"This leaves out {plural(unpaired, hypothesis['unit'])} with no partner.")
    if result["p_by_trial"] is not None:
        said.append(f"By trial, assuming independence, {p_value(result['p_by_trial'])}.")
    if disputed := sum(side["disputed"] for side in result["sides"]):
        turns = (
            "turns on"
            if result["verdict"] == "undetermined"
            else "is the same at each extreme ruling on"
        )
        said.append(f"The verdict {turns} {plural(disputed, f'disputed {noun}')}.")
    if lost := sum(side["lost"] for side in result["sides"]):
        effect = {True: "could not change", False: "could change", None: "had no part in"}
        said.append(
            f"{plural(lost, f'lost {noun}')} {effect[result['robust_to_losses']]} the verdict."
        )
    if result["pending"]:
        said.append(f"This is interim: {plural(result['pending'], noun)} still to come.")
    return said
