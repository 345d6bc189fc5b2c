"""The patterns in a check's `paths` and `when_changed`.

They are those of the rest of `[agent]`, and may also be written as people write a glob: with `./`
in front, or with `**/` for any number of folders, which may be none.
"""

from collections.abc import Iterable, Sequence

from harness.kinds.agent.trees import matches

MOST_PATTERNS, LONGEST_PATTERN = 100, 500
_MOST_DOUBLE_STARS = 4


def vet_patterns(key: str, patterns: Sequence[str]) -> None:
    """Raise ValueError for a pattern that would silently fit nothing."""
    if len(patterns) > MOST_PATTERNS:
        raise ValueError(f"{key}: it may list at most {MOST_PATTERNS} patterns")
    for number, pattern in enumerate(patterns, 1):
        if fault := fault_of(pattern):
            raise ValueError(f"{key}[{number}]: {fault}")


def fault_of(pattern: str) -> str | None:
    if len(pattern) > LONGEST_PATTERN or pattern.count("**/") > _MOST_DOUBLE_STARS:
        return f"a pattern has at most {LONGEST_PATTERN} characters and {_MOST_DOUBLE_STARS} of **/"
    if not pattern.strip("./ "):
        return f'{pattern!r} names no file; write "*" for every file'
    if pattern != pattern.strip():
        return f"{pattern!r} begins or ends with a space"
    if "\\" in pattern:
        return f"{pattern!r} has a backslash; write / between folders"
    if ".." in pattern.split("/") or pattern.startswith("~/"):
        return f"{pattern!r} leads out of the workspace, and the diff holds nothing there"
    if pattern.startswith("!"):
        return f"{pattern!r} cannot exclude files; list those that count"
    if "," in pattern or "{" in pattern:
        return f'{pattern!r} is several patterns in one; list each, as in ["*.ts", "*.tsx"]'
    return None


def fitting(paths: Iterable[str], patterns: Iterable[str]) -> list[str]:
    """Return the paths that any of the patterns fits."""
    plain = [each for pattern in patterns for each in _plain_forms(pattern)]
    return [path for path in paths if matches(path, plain)]


def _plain_forms(pattern: str) -> list[str]:
    """Spell a pattern without `**/`. In `matches`, a single `*` already passes over folders."""
    if pattern.startswith("./"):
        pattern = pattern.removeprefix(".")
    before, double_star, after = pattern.partition("**/")
    if not double_star:
        return [pattern]
    return _plain_forms(f"/{before}{after}") + _plain_forms(f"{before}*/{after}")
