"""The events that `go test -json` prints, one on each line."""

from collections import defaultdict
from collections.abc import Iterator

import msgspec

from harness.kinds.agent.reports.result import FAILED, PASSED, SKIPPED, Report, Result

WHOLE_PACKAGE = "(the package)"
"""Its result fails if the package does not build, or fails outside any of its tests."""

_ENDINGS = {"pass": PASSED, "skip": SKIPPED, "fail": FAILED}
_PROGRESS = ("=== ", "--- ")


class _Event(msgspec.Struct, rename="pascal"):
    action: str
    package: str = ""
    test: str = ""
    output: str = ""
    import_path: str = ""
    failed_build: str = ""


def read(text: str) -> Report:
    endings: dict[str, dict[str, str]] = defaultdict(dict)
    printed: dict[tuple[str, str], list[str]] = defaultdict(list)
    for event in _events(text):
        place = event.package or event.import_path, event.test
        if event.output and not event.output.lstrip().startswith(_PROGRESS):
            printed[place].append(event.output)
        if event.failed_build:
            printed[place][:0] = printed[event.failed_build, ""]
        if event.action in ("start", "run"):  # it stays so if the program dies before it ends
            endings[event.package][event.test] = FAILED
        elif event.action in _ENDINGS:
            endings[event.package][event.test] = _ENDINGS[event.action]
    results = []
    for package, tests in endings.items():
        whole = tests.pop("", FAILED)
        for test, ending in tests.items():
            message = "" if ending == PASSED else "".join(printed[package, test]).strip()
            results.append(Result((), package, test, ending, message))
        if whole == FAILED and FAILED not in tests.values():
            message = "".join(printed[package, ""]).strip()
            results.append(Result((), package, WHOLE_PACKAGE, FAILED, message, is_error=True))
        elif tests:
            results.append(Result((), package, WHOLE_PACKAGE, PASSED))
    return Report(tuple(results))


def _events(text: str) -> Iterator[_Event]:
    """Pass over other lines, since a command may send Go's own messages to the same file."""
    decoder = msgspec.json.Decoder(_Event)
    for line in text.split("\n"):
        try:
            yield decoder.decode(line)
        except (msgspec.DecodeError, RecursionError):
            continue
