"""JUnit XML, which every runner writes in its own way."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from harness.kinds.agent.reports.result import FAILED, PASSED, SKIPPED, Report, Result

NODE_OWNER = "test"
"""Node's own reporter gives this class to every test."""

# Runners copy a test's output into the report, and XML can hold none of these characters.
_FORBIDDEN = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
    r"|&#(?:0*(?:[0-8]|1[124-9]|2[0-9]|3[01])|x0*(?:[0-8bcef]|1[0-9a-f]));",
    re.IGNORECASE,
)
_NAMES_NOTHING = ("", "pytest", "undefined", "Root Suite", "Mocha Tests")
_NOT_RUN = frozenset(
    {"notrun", "disabled", "skip", "skipped", "ignored", "pending", "todo", "suppressed"}
)
_BROKEN = frozenset({"fail", "failed", "failure", "error"})


def read(text: str) -> Report:
    if "<!ENTITY" in text[: text.find("<test")]:
        return Report(fault="it declares entities, which no runner does")
    try:
        root = ElementTree.fromstring(_FORBIDDEN.sub("", text).lstrip())
    except (ElementTree.ParseError, ValueError) as error:
        return Report(fault=f"it is not sound XML: {error}")
    results = tuple(_result(case, suites) for case, suites in _cases(root))
    return Report(results, unnamed_todos=sum(map(_unnamed_todos, root.iter("testsuite"))))


def _cases(root: Element) -> Iterator[tuple[Element, tuple[str, ...]]]:
    """Yield each test, with the names of the suites around it."""
    waiting: list[tuple[Element, tuple[str, ...]]] = [(root, ())]
    while waiting:
        element, suites = waiting.pop()
        if element.tag == "testcase":
            yield element, suites
        if element.tag == "testsuite":
            suites = (*suites, element.get("name", ""))
        waiting += ((child, suites) for child in reversed(element))


def _result(case: Element, suites: tuple[str, ...]) -> Result:
    owner, title = case.get("classname", ""), case.get("name", "")
    suites = tuple(name for name in suites if _adds_to(name, owner))
    if owner == NODE_OWNER and (file := case.get("file")):
        suites = (file, *suites)
    plain = Result(suites, owner, title, PASSED)
    marks = {case.get(key, "").lower() for key in ("status", "result")}
    # Maven's flakyFailure is an earlier try of a test that then passed, so it is not among these.
    for child in case:
        if child.tag in ("failure", "error"):
            is_error = child.tag == "error"
            return plain._replace(ending=FAILED, message=_message(child), is_error=is_error)
    for child in case:
        if child.tag in ("skipped", "todo", "pending"):
            kind = child.get("type", child.tag)
            expected = kind in ("pytest.xfail", "todo")
            reason = _message(child).removeprefix("true")  # which is all that Node says
            return plain._replace(ending=SKIPPED, message=reason, is_expected=expected)
    if marks & _BROKEN:
        return plain._replace(ending=FAILED)
    if marks & _NOT_RUN:
        return plain._replace(ending=SKIPPED, is_expected="todo" in marks)
    return plain


def _adds_to(suite: str, owner: str) -> bool:
    """Say whether a suite's name tells more of where a test is than its class does."""
    if suite in _NAMES_NOTHING:
        return False
    return owner in ("", NODE_OWNER) or (suite not in owner and owner not in suite)


def _message(element: Element) -> str:
    summary, body = element.get("message", "").strip(), "".join(element.itertext()).strip()
    if summary and body.startswith(summary):
        return body
    return f"{summary}\n{body}".strip()


def _unnamed_todos(suite: Element) -> int:
    """Jest writes a todo as a pass that took no time, but leaves it out of the suite's count."""
    cases, stated = suite.findall("testcase"), suite.get("tests", "")
    if not re.fullmatch(r"[0-9]{1,9}", stated):
        return 0
    instant = sum(case.get("time") == "0" and len(case) == 0 for case in cases)
    return max(0, min(instant, len(cases) - int(stated)))
