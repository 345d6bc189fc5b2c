"""An arm that differs only by what no CLI uses in a trial is refused at the freeze."""

import pytest

REVIEWER = {".claude/agents/reviewer.md": "---\nname: reviewer\ndescription: d\n---\nReview.\n"}
PLUGIN = {".claude-plugin/plugin.json": "{}", "skills/tax/SKILL.md": "Tax.", "README.md": "Hi."}
NESTED = {f"tools/kit/{path}": text for path, text in PLUGIN.items()}
FORK = {".claude/skills/check/SKILL.md": "---\ncontext: fork\nagent: reviewer\n---\nCheck.\n"}
NOTES = {"CLAUDE.md": "Notes.\n", "AGENTS.md": "Notes.\n"}


def with_arm(study, files):
    for path, text in files.items():
        study.write(f"arms/more/{path}", text)
    return study.configure(tables='[arms.more]\noverlay = "arms/more"')


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (REVIEWER, "arms.more.overlay: it adds only .claude/agents/reviewer.md, which would do"),
        ({".codex/agents/reviewer.toml": ""}, "it adds only .codex/agents/reviewer.toml"),
        (PLUGIN, "it adds only .claude-plugin/plugin.json, README.md, skills/tax/SKILL.md"),
        (NESTED, "it adds only tools/kit/.claude-plugin/plugin.json"),
        (NOTES | REVIEWER, "the arms with and more differ only in .claude/agents/reviewer.md"),
    ],
)
def test_it_is_refused_with_a_way_to_try_it(study, files, said):
    refusal = with_arm(study, files)("freeze", expect=2).err
    assert said in " ".join(refusal.split()) and "context: fork" in refusal
    assert not (study / "frozen").exists()


def test_beside_a_real_difference_it_is_named_unless_a_skill_starts_it(study):
    assert (
        "reviewer.md, which will do nothing" in with_arm(study, REVIEWER | {"a": ""})("plan").text
    )
    for path, text in FORK.items():
        study.write(f"arms/more/{path}", text)
    assert "do nothing" not in study("plan").text
