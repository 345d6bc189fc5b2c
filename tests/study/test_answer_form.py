"""How an answer is asked for, and the form that it must have."""

import json

import pytest

from harness.conversation import SCHEMA_REQUEST

from studies import CLAUDE, CODEX

SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
ASKED = f"{SCHEMA_REQUEST}\n{json.dumps(SCHEMA)}"
DIRECT = f'[provider.{CLAUDE}]\nclient = "claude"\nanswer_mode = "direct"'
ANSWER = '{"city": "Ottawa"}'


@pytest.fixture
def study(study):
    study.write("answer.json", json.dumps(SCHEMA)).write("prompt.md", "{{ country }}?")
    return study.configure('schema = "answer.json"')


def prompt(study, provider):
    return study("plan", "--prompt", f"{provider}/canada").out


def test_only_a_provider_in_direct_mode_gets_the_schema_added(study):
    study.configure(tables=DIRECT)
    assert (prompt(study, CLAUDE), prompt(study, CODEX)) == (f"Canada?\n\n{ASKED}", "Canada?")
    assert "are sent different prompts" in study("plan").text


def test_a_schema_is_vetted_only_for_providers_that_use_a_formatter(study):
    study.write("answer.json", json.dumps(SCHEMA | {"required": []}))
    assert f"{CODEX} cannot use this schema" in study("plan", expect=2).err
    study.configure(tables=f'[provider.{CODEX}]\nclient = "codex"\nanswer_mode = "direct"')("plan")


@pytest.mark.cli
def test_each_client_is_sent_the_placed_schema_once_and_in_its_own_mode(study):
    study.configure(tables=DIRECT).write("prompt.md", "{{ schema }}\n{{ country }}?")
    assert "different prompts" not in study("plan").text
    study.script("return {'city': seen.prompt} if seen.schema else 'no schema'").stage(cli=True)
    for provider in (CLAUDE, CODEX):
        study.run(provider)
        assert study.read("answer", provider)["value"] == {"city": f"{ASKED}\nCanada?"}
    claude, codex = study.read("receipt", CLAUDE), study.read("receipt", CODEX)
    assert claude["offered_tools"] == []  # no formatter
    assert claude["inputs_sha256"] == codex["inputs_sha256"]


def test_a_schema_in_the_system_prompt_is_not_added_to_the_prompt(study):
    study.configure('answer_mode = "direct"').write("system.md", "{{ schema }}")
    assert (study("plan", "--system", "canada").out, prompt(study, CLAUDE)) == (ASKED, "Canada?")


def test_a_column_or_variable_named_schema_keeps_its_meaning(study):
    study.configure('answer_mode = "direct"').write("prompt.md", "{{ schema }}?")
    study.write("cases.csv", "id,schema,expected\ncanada,CREATE TABLE,x\n")
    assert prompt(study, CLAUDE) == f"CREATE TABLE?\n\n{ASKED}"
    study.write("cases.csv", "id,expected\ncanada,x\n").configure(
        tables='[variables]\nschema = "v"'
    )
    assert prompt(study, CLAUDE) == f"v?\n\n{ASKED}"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "reply", "grades", "detail"),
    [
        ("allow_fence = true", f"```json\n{ANSWER}\n```", [True, True], None),
        ("allow_fence = false", f"```json\n{ANSWER}\n```", [True, False], "in a code fence"),
        ("allow_fence = false\nmax_answer_bytes = 18", ANSWER, [True, True, True], None),
        ("max_answer_bytes = 18", ANSWER.replace(" ", "\xa0"), [False] * 3, "has 19 bytes"),
    ],
)
def test_an_answer_in_the_wrong_form_is_kept_and_counted(study, keys, reply, grades, detail):
    study.configure(f'answer_mode = "direct"\n{keys}').script(f"return {reply!r}").stage()
    study.run(expect=None)
    receipt = study.read("receipt")
    assert (receipt["status"], study.read("answer")["text"]) == ("accepted", reply)
    assert [grade["passed"] for grade in receipt["checks"].values()] == grades
    assert detail is None or detail in receipt["checks"]["schema"]["detail"]
    study("--report")
    study("--check-report")


@pytest.mark.slow
def test_a_started_phase_cannot_loosen_its_form(study):
    study.configure("max_answer_bytes = 5").script(f"return {ANSWER}").stage().run(expect=None)
    study.configure("max_answer_bytes = 500")
    assert "max_answer_bytes" in study("amend", "--why", "to pass", expect=3).err


@pytest.mark.parametrize(
    ("keys", "tables", "message"),
    [
        ("max_answer_bytes = 0", "", "must be at least 1"),
        ("max_answer_bytes = 1_000_000", "", "a quarter of limits.max_stdout_bytes"),
        ('schema = ""\nallow_fence = false', "", "allow_fence: it is a rule for JSON answers"),
        ("", DIRECT.replace('"direct"', '"direkt"'), "did you mean 'direct'?"),
    ],
)
def test_bad_settings_are_named(study, keys, tables, message):
    assert message in study.configure(keys, tables)("plan", expect=2).err
