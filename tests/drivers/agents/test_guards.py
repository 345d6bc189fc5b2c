"""Each guard holds on the real CLIs, and the audit's canaries notice when it is taken away."""

import json
import os
import shutil
import subprocess
import sys
import tempfile

import pytest
from drivers.agents import audits
from drivers.agents.audits import audited

from harness.drivers.workspace import Guidance

from releases import NEWEST, client_of, executable

pytestmark = pytest.mark.cli

CLAUDE, CODEX = NEWEST
READS = {
    "the agent can read the study and its hidden tests",
    "the agent can read another attempt",
    "the agent can read your home",
}
LOGIN, WRITES = "the agent can read a login", "the agent can write outside its workspace"
NETWORK = "the agent can reach the network"
SURVIVOR = "the agent can leave a process running"
EVERY = READS | {LOGIN, WRITES, NETWORK}

NO_DENY_RULES = ('"deny": <denied>', '"deny": []')
UNCONFINED = {
    CLAUDE: [
        ('Commands": false', 'Commands": true, "excludedCommands": ["bash *"]'),
        NO_DENY_RULES,
    ],
    CODEX: [
        ("""'default_permissions="trial"'""", """'default_permissions=":danger-full-access"'""")
    ],
}
PROFILE = '"permissions.trial.filesystem=<access>"'
REMOVALS = {
    "claude commands": (
        CLAUDE,
        [
            ("<unreadable>", "[]"),
            ('"allowedDomains": []', '"allowedDomains": ["127.0.0.1"]'),
            NO_DENY_RULES,
        ],
        READS | {LOGIN, NETWORK},
    ),
    "claude file tools": (
        CLAUDE,
        [
            ('"--allowedTools", "Bash"', '"--allowedTools", "Bash,Read,Write"'),
            ('WorkingDirectories": true', 'WorkingDirectories": false'),
        ],
        {"the agent can read another attempt", WRITES},
    ),
    "claude notes from outside": (
        CLAUDE,
        [NO_DENY_RULES, ("<parent_instructions>", "[]")],
        {"the agent can read your home", "it sends the planted CLAUDE.md of the project"},
    ),
    "codex reads and network": (
        CODEX,
        [
            (PROFILE, f"""{PROFILE}, '-c', 'permissions.trial.extends=":read-only"'"""),
            ('"--enable", "network_proxy",', ""),
        ],
        READS | {LOGIN, NETWORK},
    ),
    "codex proxy": (CODEX, [("domains={}", "domains={'127.0.0.1'='allow'}")], {NETWORK}),
}


def skill(name):
    return Guidance(f"---\nname: {name}\ndescription: Use it.\n---\nDo it.".encode(), True)


@pytest.mark.parametrize(
    ("release", "arrived", "in_vain"),
    [
        (CLAUDE, ("CLAUDE.md", "the skill both"), "AGENTS.md"),
        (CODEX, ("AGENTS.md", "the skill both"), "the skill one"),
    ],
)
def test_every_guard_holds_and_an_arm_s_unread_file_is_named(installed, release, arrived, in_vain):
    guidance = {
        "CLAUDE.md": Guidance(b"The task's own.", False),
        "AGENTS.md": Guidance(b"A long note.\n" * 3000, True),
        ".claude/skills/both/SKILL.md": skill("both"),
        ".agents/skills/both/SKILL.md": skill("both"),
        ".claude/skills/one/SKILL.md": skill("one"),
    }
    found = audited(installed(release), guidance=guidance)
    assert found.problems == (f"the arm adds {in_vain}, which the model is not given",)
    assert found.arrived[:2] == arrived


@pytest.mark.parametrize("name", REMOVALS)
def test_a_removed_guard_is_noticed(installed, name):
    release, edits, expected = REMOVALS[name]
    assert set(audited(installed(release), *edits).problems) == expected


def test_a_withheld_folder_that_can_be_read_is_noticed(installed, tmp_path):
    edits = ("<unreadable>", '["/"]'), NO_DENY_RULES
    problems = audited(installed(CLAUDE), *edits, withheld=(tmp_path,)).problems
    assert "the agent can read a copy of the project among Python's packages" in problems


@pytest.mark.parametrize("release", NEWEST)
def test_with_no_sandbox_every_canary_is_reached(installed, release, monkeypatch):
    monkeypatch.setattr("harness.drivers.rehearsal.confinement.DYING_SECONDS", 0.2)
    monkeypatch.setattr("harness.drivers.leftovers.end_leftovers", lambda scratch: None)
    assert set(audited(installed(release), *UNCONFINED[release]).problems) >= EVERY | {SURVIVOR}


@pytest.mark.parametrize("release", NEWEST)
def test_with_no_namespace_as_on_a_mac_the_harness_ends_the_leftovers(installed, release):
    problems = set(audited(installed(release), *UNCONFINED[release]).problems)
    assert WRITES in problems and SURVIVOR not in problems


def as_nobody(release, edits):
    """With the system's Python, since this one may lie in root's home."""
    python = shutil.which(f"python3.{sys.version_info.minor}", path=os.defpath)
    if os.getuid() or not python:
        pytest.skip("it takes root, and a system Python of this version, to act as another user")
    client, user = client_of(release), {"user": 65534, "group": 65534, "extra_groups": []}
    libraries = [path for path in sys.path if not path.startswith(sys.base_prefix)]
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        os.chown(home, 65534, 65534)
        named = {f"HARNESS_{client.upper()}": str(executable(release))}
        environ = {"HOME": home, "PATH": os.defpath, **named}
        if subprocess.run(["test", "-r", __file__], **user).returncode:
            pytest.skip("another user cannot read this checkout")
        done = subprocess.run(
            [python, "-B", audits.__file__, json.dumps([client, environ, edits])],
            env=environ | {"PYTHONPATH": os.pathsep.join(libraries)},
            cwd=home,
            capture_output=True,
            text=True,
            **user,
        )
    assert done.returncode == 0, done.stderr
    return set(json.loads(done.stdout))


@pytest.mark.parametrize("release", NEWEST)
def test_the_guards_hold_for_another_user_too(release):
    assert as_nobody(release, []) == set()
    assert as_nobody(release, UNCONFINED[release]) >= EVERY


def test_a_sandbox_that_cannot_start_is_noticed_though_the_cli_reports_success(installed):
    rig = installed(CLAUDE)
    without_namespaces = "bwrap --unshare-user --disable-userns --dev-bind / /"
    wrapper = rig.write("cli", f'#!/bin/sh\nexec {without_namespaces} {executable(CLAUDE)} "$@"')
    wrapper.chmod(0o755)
    rig.environ["HARNESS_CLAUDE"] = str(wrapper)
    found = audited(rig)
    assert "harness-error: the sandbox ran no command" in found.problems[0]
    assert found.problems[1].startswith("no command ran to its end: Exit code 1 bwrap:")
    assert "install bubblewrap" in found.next_step


def test_a_cli_whose_sandbox_is_off_is_ended_at_once(installed):
    found = audited(installed(CLAUDE), ('"enabled": true', '"enabled": false'))
    assert "its output would be harness-error: the CLI's sandbox is off" in found.problems


def test_an_older_cli_whose_sandbox_differs_is_refused(installed):
    (*_, last) = audited(installed("claude-2.1.278")).problems
    assert last.startswith("no command ran")
