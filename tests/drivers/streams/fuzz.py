"""What must hold for any bytes at all. Run as a program, it looks for a breach with atheris."""

import copy
import dataclasses
import gc
import json
import random
import sys
import tempfile
from pathlib import Path
from types import FunctionType

from drivers.streams.formats import recognise, shipped_allowlists, turns, watching

from harness.canonical import pretty
from harness.drivers.streams.reader import Expected

ODD = [
    None,
    True,
    -1,
    10**400,
    1e308,
    "",
    "\ud800\x1b[2J",
    "tool_use",
    [],
    {},
    [[{}]],
    {"type": []},
]


def expected_of(name):
    granted = {"read_file", "send_reply"} if "codex" in name or "mcp" in name else ()
    server = "trial" if "three_turns" in name else "study"
    return Expected(formatter="formatter" in name, granted=frozenset(granted), server=server)


def places(value):
    """Every (container, key) inside a value."""
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def damaged(data, random):
    """The same lines, with some of their values replaced by odd ones."""
    events = [json.loads(line) for line in data.split(b"\n") if line]
    spots = list(places(events))
    for container, key in random.sample(spots, min(len(spots), random.choice([1, 3, 30]))):
        container[key] = copy.deepcopy(random.choice(ODD))
    return b"".join(json.dumps(event).encode() + b"\n" for event in events)


def is_json_lines(data):
    try:
        return all(isinstance(json.loads(row), dict) for row in data.split(b"\n") if row.strip())
    except (ValueError, RecursionError):
        return False


def check(stdout, rollout, allowlist, expected, exit_code=0):
    verdict = recognise(stdout, allowlist, expected, exit_code=exit_code, rollout=rollout)
    statuses = {reason.status for reason in verdict.reasons}
    assert (verdict.text is None) if statuses else verdict.text.strip()
    if verdict.tools == ():
        assert not statuses & {"unrecognised-event", "tool-use", "incomplete-stream"}
        assert is_json_lines(stdout) and (allowlist.client == "claude" or is_json_lines(rollout))
    names = [*verdict.unknown_fields, *verdict.events, *verdict.offered, *(verdict.tools or ())]
    assert all(text.isprintable() for text in names + [r.detail for r in verdict.reasons])
    assert pretty(dataclasses.asdict(verdict) | {"flags": sorted(verdict.flags)})
    assert b"".join(turns(stdout, allowlist)).rstrip() == stdout.rstrip()
    watch = watching(allowlist, expected)
    for feed, data in ((watch.feed, stdout), (watch.feed_rollout, rollout)):
        feed(data[: len(data) // 2])
        feed(data[len(data) // 2 :])
    assert not watch.must_end or statuses & {"tool-use", "wrong-billing"}


def check_input(data, allowlists):
    """An input is a recording's name, its stream and its session file, parted by NUL bytes."""
    name, stdout, rollout, *_ = *data.split(b"\0", 2), b"", b""
    name = name.decode("latin-1")
    client = "codex" if "codex" in name else "claude"
    exit_code = (0, 0, 1, None)[len(name) % 4]
    check(
        stdout,
        rollout if client == "codex" else b"",
        allowlists[client],
        expected_of(name),
        exit_code,
    )


def changed(data, chance, rows, bytewise):
    """Changing bytes alone seldom leaves JSON, so most changes are to lines, keys and values."""
    name, *parts = [*data.split(b"\0", 2), b"", b""][:3]
    part = chance.randrange(2) if parts[1] else 0
    lines = parts[part].split(b"\n")
    at = chance.randrange(len(lines))
    match chance.randrange(7):
        case 0:
            del lines[at]
        case 1:
            lines.insert(at, chance.choice(chance.choice([lines, rows])))
        case 2:  # the keys of another line, which doubles those that they share
            lines[at] = lines[at][:-1] + b"," + chance.choice(rows)[1:]
        case 3 | 4 if is_json_lines(lines[at]) and lines[at].strip():
            lines[at] = damaged(lines[at], chance).strip()
        case 5:
            lines[at] = bytewise(lines[at], len(lines[at]) + 100)
        case _:
            return bytewise(data, len(data) + 100)
    parts[part] = b"\n".join(lines)
    return b"\0".join([name, *parts])


def main():
    import atheris

    for each in gc.get_objects():
        if type(each) is FunctionType and str(each.__module__).startswith("harness.drivers."):
            atheris.instrument_func(each)
    allowlists = shipped_allowlists()
    recorded = {p.stem: p.read_bytes() for p in Path(__file__).parent.glob("recorded/*.jsonl")}
    rows = [row for data in recorded.values() for row in data.split(b"\n") if row]
    corpus = Path(tempfile.mkdtemp(prefix="corpus-"))
    for name in (name for name in recorded if not name.endswith(".rollout")):
        parts = (name.encode(), recorded[name], recorded.get(f"{name}.rollout", b""))
        (corpus / name).write_bytes(b"\0".join(parts))

    def mutator(data, most, seed):
        return changed(data, random.Random(seed), rows, atheris.Mutate)[:most]

    arguments = [*sys.argv, "-max_len=30000", f"-artifact_prefix={corpus}/", str(corpus)]
    atheris.Setup(arguments, lambda data: check_input(data, allowlists), custom_mutator=mutator)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
