"""From what a commit says of itself to a first draft of a task's instruction."""

import re
from collections.abc import Iterable

from harness.kinds.agent.source.lines import Edit
from harness.kinds.agent.trees import matches

_BOILERPLATE = re.compile(
    r"^(?:(?:[\w-]+-by|Change-Id|Cc|[\w-]+-Session): .*|-{5,}|.{0,4}Generated with .*"
    r"|\* \[pre-commit\.ci\].*|for more information, see https://pre-commit\.ci)$"
    r"|<!--[\s\S]*?-->| \(#\d+\)(?=(?: \(#\d+\))*$)",
    re.IGNORECASE | re.MULTILINE,
)
_HOUSEKEEPING = re.compile(r"(?:chore|style|ci|build|docs?|tests?)(?:\(.*?\))?:", re.IGNORECASE)
_SAYS_NOTHING = frozenset(
    {"a", "an", "and", "the", "for", "from", "to", "of", "some", "more", "few", "minor", "small"}
    | {"fix", "fixes", "fixed", "closes", "resolves", "update", "updates", "updated", "change"}
    | {"changes", "issue", "issues", "bug", "bugs", "wip", "misc", "oops", "cleanup", "tweak"}
    | {"tweaks", "stuff", "things", "merge", "commit", "fork", "address", "review", "comments"}
    | {"feedback", "feat", "refactor", "test", "tests", "code", "gh", "pr", "it", "again"}
)
_CHANGELOGS = (
    *("CHANGELOG*", "CHANGES*", "NEWS*", "HISTORY*", "changelog.d", "changelog", ".changeset"),
    *("newsfragments", "news"),
)
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_LONGEST_ENTRY = 1500


def is_housekeeping(message: str) -> bool:
    return bool(_HOUSEKEEPING.match(message))


def request_from(message: str, solution: Iterable[Edit]) -> str | None:
    """Return the message and the commit's entry in the changelog, or None if they say nothing.

    The entry is written for users, so it often tells what is wanted where the message does not.
    """
    parts = [_BOILERPLATE.sub("", message.replace("\r\n", "\n")).strip()]
    for edit in solution:
        if matches(edit.path, _CHANGELOGS) and edit.path.endswith((".md", ".rst", ".txt")):
            entry = _FRONT_MATTER.sub("", "\n".join(edit.added_lines) + "\n").strip()
            if entry and len(entry) <= _LONGEST_ENTRY:
                parts.append(f"For the changelog: {entry}")
    request = re.sub(r"\n{3,}", "\n\n", "\n\n".join(filter(None, parts)))
    words = re.findall(r"[^\W\d]\w*", re.sub(r"https?://\S+", "", request.lower()))
    return None if _SAYS_NOTHING.issuperset(words) else request
