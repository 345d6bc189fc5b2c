"""List what Claude Code's SDK declares and allowlists/claude.json lacks. Exit 1 if anything.

Usage: npm pack @anthropic-ai/claude-agent-sdk, unpack it, and run
    python allowlists/missing.py package/sdk.d.ts
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from harness.drivers.streams.allowlist import Allowlist, Topic, load_allowlist
from harness.drivers.streams.reader import FAULTS

ALLOWLIST = Path(__file__).with_name("claude.json")
# By the SDK's name for a list of words: the field that holds one, or the topic that it begins.
CODES = {"SDKAssistantMessageError": "error", "TerminalReason": "terminal_reason"}
WORDING: dict[str, Topic] = {
    "USAGE_LIMIT_ERROR_PREFIXES": "limit",
    "ORG_POLICY_LIMIT_PREFIXES": "limit",
    "USAGE_TRANSITION_PREFIXES": "overage",
}


class Definitions:
    """The declarations of a .d.ts file. It relies on the generator's layout, and is no parser."""

    def __init__(self, source: str) -> None:
        source = re.sub(r"/\*\*.*?\*/", "", source, flags=re.DOTALL)
        parts = re.split(r"^(?:export )?declare \w+ (\w+)", source, flags=re.MULTILINE)
        self.bodies = dict(zip(parts[1::2], parts[2::2], strict=True))

    def fields(self, name: str) -> dict[str, str]:
        return dict(re.findall(r"^    (\w+)\??: (.*)", self.bodies[name], flags=re.MULTILINE))

    def members(self, name: str) -> Iterator[str]:
        """The object types in a union, however deeply it is nested."""
        if self.fields(name):
            yield name
        else:
            for member in re.findall(r"[=|] (?:\w+\.)?(\w+)", self.bodies[name]):
                yield from self.members(member)


def strings(text: str) -> list[str]:
    return [found[2] for found in re.finditer(r"""(['"])(.*?)\1""", text)]


def missing(sdk: Definitions, allowlist: Allowlist) -> Iterator[str]:
    for name in sdk.members("StdoutMessage"):
        fields = sdk.fields(name)
        (type_,) = strings(fields["type"])
        for category in [f"{type_}/{s}" for s in strings(fields.get("subtype", ""))] or [type_]:
            if category not in allowlist.events:
                yield f"events: {category}"
            elif allowlist.events[category] not in FAULTS:  # nobody reads the fields of a fault
                row = category if category in allowlist.fields or type_ == "system" else type_
                yield from _fields(fields, row, allowlist)

    plan = sdk.fields("SDKRateLimitInfo")
    yield from _fields(plan, "rate_limit_info", allowlist)
    values = {field: sdk.bodies[name] for name, field in CODES.items()}
    values |= {field: plan.get(field, "") for field in ("errorCode", "overageDisabledReason")}
    for field, union in values.items():
        codes = (f"{field}/{value}" for value in strings(union))
        yield from (f"codes: {code}" for code in codes if code not in allowlist.codes)
    for name, topic in WORDING.items():
        starts = strings(sdk.bodies[name])
        yield from (f"wording.{topic}: {s}" for s in starts if not allowlist.says(topic, s))


def _fields(fields: dict[str, str], row: str, allowlist: Allowlist) -> Iterator[str]:
    known = allowlist.fields.get(row, ()) + allowlist.fields["*"]
    return (f"fields.{row}: {field}" for field in fields if field not in known)


def main(arguments: list[str]) -> int | str:
    if len(arguments) != 1:
        return __doc__
    allowlist = load_allowlist(ALLOWLIST.read_bytes(), str(ALLOWLIST), "claude")
    try:
        sdk = Definitions(Path(arguments[0]).read_text(encoding="utf-8"))
        rows = sorted(set(missing(sdk, allowlist)))
    except OSError as error:
        return f"{arguments[0]}: {error.strerror}"
    except KeyError as error:
        return f"{arguments[0]}: it does not declare {error}, so it cannot be compared"
    print("\n".join(rows) or "The allowlist lacks nothing.")
    return int(bool(rows))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
