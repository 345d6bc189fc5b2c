"""Reading the reports that a run of tests leaves in its folder.

A report's content says which of three forms it has: JUnit XML, the events of `go test -json`, or
the text of `cargo test`. The code under test could have written it, so nothing is taken on trust.
"""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

import webencodings

from harness.files import read_plain
from harness.kinds.agent.reports import cargo, go, junit
from harness.kinds.agent.reports.result import Report, Result

MOST_BYTES = 64 << 20
"""Of all the reports of one run."""

_COLOUR = re.compile(r"(?:\x1b|#x1B|&#27;|&#x1[bB];)\[[0-9;]*m")
_DECLARED = re.compile(rb"""\s*<\?xml[^>]*encoding=["']([\w.-]+)""")
_GO_EVENT = re.compile(r'^\{.*"Action": ?"', re.MULTILINE)
_FROM_CARGO = re.compile(r"^(?:running \d+ tests?$| +Compiling |error[:\[])", re.MULTILINE)


def fits(path: str, pattern: str) -> bool:
    """Say whether `report` names a path. `*` stays within one folder, and `**` is any folders."""
    return path == pattern or _fits(path.split("/"), pattern.split("/"))


def _fits(names: list[str], parts: list[str]) -> bool:
    if not names or not parts:
        return not names and not parts
    if parts[0] == "**":
        return _fits(names, parts[1:] or ["*"]) or _fits(names[1:], parts)
    return fnmatchcase(names[0], parts[0]) and _fits(names[1:], parts[1:])


def read_reports(folder: Path, pattern: str) -> Report:
    """Join the reports that fit the pattern. A fault names the first that could not be read."""
    found = dict(sorted(_plain_files(folder, pattern)))
    if not found:
        return Report(fault=f"the command wrote no {pattern}")
    if sum(found.values()) > MOST_BYTES:
        return Report(fault=f"{pattern} is larger than {MOST_BYTES >> 20} MiB")
    results: list[Result] = []
    fault, todos = None, 0
    for name in found:
        try:
            report = parse(read_plain(folder / name))
        except OSError as error:
            report = Report(fault=error.strerror)
        results += report.results
        todos += report.unnamed_todos
        if report.fault and not fault:
            fault = f"{name}: {report.fault}"
    return Report(tuple(results), fault, todos)


def parse(data: bytes) -> Report:
    declared = _DECLARED.match(data)
    encoding = declared and webencodings.lookup(declared[1].decode())
    text = _COLOUR.sub("", webencodings.decode(data, encoding or "utf-8")[0])
    if text.lstrip().startswith("<"):
        return junit.read(text)
    if _GO_EVENT.search(text):
        return go.read(text)
    if _FROM_CARGO.search(text):
        return cargo.read(text)
    if not text.strip():
        return Report(fault="it is empty")
    return Report(fault="it is not JUnit XML, nor the output of `go test -json` or `cargo test`")


def _plain_files(folder: Path, pattern: str) -> Iterator[tuple[str, int]]:
    """Yield each name with its size. No link is followed, as it could lead out of the sandbox."""
    for name in _candidates(folder, pattern):
        path = folder / name
        if fits(name, pattern) and os.path.realpath(path) == str(path) and path.exists():
            info = path.stat()
            if stat.S_ISREG(info.st_mode):
                yield name, info.st_size


def _candidates(folder: Path, pattern: str) -> Iterable[str]:
    if not (wild := re.search(r"[*?\[]", pattern)):
        return [pattern]
    top = folder / pattern[: wild.start()].rpartition("/")[0]
    if os.path.realpath(top) != str(top):
        return []
    found: list[str] = []
    for parent, folders, files in os.walk(top):
        folders[:] = (name for name in folders if name != "node_modules")
        found += (Path(parent, name).relative_to(folder).as_posix() for name in files)
    return found
