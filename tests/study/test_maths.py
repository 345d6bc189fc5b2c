import sys

import pytest

from harness.study.checks import maths
from harness.study.checks.check import Check
from harness.study.hooks import Answer

pytestmark = pytest.mark.slow


def grade(expected, text, **keys):
    return Check("c", "math", "answer", **keys).grade(Answer(text, {"answer": expected})).as_json()


@pytest.mark.parametrize(
    ("expected", "text", "passed"),
    [
        (r"\frac{1}{2}", r"So $\boxed{0.5}$.", True),
        (r"Half of 4 is $\boxed{2}$, not 3.", "It is 2 apples", True),
        ("$(x+1)^2$", "We get $x^2 + 2x + 1$ in the end.", True),
        (r"2\sqrt{3}", r"The answer is \sqrt{12}.", True),
        (r"2\sqrt{3}", "Answer: 2√3", True),
        ("2", r"2\sqrt{3}", False),
        ("2", r"So the side is 2\sqrt{3}", False),
        ("2", "It is equal to 2π", False),
        ("5", r"\boxed{3}, or rather \boxed{5}", True),
        ("5", r"\boxed{5 \text{ or } 6}", False),
        ("[1, 2]", r"\boxed{[1,2]}", True),
        ("[1, 2]", r"\boxed{1}", False),
        ('["x", "2x"]', r"\boxed{x+x}", True),
        ("5", "I cannot say.", False),
        ("5", "", False),
    ],
)
def test_equivalence(expected, text, passed):
    assert grade(expected, text)["passed"] is passed


def test_algebra_that_never_ends_is_a_failure_that_says_so(monkeypatch):
    monkeypatch.setattr(maths, "_MOST_SECONDS", 0.2)
    assert grade("1", r"\boxed{9^{9^{9^9}}}") == {
        "passed": False,
        "detail": "it could not be compared within 0.2 seconds",
        "math_verify": maths.VERSION,
    }


def test_a_solution_with_no_box_is_refused():
    with pytest.raises(ValueError, match="is not one result"):
        Check("c", "math", "answer").entry.vet("We add them up, and then we get 4.")


def test_a_missing_extra_is_refused_before_any_call(study, monkeypatch):
    study.write("cases.csv", "id,country,expected\ncanada,1+1,2\n")
    study.edit("study.toml", '"contains"', '"math"').stage()
    monkeypatch.setitem(sys.modules, "math_verify", None)
    assert "pip install 'math-verify>=0.9,<0.10'" in study("plan", expect=2).err
    assert "pip install 'math-verify>=0.9,<0.10'" in study.run(expect=3).err
    assert study.attempts() == []
