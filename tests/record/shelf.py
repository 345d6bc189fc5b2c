"""A small frozen study whose attempts a test writes directly, with no call and no command."""

import json
from functools import cached_property

import pytest
from msgspec import convert

from harness.api.registry import REGISTRY, open_frozen
from harness.errors import VerificationError
from harness.files import seal
from harness.record.attempt import ANSWER, attempt_name
from harness.record.claim import claiming
from harness.record.receipt import Receipt, Started
from harness.record.record import Record
from harness.study.amend import History, amend
from harness.study.freeze import freeze

from studies import CLAUDE, Study

STARTED = {
    "format": 1,
    "mode": "live",
    "manifest_sha256": "0" * 64,
    "provider": "p",
    "trial": "t",
    "attempt": "attempt-01",
    "role": "trial",
    "about": {},
    "answered_by": CLAUDE,
    "billing": "subscription",
    "client": {"name": "claude", "version": "1.2.3", "preflight": None},
    "requested": {"model": None, "effort": None},
    "inputs": {},
    "inputs_sha256": "1" * 64,
    "started_at": "2030-01-01T00:00:00.000Z",
}
FACTS = {
    "status": "accepted",
    "model": "model-1",
    "turns": 1,
    "words": 2,
    "usage": {"input_tokens": 3, "output_tokens": 4, "cost_microusd": 5},
    "timings": {"elapsed_ms": 6, "finished_at": "2030-01-01T00:00:00.006Z"},
    "login_lost": False,
    **{name: {} for name in ("checks", "events", "files")},
    **dict.fromkeys(("reasons", "flags", "tools", "offered_tools"), ()),
    **dict.fromkeys(("accounting_models", "unknown_fields"), ()),
    **dict.fromkeys(("resets_at", "plan_used_percent", "exit_code", "stdout_sha256")),
    **dict.fromkeys(("outcome", "judge")),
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
        place = {"provider": provider, "trial": trial, "attempt": name}
        facts = STARTED | FACTS | place | {"manifest_sha256": self.frozen.sha256} | facts
        with claiming(self.root, convert(facts, Started)) as claim:
            claim.start(lambda: True)
            if not killed:
                for file, data in ({ANSWER: TEXT} if files is None else files).items():
                    claim.keep(file, data)
                return claim.finish(convert(facts, Receipt))
        return self.record().attempts((provider, trial))[-1]

    def forge(self, name, change):
        """Alter a sealed file as someone would who knows how seals are made."""
        value = json.loads((self / name).read_bytes())
        del value["seal"]
        change(value)
        self.write(name, seal(value))


def fails(message):
    return pytest.raises(VerificationError, match=message)
