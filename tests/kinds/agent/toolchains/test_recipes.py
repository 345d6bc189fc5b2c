"""The commands that `from-git` writes for a project. test_projects.py runs the main ones."""

import json
import tomllib

import pytest

from harness.kinds.agent import Agent
from harness.kinds.agent.starter.commands import advice, agent_table
from harness.kinds.agent.trees import PLAIN, File
from harness.settings import load

VITEST = "vitest run --reporter=default --reporter=junit --outputFile.junit=report.xml"
BUILT = '[build-system]\nrequires = ["hatchling"]\n[project]\nname = "a"\n'


def written(files):
    """A file's content may be a dictionary, for JSON."""
    texts = {path: t if isinstance(t, str) else json.dumps(t) for path, t in files.items()}
    table = agent_table({path: File(PLAIN, text.encode()) for path, text in texts.items()})
    return load(Agent, tomllib.loads(table)["agent"], "study.toml")


def scripts(**named):
    return {"package.json": {"scripts": named}}


@pytest.mark.parametrize(
    ("files", "toolchain", "setup"),
    [
        ({"pyproject.toml": BUILT}, "venv", "pip install pytest -e ."),
        (
            {"pyproject.toml": f"{BUILT}[project.optional-dependencies]\ntests = []\ndev = []"},
            "venv",
            "pip install pytest -e '.[tests]'",
        ),
        (
            {"pyproject.toml": f"\ufeff{BUILT}[dependency-groups]\ndev = []".replace("\n", "\r\n")},
            "venv",
            "pip install pytest --group dev -e .",
        ),
        ({"pyproject.toml": '[project]\ndependencies = ["six>=1"]'}, "venv", "pytest 'six>=1'"),
        ({"setup.py": "setup(extras_require={'test': ['six']})"}, "venv", "-e '.[test]'"),
        (
            {"requirements.txt": "", "requirements-dev.txt": "", "docs/requirements.txt": ""},
            "venv",
            "pip install pytest -r requirements.txt -r requirements-dev.txt",
        ),
        (
            {"pyproject.toml": "[dependency-groups]\ntests = []", "uv.lock": 'name = "pytest"'},
            "venv",
            "uv sync --frozen --group tests",
        ),
        (
            {"pyproject.toml": "[tool.poetry.group.test]", "poetry.lock": ""},
            "venv",
            "poetry install --no-interaction --with test\npip install pytest",
        ),
        ({"pyproject.toml": "not toml ["}, "venv", "pip install pytest"),
        (scripts(test="vitest") | {"pnpm-lock.yaml": ""}, "node", "pnpm install --frozen-lockfile"),
        (scripts(test="vitest") | {"package-lock.json": ""}, "node", "npm ci"),
        (scripts(test="vitest"), "node", "npm install"),
        ({"go.mod": "", "a.go": "", "b.go": "", "tools/test_it.py": ""}, "go", "go mod download"),
        ({"Cargo.toml": "", "src/lib.rs": ""} | scripts(test="jest"), "cargo", "cargo fetch"),
        ({"pom.xml": "", "A.java": ""}, "maven", "-Dmaven.test.failure.ignore=true test"),
        ({"gradlew": "", "build.gradle": "", "A.kt": ""}, "gradle", "test || true"),
    ],
)
def test_how_a_project_is_set_up(files, toolchain, setup):
    agent = written(files)
    assert agent.toolchains == (toolchain,) and agent.setup.strip().endswith(setup)
    assert agent.test.strip() in advice(agent)


@pytest.mark.parametrize(
    ("files", "folders"),
    [
        (["a/__init__.py"], [""]),
        (["src/a.py"], ["/src"]),
        (["src/__init__.py", "src/a.py"], [""]),
        (["lib/a/__init__.py"], ["/lib"]),
        (["lib/helper.py"], [""]),
        (["parts/b/pyproject.toml", "parts/b/src/b.py"], ["", "/parts/b/src"]),
    ],
)
def test_python_is_told_where_the_project_is(files, folders):
    agent = written(dict.fromkeys(["pyproject.toml", *files], ""))
    assert agent.env["PYTHONPATH"].split(":") == [f"$HARNESS_WORKSPACE{each}" for each in folders]


@pytest.mark.parametrize(
    ("files", "test"),
    [
        (scripts(test="eslint . && vitest --coverage --reporter=dot src"), f"{VITEST} src"),
        (scripts(test="pnpm lint && pnpm test:unit", **{"test:unit": "vitest watch"}), VITEST),
        (scripts(test="npm run build && vitest", build="tsc"), f"npm run build\n{VITEST}"),
        (scripts(test="vitest", pretest="tsc"), f"npm run pretest\n{VITEST}"),
        (scripts(test="npm test") | {"package.json": {"dependencies": {"vitest": "3"}}}, VITEST),
        (
            scripts(test="TZ=UTC jest --watchAll"),
            "TZ=UTC jest --reporters=default "
            '--reporters="$HARNESS_INSTALLED/lib/node_modules/jest-junit" --ci',
        ),
        (
            scripts(test="node --import tsx --test test/*.ts"),
            "node --import tsx --test --test-reporter=spec --test-reporter-destination=stdout "
            "--test-reporter=junit --test-reporter-destination=report.xml test/*.ts",
        ),
    ],
)
def test_only_the_runner_is_taken_from_a_test_script(files, test):
    assert written(files).test.strip() == test


def test_each_package_of_a_workspace_is_built_and_tested():
    member = {"scripts": {"test": "vitest"}}
    root = {"workspaces": ["*"], "scripts": {"test": "turbo test", "build": "turbo build"}}
    names = ["a/package.json", "b c/package.json", "examples/d/package.json"]
    agent = written({"package.json": root} | dict.fromkeys(names, member))
    assert agent.test.startswith("npm run build\n") and agent.test.count(VITEST) == 2
    assert "cd 'b c'" in agent.test and agent.report == "**/report.xml"


@pytest.mark.parametrize(
    "files",
    [
        {"Makefile": "", "main.c": ""},
        scripts(test="mocha"),
        {"package.json": "[1"},
        {"a.rb": "", "b.rb": "", "tools/test_release.py": ""},
        {"a.php": "", "b.php": "", "a.js": ""} | scripts(test="jest"),
    ],
)
def test_for_any_other_project_the_user_is_told_what_to_write(files):
    agent = written(files)
    assert not agent.setup and "exit 127" in agent.test
    assert "Write `test` in study.toml" in advice(agent)
