"""Whatever study code does, the harness and the other attempts are unharmed."""

import asyncio
import os
import signal
import subprocess
import sys
import textwrap

import pytest

import harness
from harness.study import worker

from processes import running
from standin import answers, stand_in
from studies import CLAUDE, wait_for

pytestmark = pytest.mark.slow

HEAD = """
import os, pathlib, subprocess, sys, time
import harness

GATE = pathlib.Path({gate!r})

def hang():
    child = subprocess.Popen(["sleep", "600"])
    (GATE / "pids.new").write_text(f"{{os.getpid()}} {{child.pid}}")
    (GATE / "pids.new").rename(GATE / "pids")
    __import__("re").match("(a+)+$", "a" * 99 + "b")  # no signal handler or thread can stop this
"""
CHECK = """
@harness.check
def own(answer):
    if answer.text != "I cannot say.":  # which the freeze tries it with
{body}
    return True
"""
DIALOGUE = """
@harness.scripted_model
def model(seen):
    wants_tool = seen.tools and seen.messages[-1].role == "user"
    return harness.ToolCall("look") if wants_tool else "Done."
"""
TOOL = '''
@harness.tool
def look(scene: harness.Scene) -> str:
    """Look around."""
    return hang() if scene.case["id"] == "c1" else "Nothing."
'''
COUNTERPART = """
@harness.counterpart
def other(scene, reply):
    return hang() if scene.case["id"] == "c1" else harness.End("over")
"""
SETUP = """
@harness.setup
def prepare(scene):
    if (GATE / "armed").exists():
        hang()
"""


def with_code(study, *parts):
    head = HEAD.format(gate=str(study.root.parent))
    return study.write("study.py", head + "".join(map(textwrap.dedent, parts)))


def with_check(study, body):
    return with_code(study, CHECK.format(body=textwrap.indent(textwrap.dedent(body), " " * 8)))


def as_dialogue(study, hook):
    study.write("cases.csv", "id,country,expected\nc1,A,Done\nc2,B,Done\n")
    study.configure(f'providers = ["{CLAUDE}"]', "[dialogue]").env["PATH"] = "/usr/bin:/bin"
    return with_code(study, DIALOGUE, hook)


def limit(study, seconds):
    return study.edit("study.toml", "seconds = 240", f"seconds = {seconds}")


def hung(study):
    """The worker and its child, once they hang."""
    wait_for((study.root.parent / "pids").exists)
    return (study.root.parent / "pids").read_text().split()


def test_slow_checks_run_beside_calls_and_each_other_and_are_no_part_of_their_time(study):
    cli = stand_in(study, cases=5)
    # After the first, no check ends until all four are running: twice as many as --jobs.
    body = """
        (GATE / ("in-" + answer.case["id"])).touch()
        while 1 < len(list(GATE.glob("in-*"))) < 5:
            time.sleep(0.01)
        time.sleep(1.5)
    """
    limit(with_check(study, body), 30).freeze().sweep("--jobs", 2)
    receipts = study.receipts()
    assert [each["checks"]["own"]["passed"] for each in receipts] == [True] * 5
    assert max(each["timings"]["elapsed_ms"] for each in receipts) < 1500
    assert len(cli.prompts) == 5


def test_a_check_does_not_shield_another_call_from_its_limit(study):
    stand_in(study, f'[ "$n" -eq 3 ] && sleep 3.5\n{answers()}', cases=3)
    limit(with_check(study, "time.sleep(1.5)"), 3).freeze().sweep("--jobs", 2, expect=1)
    assert sorted(each["status"] for each in study.receipts()) == ["accepted"] * 2 + ["timeout"]


@pytest.mark.parametrize(("hook", "named"), [(TOOL, "tool look"), (COUNTERPART, "counterpart")])
@pytest.mark.parametrize("cli", [False, pytest.param(True, marks=pytest.mark.cli)])
def test_a_hook_that_never_returns_loses_only_its_own_attempt(study, hook, named, cli):
    study = as_dialogue(limit(study, 8 if cli else 2), hook).configure("preflight = false")
    study.write("cases.csv", "id,country,expected\nc0,A,Done\nc1,A,Done\nc2,B,Done\n")
    study.configure('controls = ["c0"]').stage(cli).sweep("--jobs", 2, expect=1)
    lost = study.read("receipt", trial="c1")
    assert lost["status"] == "harness-error"
    assert f"the {named} did not finish within" in lost["reasons"][-1]["detail"]
    assert study.read("receipt", trial="c2")["status"] == "accepted"
    pids = hung(study)
    wait_for(lambda: not any(map(running, pids)))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("hook", [TOOL, COUNTERPART, SETUP])
def test_a_signal_ends_a_hook_that_never_returns(study, hook, number):
    as_dialogue(study, hook).stage()
    (study.root.parent / "armed").touch()
    runner = study.start(*study.run_arguments(case="c1"))
    pids = hung(study)
    runner.send_signal(number)
    assert runner.wait(30) == (-number if number == signal.SIGKILL else 130)
    wait_for(lambda: not any(map(running, pids)))
    assert len(study.attempts()) == (hook is not SETUP)
    study("--report")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_an_answer_outlives_a_harness_that_is_ended_during_its_check(study, number):
    cli = stand_in(study)
    with_check(study, 'if not (GATE / "pids").exists():\n    hang()').freeze()
    runner = study.start(*study.run_arguments())
    pids = hung(study)
    runner.send_signal(number)
    runner.wait(30)
    wait_for(lambda: not any(map(running, pids)))
    assert study("--json").json["attempts"] == {"interrupted": 1}
    assert "harness regrade" in study("--json").json["next"]
    study("--report")

    assert study("regrade", "--json").json["graded_later"] == 1
    receipt = study.read("receipt", attempt=2)
    assert (receipt["status"], receipt["model"]) == ("accepted", "model-1")
    assert (receipt["flags"], receipt["checks"]["own"]) == (["graded-later"], {"passed": True})
    assert (study.read("answer", attempt=2), len(cli.prompts)) == ({"text": "Ottawa"}, 1)
    study("--report", "--supersede")
    study("--check-report")


@pytest.mark.parametrize("fault", ["1 / 0", "os._exit(0)", "raise KeyboardInterrupt"])
def test_an_answer_whose_check_failed_is_graded_later_with_no_new_call(study, fault):
    cli = stand_in(study, cases=1)
    with_check(study, fault).freeze().sweep(expect=1)
    assert study.read("receipt", trial="c1")["status"] == "harness-error"
    assert "still cannot be graded" in study.sweep("--retry", "harness-error", expect=3).text
    assert "still cannot be graded" in study("regrade", expect=3).err
    assert len(study.attempts()) == 1

    study.edit("study.py", fault, "pass").amend().sweep("--retry", "harness-error")
    first, second = (study.read("receipt", trial="c1", attempt=n) for n in (1, 2))
    assert (second["status"], second["flags"]) == ("accepted", ["amended-check", "graded-later"])
    assert (second["timings"], len(cli.prompts)) == (first["timings"], 1)
    spent = study("--report", "--json").json["calls"][CLAUDE]["usage"]["seconds"]["total"]
    assert spent == first["timings"]["elapsed_ms"] / 1000


def test_a_graded_attempt_holds_its_answer_once(study):
    study.stage().run()
    assert sorted(study.read("receipt")["files"]) == ["answer.json", "started.json"]
    study()


def test_a_change_of_folder_stays_in_the_worker(study, tmp_path):
    stand_in(study, cases=2)
    with_check(study, "os.chdir('/')")
    study.write(
        "study.py", f"import os; os.chdir({str(tmp_path)!r})\n" + (study / "study.py").read_text()
    )

    def command(*arguments):
        full = [sys.executable, "-m", "harness", *arguments]
        return subprocess.check_output(full, cwd=study.root, env=study.env, text=True)

    study.digest = command("freeze").strip()
    command(*study.sweep_arguments())
    assert [each["status"] for each in study.receipts()] == ["accepted"] * 2


def test_whatever_study_code_prints_goes_to_standard_error(study, tmp_path):
    noise = """
        import pprint
        pprint.pprint("one"), sys.stdout.write("two\\n"), os.system("echo three")
        @harness.scripted_model
        def model(seen):
            os.write(1, b"four")
            return "Ottawa"
    """
    frozen = with_code(study, noise)("freeze")
    assert len(frozen.out) == 65
    assert "'one'\ntwo\nthree\n" in frozen.err
    rehearsed = study("rehearse", "--no-cli", "--out", tmp_path / "out", "--json")
    assert rehearsed.json["mode"] == "rehearsal"
    assert "four" in rehearsed.err


@pytest.mark.parametrize(
    ("hook", "body"),
    [
        ("cases\ndef drawn():", "return [{'id': 'x', 'country': R.random(), 'expected': 'y'}]"),
        ("variables\ndef drawn(arm, given):", "return {'luck': R.random()}"),
    ],
)
def test_the_freeze_names_a_hook_that_gives_another_result_each_time(study, hook, body):
    with_code(study, f"import random\nR = random.Random()\n@harness.{hook}\n    {body}\n")
    assert "function drawn gave different results" in study("freeze", expect=2).err
    assert not (study / "frozen").exists()
    study.edit("study.py", "Random()", "Random(1)").freeze()


def test_a_hook_of_the_freeze_has_a_time_limit(study):
    study.env["PATH"] = "/usr/bin:/bin"
    with_code(limit(study, 1), "@harness.cases\ndef endless():\n    hang()\n")
    assert "function endless did not finish within 1 seconds" in study("freeze", expect=2).err


@pytest.mark.parametrize(
    "check", ["", '[[checks]]\nname = "words"\nkind = "regex"\nvalue = "^([a-z]+ ?)+$"']
)
def test_a_check_has_its_limit_in_a_notebook_too(study, check):
    reply = '@harness.scripted_model\ndef model(seen):\n    return "Ottawa " * 30 + "!"\n'
    with_code(study, reply, "" if check else CHECK.format(body="        hang()"))
    limit(study, 1).configure("", check).stage()

    async def cell():
        return harness.Study(study.root).run(study.digest, provider=CLAUDE, case="canada")

    assert asyncio.run(cell()).status == "harness-error"
    assert "did not finish within 1 seconds" in study.read("receipt")["reasons"][0]["detail"]


def test_ctrl_c_in_a_notebook_ends_the_sweep(study):
    stand_in(study)
    with_check(study, "hang()").freeze()
    program = f"""
        import asyncio, harness
        async def cell():
            harness.Study({str(study.root)!r}).sweep({study.digest!r})
        asyncio.new_event_loop().run_until_complete(cell())
    """
    command = [sys.executable, "-c", textwrap.dedent(program)]
    with subprocess.Popen(command, env=study.env, stderr=subprocess.PIPE) as notebook:
        pids = hung(study)
        os.kill(notebook.pid, signal.SIGINT)
        assert b"KeyboardInterrupt" in notebook.communicate(timeout=30)[1]
    wait_for(lambda: not any(map(running, pids)))
    assert [each["status"] for each in study.receipts()] == ["interrupted"]


def test_a_study_with_no_python_starts_no_worker(study, monkeypatch):
    monkeypatch.setattr(worker, "_Process", lambda: pytest.fail("a worker was started"))
    stand_in(study)
    (study / "study.py").unlink()
    pattern = '[[checks]]\nname = "city"\nkind = "regex"\nvalue = "^Ott"'
    study.configure("", pattern).freeze().sweep()
    assert {each["checks"]["city"]["passed"] for each in study.receipts()} == {True}
    study("regrade")
