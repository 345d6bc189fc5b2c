"""The lists and phrases of a study in brief."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

from harness.plurals import plural
from harness.report.wording.numbers import Name
from harness.report.wording.verdicts import effect, who

if TYPE_CHECKING:
    from harness.analysis.hypotheses import Result, TestedHypothesis
    from harness.analysis.rules import Finding
    from harness.report.setups import Sort, Trait
    from harness.report.wording.verdicts import Sentence

T = TypeVar("T")

MOST_LISTED = 20
GLOSSES: dict[Finding, Callable[[Name, Name], Sentence]] = {
    "works": lambda first, _: ["kept more often in ", first],
    "backfires": lambda first, _: ["kept less often in ", first],
    "ignored": lambda first, _: ["mostly broken, even in ", first],
    "done-anyway": lambda _, second: ["mostly kept, even in ", second],
    "unsettled": lambda *_: ["more cases are needed"],
    "never-came-up": lambda *_: ["too few cases called for it"],
}
"""What a finding means, given the two arms."""
_NOUNS: dict[Sort, str] = {
    "file": "",
    "skill": "the skill ",
    "server": "the MCP server ",
    "system": "the system prompt ",
    "prompt": "the prompt ",
    "variable": "its own value of ",
}


def listed(items: Iterable[Sentence]) -> Sentence:
    """Join them as in "a, b and c". A long list ends with how many more there are."""
    shown = list(items)
    if rest := unlisted(shown):
        shown[MOST_LISTED:] = [[f"{len(rest):,} more"]]
    words: Sentence = []
    for number, item in enumerate(shown, 1):
        if words:
            words.append(" and " if number == len(shown) else ", ")
        words += item
    return words


def unlisted(items: Sequence[T]) -> Sequence[T]:
    """Return those that `listed` only counts."""
    return items[MOST_LISTED:]


def not_ruled_out(hypothesis: TestedHypothesis, result: Result) -> Sentence:
    """Give the interval of a claim that was not supported, which a reader may take for refuted."""
    low, high = (effect(hypothesis, end) for end in (result.low, result.high))
    what = "a ratio" if hypothesis.ratio else "a difference" if hypothesis.compare else "a figure"
    party = f"For {who(result)}, " if who(result) else ""
    start = f"{party}{what}" if party else what.capitalize()
    ends = f"{low.removesuffix(' points')} to {high}"
    return [f"{start} of {ends} in ", Name(hypothesis.measure), " is not ruled out."]


def setup(traits: Sequence[Trait]) -> Sentence:
    """Say what sets an arm apart, in words that follow its name."""
    had = listed(_had(trait) for trait in traits if trait.sort != "removed")
    removed = listed([Name(trait.name)] for trait in traits if trait.sort == "removed")
    if not removed:
        return [" has ", *(had or ["none of that"]), "."]
    lacks = [" lacks any of the task's own files that fit ", *removed, "."]
    return [" has ", *had, ", and", *lacks] if had else lacks


def _had(trait: Trait) -> Sentence:
    if trait.sort == "vendor":
        return ["the CLI's own system prompt"]
    size = f" ({plural(len(trait.content), 'byte')})" if isinstance(trait.content, bytes) else ""
    return [_NOUNS[trait.sort], Name(trait.name), size]
