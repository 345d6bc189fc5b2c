"""The checks `changed` and `added`, which read the diff."""

import re
from collections import Counter

from harness.kinds.agent.conduct.evidence import Evidence
from harness.kinds.agent.conduct.patterns import fitting
from harness.kinds.agent.conduct.work import Work
from harness.plurals import plural
from harness.study.checks.check import Check

NO_DIFF = Evidence(None, "its diff was too large to keep")


def changed(check: Check, work: Work) -> Evidence:
    if work.changes is None:
        return NO_DIFF
    if paths := fitting(work.changes, check.paths):
        return Evidence(True, f"it changed {plural(len(paths), 'such file')}", paths)
    return Evidence(False, "it changed no such file")


def added(check: Check, work: Work) -> Evidence:
    """A line is not the agent's own if it only moved or indented it, as when it renames a file."""
    if work.changes is None:
        return NO_DIFF
    changes = {path: work.changes[path] for path in fitting(work.changes, check.paths or ["*"])}
    new = [(path, line) for path, change in changes.items() for line in change.added]
    old = [text for change in changes.values() for text in change.removed]
    texts = {*old, *(line.text for _, line in new)}
    matches = work.run_job(f"the check {check.name}", None, matching, str(check.value), texts)
    moved = Counter(text.strip() for text in old if text in matches)
    found = []
    for path, line in new:
        if line.text not in matches:
            continue
        if moved[line.text.strip()]:
            moved[line.text.strip()] -= 1
        else:
            found.append(f"{path}:{line.number}: {line.text.strip()}")
    if found:
        return Evidence(True, f"it added {plural(len(found), 'such line')}", found)
    return Evidence(False, "it added no such line")


def matching(_: object, pattern: str, lines: set[str]) -> set[str]:
    """Return the lines that have a match. This is a job for a worker, since it may never end."""
    return set(filter(re.compile(pattern).search, lines))
