"""`.j2` templates: what they write, what they are refused, and that only a freeze runs them."""

import json

import pytest

from harness.errors import InputError
from harness.study import jinja, rendering
from harness.study.cpu import within_cpu_time
from harness.study.worker import Worker

from studies import CLAUDE, Study

pytestmark = pytest.mark.slow

CELLS = {
    "text": "{{ other }} {% raw %} <&>",
    "code": "007",
    "list": '["a", 1.50, null, true]',
    "pandas": "['x' 'y']",
    "mapping": '{"items": [1], "b": {"c": "é"}}',
    "range": "wide",
    "answerkey": "B",
}
SHOTS = [{"answerkey": "C", "list": "[1, 2]"}]


@pytest.fixture(scope="module")
def write():
    with Worker(60) as worker:

        def pieces(source, late=()):
            worker.run("t.j2", None, jinja.names_read, "t.j2", source, late)
            batch = [("the trial one", CELLS)]
            return worker.run("t.j2", None, jinja.render, "t.j2", source, SHOTS, late, batch)[0]

        yield pieces


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("{{ text }}\n", CELLS["text"] + "\n"),
        ("{{ code }} {{ code|int + 1 }} {{ text|int(9) }}", "007 8 9"),
        ("{{ list }} {{ mapping }}", f"{CELLS['list']} {CELLS['mapping']}"),
        ("  {% for x in list %}\n{{ x }};\n  {% endfor %}\n", "a;\n1.50;\n;\ntrue;\n"),
        ("{# a note #} \r\n{% if code %}\t\r\nx \r\n{% endif %} ", "x \n"),
        ("{{ shots[:code|int]|length }}", "1"),
        ("{{ pandas|join('+') }}", "x+y"),
        ("{{ mapping.items }} {{ mapping.b }}", '[1] {"c": "é"}'),
        ("{{ answerKey }} {{ shots[0].answerKey }} {{ shots[0].list[1] }}", "B C 2"),
        ("{{ range }} {{ zip('ab', 'cd')|map('join')|join }}", "wide acbd"),
        ("{% if hint is defined %}{{ hint }}{% endif %}{{ 'x' if false }}.", "."),
    ],
)
def test_what_a_template_writes(write, source, text):
    assert write(source) == [text]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\n{{ mapping.lost }}", "line 2, for the trial one: .* no attribute 'lost'"),
        ("{{ [shots[0].lost] }}", "no attribute 'lost'"),
        ("{{ list[9] }}", "no element 9"),
        ("{% for x in code %}{% endfor %}", "'007' is text, not a list"),
        ("{{ answerkey|int }}", "'B' is not a number"),
        ("{{ text.upper }}", r"add \(\) to call it"),
        ("{{ list|select }}", r"add \|join"),
        ("{{ zip('a', 'bc')|list }}", "longer than"),
        ("{{ list|random }}", "No filter named 'random'"),
        ("{{ lipsum() }}", "'lipsum' is undefined"),
        ("a\n\n{% if %}", "line 3: this is not valid Jinja"),
        ("{% include 'study.toml' %}", "cannot use another file"),
        ("{{ text.__class__ }}", "reach into Python"),
        ("{{ shots.pop() }}", "may not change its values"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "calls itself"),
        ("{% for x in 'x' * 99 %}{{ code * 99999 }}{% endfor %}", "10,000,000 characters"),
        ("{{ code * 10**10 }}", "2 GiB of memory"),
        ("{{ '\\ud800' }}", "surrogates"),
    ],
)
def test_a_fault_in_a_template_is_named(write, source, message):
    with pytest.raises(InputError, match=f"^t.j2.*{message}"):
        write(source)


@pytest.mark.parametrize(
    "source",
    [
        "{{ previous|upper }}",
        "{% if previous %}{% endif %}",
        "{% filter upper %}{{ previous }}{% endfilter %}",
        "{% set x %}{{ previous }}{% endset %}",
        "{% macro m() %}{{ previous }}{% endmacro %}",
    ],
)
def test_what_the_harness_supplies_can_only_be_placed(write, source):
    with pytest.raises(InputError, match="previous is filled in after"):
        write(source, ["previous"])


def test_a_time_limit_is_not_swallowed():
    def stubborn():
        while True:
            try:
                sum(range(1000))
            except Exception:
                continue

    with pytest.raises(TimeoutError):
        within_cpu_time(0.01, stubborn)


def templated(study, source):
    return study.configure('prompt = "prompt.j2"').write("prompt.j2", source)


def test_an_unknown_name_is_refused_in_a_branch_that_no_case_takes(study):
    templated(study, "{{ country }}\n{% if false %}{{ contry }}{% endif %}")
    error = study("plan", expect=2).err
    assert "prompt.j2, line 2: contry is not a column or variable; did you mean 'country'?" in error


def test_limits_on_size(study, monkeypatch):
    templated(study, "x" * (1 << 20) + "{{ country }}")
    assert "limit of 1 MiB for a template" in study("plan", expect=2).err
    monkeypatch.setattr(rendering, "_MOST_CHARACTERS_IN_ALL", 100)
    assert "100 characters in all" in templated(study, "{{ country * 9 }}")("plan", expect=2).err


def test_only_a_freeze_runs_a_template_and_an_amendment_sees_what_it_writes(study, monkeypatch):
    templated(study, "Capital of {{ country|upper }}?").script("return seen.prompt").stage().run()
    assert study.read("answer")["text"] == "Capital of CANADA?"
    study.write("prompt.j2", "Capital of {{ country|lower }}?")
    assert "phase main has attempts" in study("amend", "--why", "to try", expect=3).err
    study.write("prompt.j2", "{# shout #}Capital of {{ country.upper() }}?").amend()
    monkeypatch.setattr(Worker, "run", None)
    assert "Capital of CANADA?" in study("show", "--provider", CLAUDE, "--case", "canada").out
    study("--report")
    study("--check-report")


def test_a_chain_hands_on_its_answer_unread(tmp_path):
    study = Study(tmp_path / "study").write("cases.csv", "id,story\na,{{ hop }}\n")
    study.write(
        "study.toml",
        """
        name = "chain"
        cases = "cases.csv"
        prompt = "prompt.j2"
        [chain]
        source = "story"
        hops = [{}, {}]
        """,
    )
    study.write("prompt.j2", "{% if hop == '1' %}{{ story }}{% endif %}{{ previous }}")
    assert "would show the case to every hop" in study("plan", expect=2).err
    study.write("prompt.j2", "{{ 'Tell' if hop == '1' else 'Retell' }} <t>{{ previous }}</t>")
    study.script("return seen.prompt").stage().sweep("--provider", CLAUDE)
    assert study.read("answer", trial="a+h2")["text"] == "Retell <t>Tell <t>{{ hop }}</t></t>"
    assert study.read("receipt", trial="a+h2")["flags"] == ["imitates-delimiter"]


def test_evidence_and_its_schema_are_placed_and_not_frozen_twice(tmp_path):
    study = Study(tmp_path / "study").init("evidence")
    templated(study, "{{ schema }}\n{{ package }}\n{{ question|upper }}").freeze()
    _, schema, package, question = study("plan", "--prompt", "fuel-amount").out.split("\n")
    assert json.loads(schema) == json.loads((study / "answer.schema.json").read_text())
    assert json.loads(package)["question"].upper() == question
    assert "context_id" not in (study / "frozen/derived/prompts.json").read_text()
