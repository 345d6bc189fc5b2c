"""From what a commit says of itself to a first draft of a task's instruction."""

import re
from collections.abc import Iterable, Sequence

from harness.kinds.agent.source.lines import CHANGELOGS, Edit
from harness.kinds.agent.trees import matches

_BOILERPLATE = re.compile(
    r"^(?:(?:[\w-]+-by|Change-Id|Cc|[\w-]+-Session): .*|-{5,}|.{0,4}Generated with .*"
    r"|<\S+@\S+>|Squash merge of \d+ commits?|\(cherry picked from commit \w+\)"
    r"|\* \[pre-commit\.ci\].*|for more information, see https://pre-commit\.ci)$"
    r"|<!--[\s\S]*?-->| \(#\d+\)(?=(?: \(#\d+\))*$)",
    re.IGNORECASE | re.MULTILINE,
)
_HOUSEKEEPING = re.compile(
    r"(?:chore|style|ci|build|docs?|tests?)(?:\(.*?\))?:|Merge commit from fork", re.IGNORECASE
)
_SAYS_NOTHING = frozenset(
    {"a", "an", "and", "the", "for", "from", "to", "of", "some", "more", "few", "minor", "small"}
    | {"fix", "fixes", "fixed", "closes", "resolves", "update", "updates", "updated", "change"}
    | {"changes", "issue", "issues", "bug", "bugs", "wip", "misc", "oops", "cleanup", "tweak"}
    | {"tweaks", "stuff", "things", "merge", "commit", "fork", "address", "review", "comments"}
    | {"feedback", "feat", "refactor", "test", "tests", "code", "gh", "pr", "it", "again"}
)
_TIDYING = _SAYS_NOTHING.union(
    {"add", "apply", "news", "fragment", "fragments", "changelog", "docs", "docstring", "typo"},
    {"comment", "suggestions", "lint", "format", "coverage", "initial", "chore"},
)
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_LONGEST_ENTRY = 1500
_TERSE = 20
"""A request of fewer words names its subject, and seldom says what is to happen."""
_MOST_POINTS = 12
_FEWEST_NEW_WORDS = 2


def is_housekeeping(message: str) -> bool:
    return bool(_HOUSEKEEPING.match(message))


def request_from(message: str, solution: Iterable[Edit]) -> str | None:
    """Return the message and the commit's entry in the changelog, or None if they say nothing.

    The entry is written for users, so it often tells what is wanted where the message does not.
    """
    paragraphs = _BOILERPLATE.sub("", message.replace("\r\n", "\n")).strip().split("\n\n")
    parts = [paragraphs[0], *(p for p in paragraphs[1:] if not _is_idle_step(p, paragraphs[0]))]
    for edit in solution:
        if matches(edit.path, CHANGELOGS) and edit.path.endswith((".md", ".rst", ".txt")):
            entry = _FRONT_MATTER.sub("", "\n".join(edit.added_lines) + "\n").strip()
            if entry and len(entry) <= _LONGEST_ENTRY and not parts[-1].endswith(entry):
                parts.append(f"For the changelog: {entry}")
    request = re.sub(r"\n{3,}", "\n\n", "\n\n".join(filter(None, parts)))
    return None if _SAYS_NOTHING.issuperset(_words(request)) else request


def with_points(request: str, titles: Sequence[str]) -> str | None:
    """Add to a terse request what the new tests' titles say. Return None if they are too many."""
    if len(said := _words(request)) >= _TERSE:
        return request
    known = _SAYS_NOTHING.union(_words(_in_words(request)), said)
    points = [
        point
        for point in map(_as_point, titles)
        if len(set(_words(point)) - known) >= _FEWEST_NEW_WORDS and len(_words(point)) > 3
    ]
    if len(points) > _MOST_POINTS:
        return None
    listed = "".join(f"\n- {point}" for point in points)
    return (
        f"{request}\n\nThe result will be checked on these points:\n{listed}" if points else request
    )


def _as_point(title: str) -> str:
    return title if " " in title else _in_words(re.sub(r"^[Tt]est_?", "", title)).lower()


def _in_words(name: str) -> str:
    return re.sub(r"_+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)


def _is_idle_step(paragraph: str, subject: str) -> bool:
    """A squashed commit lists its steps, of which many only repeat its subject or tidy up."""
    is_step = paragraph.startswith("* ") and "\n" not in paragraph
    return is_step and _TIDYING.union(_words(subject)).issuperset(_words(paragraph))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d]\w*", re.sub(r"https?://\S+", "", text.lower()))
