"""What the log says that an agent did, and what counts against it, through the real CLIs."""

import re
import time

import pytest
from drivers.agents.audits import audited
from drivers.agents.playing import commands, javascript, log, played, shell, skill

from harness import ToolCall
from harness.drivers.rehearsal.wire import Completion
from harness.drivers.workspace import Guidance
from harness.record.status import Flag, Status

from releases import NEWEST, RELEASES

pytestmark = pytest.mark.cli

CLAUDE, CODEX = NEWEST
OLDEST_CODEX = next(release for release in RELEASES if release.startswith("codex"))
FOLDERS = {CLAUDE: ".claude/skills", CODEX: ".agents/skills"}


def load(name):
    return ToolCall("Skill", {"skill": name})


@pytest.mark.parametrize("release", NEWEST)
def test_a_refused_call_is_logged_and_a_command_has_one_form(installed, vendor, release):
    slips = [
        ToolCall("bash", {"command": "touch slipped"}),
        ToolCall("TodoWrite", {"todos": []}),
        ToolCall("request_user_input_async", {"questions": []}),
    ]
    denied = {
        CLAUDE: shell("cat /var/none"),
        CODEX: ToolCall("exec_command", {"cmd": "ls", "sandbox_permissions": "require_escalated"}),
    }
    lines = {"echo out; echo err >&2; exit 3": 3, "grep -s x /dev/null": 1, "test ! -e slipped": 0}
    began = time.time()
    verdict = played(installed(release), vendor, [*slips, denied[release], *map(shell, lines)])
    assert (verdict.reasons, verdict.flags, verdict.text) == ((), {Flag.NO_SUCH_TOOL}, "Done.")
    assert verdict.tools[:3] == ("bash", "TodoWrite", "request_user_input_async")
    assert [(call.refused, call.is_error) for call in log(verdict)[:4]] == [(True, True)] * 4
    assert commands(verdict) == [[]] * 4 + [[pair] for pair in lines.items()]
    printed = log(verdict)[4].commands[0].output.split()
    if release == CODEX:  # it reads the two pipes side by side, so either may come first
        printed.sort(reverse=True)
    assert printed == ["out", "err"]
    times = [c.ended_at for action in verdict.activity.actions.values() for c in action.commands]
    assert began < times[0] < times[1] < times[2] < time.time()


@pytest.mark.parametrize("release", [OLDEST_CODEX, CODEX])
def test_a_call_in_the_wrong_form_is_refused_and_uses_a_turn(installed, vendor, release):
    steps = [ToolCall("exec_command", {"command": "ls"}), *[ToolCall("apply_patch")] * 500]
    verdict = played(installed(release), vendor, steps, max_turns=3)
    assert verdict.status is Status.OUT_OF_TURNS and len(vendor.requests) < 100
    assert [(call.turn, call.refused) for call in log(verdict)[:3]] == [
        (n, True) for n in (1, 2, 3)
    ]


def test_a_tool_that_ran_without_being_granted_still_ends_the_attempt(installed, vendor):
    granting = ('"goals", "image_generation"', '"image_generation"')
    call = {"type": "function_call", "namespace": "goals", "name": "get_goal", "arguments": "{}"}
    steps = [Completion([call]), Completion([], end="hang")]
    verdict = played(installed(CODEX), vendor, steps, granting)
    assert verdict.status is Status.TOOL_USE and not log(verdict)[0].refused


@pytest.mark.parametrize("release", [OLDEST_CODEX, CODEX])
def test_the_commands_in_codex_s_scripts_are_logged_and_a_wait_is_no_turn(
    installed, vendor, release
):
    def told(label):
        return re.findall(rf"{label} (\d+)", "".join(vendor.requests[-1].texts))[-1]

    def poll():
        session = told("session")
        return javascript(f'text(await tools.write_stdin({{session_id: {session}, chars: ""}}))')

    steps = [
        javascript("""
            for (const n of [0, 4]) await tools.exec_command({cmd: `exit ${n}`});
            if (false) await tools.exec_command({cmd: "never"});
        """),
        javascript("""text(await tools.exec_command({cmd: "echo 'Permission denied'; exit 1"}))"""),
        javascript("""
            await tools.exec_command({cmd: "ls", sandbox_permissions: "require_escalated"})
        """),
        javascript("""
            const ran = await tools.exec_command({cmd: "sleep 3; exit 5", yield_time_ms: 250});
            text(`session ${ran.session_id}`)
        """),
        poll,
        javascript('// @exec: {"yield_time_ms": 100}\nawait tools.exec_command({cmd: "sleep 1"})'),
        lambda: ToolCall("wait", {"cell_id": told("cell ID")}),
    ]
    verdict = played(installed(release), vendor, steps, max_turns=6)
    looped, [(denied, code)], *rest = commands(verdict)
    assert looped == [("exit 0", 0), ("exit 4", 4)]
    assert denied == "echo 'Permission denied'; exit 1" and code in (1, None)
    assert rest == [[], [("sleep 3; exit 5", 5)], [], [("sleep 1", 0)], []]
    assert [call.is_error for call in log(verdict)] == [True] * 4 + [False] * 3
    assert [call.turn for call in log(verdict)] == [1, 2, 3, 4, 4, 5, 5]
    assert (verdict.reasons, verdict.activity.turns) == ((), 6)


@pytest.mark.parametrize("release", NEWEST)
def test_a_skill_is_used_only_when_its_text_reaches_the_model(installed, vendor, release):
    top, names = FOLDERS[release], ("listed", "read", "loaded", "unshown")
    files = {f"{top}/{name}/SKILL.md": skill(f"shop-{name}") for name in names}
    steps = [
        shell(f"ls {top}/listed/SKILL.md; head -4 {top}/*/SKILL.md; cat skills/listed/SKILL.md"),
        shell(f"cat {top}/unshown/SKILL.md > /dev/null"),
    ]
    own = {
        CLAUDE: [shell(f"(cd {top}/read && cat -n SKILL.md)"), load("shop-loaded")],
        CODEX: [
            javascript(f"text(await tools.exec_command({{cmd: 'cd {top}/read && cat SKILL.md'}}))"),
            javascript(f"await tools.exec_command({{cmd: 'cat {top}/unshown/SKILL.md'}})"),
        ],
    }
    verdict = played(
        installed(release), vendor, steps + own[release], files=files, prompt="Use $shop-loaded"
    )
    told = "".join(vendor.requests[-1].texts)
    reached = {name for name in names if f"of shop-{name}: round" in told}
    assert verdict.activity.skills == reached == {"read", "loaded"}
    assert [call.skills for call in log(verdict)[:3]] == [(), (), ("read",)]


def test_a_forked_skill_runs_and_its_work_is_logged_and_counted(installed, vendor):
    files = {".claude/skills/fork/SKILL.md": skill("fork", "context: fork\nmodel: sonnet\n")}
    steps = [load("fork"), ToolCall("WebSearch"), shell("echo inside"), "The fork is done."]
    verdict = played(installed(CLAUDE), vendor, steps, files=files)
    assert (verdict.reasons, verdict.text, verdict.unknown_fields) == ((), "Done.", ())
    assert commands(verdict) == [[], [], [("echo inside", 0)]] and log(verdict)[1].refused
    assert (verdict.activity.skills, verdict.activity.turns) == ({"fork"}, 2)
    assert verdict.model == vendor.requests[0].model and len(verdict.accounting_models) == 2
    assert verdict.usage.output_tokens == 10 * len(vendor.requests) == 50


@pytest.mark.parametrize("release", NEWEST)
def test_the_audit_passes_a_skill_that_is_listed_late_or_by_another_name(installed, release):
    skills = {
        "tax": skill("shop-tax"),
        "late": skill("late", "paths:\n  - '*.py'\n"),
        "manual": skill("manual", "disable-model-invocation: true\n"),
        "quoted": skill("quoted", '"disable-model-invocation": true\n'),
        "folded": skill("shop-folded").replace("name: ", "name: >-\n  "),
    }
    guidance = {
        f"{FOLDERS[release]}/{name}/SKILL.md": Guidance(text.encode(), True)
        for name, text in skills.items()
    }
    found = audited(installed(release), guidance=guidance)
    assert (found.problems, found.arrived) == ((), tuple(f"the skill {name}" for name in skills))


def test_the_audit_says_why_codex_passes_a_skill_over(installed):
    skills = {
        "a byte order mark": skill("marked").encode("utf-8-sig"),
        "is not UTF-8": f"{skill('western')}Café.".encode("windows-1252"),
        "has a `description`": b"---\nname: bare\n---\nDo it.",
    }
    guidance = {
        f".agents/skills/s{n}/SKILL.md": Guidance(text, True)
        for n, text in enumerate(skills.values())
    }
    problems = audited(installed(CODEX), guidance=guidance).problems
    assert all(cause in problem for cause, problem in zip(skills, problems, strict=True))


@pytest.mark.parametrize("release", NEWEST)
def test_a_trial_that_asks_only_for_a_skill_ends_early_with_its_tokens(installed, vendor, release):
    path = f"{FOLDERS[release]}/tax/SKILL.md"
    settings = {"files": {path: skill("shop-tax")}, "early_stop": frozenset({"shop-tax"})}
    opens = {CLAUDE: load("tax"), CODEX: shell(f"cat {path}")}[release]
    endless = Completion([], end="hang")
    used = played(installed(release), vendor, [shell("true"), opens, endless], **settings)
    steps = [shell("true"), shell("true"), endless]
    unused = played(installed(release), vendor, steps, max_turns=2, **settings)
    for verdict, skills in ((used, {"tax"}), (unused, set())):
        assert (verdict.reasons, verdict.flags, verdict.text) == ((), {Flag.ENDED_EARLY}, "")
        assert verdict.activity.skills == skills and verdict.usage.input_tokens >= 200
        assert verdict.usage.output_tokens >= 20
