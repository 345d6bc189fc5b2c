import json
from functools import cached_property

import pytest
from report.conftest import dictated  # noqa: F401
from report.dictated import Dictated

from harness.api.registry import REGISTRY, open_frozen
from harness.record.attempt import Attempt, attempt_name
from harness.record.record import Record
from harness.record.status import Status
from harness.report.report import Report
from harness.study.amend import History, amend
from harness.study.freeze import freeze

from studies import CLAUDE


class Played(Dictated):
    """A frozen study whose receipts are in memory. It makes no call and runs no command."""

    def __init__(self, root):
        super().__init__(root)
        self.made = []

    def design(self, *arguments, **settings):
        super().design(*arguments, **settings)
        (self / "study.py").unlink()
        return self

    @cached_property
    def frozen(self):
        if not (self / "frozen").exists():
            freeze(self.root, REGISTRY)
        return open_frozen(self.root)

    def amended(self):
        trials = self.frozen.trials
        started = {trials[each.provider, each.trial].phase for each in self.made}
        answered = [trials[each.provider, each.trial] for each in self.made if each.counts]
        self.notes = amend(self.frozen, "for a test", History(started, {}, answered=answered)).notes
        del self.frozen
        return self

    def attempt(self, trial, provider=CLAUDE, status="accepted", model="model-1", **facts):
        name = attempt_name(1 + sum((a.provider, a.trial) == (provider, trial) for a in self.made))
        place = str(self.root), provider, trial, name
        digests = {"receipt_sha256": "0" * 64, "manifest_sha256": self.frozen.sha256}
        self.made.append(Attempt(*place, Status(status), model=model, **digests, **facts))
        return self.made[-1]

    def answer(self, *providers, most=None, **facts):
        """Attempt the trials that have no attempt, as their cases dictate. `SLOW` times out."""
        record, trials = self.record(), self.frozen.trials.values()
        due = [t for t in trials if not record.attempts(t.key)]
        for trial in [t for t in due if not providers or t.provider in providers][:most]:
            replies = json.loads(self.frozen.source(trial).cases[trial.case].cells["replies"])
            own = replies.get(trial.provider) or replies[trial.arm or ""]
            reply = own[(trial.repeat - 1) % len(own)]
            ending = (
                {"status": "timeout"}
                if reply == "SLOW"
                else {"checks": {"correct": reply == "yes"}}
            )
            self.attempt(trial.id, trial.provider, **ending, **facts)
        return self

    def record(self):
        record = Record(self.frozen).verify()
        for attempt in self.made:
            record.remember(attempt)
        return record

    def finish(self):
        return self.answer().summary()

    def summary(self):
        return Report(self.record()).as_json()


@pytest.fixture
def played(tmp_path):
    return Played(tmp_path / "study")
