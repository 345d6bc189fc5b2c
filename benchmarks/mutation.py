"""The mutation run. Give parts of mutants' names, such as `record/`, to run only those.

It works on a copy of the checkout. The tests are collected and traced once; then each mutant gets
a fork of that process, and only the tests that reach its statement, quickest first.
"""

import gc
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType

import pytest
from _pytest.runner import runtestprotocol
from mutants import Mutant, mutants

ROOT = Path(__file__).resolve().parent.parent
STREAMS = ("drivers/streams/*.py", "drivers/*/stream.py", "drivers/codex/quota.py")
SOURCES = (*STREAMS, "record/*.py", "files.py", "study/manifest.py", "study/store.py")
TEST_DATA = ("controls.py", "synthetic.py")
STREAM_TESTS = [
    "tests/drivers/streams",
    *(f"tests/drivers/{c}/test_stream{s}.py" for c in ("claude", "codex") for s in ("", "_faults")),
]
RECORD_TESTS = [
    "tests/drivers/streams/test_verdict.py",
    "tests/record",
    "tests/report/test_verifying.py",
]
SLOW = (
    "real_codex or corpus or any_damage or harmless_fails or standard_tools or stored_records"
    " or (slow and not drivers)"
)
OPTIONS = ["-k", f"not ({SLOW})", "-x", "--tb=no", "--assert=plain", "-p", "no:cacheprovider"]
PATIENCE_SECONDS = 30
"""For one test. A limit on them all would count a survivor as hung on a busy machine."""


def explained() -> dict[str, str]:
    """The kind of each known survivor, from the heading that it is listed under."""
    kinds, kind = {}, ""
    for row in (ROOT / "benchmarks/mutation.txt").read_text().splitlines():
        if row.startswith("["):
            kind = row.strip("[]")
        elif row and not row.startswith("#"):
            kinds[row] = kind
    return kinds


def tests_of(mutant: Mutant) -> list[str]:
    return STREAM_TESTS if "drivers" in mutant.path.parts else RECORD_TESTS


def passes(items: list[pytest.Item]) -> Iterator[bool]:
    for item, following in zip(items, [*items[1:], None], strict=False):
        yield not any(report.failed for report in runtestprotocol(item, False, following))


def code_in(code: CodeType) -> Iterator[CodeType]:
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield inner
            yield from code_in(inner)


class Run:
    """A pytest plug-in that takes over once the tests are collected."""

    def __init__(self, chosen: list[Mutant]) -> None:
        self.chosen = chosen
        self.files = {str(mutant.path) for mutant in chosen}
        self.reached: dict[pytest.Item, set[tuple[str, int]]] = {}
        self.tally: Counter[str] = Counter()

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self.trace(session.items)
        gc.unfreeze()  # tests/conftest.py froze the modules, which hides their functions
        self.functions = {
            (each.__code__.co_filename, each.__code__.co_qualname): each
            for each in gc.get_objects()
            if type(each) is FunctionType
        }
        gc.freeze()
        kinds = explained()
        for mutant in self.chosen:
            fate = self.swapped_in(mutant) if mutant.in_function else self.imported(mutant)
            if fate in ("survived", "not reached"):
                fate = f"{fate}: {kinds.get(mutant.name, 'UNEXPLAINED')}"
            if fate != "killed":
                print(f"{fate}\tline {mutant.old.lineno}\t{mutant.name}", flush=True)
            self.tally[fate] += 1
        return True

    def trace(self, items: list[pytest.Item]) -> None:
        def note(frame, event, argument):
            if frame.f_code.co_filename not in self.files:
                return None
            lines.add((frame.f_code.co_filename, frame.f_lineno))
            return note

        found, outcomes = [], passes(items)
        for item in items:
            lines, began = set(), time.process_time()
            sys.settrace(note)
            passed = next(outcomes)
            sys.settrace(None)
            if not passed:
                pytest.exit(f"{item.nodeid} fails with no mutant")
            clear_caches()
            # The tests of commands share a costly fixture, so they stay together.
            found.append(
                (("test_verifying" in item.nodeid, time.process_time() - began), item, lines)
            )
        self.reached = {item: lines for _, item, lines in sorted(found, key=lambda row: row[0])}

    def swapped_in(self, mutant: Mutant) -> str:
        file = str(mutant.path)
        wanted = {(file, line) for line in mutant.lines}
        items = [item for item, lines in self.reached.items() if lines & wanted]
        if not items:
            return "not reached"
        module = compile(mutant.source(), file, "exec")
        code = next(each for each in code_in(module) if each.co_qualname == mutant.scope)
        function = self.functions[file, mutant.scope]
        if code.co_freevars != function.__code__.co_freevars:  # it has lost its `super()`
            return self.imported(mutant)
        if child := os.fork():
            return fate_of(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        try:
            function.__code__ = code
            signal.alarm(PATIENCE_SECONDS)
            for passed in passes(items):
                if not passed:
                    os._exit(1)
                signal.alarm(PATIENCE_SECONDS)
            os._exit(0)
        finally:
            os._exit(2)

    def imported(self, mutant: Mutant) -> str:
        """A constant or a default is read on import, so its mutant needs a new process."""
        sound = mutant.path.read_bytes()
        mutant.path.write_bytes(mutant.source())
        shutil.rmtree(mutant.path.parent / "__pycache__", ignore_errors=True)
        tests = tests_of(mutant)
        namesakes = [file for test in tests for file in Path(test).glob(f"test_{mutant.path.name}")]
        try:
            for chosen in filter(None, (namesakes, tests)):
                command = [sys.executable, "-m", "pytest", *OPTIONS, *chosen]
                done = subprocess.run(command, capture_output=True, timeout=PATIENCE_SECONDS * 4)
                if done.returncode:
                    return "killed"
            return "survived"
        except subprocess.TimeoutExpired:
            return "timed out"
        finally:
            mutant.path.write_bytes(sound)
            shutil.rmtree(mutant.path.parent / "__pycache__", ignore_errors=True)


def fate_of(code: int) -> str:
    return {0: "survived", 1: "killed", -signal.SIGALRM: "timed out"}.get(code, "crashed")


def clear_caches() -> None:
    """Or a cached function would seem to be reached by one test, and its mutant by none."""
    for name, module in list(sys.modules.items()):
        if name.startswith("harness.drivers."):
            for value in vars(module).values():
                getattr(value, "cache_clear", lambda: None)()


def run(parts: list[str]) -> int:
    paths = sorted(path for source in SOURCES for path in (ROOT / "harness").glob(source))
    every = (mutant for path in paths if path.name not in TEST_DATA for mutant in mutants(path))
    plugin = Run([m for m in every if not parts or any(part in m.name for part in parts)])
    tests = dict.fromkeys(test for mutant in plugin.chosen for test in tests_of(mutant))
    code = pytest.main([*OPTIONS, "-s", "--basetemp", str(ROOT.parent / "tmp"), *tests], [plugin])
    print(f"{plugin.tally.total()} mutants", *sorted(plugin.tally.items()), sep="\n")
    return int(code) or any("UNEXPLAINED" in fate or fate == "crashed" for fate in plugin.tally)


def run_in_a_copy() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch).resolve() / "checkout"
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__"))
        command = [sys.executable, "benchmarks/mutation.py", *sys.argv[1:]]
        environ = {**os.environ, "PYTHONPATH": str(copy), "TMPDIR": scratch, "MUTATE_HERE": "1"}
        return subprocess.run(command, cwd=copy, env=environ).returncode


if __name__ == "__main__":
    sys.exit(run(sys.argv[1:]) if "MUTATE_HERE" in os.environ else run_in_a_copy())
