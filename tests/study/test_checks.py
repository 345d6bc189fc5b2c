import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.study.checks import Answer, Check

SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}


@pytest.mark.parametrize(
    ("kind", "expected", "text", "passed"),
    [
        ("contains", "4", "It is 14.", False),
        ("contains", "4", "It is 4.5", False),
        ("contains", "4", "It is -4", False),
        *(("contains", "4", text, False) for text in ("$-4$", "x:-4", "\u20134", "-$4", ".4")),
        ("contains", "4", "- 4", True),
        ("contains", "4", "so...4", True),
        ("contains", "\u0930\u093e\u092e", "\u0930\u093e\u092e\u093e\u092f\u0923", False),
        ("contains", "Istanbul", "\u0130stanbul", True),
        *(("number", "-5", text, True) for text in ("-$5", "\u20135", "-5 m^2", r"-\$5")),
        *(("number", "1500", t, True) for t in (r"\boxed{1{,}500}", "1\u202f500", "1.5e3")),
        *(("number", "0.5", text, True) for text in ("1/2", r"$\frac{1}{2}$", ".5")),
        ("number", "0", "1/0", True),
        pytest.param("number", "1", "9" * 5000, False, id="long"),
        ("contains", "5", "About 0.5", False),
        ("contains", "400", "It is 1,400.", False),
        ("contains", "4", "It is **4**.", True),
        ("contains", "4", "Pages 3-4, then.", True),
        ("contains", "Paris", "A Parisian", False),
        ("contains", "New York", "_new\nyork_", True),
        ("contains", "C++", "Use C++.", True),
        ("contains", "東京", "首都は東京です", True),
        ("contains", "Bogotá", "Bogota\u0301", True),
        ("contains", "N'Djamena", "N\u2019Djamena", True),
        ("contains", " ", "anything", None),
        ("excludes", "sorry", "Sorry, no.", False),
        ("equals", "yes", " Yes\n", True),
        ("equals", "yes", "yes, but", False),
        ("regex", r"^\d+$", "42", True),
        ("regex", r"^\d+$", "42 or so", False),
        ("number", "1200", "3 x 400 is 1,200.", True),
        ("number", "3", "3 x 400 is 1,200.", False),
        ("number", "-0.5", "It is \u2212.50", True),
        ("number", "7", "10-7", True),
        ("number", "7", "seven", False),
        ("max_words", "2", "one\u00a0two three", False),
        ("max_words", "3", "one two\nthree", True),
    ],
)
def test_built_in_checks(kind, expected, text, passed):
    assert Check("c", kind, column="x").grade(Answer(text, {"x": expected}))["passed"] is passed


@given(st.text("0123456789\u0660-+.,/eE^{}$\\ m"))
def test_no_answer_makes_the_number_check_raise(text):
    assert Check("c", "number", value=1).grade(Answer(text, {}))["passed"] in (True, False)


def test_case_and_tolerance_are_options():
    exact = Check("c", "contains", value="US", case_sensitive=True)
    assert not exact.grade(Answer("for us", {}))["passed"]
    assert Check("c", "number", value=0.00001).grade(Answer("1e-5", {}))["passed"]
    near = Check("c", "number", value=3.14, tolerance=0.01)
    assert [near.grade(Answer(text, {}))["passed"] for text in ("3.15", "3.151")] == [True, False]


@pytest.mark.parametrize(
    ("text", "valid", "correct"),
    [
        ('{"city": "Ottawa"}', True, True),
        ('```json\n{"city": "Ottawa"}\n```', True, True),
        ('{"city": "Toronto"}', True, False),
        ('{"city": "Ottawa", "extra": 1}', False, False),
        ('{"city": "Toronto", "city": "Ottawa"}', False, False),
        ('{"city": "Ottawa"} I hope that helps.', False, False),
        ('{"city": NaN}', False, False),
        ("[" * 500 + "]" * 500, False, False),
        ('{"city": "\\ud800 Ottawa"}', True, True),
    ],
)
def test_a_schema_answer_is_validated_here_and_kept_either_way(study, text, valid, correct):
    study.write("schema.json", json.dumps(SCHEMA)).configure('schema = "schema.json"')
    study.edit("study.toml", 'column = "expected"', 'column = "expected"\nfield = "city"')
    study.script(f"return {text!r}").stage().run()
    checks = study.read("receipt")["checks"]
    assert (checks["schema"]["passed"], checks["correct"]["passed"]) == (valid, correct)
    assert study.read("answer")["text"] == text
    study("--report")
    study("--check-report")


@pytest.mark.parametrize("fault", ["1 / 0", '"yes"', '{"score": 1}', '{"passed": True, "x": {1}}'])
def test_a_faulty_check_is_the_harnesss_error_and_the_answer_is_not_lost(study, fault):
    study.edit("study.py", "len(answer.text.split()) <= 20", fault).stage().run(expect=1)
    receipt = study.read("receipt")
    assert (receipt["status"], receipt["checks"]) == ("harness-error", {})
    assert "study.py" in receipt["reasons"][0]["detail"]
    assert "Ottawa" in study.read("ungraded")["text"]
    assert "answer.json" not in receipt["files"]


def test_a_pattern_that_never_ends_is_stopped_and_can_be_mended(study):
    words = 'name = "words"\nkind = "regex"\nvalue = "^([a-z]+ ?)+$"'
    study.edit("study.toml", "seconds = 240", "seconds = 1").configure("", f"[[checks]]\n{words}")
    study.script('return "Ottawa " * 30 + "!"').stage().run(expect=1)
    (reason,) = study.read("receipt")["reasons"]
    assert reason["status"] == "harness-error"
    assert "the check words did not finish within 1 seconds" in reason["detail"]
    assert study.read("ungraded")["text"].endswith("Ottawa !")
    study.edit("study.toml", "([a-z]+ ?)+", "[a-z ]+").amend().run(attempt=2)
    receipt = study.read("receipt", attempt=2)
    assert (receipt["checks"]["words"]["passed"], receipt["flags"]) == (
        False,
        ["amended-check", "graded-later"],
    )


def test_a_check_cannot_turn_its_time_limit_into_a_grade(study):
    stuck = "try:\n        __import__('time').sleep(30)\n    except Exception:\n        pass\n    "
    study.edit("study.py", "return len(", f"{stuck}return len(")
    study.edit("study.toml", "seconds = 240", "seconds = 0.5")
    assert "the check brief would lose a call" in study("plan").text
    study.stage().run(expect=1)
    assert "the check brief did not finish" in study.read("receipt")["reasons"][0]["detail"]


def test_a_failure_leaves_out_the_checks_that_its_case_could_not_have_passed(study):
    study.edit("cases.csv", "Ottawa", "").script('return ""').stage().run(expect=1)
    assert study.read("receipt")["checks"]["correct"]["passed"] is None


def test_a_check_may_answer_with_numpy(study):
    study.edit(
        "study.py", "len(answer.text.split())", "__import__('numpy').float64(3)"
    ).stage().run()
    assert study.read("receipt")["checks"]["brief"] == {"passed": True}


def test_a_failure_of_the_models_own_fails_every_check(study):
    study.edit("study.py", 'f"The capital of {country} is {city}."', '" "').stage().run(expect=1)
    receipt = study.read("receipt")
    assert receipt["status"] == "no-answer"
    assert [grade["passed"] for grade in receipt["checks"].values()] == [False, False]
