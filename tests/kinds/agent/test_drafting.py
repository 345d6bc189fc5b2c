"""`harness tasks draft`, with a scripted model."""

import pytest

from harness.api.registry import open_frozen

from histories import ADD, MENDED, TEST_ADD, mined, task_named
from studies import CLAUDE

pytestmark = pytest.mark.slow

REQUEST = "Adding two numbers should give their total."


def step(message, name):
    test = f"import {name}\ndef test_it():\n    assert {name}.half_{name}(4) == 2\n"
    code = f"def half_{name}(number):\n    return number // 2\n"
    return message, {f"{name}.py": code, f"tests/test_{name}.py": test}


def instruction(study, words):
    return (task_named(study, words) / "instruction.md").read_text()


def test_only_a_fair_draft_replaces_only_an_unedited_instruction(tmp_path):
    steps = [step(f"Halve in {name}", name) for name in ("lacks", "quotes", "edited")]
    study = mined(tmp_path, ("Start", ADD), ("Swap the sign in add", MENDED | TEST_ADD), *steps)
    (task_named(study, "edited") / "instruction.md").write_text("Write half_edited, in edited.py.")
    study.script(f"""
        if "Halve in quotes" in seen.prompt:
            return "In quotes.py, half_quotes should return number // 2."
        return "Please halve numbers, in lacks.py." if "in lacks" in seen.prompt else {REQUEST!r}
    """).stage()
    before = {name: instruction(study, name) for name in ("lacks", "quotes", "edited")}
    assert len(study("tasks", "draft", "--json").json["due"]) == 3
    assert not (study / "tries").exists()
    done = study("tasks", "draft", "--run", "--json").json
    assert {name.rpartition("-")[2]: why for name, why in done["kept"].items()} == {
        "edited": "you wrote or edited it",
        "lacks": "the reply lacks the name half_lacks, which the hidden tests need",
        "quotes": "the reply quotes the solution: return number // 2",
    }
    assert instruction(study, "swap") == f"{REQUEST}\n"
    assert before == {name: instruction(study, name) for name in before}
    assert len(study("tasks", "draft", "--json").json["due"]) == 2
    (disclosed,) = open_frozen(study.amend().root).manifests[-1].tries
    assert disclosed.calls == 3 and all(c.startswith("instruction of ") for c in disclosed.cases)


@pytest.mark.cli
def test_a_draft_goes_through_the_real_cli_before_any_freeze(tmp_path):
    study = mined(tmp_path, ("Start", ADD), ("Swap the sign in add", MENDED | TEST_ADD))
    with study.live(lambda seen: REQUEST if "+    return a + b" in seen.prompt else "Ready."):
        study("tasks", "draft", "--run", "--max-calls", 0, expect=None)
        assert instruction(study, "swap") == "Swap the sign in add\n"
        assert "Rewrote 1 instruction" in study("tasks", "draft", "--run").out
    assert instruction(study, "swap") == f"{REQUEST}\n"


def test_a_draft_bills_no_api_unasked(tmp_path):
    study = mined(tmp_path, ("Start", ADD), ("Swap the sign in add", MENDED | TEST_ADD))
    keys = (
        'client = "openai-api"\nmodel = "m"\nbase_url = "http://127.0.0.1:9"\napi_key_env = "KEY"'
    )
    study.configure(f'providers = ["{CLAUDE}"]', f"[provider.paid]\n{keys}")
    said = study("tasks", "draft", "--run", "--provider", "paid", expect=3).err
    assert "add --allow-api" in said and not (study / "tries").exists()
