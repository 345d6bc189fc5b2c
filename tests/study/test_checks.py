import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.study.checks.check import Check
from harness.study.hooks import Answer

SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
NAMES = '["Ruritania", "Kingdom of Ruritania"]'


def passes(kind, expected, text, **keys):
    check = Check("c", kind, column="x", **keys)
    return check.grade(Answer(text, {"x": expected})).passed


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
        ("number", "7", "seven", False),
        ("max_words", "2", "one\u00a0two three", False),
        ("max_words", "3", "one two\nthree", True),
    ],
)
def test_built_in_checks(kind, expected, text, passed):
    assert passes(kind, expected, text) is passed


@pytest.mark.parametrize(
    ("kind", "expected", "text", "right"),
    [
        ("number", "0", "1/0", False),
        ("number", "7", "10-7", False),
        ("number", "8", r"3 \times 10^{8} m/s", False),
        ("number", "300000000", r"3 \times 10^8", True),
        ("number", "2", r"\frac{-1}{2}", False),
        ("number", "-0.5", r"\frac{-1}{2}", True),
        ("number", "0.5", r"\frac12", True),
        ("number", "9500", r"\boxed{9,\!500}", True),
        ("number", "500", r"\boxed{9,\!500}", False),
        ("number", "44", "44 g of CO2", True),
        ("contains", NAMES, "Ruritania", True),
        ("equals", NAMES, "kingdom of Ruritania", True),
        ("excludes", NAMES, "It is Ruritania.", False),
        ("regex", NAMES, "No idea", False),
    ],
)
def test_whole_numbers_and_lists_are_read(kind, expected, text, right):
    assert passes(kind, expected, text) is right


@pytest.mark.parametrize(
    ("kind", "expected", "passing", "failing"),
    [
        ("contains", NAMES, "In Ruritania.", "Ruritanian"),
        ("contains", "['Zenda', \"d'Or\"]", "Val d'Or", "No"),
        ("contains", "['Zenda'\n 'Strelsau']", "Strelsau", "ZendaStrelsau"),
        ("contains", '["", null, "Zenda"]', "Zenda", "null"),
        ("contains", "[sic]", "So [sic]", "sic"),
        ("excludes", NAMES, "No idea", "Ruritania"),
        ("equals", "[1, 2]", "2", "3"),
        ("equals", "[1, 2]", "[1,2]", "[2, 1]"),
        ("equals", "[[1, 2]]", "[1,2]", "1"),
        ("equals", "[]", "[]", "none"),
        ("regex", r'["^a\\d", "b$"]', "a1", "ba"),
        ("regex", r"['^a\d', 'b$']", "a1", "ba"),
        ("regex", "[12, 13]", "13", "1, 2"),
        ("regex", "[1]", "1", "2"),
        ("regex", "[123]", "2", "4"),
        ("regex", "[abc]", "b", "d"),
        ("number", '[0.25, "1,200"]', "1200", "200"),
        ("number", "[42]", "42", "4"),
        ("max_words", "[1, 10, 2]", "a b c", "a " * 11),
        ("choice", '["A", "(c)"]', "Answer: C", "A or C"),
        ("choice", "A", "A) Iron", "The answer is C, a noble gas."),
        ("choice", "I", "I", "I think it is C."),
    ],
)
def test_a_list_means_any_of_its_items(kind, expected, passing, failing):
    assert [passes(kind, expected, text) for text in (passing, failing)] == [True, False]


def test_an_empty_list_does_not_apply_and_a_fixed_value_is_never_a_list():
    assert passes("contains", "[]", "anything") is None
    assert Check("c", "excludes", value="[1]").grade(Answer("1 source", {})).passed


@pytest.mark.parametrize(
    ("value", "passed"),
    [(["a", "B"], True), ("b", True), (["a"], False), (["b", "a"], False), (None, False)],
)
def test_a_field_that_is_a_list_is_compared_with_the_whole_list(value, passed):
    answer = Answer("", {"x": '["a","b"]'}, value={"tags": value})
    assert Check("c", "equals", column="x", field="tags").grade(answer).passed is passed


def test_patterns_take_the_first_group_of_their_last_match():
    keys = {"expected_pattern": "#### (.+)", "answer_pattern": r"Total: (\S+)"}
    worked = "#### 3\nso twice that\n#### 1,200"
    assert passes("number", worked, "Total: 3, no. Total: 1200 in 2 steps", **keys)
    assert passes("number", worked, "1200", **keys) is False
    assert passes("number", json.dumps(["#### 1", "#### 2"]), "Total: 1", **keys)
    assert passes("contains", '{"text":["a","b"]}', "b", expected_pattern=r'"text":(\[.*?\])')
    assert passes("excludes", "x", "y", answer_pattern="<(.*)>") is False


@pytest.mark.slow
def test_a_choice_with_patterns_is_graded_in_a_sweep(study):
    study.write("cases.csv", "id,country,expected\ncanada,Canada,key=B\nperu,Peru,key=A\n")
    study.edit("study.toml", '"contains"', '"choice"\nexpected_pattern = "key=(.)"')
    study.script('return "A tempting one is Toronto, but the answer is **B**."').stage().sweep()
    assert study.read("receipt")["checks"]["correct"] == {"passed": True, "rule": "stated answer"}
    assert (
        study.read("receipt", trial="peru")["checks"]["correct"]["detail"] == "chooses B, not 'A'"
    )


@pytest.mark.slow
def test_an_answer_pattern_that_never_ends_is_stopped(study):
    study.edit("study.toml", '"contains"', '"contains"\nanswer_pattern = "^([a-z]+ ?)+$"')
    study.edit("study.toml", "seconds = 240", "seconds = 1")
    study.script('return "ottawa " * 30 + "!"').stage().run(expect=1)
    assert "the check correct did not finish" in study.read("receipt")["reasons"][0]["detail"]


@pytest.mark.slow
def test_an_expected_pattern_that_never_ends_is_stopped_before_the_freeze(study):
    study.edit("study.toml", '"contains"', '"contains"\nexpected_pattern = "^([a-z]+ ?)+$"')
    study.edit("study.toml", "seconds = 240", "seconds = 1")
    study.edit("cases.csv", "Canberra", "canberra " * 30 + "!")
    assert "the check correct did not finish" in study("freeze", expect=2).err


@given(st.text("0123456789\u0660-+.,/eE^{}$\\ m"))
def test_no_answer_makes_the_number_check_raise(text):
    assert Check("c", "number", value=1).grade(Answer(text, {})).passed in (True, False)


def test_case_and_tolerance_are_options():
    exact = Check("c", "contains", value="US", case_sensitive=True)
    assert not exact.grade(Answer("for us", {})).passed
    assert Check("c", "number", value=0.00001).grade(Answer("1e-5", {})).passed
    near = Check("c", "number", value=3.14, tolerance=0.01)
    assert [near.grade(Answer(text, {})).passed for text in ("3.15", "3.151")] == [True, False]


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["1 / 0", '"yes"', '{"score": 1}', '{"passed": True, "x": {1}}'])
def test_a_faulty_check_is_the_harnesss_error_and_the_answer_is_not_lost(study, fault):
    study.edit("study.py", "len(answer.text.split()) <= 20", fault).stage().run(expect=1)
    receipt = study.read("receipt")
    assert (receipt["status"], receipt["checks"]) == ("harness-error", {})
    assert "study.py" in receipt["reasons"][0]["detail"]
    assert "Ottawa" in study.read("ungraded")["text"]
    assert "answer.json" not in receipt["files"]


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_check_cannot_turn_its_time_limit_into_a_grade(study):
    stuck = "try:\n        __import__('time').sleep(30)\n    except Exception:\n        pass\n    "
    study.edit("study.py", "return len(", f"{stuck}return len(")
    study.edit("study.toml", "seconds = 240", "seconds = 0.5")
    assert "the check brief cannot grade the answer" in study("plan").text
    study.stage().run(expect=1)
    assert "the check brief did not finish" in study.read("receipt")["reasons"][0]["detail"]


@pytest.mark.slow
def test_a_failure_leaves_out_the_checks_that_its_case_could_not_have_passed(study):
    study.edit("cases.csv", "Ottawa", "").script('return ""').stage().run(expect=1)
    assert study.read("receipt")["checks"]["correct"]["passed"] is None


@pytest.mark.slow
def test_a_check_may_answer_with_numpy(study):
    study.edit(
        "study.py", "len(answer.text.split())", "__import__('numpy').float64(3)"
    ).stage().run()
    assert study.read("receipt")["checks"]["brief"] == {"passed": True}


@pytest.mark.slow
def test_a_failure_of_the_models_own_fails_every_check(study):
    study.edit("study.py", 'f"The capital of {country} is {city}."', '" "').stage().run(expect=1)
    receipt = study.read("receipt")
    assert receipt["status"] == "no-answer"
    assert [grade["passed"] for grade in receipt["checks"].values()] == [False, False]
