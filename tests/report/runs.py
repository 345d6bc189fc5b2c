"""Several runs of one design, in which the model can be made to do worse."""

import shutil
from unittest import mock

from report.dictated import Dictated

from harness.drivers.rehearsal import scripted
from harness.record.status import Reason, Status
from harness.run import lanes

from studies import harness

_SAYS = scripted._Session._ended


def sweep(study, *filters, **instead):
    """A reply that ends in one of the keywords, as `yes c3` in `c3`, is changed to its value."""

    def ended(self, reply, verdict):
        reply = instead.get(str(reply).split()[-1], reply)
        late = Reason(Status.TIMEOUT, "no answer in time")
        return _SAYS(self, late if reply == "SLOW" else reply, verdict)

    with (
        mock.patch.object(scripted._Session, "_ended", ended),
        mock.patch.object(lanes, "FIRST_REST_SECONDS", 0.001),
    ):
        # A provider pauses after a few losses in a row.
        while study.sweep(*filters, expect=None).code and "SLOW" in instead.values():
            pass
    return study


def always_right(folder, cases, keys="", tables=""):
    """Not yet frozen."""
    return Dictated(folder).design([[f"yes c{n}"] for n in range(cases)], keys, tables)


def failing(numbers, reply="no"):
    return {f"c{n}": reply for n in numbers}


def inputs_of(study, folder):
    """A new study with the same working copies."""
    shutil.copytree(
        study.root, folder, ignore=shutil.ignore_patterns("frozen", "attempts", "ledger")
    )
    return Dictated(folder)


def compare(*studies, more=(), expect=0):
    return harness("compare", *(s.root for s in studies), *more, env=studies[0].env, expect=expect)


def compared(*studies):
    return compare(*studies, more=["--json"]).json
