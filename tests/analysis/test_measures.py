import subprocess
import sys

import pytest
from pytest import approx
from report.dictated import NO, YES, cells

from harness.record.status import Flag, Status
from harness.run.agenda import Agenda, Standing

from studies import CLAUDE, CODEX


def test_an_empty_cell_has_no_rate(played):
    played.design([YES, YES], providers=(CLAUDE, CODEX)).answer(CLAUDE)
    done, empty = cells(played.summary())
    assert (done["estimate"], done["pending"], done["bounds"]) == (1, 0, None)
    assert (empty["estimate"], empty["low"], empty["pending"]) == (None, None, 2)


def test_repeats_are_not_independent(played):
    [cell] = cells(played.design([NO] * 28, "repeats = 5").finish())
    assert (cell["n"], cell["high"]) == (28, approx(0.123, abs=5e-4))
    assert (cell["by_trial"]["n"], cell["by_trial"]["high"]) == (140, approx(0.026, abs=5e-4))


def test_an_attempt_that_was_graded_later_made_no_call(played):
    played.design([YES], tables="[limits]\nmax_attempts = 2")
    call = {"input_tokens": 30, "output_tokens": 4, "cost_microusd": 500_000, "elapsed_ms": 2000}
    played.attempt("c0", status="harness-error", **call)
    played.attempt("c0", status="harness-error", flags=(Flag.GRADED_LATER,), **call)

    def standing():
        agenda = Agenda(played.record(), retry=[Status.HARNESS_ERROR])
        return agenda.standing(played.frozen.trials[CLAUDE, "c0"])

    assert standing() is Standing.DUE
    played.attempt("c0", status="harness-error", **call)
    assert standing() is Standing.LOST

    played.attempt("c0", checks={"correct": True}, flags=(Flag.GRADED_LATER,), **call)
    summary = played.summary()
    calls, [cell] = summary["calls"][CLAUDE], summary["cells"]
    names = ("input_tokens", "output_tokens", "cost_usd", "seconds")
    assert calls["attempts"] == 4
    assert [calls["usage"][name]["total"] for name in names] == [60, 8, 1, 4]
    assert [calls["usage"][name]["mean"] for name in names] == [30, 4, 0.5, 2]
    assert [cell["usage"][name]["total"] for name in names] == [30, 4, 0.5, 2]


@pytest.mark.slow
def test_a_sweep_and_a_status_import_nothing_that_only_figures_need():
    code = """
import sys, harness.api.status, harness.run.sweep
from harness.api.registry import REGISTRY
[kind.section() for kind in REGISTRY.kinds if hasattr(kind, "section")]
print({"numpy", "scipy", "jinja2"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
