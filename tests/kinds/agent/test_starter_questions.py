"""What the study from `harness tasks from-git` asks, and the checks that it reads off the notes."""

import re
import tomllib

import pytest

from harness.kinds.agent.conduct.ran import is_run_of, wanted_words
from harness.kinds.agent.shell.tracing import trace
from harness.kinds.agent.starter.named_commands import named_commands

from histories import ADD, AGENT, MENDED, TEST_ADD, empty_study, repository

SPELLINGS = {
    "uv run --frozen ruff check . --fix": "ruff check",
    "python -m pytest tests/test_a.py -k name": "pytest",
    "CI=1 npx vitest run": "vitest",
    "pnpm vitest run": "vitest",
    "cd web && npm run -s lint:css": "npm run lint:css",
    "npm test -- --silent": "npm test",
    "pnpm --filter web run typecheck": "pnpm typecheck",
    "bun run test": "bun run test",
    "make -j 4 lint": "make lint",
    "cargo +nightly fmt --all": "cargo fmt",
    "go test ./... 2>&1 | tail": "go test",
    "just test-unit": "just test-unit",
    "uv run poe lint": "poe lint",
    "hatch run test": "hatch run test",
    "./gradlew spotlessCheck": "gradlew spotlessCheck",
    "bundle exec rspec spec/a_spec.rb": "rspec",
    "bash scripts/lint.sh": "./scripts/lint.sh",
    "./scripts/test -x": "./scripts/test",
    "python3 run_tests.py": "./run_tests.py",
    "python manage.py test shop": "manage.py test",
}


@pytest.mark.parametrize(("line", "command"), SPELLINGS.items())
def test_an_agent_that_types_what_the_notes_say_meets_the_check(line, command):
    assert named_commands(f"Run `{line}`.") == [command]
    flow = trace(line, 0, "", ".", lambda path: None)
    assert any(is_run_of(wanted_words(command), step) for step in flow.steps)


@pytest.mark.parametrize(
    ("note", "commands"),
    [
        ("```console\n$ mypy src  # types\n$ pytest \\\n  -q\n```", ["mypy", "pytest"]),
        ("1. Test:\n\n   ```bash\n   pytest -k <name>\n   ```", ["pytest"]),
        ("Like so:\r\n\r\n    ruff check && ruff format\r\n", ["ruff check", "ruff format"]),
        (
            "| Lint | `make lint` |\n| Both | `make fmt/test` |",
            ["make lint", "make fmt", "make test"],
        ),
        ("Always run ruff check before you finish.", ["ruff check"]),
        ("- Test: npm test\n- Build: npm run build", ["npm test"]),
        ("Run make lint to check it, and then run pytest.", ["make lint", "pytest"]),
        ("Never commit without running `pytest`.", ["pytest"]),
        ("Don't forget to run `mypy`, and do not skip `eslint`.", ["mypy", "eslint"]),
        ("**NEVER** run `jest` or `mocha`. Use `vitest`.", ["vitest"]),
        ("Use `ruff format`, not `black`. Do not run isort.", ["ruff format"]),
        ("Never run these:\n\n```\nmake test\n```", []),
        ("```python\nimport pytest\nblack\n```", []),
        ("`pip install pytest`, `pytest --version`, `npm run test:watch`, `make docs`", []),
        ("Read `tests/test_a.py`, `docs/lint` and `check.py`. Make tests pass. `test -f a`", []),
        ("`npm run 'lint\"'` `pytest (` `" + "x " * 9000 + "`", []),
    ],
    ids=lambda value: str(value)[:25],
)
def test_commands_are_found_however_a_note_gives_them(note, commands):
    assert named_commands(note) == commands


def started(tmp_path, notes):
    repository(tmp_path / "clone", ("Start", ADD | notes), ("Mend add", MENDED | TEST_ADD))
    study = empty_study(tmp_path / "study")
    study.said = study("tasks", "from-git", tmp_path / "clone").err
    text = (study / "study.toml").read_text()
    study.tables = tomllib.loads(text)
    # With a runner that needs nothing installed.
    return study.write("study.toml", re.sub(r"(?s)\[agent\].*?(?=\[arms)", AGENT, text, count=1))


def test_the_study_asks_about_tests_cost_and_each_command_of_the_notes(tmp_path):
    notes = {
        "CLAUDE.md": "\ufeff```\nuv run pytest\n```\nSee @docs/style.md\n",
        "docs/style.md": "Run `ruff check .`.\n",
        "web/AGENTS.md": "Run `pytest`, and `npm run lint`.\n",
        ".claude/skills/release/SKILL.md": "---\nname: release\ndescription: A.\n---\n`tox`\n",
    }
    study = started(tmp_path, notes)
    assert "whether the agent runs: pytest, ruff check, npm run lint." in study.said
    assert [(c["name"], c["value"], c.get("when_changed")) for c in study.tables["checks"]] == [
        ("runs-pytest", "pytest", None),
        ("runs-ruff-check", "ruff check", None),
        ("runs-npm-run-lint", "npm run lint", ["/web"]),
    ]
    assert study.tables["rules"] == {"compare": ["with", "without"]}
    asked = [(each["measure"], each.get("ratio")) for each in study.tables["hypotheses"]]
    assert asked == [("tests", None), ("tokens", True)]
    assert "notes-change-cost" in study("plan").out


@pytest.mark.parametrize("count", [0, 25])
def test_notes_with_no_command_or_too_many_still_give_a_study_that_can_be_planned(tmp_path, count):
    targets = [f"`make test{'-_'[n % 2]}{n // 2}`" for n in range(count)]
    study = started(tmp_path, {"AGENTS.md": f"Keep changes small. {' '.join(targets)}\n"})
    assert len(study.tables.get("checks", [])) == min(count, 20)
    assert ("and not make test-10, " if count else "no table of rules yet") in study.said
    study("plan")
