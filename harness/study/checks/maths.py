"""The `math` check: whether an answer is equivalent to the expected one, as math-verify judges it.

Algebra on a model's answer may never end, so this runs only in a worker, and on a budget.
"""

import importlib.metadata
import logging
import re
from typing import Any

import math_verify

from harness.study.checks.markup import last_box
from harness.study.checks.numbers import last_number
from harness.study.cpu import within_cpu_time

VERSION = importlib.metadata.version("math-verify")
_MOST_SECONDS = 10
_LONGEST = 10_000
_DELIMITED = re.compile(r"(?<!\\)\$.+\$|\\[(\[]", re.DOTALL)
_WORDS = re.compile(r"(?<![\\\w{])[^\W\d_]{2,} +[^\W\d_]{2,}")
_ROOT = re.compile(r"\u221a(\d+|[a-z]|\([^()]*\))")
_STATED = re.compile(r"\banswer(?: is:?|:)[ *]*(.+)", re.IGNORECASE)

# It warns that its own time limits are off. They go by the clock, and look like a wrong answer.
logging.getLogger("math_verify").setLevel(logging.ERROR)


def fault(expected: str) -> str | None:
    """Why no answer could be compared with it."""
    try:
        if within_cpu_time(_MOST_SECONDS, _expected, expected):
            return None
    except TimeoutError:
        return f"takes over {_MOST_SECONDS} seconds to read as mathematics"
    return r"is not one result, such as \frac{1}{2}, and has no \boxed{} that holds one"


def complaint(text: str, wanted: list[str]) -> str | None:
    try:
        return within_cpu_time(_MOST_SECONDS, _complaint, text, wanted)
    except TimeoutError:
        return f"it could not be compared within {_MOST_SECONDS} seconds"


def _complaint(text: str, wanted: list[str]) -> str | None:
    if not (found := _answered(text[-_LONGEST:])):
        return r"has no result that can be read; a \boxed{} would settle it"
    if any(math_verify.verify(_expected(each), found, timeout_seconds=None) for each in wanted):
        return None
    named = " or ".join((last_box(each) or each)[:80] for each in wanted)
    return f"its result is {found[-1]!s:.80}, which is not equivalent to {named}"


def _expected(text: str) -> list[Any]:
    """A worked solution has its result in a box. Anything else must be the result alone."""
    boxed = last_box(text)
    if boxed is None and len(_WORDS.findall(text)) > 1:
        return []
    return _formula(boxed or text) if len(boxed or text) <= _LONGEST else []


def _answered(text: str) -> list[Any]:
    """Left to itself, math-verify reads 2\\sqrt{3} as 2 unless it is marked as LaTeX."""
    if (boxed := last_box(text)) is not None:
        return _formula(boxed)
    for part in (*_STATED.findall(text)[-1:], text):
        bare = part.strip().rstrip(".*")
        if not (_WORDS.search(bare) or _DELIMITED.search(bare) or "\n" in bare):
            return _formula(bare)
    if not _DELIMITED.search(text) and (last := last_number(text)) and last.value is None:
        return []  # prose that ends on part of a formula
    return list(math_verify.parse(text, parsing_timeout=None))


def _formula(latex: str) -> list[Any]:
    latex = re.sub(r"(?<!\\)\$", "", latex).strip()
    latex = _ROOT.sub(r"\\sqrt{\1}", latex)
    only_latex = [math_verify.LatexExtractionConfig(boxed_match_priority=0)]
    boxed = rf"\boxed{{{latex}}}"
    return list(math_verify.parse(boxed, only_latex, parsing_timeout=None)) if latex else []
