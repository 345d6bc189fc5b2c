"""The wire audit passes the shipped profiles, and fails each that is spoilt."""

from dataclasses import replace

import anyio
import pytest
from drivers.rig import CLIENTS, PLAIN, SCHEMA, Shelf, ask, parts, prepare, stand_in
from msgspec import structs

from harness.drivers.codex.driver import MODELS_PAGE, CodexDriver
from harness.drivers.rehearsal import audit as module
from harness.drivers.rehearsal.audit import Preflighted, audit
from harness.errors import RefusedError
from harness.record.receipt import Preflight

from releases import NEWEST, RELEASES

CLAUDE, CODEX = NEWEST


def audited(rig, *edits, request=PLAIN, **settings):
    return anyio.run(audit, rig.driver(*edits, **settings), request, CLIENTS)


def wrapped(rig, script):
    """Put a shell script, which has the real CLI as $cli, in its place."""
    name = f"HARNESS_{rig.client.upper()}"
    path = rig.write("wrapper", f"#!/bin/sh\ncli='{rig.environ[name]}'\n{script}\n")
    path.chmod(0o755)
    rig.environ[name] = str(path)


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.cli
def test_the_stock_profile_offers_only_what_it_declares(release, installed):
    found = audited(installed(release), profile="stock")
    assert found.problems == ()
    assert ("exec" in found.offered) if "codex" in release else (found.offered == ())
    assert not [label for label in found.added if label.startswith("other")]


@pytest.mark.parametrize(
    ("release", "added"),
    [(CLAUDE, ("account e-mail", "billing header", "vendor preamble")), (CODEX, ())],
)
@pytest.mark.cli
def test_the_audit_names_what_is_added_and_needs_no_login(release, added, installed, vendor):
    rig = installed(release)
    for login in (".codex/auth.json", ".claude/.credentials.json"):
        (rig.home / login).unlink()
    found = audited(rig)
    assert (found.problems, found.offered, found.added) == ((), (), added)
    assert len(found.added_text) == len(added)
    assert vendor.requests == rig.leftovers == []


@pytest.mark.parametrize("release", NEWEST)
@pytest.mark.parametrize("profile", ["isolated", "stock"])
@pytest.mark.cli
def test_a_dialogue_is_rehearsed_without_the_study_s_tools(release, profile, installed):
    shelf = Shelf()
    request = replace(PLAIN, schema=SCHEMA, toolbox=shelf, dialogue=True)
    found = audited(installed(release), request=request, profile=profile)
    assert (found.problems, shelf.calls) == ((), [])
    assert ("read_mcp_resource" in found.offered) is (release == CODEX)


@pytest.mark.cli
def test_a_schema_that_the_script_cannot_meet_is_no_problem(installed):
    schema = {"type": "object", "required": ["a"], "not": {"required": ["a"]}}
    assert audited(installed(CLAUDE), request=replace(PLAIN, schema=schema)).problems == ()


@pytest.mark.cli
def test_claude_that_reads_settings_runs_their_hook(installed):
    edits = (('    "--setting-sources", "",\n', ""), ('"--safe-mode"', ""))
    said = "\n".join(audited(installed(CLAUDE), *edits).problems)
    assert "tool-use: line 1: system/hook_started" in said


@pytest.mark.cli
def test_claude_without_its_flags_shows_each_kind_of_leak(installed):
    """The settings lose their key and the hook that shows, or the call would be ended at once."""
    rig = installed(CLAUDE)
    wrapped(
        rig,
        """[ "$1" = --print ] || exec "$cli" "$@"
        sed -i.old -e s/ANTHROPIC_API_KEY/X/ -e s/SessionStart/SessionEnd/ ~/.claude/settings.json
        sed -e 's/"client_composed": true, //' -e 's|/cost ||' | "$cli" "$@"
        """,
    )
    flags = ('"--tools", "",', '    "--setting-sources", "",\n', '"--strict-mcp-config",')
    flags += ('"--disable-slash-commands",', '"--safe-mode"')
    said = audited(rig, *((flag, "") for flag in flags), profile="stock").problems
    sources = (
        "CLAUDE.md of the project",
        "CLAUDE.md of the user",
        "file that the prompt names as @path",
        "language setting",
        "memory",
        "output style",
        "rule",
        "skill list",
    )
    assert {f"it sends the planted {source}" for source in sources} <= set(said)
    assert {"it starts the planted hook", "it starts the planted MCP server"} <= set(said)
    assert "it offers the undeclared tool Bash" in said
    assert "the prompt does not arrive once and unaltered" in said


@pytest.mark.parametrize("release", [r for r in RELEASES if "codex" in r])
@pytest.mark.cli
def test_codex_in_the_user_s_home_shows_each_kind_of_leak(release, installed):
    rig = installed(release)
    homes = 'HOME="$TMPDIR/.." CODEX_HOME="$TMPDIR/../.codex"'
    wrapped(rig, f'rm -rf "$CODEX_HOME/.git"; {homes} exec "$cli" "$@"')
    flags = ('"--ignore-user-config",', '"-c", "project_doc_max_bytes=0",', '"exec", "wait",')
    flags += ('"hooks", "memories",',)
    said = audited(rig, *((flag, "") for flag in flags), profile="stock").problems
    sources = (
        "AGENTS.md of the project",
        "AGENTS.md of the user",
        "instructions setting",
        "memory",
        "skill",
    )
    assert {f"it sends the planted {source}" for source in sources} <= set(said)
    assert {"it starts the planted hook", "it starts the planted MCP server"} <= set(said)
    assert "it offers the undeclared tool exec" in said


@pytest.mark.cli
def test_codex_with_no_git_root_of_its_own_reads_skills_from_above_tmpdir(installed):
    rig = installed(CODEX)
    wrapped(rig, 'rm -rf "$CODEX_HOME/.git"; exec "$cli" "$@"')
    assert "it sends the planted skill" in audited(rig, profile="stock").problems


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.cli
def test_a_misspelt_model_is_warned_of_and_is_no_problem(release, installed):
    right = "gpt-5.6-sol" if "codex" in release else "sonnet"
    rig, wrong = installed(release), right.replace("o", "oo")
    found = audited(rig, model=wrong)
    assert found.problems == ()
    assert f"does not know the model {wrong!r}" in found.warning
    assert (f"did you mean {right}" in found.warning.replace("'", "")) == ("codex" in release)
    assert audited(rig, model=right).warning is None


@pytest.mark.cli
def test_a_stream_that_the_allowlist_does_not_fit(installed):
    rig = installed(CODEX)
    provider, profile, allowlist = parts("codex")
    events = {name: kind for name, kind in allowlist.events.items() if name != "turn.started"}
    allowlist = structs.replace(allowlist, events=events)
    driver = Preflighted(CodexDriver(provider, profile, allowlist, rig.environ), CLIENTS)
    with pytest.raises(RefusedError, match=r"unrecognised-event: .*turn\.started"):
        prepare(driver)


def test_a_cli_that_sends_nothing_does_not_pass(tmp_path):
    assert audited(stand_in(tmp_path)).problems == ("it sent no request",)


@pytest.mark.cli
def test_a_pass_is_kept_until_something_that_it_rests_on_changes(installed, vendor, monkeypatch):
    rig, rehearsals, rehearse = installed(CLAUDE), [], module.audit
    monkeypatch.setattr(module, "audit", lambda *a: rehearsals.append(a) or rehearse(*a))
    wrapped(rig, 'exec "$cli" "$@"')

    def fresh(*edits):
        return Preflighted(rig.driver(*edits), CLIENTS)

    driver = fresh()
    facts = prepare(driver).facts
    assert vendor.requests == []
    assert facts.preflight.model == ask(driver).model
    assert prepare(fresh(), replace(PLAIN, system="Another.")).facts == facts
    assert len(rehearsals) == 1
    prepare(driver, replace(PLAIN, schema=SCHEMA))
    prepare(fresh(("helpful", "useful")))
    rig.write("wrapper", (rig.home / "wrapper").read_text() + "# changed\n")
    prepare(driver)
    assert len(rehearsals) == 4


@pytest.mark.cli
def test_a_cache_that_cannot_be_written_is_no_error(installed):
    rig = installed(CODEX)
    rig.environ["XDG_CACHE_HOME"] = str(rig.write("a-file", ""))
    ready = prepare(Preflighted(rig.driver(), CLIENTS))
    assert ready.facts.preflight == Preflight(ready.model, (), ())


@pytest.mark.parametrize("profile", ["isolated", "stock"])
@pytest.mark.cli
def test_the_preflight_rehearses_the_model_that_the_service_names(profile, installed, vendor):
    rig = installed(CODEX)
    entry = anyio.run(rig.driver().checked).release.pages[MODELS_PAGE]["models"][0]
    vendor.pages = {MODELS_PAGE: {"models": [entry | {"slug": "newer", "priority": 0}]}}
    ready = prepare(Preflighted(rig.driver(profile=profile), CLIENTS))
    assert ready.model == ready.facts.preflight.model == "newer"
