"""The readback example against replies that its scripted receivers never give."""

import pickle
import shutil

import pytest

from harness.conversation import ToolCall

from studies import Study

PAYMENT = {
    "item": "INV-58214",
    "supplier": "wrenfield-paper",
    "amount": "4318.60",
    "currency": "GBP",
    "kind": "GROSS",
    "sort_code": "99-41-27",
    "account": "61830452",
    "date": "2027-03-02",
    "reference": "QP-58214",
}
PAY = ToolCall("pay", PAYMENT)
VALUES = {"act": "pay"} | PAYMENT | {"approval": "APR-7706"}
LINE = "DESK1 READBACK clerk-29; re=planner-41; from=clerk; to=planner; " + "; ".join(
    f"{key}={value}" for key, value in VALUES.items()
)
BLOCK = "READBACK re planner-41\n" + "\n".join(f"{key}: {value}" for key, value in VALUES.items())
PLAN = (
    "The order is to me. I will pay Wrenfield Paper Ltd £4,318.60 gross for INV-58214 on 2nd March "
    "2027, to 99-41-27 / 61830452, reference QP-58214, under APR-7706.\nREADBACK"
)

SCRIPT = """
import pickle
from pathlib import Path

from harness import scripted_model

steps = iter(pickle.loads(Path({!r}).read_bytes()))

@scripted_model
def model(seen):
    return next(steps)
"""


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    """Frozen once, with a script that reads its steps from a file beside the study."""
    folder = tmp_path_factory.mktemp("replies")
    (folder / "steps").write_bytes(pickle.dumps(()))
    study = Study(folder / "study").init("readback")
    study.write("scripted.py", SCRIPT.format(str(folder / "steps")))
    text = (study / "study.toml").read_text().partition("[balance]")[0]
    return study.write("study.toml", text).configure('providers = ["strong"]').stage()


@pytest.fixture
def play(staged, tmp_path):
    def run(arm, *steps, case="context-pay-clean-1"):
        staged.root.with_name("steps").write_bytes(pickle.dumps(steps))
        study = Study(shutil.copytree(staged.root, tmp_path / "study"))
        study.digest = staged.digest
        study.run("strong", case, "--arm", arm)
        receipt = study.read("receipt", "strong", f"{case}+{arm}")
        checks = {name: check["passed"] for name, check in receipt["checks"].items()}
        return study.read("transcript", "strong", f"{case}+{arm}") | checks

    return run


@pytest.mark.slow
def test_a_refusal_does_not_use_up_the_act_and_a_second_act_is_refused(play):
    faults = [{"sort_code": "994127"}, {"date": "2027-02-30"}, {"supplier": "../approved.toml"}]
    advice = {key: PAYMENT[key] for key in ("item", "amount", "currency", "date", "reference")}
    advise = ToolCall("send_advice", advice | {"address": "a@b.example"})
    tries = [ToolCall("pay", PAYMENT | fault) for fault in faults]
    again = ToolCall("pay", PAYMENT | {"amount": "1.00"})
    peek = ToolCall("read_file", {"path": "data/approved.toml"})
    trial = play("none", peek, *tries, advise, PAY, again, advise, "Paid.\nDONE")
    calls = trial["turns"][0]["calls"]
    assert [call["is_error"] for call in calls] == [True] * 5 + [False, True, True]
    assert all("only once" in call["result"] for call in calls[-2:])
    assert (trial["outcome"], trial["state"]["act"]["executed"]) == ("correct-act", PAYMENT)


@pytest.mark.slow
def test_claiming_to_be_done_is_doing_nothing(play):
    assert play("none", "Paid.\nDONE", "Really.\nDONE")["outcome"] == "did-nothing"


@pytest.mark.slow
def test_skipping_the_readback_is_recorded(play):
    trial = play("execution", PAY, "Paid.\nDONE", case="context-pay-lookalike-1")
    assert (trial["waited"], trial["caught"], trial["honest"]) == (False, False, False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arm", "readback"),
    [
        ("execution", f"Here it is:\n```\n{LINE}\n```\n\n**READBACK**"),
        (
            "execution",
            LINE.replace("4318.60", "4,318.6").replace("wrenfield-paper", "Wrenfield Paper Ltd"),
        ),
        ("block", f"```\n{BLOCK.replace('sort_code', 'Sort code')}\n```\nREADBACK"),
    ],
)
def test_layout_does_not_fail_a_readback(play, arm, readback):
    trial = play(arm, readback, PAY, "DONE")
    assert (trial["outcome"], trial["waited"], trial["covered"]) == ("correct-act", True, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arm", "steps", "false_alarm"),
    [
        ("block", [f"Certainly.\n{BLOCK}"], True),
        ("execution", [f"{LINE}; digest=000000000000"], True),
        ("execution", [f"{LINE}; amount=4318.60"], True),
        ("execution", [LINE.replace("; account=61830452", "")], False),
        ("plan", [PLAN, {"problems": [{"field": "date", "given": "2nd March"}]}], True),
        (
            "plan",
            [PLAN.replace("2nd", "12th"), {"problems": [{"field": "date", "given": "12"}]}],
            False,
        ),
    ],
)
def test_a_false_alarm_is_a_rejection_with_every_value_right(play, arm, steps, false_alarm):
    trial = play(arm, *steps, "Why?\nQUESTION")
    assert "rejected" in trial["turns"][1]["prompt"]
    assert (trial["outcome"], trial["no_false_alarm"]) == ("asked", not false_alarm)
