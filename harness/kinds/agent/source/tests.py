"""The tests that a file defines, under the titles that a runner will report them by."""

import ast
import functools
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from harness.kinds.agent.source.lines import suffix

_IN_SCRIPT = re.compile(
    r"(?:^|[{;])[ \t]*(?:await )?(?P<off>x)?(?:it|test)"
    r"(?:\.(?:only|concurrent|sequential|(?:skipIf|runIf)\(.*?\))|(?P<skip>\.(?:skip|todo)))?"
    r"""\(\s*(?P<quote>["'`])(?P<title>(?:(?!(?P=quote))[^\\$\n])+)(?P=quote)\s*[,)]""",
    re.MULTILINE,
)
_IN_GO = re.compile(r"^func (?P<title>(?!TestMain\()Test\w*)\(", re.MULTILINE)
_IN_RUST = re.compile(
    r"^[ \t]*#\[(?:\w+::)?test\b[^\]]*\]\s*(?:#\[.*\]\s*)*(?:pub |async )*fn (?P<title>\w+)",
    re.MULTILINE,
)
_IN_JAVA = re.compile(
    r"^[ \t]*@Test\b.*?\s+(?:@.*\s+)*(?:public )?(?:void|fun) (?P<title>\w+)", re.MULTILINE
)
_PATTERNS = {
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"), _IN_SCRIPT),
    **dict.fromkeys((".java", ".kt"), _IN_JAVA),
    ".go": _IN_GO,
    ".rs": _IN_RUST,
}
_LOOKS_LIKE_TESTS = re.compile(
    r"^\s*(?:async )?def test|\b(?:it|test|describe|suite)(?:\.\w+)*[ (]\s*[\"'`\[]|\bfunc Test"
    r"|#\[(?:\w+::)?test|@Test|\[(?:Test|Fact|Theory)\]|\bTEST(?:_\w+)?\(|function test",
    re.MULTILINE,
)


class DefinedTest(NamedTuple):
    path: str
    title: str
    lines: range
    group: str = ""
    """Its class, if it has one."""
    is_off: bool = False
    """Its author turned it off for every machine."""


def holds_tests(text: str) -> bool:
    return bool(_LOOKS_LIKE_TESTS.search(text))


@functools.lru_cache(maxsize=2048)
def defined_tests(path: str, text: str) -> tuple[DefinedTest, ...]:
    """A test whose title is made as it runs is not among them."""
    if not holds_tests(text):
        return ()
    if suffix(path) == ".py":
        try:
            with warnings.catch_warnings(action="ignore"):
                return tuple(_in_python(path, ast.parse(text), ""))
        except (SyntaxError, ValueError, RecursionError):
            return ()
    pattern = _PATTERNS.get(suffix(path))
    if pattern is None or "@DisplayName" in text:
        return ()
    lines, found = text.split("\n"), []
    for match in pattern.finditer(text):
        first, named = text.count("\n", 0, match.start()), text.count("\n", 0, match.end())
        is_off = any(match.groupdict().get(mark) for mark in ("off", "skip"))
        extent = range(first, _block_end(lines, first, named))
        found.append(DefinedTest(path, match["title"], extent, is_off=is_off))
    return tuple(found)


def _in_python(path: str, block: ast.AST, group: str) -> Iterator[DefinedTest]:
    for node in ast.iter_child_nodes(block):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            marks = [ast.unparse(each).partition("(")[0] for each in node.decorator_list]
            if node.name.startswith("test") and not any("fixture" in mark for mark in marks):
                first = min(each.lineno for each in (node, *node.decorator_list))
                extent = range(first - 1, node.end_lineno or first)
                yield DefinedTest(path, node.name, extent, group)
        elif isinstance(node, ast.ClassDef):
            if any("Test" in name for name in (node.name, *map(ast.unparse, node.bases))):
                yield from _in_python(path, node, node.name)
        elif isinstance(node, ast.stmt | ast.ExceptHandler):
            yield from _in_python(path, node, group)


def _block_end(lines: list[str], first: int, named: int) -> int:
    """Return the first line after a block, which is no further indented than its start."""
    depth = len(lines[first]) - len(lines[first].lstrip())
    for at in range(named + 1, len(lines)):
        if lines[at][: depth + 1].strip():
            return at
    return len(lines)
