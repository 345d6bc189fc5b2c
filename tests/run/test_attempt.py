"""One attempt's life: claimed once, recorded whatever happens, and never replaced."""

import signal
import stat

import pytest

from harness.drivers.claude import synthetic as s
from harness.drivers.streams.synthetic import encode

from standin import HELD, answers, prints, stand_in
from studies import CLAUDE, wait_for


@pytest.mark.slow
def test_without_run_nothing_is_called_and_an_attempt_is_made_once(study):
    cli = stand_in(study)
    verify = study.freeze().run_arguments()[1:]
    assert "only --run makes one" in study(*verify, expect=2).err
    assert "Ottawa" in study.run().out
    assert "correct passed" in study(*verify).out
    assert "never replaced" in study.run(expect=3).err
    assert "the next attempt is attempt-02" in study.run(attempt=3, expect=3).err
    assert len(cli.prompts) == 1
    assert study.read("receipt")["client"]["preflight"] is None


@pytest.mark.slow
def test_a_later_attempt_is_listed_but_never_the_result(study):
    cli = stand_in(study, answers("Toronto"))
    study.edit("study.toml", "[limits]", "[limits]\nmax_attempts = 2").freeze().run()
    cli.install(answers("Ottawa"))
    assert "result is attempt-01" in study.run(attempt=2).out
    assert "max_attempts" in study.run(attempt=3, expect=3).err
    study("--report")
    rows = [(row["is_result"], row["checks"]["correct"]) for row in study.results()["attempts"]]
    assert rows == [(True, False), (False, True)]


@pytest.mark.slow
def test_a_trial_must_be_named_in_full(study):
    study.configure("repeats = 2", "[arms.old]\n[arms.new]").stage()
    assert "add --arm" in study.run(expect=2).err
    assert "did you mean 'canada'?" in study.run(case="canda", expect=2).err
    study.run(CLAUDE, "canada", "--arm", "new", "--repeat", "2")
    assert study.attempts() == [f"{CLAUDE}/canada+new+r2/attempt-01"]


@pytest.mark.slow
def test_simultaneous_runs_of_one_attempt_make_one_call(study):
    cli = stand_in(study)
    study.freeze()
    runners = [study.start(*study.run_arguments()) for _ in range(3)]
    assert sorted(runner.wait() for runner in runners) == [0, 3, 3]
    assert len(cli.prompts) == 1


@pytest.mark.slow
def test_while_a_call_runs_nobody_reports_amends_or_redoes_it(study):
    cli = stand_in(study, f"{HELD}\n{answers()}")
    runner = study.start(*study.freeze().run_arguments())
    wait_for(lambda: cli.prompts)
    assert study.read("started")["manifest_sha256"] == study.digest
    study("--report", expect=3)
    study("amend", "--why", "to try", expect=3)
    study.run(attempt=2, expect=3)
    assert "1 running" in study.sweep("--case", "canada", "--retry", "interrupted").out
    assert study("--json").json["attempts"] == {"running": 1}
    cli.release()
    assert (runner.wait(), len(cli.prompts)) == (0, 1)


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_an_interrupted_attempt_and_no_cli(study, number):
    cli = stand_in(study, f"trap '' TERM\n{HELD}")
    runner = study.start(*study.freeze().run_arguments())
    wait_for(lambda: cli.prompts)
    runner.send_signal(number)
    assert runner.wait() == (-number if number == signal.SIGKILL else 130)
    wait_for(lambda: not cli.running)
    study("--report")
    (row,) = study.results()["attempts"]
    assert row["status"] == "interrupted"
    assert (row["receipt_sha256"] is None) is (number == signal.SIGKILL)
    study("--check-report")


@pytest.mark.slow
def test_a_rejected_stream_keeps_no_answer_and_its_raw_form_stays_private(study, tmp_path):
    stand_in(study, answers("Ottawa", "model-1", s.event("brand_new")))
    assert (
        "outside the study"
        in study.freeze().run(CLAUDE, "canada", "--keep-raw", study / "raw", expect=2).err
    )
    study.run(CLAUDE, "canada", "--keep-raw", tmp_path / "raw", expect=1)
    receipt = study.read("receipt")
    assert (receipt["status"], receipt["tools"]) == ("unrecognised-event", None)
    assert list(receipt["files"]) == ["started.json"]
    raw = tmp_path / f"raw/{CLAUDE}/canada/attempt-01/stdout.jsonl"
    assert [stat.S_IMODE(p.stat().st_mode) for p in (tmp_path / "raw", raw)] == [0o700, 0o600]
    assert "brand_new" in study("recognise", "--provider", CLAUDE, raw, expect=1).out


def test_recognise_takes_an_exit_code_and_a_formatter(study):
    formatted = s.tool_call("StructuredOutput", {"n": 1})
    end = s.result(stop_reason="tool_use", structured_output={"n": 1})
    study.write("saved", encode(s.init(tools=["StructuredOutput"]), *formatted, end))
    command = ("recognise", "--provider", CLAUDE, study / "saved", "--json")
    assert study(*command).json["text"] == '{"n":1}'
    assert study(*command, "--exit-code", 1, expect=1).json["status"] == "provider-error"


@pytest.mark.slow
def test_the_studys_timeout_ends_a_call(study):
    cli = stand_in(study, f"{prints(s.init(), s.says())}\n{HELD}")
    study.edit("study.toml", "= 240", "= 0.2").freeze().run(expect=1)
    assert study.read("receipt")["status"] == "timeout"
    assert not cli.running


@pytest.mark.slow
def test_an_answer_cannot_drive_the_terminal(study):
    study.script(r'return "\x1b[2J\x9b1m [bold]x[/bold] \u202e \ud800\nstatus"').stage()
    for shown in (study.run().out, study("show", f"{CLAUDE}/canada").out):
        assert r"  | \x1b[2J\x9b1m [bold]x[/bold] \u202e \ud800" + "\n  | status" in shown
        assert "REHEARSAL" in shown
    assert study.read("answer")["text"].startswith("\x1b[2J")
