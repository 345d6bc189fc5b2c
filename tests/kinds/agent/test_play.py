"""Whole attempts: through the real CLIs, and in a rehearsal without them."""

import json
import re
import signal
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from drivers.agents.audits import need_sandboxes

from harness import ToolCall, UsageLimit
from harness.clock import awake
from harness.drivers.rehearsal.wire import Completion, HttpError

from lab import Lab
from processes import alive, descendants
from studies import CLAUDE, CODEX, wait_for
from tasks import agent_study

pytestmark = pytest.mark.cli

MEND = "sed -i 's/-/+/' calc.py"
SKILL = "---\nname: sums\ndescription: How to add.\n---\nUse a plus.\n"
SERVER = """
import json, os, sys
for asked in map(json.loads, sys.stdin):
    version = asked.get("params", {}).get("protocolVersion")
    files = os.listdir(os.environ["HARNESS_WORKSPACE"])
    seen = "It has " + ", ".join(name for name in files if name.endswith(".py"))
    result = {
        "initialize": {
            "protocolVersion": version,
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "index", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "look", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": seen}]},
    }.get(asked.get("method"), {})
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""


@pytest.fixture(autouse=True)
def _sandboxes():
    need_sandboxes()


def shell(command):
    return ToolCall("shell", {"command": command})


def javascript(code):
    return Completion([{"type": "custom_tool_call", "name": "exec", "input": code}])


def by_task(**steps):
    """A model that takes each task's steps in turn, and then says that it is done."""
    left = {name: list(each) for name, each in steps.items()}

    def model(seen):
        own = left[re.search(r"Mend add, in (\w+)", seen.messages[0].text)[1]]
        return own.pop(0) if own else "Done."

    return model


def one_arm(tmp_path, names, keys="", tables=""):
    study = agent_study(tmp_path / "study", names).edit("study.toml", "[arms.without]\n", "")
    return study.configure(keys, tables)


@pytest.fixture
def temporary():
    """Short, and outside the home, or workspaces would be made elsewhere."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


def results(study):
    return {r["about"]["case"]: r for r in study.receipts()}


def folder_of(study, receipt):
    return study / f"attempts/{receipt['provider']}/{receipt['trial']}/{receipt['attempt']}"


def transcript(study, receipt):
    return json.loads((folder_of(study, receipt) / "transcript.json").read_bytes())


def log(study, receipt):
    return transcript(study, receipt)["turns"][0]["calls"]


@pytest.mark.parametrize("provider", [CLAUDE, CODEX])
def test_an_arm_s_skill_server_and_system_text_reach_an_agent_whose_work_is_kept(
    tmp_path, temporary, provider
):
    study = one_arm(
        tmp_path,
        ["good", "idle", "loops", "strays", "stumbles", "spent"],
        f'providers = ["{provider}"]\nfiles = ["index.py"]\npreflight = false',
        f'system = "system.md"\nservers.index = "{sys.executable} index.py"',
    ).edit("study.toml", "[agent]", "[agent]\nmax_turns = 6")
    study.write("index.py", SERVER).write("system.md", 'Be "brief".\n\U0001f9ea')
    for folder in (".claude", ".agents"):
        study.write(f"arms/with/{folder}/skills/sums/SKILL.md", SKILL)
    own = {
        CLAUDE: [ToolCall("Skill", {"skill": "sums"}), ToolCall("mcp__index__look")],
        CODEX: [
            shell("cat .agents/skills/sums/SKILL.md"),
            javascript("text(await tools.mcp__index__look({}))"),
        ],
    }
    hidden_from_the_stream = shell(f"{MEND}; echo Permission denied; exit 1")
    usual = shell(
        "pwd; env; cat <(echo piped); git status --short; mktemp; python3 -c 'import calc'"
    )
    model = by_task(
        good=[*own[provider], hidden_from_the_stream, usual, "I have mended it."],
        idle=[""] * 3,
        loops=[shell(MEND), *[shell("sleep 0.3")] * 20],
        strays=[ToolCall("WebSearch", {"query": "add"}), shell(MEND)],
        stumbles=[shell(MEND), HttpError(500)],
        spent=[shell(MEND), *[UsageLimit()] * 9],
    )
    study.freeze()
    with study.live(model) as service:
        study.env["TMPDIR"] = str(temporary)
        study.sweep("--jobs", "2", *(f"--case={c}" for c in study_cases(study)), expect=1)
        first = json.dumps(service.requests[0].texts)
        assert "at its usage limit" in study.sweep(expect=1).out
    found = results(study)
    assert {
        case: (r["status"], r["checks"].get("tests", {}).get("passed")) for case, r in found.items()
    } == {
        "good": ("accepted", True),
        "idle": ("accepted", False),
        "loops": ("out-of-turns", False),
        "strays": ("accepted", True),
        "stumbles": ("accepted", True),
        "spent": ("usage-limit", None),
    }
    assert json.dumps('Be "brief".\n\U0001f9ea')[1:-1] in first
    assert all(text in first for text in ("Notes.", "How to add.")) and len(first) > 10_000
    good = found["good"]
    assert (good["turns"], good["usage"]["output_tokens"], good["unknown_fields"]) == (5, 50, [])
    assert good["inputs"].keys() >= {"servers", "vendor_prompt", "workspace"}
    assert good["client"]["preflight"]["model"] == good["model"]
    assert found["loops"]["turns"] >= 6 and found["loops"]["usage"]["output_tokens"] >= 50
    assert found["strays"]["flags"] == ["no-such-tool"]
    assert "retry-notice" in found["stumbles"]["flags"]
    assert transcript(study, good)["skills"] == {"sums": True}
    assert transcript(study, found["stumbles"])["skills"] == {"sums": False}
    _, looked, denied, listed = log(study, good)
    assert "It has calc.py" in looked["result"]
    assert denied["is_error"] and "Permission denied" in denied["result"] and denied["turn"] == 3
    assert not listed["is_error"]
    assert all(
        text in listed["result"] for text in ("<workspace>\n", "piped\n", " M calc.py\n<scratch>")
    )
    for receipt in (good, found["loops"]):
        changed = (folder_of(study, receipt) / "changes.diff").read_text()
        assert re.findall(r"(?m)^diff --git a/(\S+)", changed) == ["calc.py"]
    kept = "".join(path.read_text() for path in (study / "attempts").rglob("*.*") if path.is_file())
    assert not [
        path for path in (tmp_path, Path(__file__).parents[3], ".clis") if str(path) in kept
    ]
    assert list(temporary.iterdir()) == []
    study("--report"), study("--check-report")


def study_cases(study):
    return [path.name for path in (study / "tasks").iterdir() if path.name != "spent"]


@pytest.mark.parametrize("provider", [CLAUDE, CODEX])
def test_time_counts_against_an_agent_unless_the_service_never_replied(
    tmp_path, temporary, provider, monkeypatch
):
    study = one_arm(tmp_path, ["slow", "unserved"], f'providers = ["{provider}"]').freeze()
    stuck, now = set(), awake

    def clock():
        """An hour passes as soon as either is stuck."""
        stuck.update(temporary.glob("*/work/__pycache__"))
        return now() + 3600 * len(stuck)

    def model(seen):
        if "slow" in seen.prompt:
            return shell(f"{MEND}; mkdir __pycache__; sleep 99")
        stuck.add("the service")
        return Completion([], end="hang")

    monkeypatch.setattr("harness.drivers.process.awake", clock)
    with study.live(model):
        study.env["TMPDIR"] = str(temporary)
        study.sweep(expect=1)
    slow, unserved = (results(study)[case] for case in ("slow", "unserved"))
    assert slow["reasons"] == [
        {"status": "out-of-time", "detail": "no completion within 1800 seconds"}
    ]
    assert slow["checks"] == {"tests": {"passed": False, "detail": "out-of-time"}}
    assert (slow["usage"]["input_tokens"], slow["usage"]["output_tokens"]) == (100, 10)
    assert (unserved["status"], unserved["checks"]) == ("timeout", {})
    assert "sleep 99" in json.dumps(log(study, slow))
    changed = (folder_of(study, slow) / "changes.diff").read_text()
    assert re.findall(r"(?m)^diff --git a/(\S+)", changed) == ["calc.py"]


def test_an_arm_that_a_cli_would_not_read_is_refused_before_any_arm_is_called(study):
    (study / "arms/with/AGENTS.md").unlink()
    study.freeze()
    with study.live(lambda seen: "Done.") as service:
        ran = study.run(CODEX, "add", "--arm", "without", expect=3)
    assert "arm with: " in ran.err and "adds CLAUDE.md, which the model is not given" in ran.err
    assert not service.requests and not study.attempts()


@pytest.mark.parametrize("provider", [CLAUDE, CODEX])
def test_a_server_that_does_not_start_costs_no_call(tmp_path, provider):
    study = one_arm(tmp_path, ["add"], tables='servers.index = "exit 1"').freeze()
    with study.live(lambda seen: "Done.") as service:
        ran = study.run(provider, "add", "--arm", "with", expect=3)
    assert re.search("MCP servers? .*index", ran.err) and "try its command" in ran.err
    assert not service.requests and not study.attempts()


def test_doctor_audits_an_arm_before_the_freeze(tmp_path):
    study = one_arm(tmp_path, ["add"], f'providers = ["{CLAUDE}"]')
    with study.live(lambda seen: "Done.") as service:
        said = study("doctor").out
    assert "arm with: passes" in said and "the model is given CLAUDE.md\n" in said
    assert not service.requests


@pytest.mark.parametrize("provider", [CLAUDE, CODEX])
def test_a_killed_harness_leaves_no_process_and_no_workspace(tmp_path, temporary, provider):
    study = one_arm(tmp_path, ["add"], f'providers = ["{provider}"]').freeze()
    with study.live(
        by_task(add=[shell("setsid sleep 99 & chmod 0 .git/refs; touch begun; sleep 99")])
    ):
        study.env["TMPDIR"] = str(temporary)
        with study.start(*study.sweep_arguments()) as sweep:
            wait_for(lambda: list(temporary.glob("*/work/begun")), 60)
            started = descendants(sweep.pid)
            sweep.send_signal(signal.SIGKILL)
        wait_for(lambda: not alive(started))
    assert not list(temporary.glob("*/work"))
    assert "interrupted" in study().out


def test_a_cluster_s_worker_makes_the_call_and_the_coordinator_grades_it(tmp_path, temporary):
    study = one_arm(tmp_path, ["add"], f'providers = ["{CLAUDE}", "{CODEX}"]').freeze()
    without_a_cli = study.env

    def model(seen):
        is_done = any(message.role == "tool" for message in seen.messages)
        return "Done." if is_done else shell(f"{MEND}; git commit -am Mend")

    with Lab(tmp_path) as lab, study.live(model):
        lab.workers(SimpleNamespace(environ=study.env | {"TMPDIR": str(temporary)}))
        study.env = without_a_cli
        study.sweep("--scheduler", lab.address)
        assert not list(temporary.glob("*/work"))
    claude, codex = sorted(study.receipts(), key=lambda receipt: receipt["provider"])
    for receipt in (claude, codex):
        assert receipt["checks"]["tests"]["passed"] and receipt["turns"] == 2
    assert "1 file changed" in log(study, claude)[0]["result"]


def test_a_rehearsal_with_no_cli_runs_commands_in_the_sandbox_and_keeps_to_the_limits(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("harness.kinds.agent.play.WATCH_SECONDS", 0.05)
    monkeypatch.setattr("harness.kinds.agent.trees.FULL_FILES", 300)
    study = one_arm(tmp_path, ["good", "loops", "slow", "fills"], f'providers = ["{CLAUDE}"]')
    study.edit("study.toml", "[agent]", "[limits]\ntimeout_seconds = 5\n[agent]\nmax_turns = 3")
    study.script(f"""
        task = seen.prompt.split()[-1].strip(".")
        commands = dict(
            good="{MEND}; cat {study / "study.toml"}", loops="true", slow="sleep 99",
            fills="touch $(seq 400); sleep 1",
        )
        if task == "loops" or len(seen.messages) == 1:
            return harness.ToolCall(*seen.tools, dict(command=commands[task]))
        return seen.messages[-1].text
    """)
    study.stage().sweep("--jobs", "3", expect=1)
    found = results(study)
    assert {case: receipt["status"] for case, receipt in found.items()} == {
        "good": "accepted",
        "loops": "out-of-turns",
        "slow": "out-of-time",
        "fills": "workspace-full",
    }
    assert found["good"]["checks"]["tests"]["passed"] and found["loops"]["turns"] == 3
    said = transcript(study, found["good"])["turns"][0]["reply"]
    assert said == "Exit code 1\ncat: <hidden>/study.toml: No such file or directory"
