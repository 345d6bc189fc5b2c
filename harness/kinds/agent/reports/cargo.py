"""What `cargo test` prints on both of its streams, since Cargo has no stable report."""

import re
from collections.abc import Iterator

from harness.kinds.agent.reports.result import FAILED, PASSED, SKIPPED, Report, Result

_PROGRAM = re.compile(
    r"^ +(?:Running (?:unittests )?(\S+) \((?:\S*/)?([^/\s]+)-[0-9a-f]+\)|Doc-tests (\S+))$",
    re.MULTILINE,
)
_START = re.compile(r"^running \d+ tests?$", re.MULTILINE)
_TEST = re.compile(r"^test (.+?)(?: - should panic)? \.\.\. (.*)$", re.MULTILINE)
_OUTPUT = re.compile(r"^---- (.+) stdout ----$", re.MULTILINE)
_FAILURES = "\nfailures:\n"


def read(text: str) -> Report:
    results = tuple(
        result
        for owner, printed in _programs(text)
        for run in _START.split(printed)[1:]
        for result in _results(owner, run)
    )
    if not results and (error := re.search(r"^error\b", text, re.MULTILINE)):
        return Report(fault=text[error.start() :].partition("\n\n")[0].strip())
    return Report(results)


def _programs(text: str) -> Iterator[tuple[str, str]]:
    """Yield the name of each program of tests, with what it printed."""
    before, *parts = _PROGRAM.split(text)
    yield "", before
    for at in range(0, len(parts), 4):
        file, crate, documented, printed = parts[at : at + 4]
        yield f"{crate} ({file})" if file else f"{documented} (documentation)", printed


def _results(owner: str, printed: str) -> Iterator[Result]:
    """A test's own output comes after the list of results, so it cannot pass for one."""
    listed, _, rest = printed.partition(_FAILURES)
    outputs, _, last = rest.rpartition(_FAILURES)
    pieces = _OUTPUT.split(outputs)[1:]
    messages = dict(zip(pieces[::2], pieces[1::2], strict=True))
    failed = {line.strip() for line in last.split("\n")}
    has_ended = "\ntest result: " in printed
    for title, said in _TEST.findall(listed):
        if said.startswith("ignored"):
            yield Result((), owner, title, SKIPPED, said.removeprefix("ignored").lstrip(", "))
        elif title in failed or said.startswith("FAILED") or not (has_ended or said == "ok"):
            yield Result((), owner, title, FAILED, messages.get(title, "").strip())
        else:  # what a test's child process printed may stand between its name and its "ok"
            yield Result((), owner, title, PASSED)
