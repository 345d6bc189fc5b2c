"""A real Dask scheduler and two worker processes, on loopback."""

import shutil
import signal

import pytest
from report.dictated import hypothesis

from harness.run import cluster

from lab import Lab
from standin import HELD, StandIn, answers, stand_in
from studies import Study, bare_environ, wait_for

pytestmark = pytest.mark.slow

CLOCKS = ("seal", "started_at", "timings", "files")


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as made:
        yield made


def untimed(study):
    return {r["trial"]: {k: r[k] for k in r.keys() - CLOCKS} for r in study.receipts()}


def test_a_killed_workers_call_is_never_repeated_and_the_rest_match_a_local_run(
    study, lab, tmp_path
):
    body = f"[ -e doomed ] && {{ {HELD}; }}\n{answers()}"
    here = stand_in(study, body, cases=12)
    local = Study(shutil.copytree(study.freeze().root, tmp_path / "local"))
    local.env, local.digest = study.env, study.digest
    assert local.start(*local.sweep_arguments()).wait() == 0
    sound, doomed = (StandIn(tmp_path / name, body) for name in ("sound", "doomed"))
    for cli in (sound, doomed):  # the same program, which finds its folder by HOME
        shutil.copy(here.path, cli.path)
    (doomed.folder / "doomed").touch()
    study.env = bare_environ(tmp_path)  # the coordinator has neither a CLI nor a login
    assert "has no worker" in study.sweep("--scheduler", lab.address, expect=3).err
    _, victim = lab.workers(sound, doomed)
    runner = study.start(*study.sweep_arguments("--scheduler", lab.address))
    wait_for(lambda: doomed.prompts)
    victim.kill()
    output = runner.communicate(timeout=60)
    assert runner.returncode == 1, output
    wait_for(lambda: not doomed.running)
    assert sorted(sound.prompts + doomed.prompts) == sorted(here.prompts)
    remote, expected = untimed(study), untimed(local)
    (lost,) = (trial for trial in expected if remote[trial] != expected[trial])
    assert remote[lost]["status"] == "interrupted"
    study("--report")

    sound.path.unlink()
    ran = study.sweep("--scheduler", lab.address, "--retry", "interrupted", expect=3)
    assert "not an executable file" in ran.out
    assert len(study.attempts()) == 12


def test_a_stopped_worker_is_given_up_at_the_limit_and_a_lost_scheduler_is_named(
    study, lab, monkeypatch
):
    monkeypatch.setattr(cluster, "_SILENCE_SECONDS", 4)
    cli = stand_in(study, f"[ $n = 1 ] && kill -STOP $PPID; {HELD}", cases=4)
    study.edit("study.toml", "timeout_seconds = 240", "timeout_seconds = 8").freeze()
    (stopped,) = lab.workers(cli)
    assert "every worker has been lost" in study.sweep("--scheduler", lab.address, expect=4).out
    assert [receipt["status"] for receipt in study.receipts()] == ["interrupted"]

    stopped.send_signal(signal.SIGCONT)
    runner = study.start(*study.sweep_arguments("--scheduler", lab.address))
    wait_for(lambda: len(cli.prompts) == 2 or runner.poll(), 60)
    lab.scheduler.kill()
    said = "".join(runner.communicate(timeout=90))
    assert "the scheduler cannot be reached" in said and "Traceback" not in said, said
    assert (runner.returncode, len(cli.prompts)) == (4, 2)
    assert [receipt["status"] for receipt in study.receipts()] == ["interrupted"] * 2


def test_a_sequential_test_stops_a_cluster_at_its_look(study, lab, tmp_path):
    body = f'case "$prompt" in *Think*) {answers()};; *) {answers("Paris")};; esac'
    stand_in(study, body, cases=20)
    arms = '[arms]\na.prompt = "a.md"\nb = {}\n' + hypothesis(sequential=True, side="greater")
    study.write("a.md", "Think of {{ country }}.").configure(tables=arms).freeze()
    clis = [StandIn(tmp_path / name, body) for name in ("one", "other")]
    lab.workers(*clis)
    study.sweep("--scheduler", lab.address, "--jobs", "3")
    assert sum(len(cli.prompts) for cli in clis) == len(study.attempts()) == 16
    assert "Supported: stopped early after 8 of 20 cases" in study("--report").out
