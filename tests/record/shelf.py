"""A small frozen study whose attempts a test writes directly, with no call and no command."""

import json
from functools import cached_property

import pytest

from harness.api.registry import REGISTRY, open_frozen
from harness.errors import VerificationError
from harness.files import seal
from harness.record.attempt import ANSWER, attempt_name
from harness.record.claim import claiming
from harness.record.record import Record
from harness.study.amend import History, amend
from harness.study.freeze import freeze

from studies import CLAUDE, Study

FACTS = {
    "status": "accepted",
    "inputs_sha256": "1" * 64,
    "model": "model-1",
    "client": {"version": "1.2.3"},
    "checks": {},
    "outcome": None,
    "flags": [],
    "turns": 1,
    "words": 2,
    "usage": {"input_tokens": 3, "output_tokens": 4, "cost_microusd": 5},
    "timings": {"elapsed_ms": 6},
}
CHAIN = "chain = { source = 'id', hops = [{}, {}, {}] }"
TEXT = b'{"text": "Paris"}'


class Shelf(Study):
    def __init__(self, root, settings="", cases="id\na\nb\n"):
        super().__init__(root)
        self.write("study.toml", f'name = "s"\ncases = "c.csv"\nprompt = "p.md"\n{settings}')
        self.write("c.csv", cases).write("p.md", "{{ previous }}" if "chain" in settings else "Hi")

    @cached_property
    def frozen(self):
        if not (self / "frozen").exists():
            freeze(self.root, REGISTRY)
        return open_frozen(self.root)

    def record(self):
        return Record(self.frozen)

    def amended(self):
        record = self.record()
        started = {trial.phase for key, trial in self.frozen.trials.items() if record.attempts(key)}
        amend(self.frozen, "for a test", History(started, {}))
        del self.frozen
        return self

    def attempt(self, trial="a", provider=CLAUDE, files=None, killed=False, **facts):
        """Make the trial's next attempt. A killed one has only begun."""
        name = attempt_name(len(self.record().attempts((provider, trial))) + 1)
        with claiming(self.root, provider, trial, name) as claim:
            claim.start({"manifest_sha256": self.frozen.sha256}, lambda: True)
            if not killed:
                return claim.finish(FACTS | facts, {ANSWER: TEXT} if files is None else files)
        return self.record().attempts((provider, trial))[-1]

    def forge(self, name, change):
        """Alter a sealed file as someone would who knows how seals are made."""
        value = json.loads((self / name).read_bytes())
        del value["seal"]
        change(value)
        self.write(name, seal(value))


def fails(message):
    return pytest.raises(VerificationError, match=message)
