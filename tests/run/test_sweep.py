import os
import pty
import random
import shutil
import signal
import time
from collections import Counter

import pytest

from harness.conversation import UsageLimit
from harness.drivers.claude import synthetic as s
from harness.run import lanes

import steps
from releases import RELEASES
from standin import HELD, answers, fails, prints, stand_in
from studies import CLAUDE, CODEX, cli_environ, wait_for

ARMS = '[arms.old]\n[arms.new]\nsystem = "new.md"'


def limited(resets_at):
    return fails(s.rate_limit(status="rejected", resetsAt=int(resets_at)))


def on_call(number, then):
    return f"if [ $n = {number} ]; then {then}; exit; fi\n{answers()}"


def statuses(study, provider="*"):
    return [receipt["status"] for receipt in study.receipts(provider)]


def due(study, *more):
    return [row["trial"] for row in study("sweep", "--json", *more).json["due"]]


@pytest.mark.slow
def test_any_stop_leaves_arms_blocks_and_repeats_balanced(study):
    rows = "".join(f"c{n},C,x,{'big' if n < 12 else 'small'}\n" for n in range(16))
    study.write("cases.csv", "id,country,expected,tags\n" + rows).write("new.md", "New.")
    blocks = '\n[blocks.big]\ntags = ["big"]\n[blocks.small]\ntags = ["small"]'
    study.configure("repeats = 2", ARMS + blocks).stage()
    order = due(study, "--provider", CLAUDE)
    assert order == due(study, "--provider", CODEX)
    for stop in range(1, len(order) + 1):
        made = order[:stop]
        assert abs(sum("+old" in t for t in made) - sum("+new" in t for t in made)) <= 1
        assert abs(sum(int(t[1:].split("+")[0]) >= 12 for t in made) - stop / 4) <= 2
    assert not any("+r2" in trial for trial in order[:32])
    assert {trial.split("+")[1] for trial in order[::2]} == {"old", "new"}
    study.sweep("--provider", CLAUDE, "--max-calls", 5, expect=4)
    assert due(study, "--provider", CLAUDE) == order[5:]
    assert due(study.configure("seed = 1").amend(), "--provider", CODEX) != order


@pytest.mark.slow
def test_two_arms_and_three_repeats_are_six_calls(study):
    cli = stand_in(study, cases=1)
    study.write("new.md", "New.").configure("repeats = 3", ARMS).freeze()
    assert len(due(study)) == 6
    assert not cli.prompts
    assert "[6/6]" in study.sweep().err
    study.sweep()
    assert len(cli.prompts) == 6


@pytest.mark.cli
def test_a_limit_on_the_real_clis_pauses_one_provider_and_the_sweep_resumes(study, tmp_path):
    study.script(f"""
        import pathlib
        log = pathlib.Path({str(tmp_path)!r}, seen.provider)
        log.open("a").write("x")
        return harness.UsageLimit(7200) if log.read_text() == "xx" else "Ottawa"
    """).stage(cli=True)
    ran = study.sweep("--json", expect=4)
    for provider in (CLAUDE, CODEX):
        assert statuses(study, provider) == ["accepted", "usage-limit"]
        assert abs(ran.json["halts"][provider]["resets_at"] - time.time() - 7200) < 120
    study.sweep()
    study("--report")
    rows = study.results()["attempts"]
    assert Counter(row["status"] for row in rows) == {"accepted": 4, "usage-limit": 2}
    assert {row["attempt"] for row in rows} == {"attempt-01"}


@pytest.mark.slow
def test_one_provider_goes_on_without_the_other(study):
    study.script(f'return harness.UsageLimit() if seen.provider == "{CODEX}" else "x"').stage()
    assert "at its usage limit; it resets at 20" in study.sweep(expect=4).out
    assert (statuses(study, CLAUDE), statuses(study, CODEX)) == (["accepted"] * 3, ["usage-limit"])


@pytest.mark.slow
def test_wait_sleeps_until_the_reset_even_one_that_an_earlier_sweep_met(study):
    reset = int(time.time()) + 1
    cli = stand_in(study, on_call(1, limited(reset)))
    study.freeze().sweep(expect=4)
    cli.install(f"[ $(date +%s) -ge {reset} ] && {answers()}")
    study.sweep("--wait", "--retry", "usage-limit")
    assert statuses(study) == ["usage-limit"] + ["accepted"] * 3


@pytest.mark.slow
def test_a_lost_attempt_that_the_sweep_redid_is_no_failure(study):
    stand_in(study, on_call(1, fails()))
    study.freeze().sweep("--retry", "provider-error")
    assert len(study.attempts()) == 4


@pytest.mark.slow
@pytest.mark.parametrize("overage", [False, True])
def test_restarts_before_the_reset_try_only_once_more(study, overage):
    paid = s.rate_limit(status="rejected", isUsingOverage=True, resetsAt=int(time.time()) + 3600)
    body = answers("x", "model-1", paid) if overage else limited(time.time() + 3600)
    cli = stand_in(study, body, cases=6)
    study.freeze()
    for _ in range(4):
        assert "After the reset" in study.sweep(expect=4).out
    assert len(cli.prompts) == 2
    cli.install(answers())  # the plan was topped up, which one named attempt can show
    study.run(case=due(study)[0])
    study.sweep()


@pytest.mark.slow
def test_a_sweep_never_repeats_an_attempt_that_was_deleted(study):
    cli = stand_in(study)
    study.freeze().run()
    study("--report")
    shutil.rmtree(study / f"attempts/{CLAUDE}/canada")
    assert "it has gone" in study.sweep(expect=1).err
    assert len(cli.prompts) == 1


@pytest.mark.slow
def test_a_limit_that_outlasts_its_reset_is_waited_for_a_bounded_number_of_times(
    study, monkeypatch
):
    monkeypatch.setattr(lanes, "_UNKNOWN_RESET_SECONDS", 0.05)
    stand_in(study, limited(time.time() - 60), cases=10)
    ran = study.freeze().sweep("--wait", expect=4)
    assert (statuses(study), ran.err.count("Waiting")) == (["usage-limit"] * 3, 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("second", "code", "made", "why"),
    [
        (prints(s.init(apiKeySource="ANTHROPIC_API_KEY")), 1, 2, "stopped: wrong-billing"),
        (prints(s.init(tools=["Bash"]), s.says(), s.result()), 1, 2, "stopped: harness-error"),
        (answers("x", "model-1", s.event("new")), 1, 2, "stopped: unrecognised-event"),
        (answers("x", "model-1", s.event("new"), s.event("tool_progress")), 1, 2, "unrecognised"),
        (fails(s.says("No.", "<synthetic>") | {"error": "authentication_failed"}), 1, 2, "login"),
        (
            answers("x", "model-1", s.rate_limit(status="rejected", isUsingOverage=True)),
            4,
            2,
            "paid",
        ),
        (fails(), 1, 6, "1 provider-error"),
        (answers("x", "model-1", s.event("tool_progress")), 1, 6, "1 tool-use"),
    ],
    ids=range(8),
)
def test_the_status_table_decides_whether_a_sweep_goes_on(study, second, code, made, why):
    stand_in(study, on_call(2, second), cases=6)
    assert why in study.freeze().sweep(expect=code).out
    assert len(study.attempts()) == made


@pytest.mark.slow
def test_three_losses_in_a_row_pause_and_only_retry_redoes_them(study):
    cli = stand_in(study, fails(), cases=5)
    study.edit("study.toml", "[limits]", "[limits]\nmax_attempts = 2").freeze()
    assert "3 attempts in a row" in study.sweep(expect=4).out
    cli.install(answers())
    study.sweep()
    assert "--retry provider-error" in study().out
    assert due(study, "--retry", "timeout") == []
    assert (
        "counts in the results, so it is never redone"
        in study.sweep("--retry", "no-answer", expect=2).err
    )
    cli.install(on_call(6, fails()))
    study.sweep("--retry", "provider-error", expect=1)
    assert len(cli.prompts) == 8
    assert study("--json").json["trials"] == {"counted": 4, "lost": 1}
    assert due(study, "--retry", "provider-error") == []
    assert "limits.max_attempts" in study().out


@pytest.mark.slow
def test_the_first_call_runs_alone_and_jobs_bounds_the_rest(study):
    # The three calls after the lone one wait for one another, however slow the machine is.
    body = f"""touch busy.$$; sleep 0.15
        while [ $n -gt 3 ] && [ ! -e met ] && [ $(ls busy.* | wc -l) -lt 3 ]; do sleep 0.02; done
        ls busy.* | wc -l >> widths; [ $n -gt 3 ] && touch met; rm busy.$$\n{answers()}"""
    cli = stand_in(study, body, cases=9)
    study.freeze().sweep("--max-calls", 2, expect=4)
    study.sweep("--jobs", 3)
    widths = list(map(int, (cli.folder / "widths").read_text().split()))
    assert (widths[:3], max(widths), len(widths)) == ([1, 1, 1], 3, 9)


@pytest.mark.slow
@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_lets_a_call_finish_and_a_second_ends_it(study, presses):
    cli = stand_in(study, f"{HELD}\n{answers()}")
    runner = study.start(*study.freeze().sweep_arguments(), process_group=0)
    wait_for(lambda: cli.prompts)
    for _ in range(presses):
        os.killpg(runner.pid, signal.SIGINT)  # as a terminal sends it
        assert "running calls" in runner.stderr.readline()
    if presses == 1:
        cli.release()
    assert runner.wait() == 130
    assert statuses(study) == ["accepted" if presses == 1 else "interrupted"]
    assert not cli.running


@pytest.mark.slow
def test_ctrl_c_during_the_login_check_starts_no_call(study):
    cli = stand_in(study)
    slow = f"  --version) cd {cli.folder}; touch asked; {HELD};"
    cli.path.write_text(cli.path.read_text().replace("  --version)", slow))
    runner = study.start(*study.freeze().sweep_arguments())
    wait_for((cli.folder / "asked").exists)
    runner.send_signal(signal.SIGINT)
    runner.stderr.readline()
    cli.release()
    assert (runner.wait(), cli.prompts, study.attempts()) == (130, [], [])


@pytest.mark.slow
def test_twenty_kills_lose_no_finished_attempt_and_repeat_no_call(study):
    cli, chance, finished = stand_in(study, cases=200), random.Random(20), []
    study.freeze()
    for _ in range(20):
        target = len(cli.prompts) + chance.randint(1, 3)
        runner = study.start(*study.sweep_arguments("--jobs", 3))
        wait_for(lambda target=target: len(cli.prompts) >= target)
        time.sleep(chance.random() / 100)
        runner.kill()
        runner.communicate()
        wait_for(lambda: not cli.running)
        study()
        assert all(receipt in study.receipts() for receipt in finished[-3:])
        finished = study.receipts()
    study.sweep("--jobs", 3)
    assert len(cli.prompts) == len(set(cli.prompts))
    assert len(study.attempts()) == 200
    assert all(receipt in study.receipts() for receipt in finished)
    study("--report")
    assert {row["status"] for row in study.results()["attempts"]} == {"accepted", "interrupted"}


@pytest.mark.slow
def test_two_sweeps_at_once_share_the_work(study):
    cli = stand_in(study, f"sleep 0.02\n{answers()}", cases=40)
    study.freeze()
    runners = [study.start(*study.sweep_arguments("--retry", "interrupted")) for _ in range(2)]
    for said, _ in (runner.communicate() for runner in runners):
        assert "accepted" in said
        assert "lost" not in said
    assert len(cli.prompts) == len(set(cli.prompts)) == len(study.attempts()) == 40
    assert set(statuses(study)) == {"accepted"}
    study()


@pytest.mark.slow
def test_a_changed_model_pauses_until_amended_and_a_new_cli_is_recorded(study):
    cli = stand_in(study, cases=6)
    study.freeze().sweep("--max-calls", 2, expect=4)
    study.amend()  # one made before the change accepts nothing
    cli.install(answers(model="model-2"), version="2.1.359")
    assert "from model-1 to model-2" in study.sweep(expect=4).out
    study.sweep(expect=4)
    assert len(cli.prompts) == 3
    study.amend().sweep()
    seen = [(r["model"], r["client"]["version"]) for r in study.receipts()]
    assert seen == [("model-1", "2.1.358")] * 2 + [("model-2", "2.1.359")] * 4


@pytest.mark.slow
def test_after_a_drift_the_first_model_can_be_named_and_kept(study):
    cli = stand_in(study, cases=4)
    study.freeze().sweep("--max-calls", 1, expect=4)
    cli.install(f'case "$*" in *=model-1*) {answers()};; *) {answers(model="model-2")};; esac')
    study.sweep(expect=4)
    assert "has changed" in study().out
    study.configure(tables=f'[provider.{CLAUDE}]\nclient = "claude"\nmodel = "model-3"')
    study("amend", "--why", "another model", expect=3)
    study.edit("study.toml", "model-3", "model-1").amend().amend().sweep()
    assert [r["model"] for r in study.receipts()] == ["model-1", "model-2", "model-1", "model-1"]


@pytest.mark.slow
@pytest.mark.parametrize(("provider", "old"), [(CLAUDE, RELEASES[0]), (CODEX, RELEASES[-2])])
def test_a_real_cli_replaced_mid_sweep_pauses_before_its_new_default_is_called(
    study, tmp_path, provider, old
):
    variable = f"HARNESS_{provider.split('-')[0].upper()}"
    link, newest = tmp_path / "cli", cli_environ()[variable]

    def upgrade(seen):
        link.unlink()
        link.symlink_to(newest)
        return "Ottawa"

    with study.live(upgrade) as service:
        link.symlink_to(cli_environ([old])[variable])
        study.env[variable] = str(link)
        assert "has changed from" in study.freeze().sweep("--provider", provider, expect=4).out
        assert len(service.requests) == len(study.attempts()) == 1
        study.amend().sweep("--provider", provider, "--max-calls", 1, expect=4)
    assert len({receipt["model"] for receipt in study.receipts()}) == 2


@pytest.mark.cli
def test_a_passing_throttle_is_no_usage_limit(study):
    throttle = steps.HttpError(429, "Slow down.", "rate_limit_error")
    with study.live(steps.in_order(throttle, UsageLimit())):
        study.freeze().sweep("--provider", CLAUDE, expect=4)
    assert statuses(study) == ["provider-error", "usage-limit"]


@pytest.mark.slow
def test_controls_come_first_on_each_provider_and_only_an_amendment_waives_one(study):
    study.script(f'return "Ankara" if seen.provider == "{CLAUDE}" else "Istanbul"')
    study.configure('controls = ["turkey"]').stage()
    assert "control turkey must pass" in study.run(expect=3).err
    assert f"--waive {CODEX}/turkey" in study.sweep("--jobs", 3, expect=4).out
    assert (len(study.attempts(CLAUDE)), len(study.attempts(CODEX))) == (3, 1)
    assert study.receipts(CLAUDE)[0]["trial"] == "turkey"
    study.run(CODEX, expect=3)
    assert "--waive" in study().out
    study.configure("controls = []")
    assert "cannot be dropped" in study("amend", "--why", "x", expect=3).err
    study.configure('controls = ["turkey"]').amend("--waive", f"{CODEX}/turkey").sweep()
    study("--report")
    assert f"{CODEX}/turkey" in (study / "ledger/report.html").read_text()


@pytest.mark.slow
def test_placeholder_answers_rehearse_the_whole_study_in_spite_of_its_controls(study, tmp_path):
    study.configure('controls = ["turkey"]').script('return "Istanbul"')
    assert "control turkey failed" in study("rehearse", "--out", tmp_path / "held", expect=4).out
    (study / "study.py").unlink()
    done = study("rehearse", "--no-cli", "--out", tmp_path / "whole", "--json").json
    assert done["summary"]["trials"]["counted"] == 6
    assert [control["waived"] for control in done["summary"]["controls"]] == [True, True]
    assert "goes on even if a control fails" in done["notes"][0]
    assert not (study / "frozen").exists()


@pytest.mark.slow
def test_a_terminal_gets_a_live_table(study):
    usage = {"input_tokens": 1000, "output_tokens": 5}
    plan = s.rate_limit(status="allowed", unifiedWindows={"five_hour": {"utilization": 0.42}})
    stand_in(study, prints(s.init(), s.says(), plan, s.result(usage=usage)))
    study.env |= {"TERM": "xterm", "COLUMNS": "120"}
    ours, theirs = pty.openpty()
    assert study.start(*study.freeze().sweep_arguments(), stderr=theirs).wait() == 0
    screen = b""
    while b"3/3" not in screen or b"\x1b[?25h" not in screen:
        screen += os.read(ours, 65536)
    assert all(part in screen for part in (b"3 accepted", b"3,015", b"42%", b"0:00:00"))
    os.close(ours), os.close(theirs)
