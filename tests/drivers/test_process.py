"""CLIs that misbehave as processes, played by shell scripts."""

import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import anyio
import pytest
from drivers.rig import (
    PLAIN,
    ask,
    claude_stream,
    codex_stream,
    converse,
    details,
    eventually,
    stand_in,
)

from harness import guard
from harness.drivers import process
from harness.drivers import process as watching
from harness.errors import RefusedError
from harness.guard import guarded, reusing_guards
from harness.record.status import Flag, Status
from harness.study.providers import Limits

from processes import running
from releases import ROOT

ANSWER = 'cat "$here/stream"'
STUBBORN_CHILD = '(trap "" TERM; exec sleep 60) & echo $! >>"$here/pids"'
HASTY = replace(PLAIN, limits=Limits(timeout_seconds=0.3))
DIALOGUE = replace(PLAIN, dialogue=True)


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(watching, "GRACE_SECONDS", 0.3)
    monkeypatch.setattr(process, "TERM_SECONDS", 0.1)


def pids(rig):
    path = rig.home / "pids"
    return path.read_text().split() if path.exists() else []


def assert_nothing_runs(rig):
    assert pids(rig)
    assert eventually(lambda: not any(map(running, pids(rig))))


@pytest.mark.parametrize(
    ("after", "flags"),
    [("", set()), ("exec sleep 60", {Flag.FORCED_END}), (STUBBORN_CHILD, {Flag.FORCED_END})],
)
def test_an_answer_stands_however_the_process_ends(after, flags, tmp_path):
    rig = stand_in(tmp_path, f"{ANSWER}; {after}")
    verdict = ask(rig.driver())
    assert (verdict.reasons, verdict.text, verdict.flags) == ((), "Paris.", flags)
    assert_nothing_runs(rig)
    assert rig.leftovers == []


@pytest.mark.parametrize(
    "then",
    [
        "exec sleep 60",
        """while :; do echo '{"type":"keep_alive"}'; sleep 0.02; done""",
        f"{STUBBORN_CHILD}; wait",
    ],
)
def test_partial_text_is_no_answer_at_the_deadline(then, tmp_path):
    rig = stand_in(tmp_path, f'head -2 "$here/stream"; {then}')
    verdict = ask(rig.driver(), HASTY)
    assert (verdict.status, verdict.text) == (Status.TIMEOUT, None)
    assert_nothing_runs(rig)


@pytest.mark.parametrize(("body", "stream"), [("yes", "stdout"), ("yes >&2", "stderr")])
def test_a_flood_is_ended(body, stream, tmp_path):
    rig = stand_in(tmp_path, f"exec {body} {'x' * 99}")
    request = replace(PLAIN, limits=Limits(max_stdout_bytes=9_999, max_stderr_bytes=99_999))
    (turn,), _ = converse(rig.driver(), request, "Hello.")
    assert turn.verdict.status is Status.OUTPUT_LIMIT
    assert f"max_{stream}_bytes" in details(turn.verdict)
    assert len(turn.stdout) + len(turn.stderr) < 200_000
    assert_nothing_runs(rig)


@pytest.mark.parametrize(("spare", "status"), [(0, Status.ACCEPTED), (-1, Status.OUTPUT_LIMIT)])
def test_the_limit_on_output_is_exact(spare, status, tmp_path):
    request = replace(PLAIN, limits=Limits(max_stdout_bytes=len(claude_stream()) + spare))
    assert ask(stand_in(tmp_path).driver(), request).status is status


@pytest.mark.parametrize(
    ("body", "request_", "status"),
    [
        (ANSWER, PLAIN, Status.ACCEPTED),
        ("exec sleep 60", HASTY, Status.TIMEOUT),
        (f"head -c 300000 /dev/zero >&2; cat >/dev/null; {ANSWER}", PLAIN, Status.ACCEPTED),
    ],
)
def test_a_long_prompt_cannot_deadlock(body, request_, status, tmp_path):
    assert ask(stand_in(tmp_path, body).driver(), request_, "x" * (2 << 20)).status is status


def test_a_cli_that_cannot_flush_a_pipe_loses_nothing(tmp_path):
    hasty = "import os, sys; os.set_blocking(1, False); os.write(1, sys.stdin.buffer.read())"
    rig = stand_in(tmp_path, f"""exec '{sys.executable}' -c '{hasty}' <"$here/stream" """)
    rig.write("stream", claude_stream("é" * 100_000))
    assert ask(rig.driver()).text == "é" * 100_000


def test_a_failure_with_no_stream_keeps_a_scrubbed_cause(tmp_path):
    said = "Error: cannot read /home/ada/.claude/x for ada@example.invalid"
    verdict = ask(stand_in(tmp_path, f"echo '{said}' >&2; exit 1").driver())
    assert verdict.status is Status.PROVIDER_ERROR
    assert "Error: cannot read" in details(verdict)
    assert "ada" not in details(verdict)


def test_a_call_starts_in_an_empty_folder_with_no_text_in_argv(tmp_path):
    body = f'ls -A >"$here/seen"; echo "$@" >"$here/argv"; cat >"$here/stdin"; {ANSWER}'
    ask(stand_in(tmp_path, body).driver(), replace(PLAIN, system="SYSTEM TEXT"), "PROMPT TEXT")
    assert (tmp_path / "seen").read_text() == ""
    assert "TEXT" not in (tmp_path / "argv").read_text()
    assert json.loads((tmp_path / "stdin").read_text())["message"]["content"] == "PROMPT TEXT"


@pytest.mark.slow
def test_a_killed_harness_takes_the_cli_with_it_and_never_shared_its_stdin(tmp_path):
    rig = stand_in(tmp_path, f'cat >"$here/stdin"; {STUBBORN_CHILD}; wait')
    program = (
        "import json, sys; from drivers.rig import *;"
        "ask(Rig('claude', None, json.loads(sys.argv[1])).driver())"
    )
    argv = [sys.executable, "-c", program, json.dumps(rig.environ)]
    with subprocess.Popen(argv, cwd=ROOT / "tests", stdin=subprocess.PIPE, bufsize=0) as harness:
        harness.stdin.write(b"STRAY TEXT\n")
        started = eventually(lambda: len(pids(rig)) == 2)
        harness.kill()
    assert started
    assert_nothing_runs(rig)
    assert "STRAY" not in (tmp_path / "stdin").read_text()


DAEMON = '(trap "" TERM; exec sleep 60) <&- >&- 2>&- & echo $! >>"$here/pids"'
NOTE_GROUP = f"""'{sys.executable}' -Sc 'import os; print(os.getpgrp())' >>"$here/groups" """


def groups(rig):
    return [int(group) for group in (rig.home / "groups").read_text().split()]


@pytest.mark.slow
def test_a_guard_serves_the_next_call_once_the_last_one_s_daemon_is_dead(tmp_path):
    rig = stand_in(tmp_path, f"{NOTE_GROUP}; {DAEMON}; {ANSWER}")
    with reusing_guards():
        for _ in range(3):
            assert ask(rig.driver()).text == "Paris."
            assert_nothing_runs(rig)
        (leader,) = set(groups(rig))
        assert running(leader)
    assert not running(leader)


@pytest.mark.slow
@pytest.mark.parametrize("harm", [signal.SIGKILL, signal.SIGSTOP])
def test_a_guard_that_comes_to_harm_in_a_call_is_replaced(harm, tmp_path, monkeypatch):
    monkeypatch.setattr(guard, "EMPTY_SECONDS", 0.2)
    body = f'{NOTE_GROUP}; {DAEMON}; kill -{harm:d} $(tail -1 "$here/groups"); {ANSWER}'
    rig = stand_in(tmp_path, body)
    with reusing_guards():
        for _ in range(2):
            assert ask(rig.driver()).text == "Paris."
            assert_nothing_runs(rig)
    assert len(set(groups(rig))) == 2 and not any(map(running, groups(rig)))


def test_a_guard_that_died_between_calls_guards_no_other():
    with reusing_guards():
        with guarded() as first:
            os.kill(first.group, signal.SIGKILL)
        assert eventually(lambda: not running(first.group))
        with guarded() as second:
            assert running(second.group)


def test_no_cli_starts_without_a_guard(tmp_path, monkeypatch):
    rig = stand_in(tmp_path)
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    with pytest.raises(RefusedError, match="guard process did not start"):
        ask(rig.driver())
    assert pids(rig) == []


def test_cancelling_leaves_no_process_file_or_descriptor(tmp_path):
    rig = stand_in(tmp_path, f"{STUBBORN_CHILD}; wait")

    async def call():
        async with rig.driver().open(PLAIN) as session:
            await session.send("Hello.")

    async def cancel():
        before = len(os.listdir("/dev/fd"))
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(call)
            await anyio.to_thread.run_sync(eventually, lambda: len(pids(rig)) == 2)
            tasks.cancel_scope.cancel()
        assert len(os.listdir("/dev/fd")) == before

    anyio.run(cancel)
    assert_nothing_runs(rig)
    assert rig.leftovers == []


def test_an_executable_that_vanishes_before_the_call_is_a_verdict(tmp_path):
    async def call():
        async with stand_in(tmp_path).driver().open(PLAIN) as session:
            (tmp_path / "cli").unlink()
            return await session.send("Hello.")

    assert "the CLI did not start" in details(anyio.run(call).verdict)


@pytest.mark.parametrize(
    ("ending", "statuses"),
    [
        ("", []),
        ("exit 3", [Status.PROVIDER_ERROR]),
        ('tail -1 "$here/stream"', [Status.INCOMPLETE_STREAM]),
    ],
)
def test_what_follows_a_dialogue_s_last_turn_is_judged(ending, statuses, tmp_path):
    rig = stand_in(tmp_path, f"while read -r _; do {ANSWER}; done; {ending}")
    turns, late = converse(rig.driver(), DIALOGUE, "One.", "Two.")
    assert [turn.verdict.text for turn in turns] == ["Paris.", "Paris."]
    assert list({reason.status for reason in late}) == statuses


def test_an_answer_that_nobody_asked_for_is_not_the_next_turn_s(tmp_path):
    unasked = f'while [ ! -e "$here/go" ]; do sleep 0.01; done; {ANSWER}; : >"$here/done"'
    rig = stand_in(tmp_path, f"read -r _; {ANSWER}; {unasked}; cat >/dev/null")

    async def talk():
        async with rig.driver().open(DIALOGUE) as session:
            assert (await session.send("One.")).verdict.text == "Paris."
            rig.write("go", "")
            assert eventually((tmp_path / "done").exists)
            return (await session.send("Two.")).verdict

    assert anyio.run(talk).status is Status.INCOMPLETE_STREAM


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_a_later_prompt_that_cannot_be_sent_spends_no_call(client, tmp_path):
    rig = stand_in(tmp_path, f'while read -r _; do echo >>"$here/calls"; {ANSWER}; done', client)
    turns, _ = converse(rig.driver(), DIALOGUE, "One.\n", " \n")
    assert [turn.verdict.status for turn in turns] == [Status.ACCEPTED, Status.HARNESS_ERROR]
    assert (tmp_path / "calls").read_text() == "\n"


def test_codex_that_starts_a_new_thread_instead_of_resuming(tmp_path):
    body = f'case "$*" in *"resume first -") cat "$here/other" ;; *) {ANSWER} ;; esac'
    rig = stand_in(tmp_path, body, "codex")
    rig.write("other", codex_stream("second"))
    (first, second), _ = converse(rig.driver(), DIALOGUE, "One.", "Two.")
    assert (first.verdict.text, first.verdict.tools) == ("Paris.", None)  # it wrote no rollout
    assert second.verdict.status is Status.HARNESS_ERROR
    assert "new thread" in details(second.verdict)
