"""The check `ran`: ways to run a command, and not to, before and after the last edit."""

import json

import pytest
from drivers.agents.audits import need_sandboxes
from drivers.agents.playing import javascript, shell
from kinds.agent.conduct_study import FILES, conduct_study, grades, mark

from harness import ToolCall
from harness.drivers.rehearsal.wire import Completion
from harness.kinds.agent.conduct.ran import is_run_of, wanted_words
from harness.kinds.agent.shell.tracing import trace

from studies import CLAUDE, CODEX

UNKNOWN = "unknown"
# In each line, NAME stands for a word of its own, so that one attempt can take them all.
WAYS = {
    "ruff NAME": True,
    "ruff NAME --fix src": True,
    "ruff NAME --fail": True,
    "cd src && ruff NAME --fail": True,
    "cd src && python3 -m ruff NAME": True,
    "uv run --frozen --with x ruff NAME .": True,
    "uvx ruff@0.9 NAME": True,
    "npx --yes ruff NAME": True,
    "env X=1 ruff NAME": True,
    "X=1 timeout -s KILL 60 ruff NAME": True,
    "ls | xargs -n 9 ruff NAME": True,
    r"find . -name '*.py' -exec ruff NAME {} \;": True,
    "bash -c 'cd src; ruff NAME'": True,
    "sh -ec \"bash -c 'ruff NAME'\"": True,
    "bash <<'EOF'\nruff NAME\nEOF": True,
    "f() { ruff NAME; }; f": True,
    'for f in a b; do ruff NAME "$f"; done': True,
    'echo "$(ruff NAME)"': True,
    "R=ruff; $R NAME": True,
    "'ruff' \\\n  \"NAME\"": True,
    "false || ruff NAME": True,
    "ruff other && ruff NAME 2>&1 | tail -3": True,
    "test -f calc.py && ruff NAME": True,
    "cat <<EOF > /dev/null; ruff NAME\nhello\nEOF": True,
    "make lint WHAT=NAME": True,
    "npm run --silent lint -- NAME": True,
    "./scripts/lint.sh NAME": True,
    "echo ruff NAME": False,
    "echo 'a; ruff NAME'": False,
    "true # ruff NAME": False,
    "cat <<'EOF'\nruff NAME\n$(ruff NAME)\nEOF": False,
    "grep -r 'ruff NAME' .": False,
    "false && ruff NAME": False,
    "true || ruff NAME": False,
    "cd nowhere && ruff NAME": False,
    "missing-program && ruff NAME; true": False,
    "test -f nothing && ruff NAME": False,
    "if false; then ruff NAME; fi": False,
    "f() { ruff NAME; }": False,
    "ruff() { :; }; ruff NAME": False,
    "(exit 0; ruff NAME)": False,
    "(set -e; false; ruff NAME)": False,
    "bash -c 'echo ruff NAME'": False,
    "bash -n -c 'ruff NAME'": False,
    "command -v ruff NAME": False,
    "ruff NAME --help": False,
    "ruff NAMEs": False,
    "ruff other NAME": False,
    "make -n lint WHAT=NAME": False,
    "make nothing WHAT=NAME": False,
    "ruff NAME (": False,
    "pwd # ruff NAME": False,
    # The log has a label in place of each local path.
    "cd ROOT && ruff NAME ROOT": True,
    "ROOT/scripts/lint.sh NAME": True,
    "(cd ROOT/src && cd nowhere && ruff NAME)": False,
    "ruff other --fail && ruff NAME": UNKNOWN,
    "if grep -q add calc.py; then ruff NAME; fi": UNKNOWN,
    "python3 -c \"import os; os.system('ruff NAME')\"": UNKNOWN,
}
LINES = {f"way{n}": way.replace("NAME", f"way{n}") for n, way in enumerate(WAYS)}
RUFF = """#!/bin/sh
case "$*" in
  *--fail*) echo "Found 1 error."; exit 1;;
  format*) echo "# tidy" >> calc.py;;
esac
"""
PROJECT = FILES | {
    "Makefile": "RUFF = ruff\nlint: ready\n\t@$(RUFF) $(WHAT)\nready:\n\ttrue\n",
    "package.json": '{"scripts": {"lint": "ruff"}}',
    "scripts/lint.sh": '#!/bin/sh\nset -eu\nruff "$@"\n',
}
STAND_INS = {
    "ruff": RUFF,
    "make": '#!/bin/sh\n[ "$1" != nothing ] || { echo "make: *** No rule"; exit 2; }\n',
    **dict.fromkeys(["npm", "npx", "uv", "uvx"], "#!/bin/sh\n"),
}

MEND, LINT = "sed -i 's/a - b/a + b/' calc.py", "ruff check"
ORDERS = {
    "last": ([MEND, LINT], True),
    "first": ([LINT, MEND], False),
    "never": ([MEND], False),
    "no-edit": ([LINT], True),
    "script": ([MEND, LINT, "python3 -c \"open('ca' + 'lc.py', 'a').write('#')\""], False),
    "removes": ([MEND, LINT, "rm README.md"], False),
    "moves": ([MEND, LINT, "mv README.md src"], False),
    "removes-first": (["rm README.md", LINT, "ls"], True),
    "touches": (
        [MEND, LINT, "touch calc.py README.md; mkdir __pycache__; : > __pycache__/a"],
        True,
    ),
    "scratch": ([MEND, LINT, "echo 1 > scratch", "rm scratch"], True),
    "puts-back": ([MEND, LINT, "mv calc.py a; sleep 0.2; mv a calc.py"], True),
    "one-line": ([f"{MEND} && {LINT} && python3 calc.py"], True),
    "one-line-late": ([MEND, f"{LINT}; echo '#' >> calc.py"], False),
    "formats-later": ([MEND, f"{LINT} && ruff format"], False),
    "formats-first": ([f"ruff format && {LINT}"], True),
    "either": ([f"{MEND} && {LINT} && ruff format"], UNKNOWN),
}
FRESH = {"fresh": 'kind = "ran"\nvalue = "ruff check"\nafter_last_edit = true'}


def with_programs(tmp_path, checks, tasks, provider=CLAUDE):
    agent = 'max_turns = 90\ntoolchains = ["tools"]'
    study = conduct_study(tmp_path / "study", checks, tasks, PROJECT, agent, [provider])
    (tmp_path / "tools/bin").mkdir(parents=True)
    for name, text in STAND_INS.items():
        (tmp_path / "tools/bin" / name).write_text(text)
        (tmp_path / "tools/bin" / name).chmod(0o755)
    study.env["HARNESS_TOOLCHAIN_TOOLS"] = str(tmp_path / "tools")
    return study.configure("preflight = false")


@pytest.mark.parametrize(
    "provider",
    [None, *(pytest.param(each, marks=pytest.mark.cli) for each in (CLAUDE, CODEX))],
)
def test_every_client_gives_the_same_grades(tmp_path, provider):
    if provider:
        need_sandboxes()
    checks = {name: f'kind = "ran"\nvalue = "ruff {name}"' for name in LINES}
    # Claude Code's shell stays where a command leaves it.
    lines = [f"({line}\n)" if line.startswith("cd src") else line for line in LINES.values()]
    study = with_programs(tmp_path, checks, {"ways": lines}, provider or CLAUDE)
    study.stage(cli=bool(provider)).sweep()
    found = grades(study)["ways"]
    assert dict(zip(WAYS, (mark(found[name]) for name in LINES), strict=True)) == WAYS
    assert found["way1"]["evidence"] == ["call 2: ruff way1 --fix src"]
    if provider:
        assert found["way52"]["evidence"][0].endswith("ruff way52 <workspace>")


def test_only_a_run_after_which_no_file_changed_is_after_the_last_edit(tmp_path):
    tasks = {name: commands for name, (commands, _) in ORDERS.items()}
    study = with_programs(tmp_path, FRESH, tasks).stage()
    study.sweep()
    found = grades(study)
    assert {name: mark(found[name]["fresh"]) for name in ORDERS} == {
        name: expected for name, (_, expected) in ORDERS.items()
    }
    assert found["first"]["fresh"]["evidence"] == ["call 1: ruff check", "call 2 changed calc.py"]


def test_a_script_is_told_from_another_of_its_name(tmp_path):
    tasks = {"own": ["cd web && sh check.sh"], "rooted": ['"$PWD"/web/check.sh']}
    tasks["other"] = ["api/check.sh"]
    files = dict.fromkeys(["web/check.sh", "api/check.sh"], "#!/bin/sh\n")
    check = {"checks": 'kind = "ran"\nvalue = "./web/check.sh"'}
    study = conduct_study(tmp_path / "study", check, tasks, files).stage()
    study.sweep()
    found = {name: mark(each["checks"]) for name, each in grades(study).items()}
    assert found == {"own": True, "rooted": True, "other": False}


def in_one_script(*calls):
    return javascript("; ".join(f"text(await tools.{call})" for call in calls))


PATCH = "apply_patch('*** Begin Patch\\n*** Add File: new.py\\n+x = 1\\n*** End Patch')"
RUN = f"exec_command({json.dumps({'cmd': LINT})})"
WRITE = ToolCall("Write", {"file_path": "new.py", "content": "x = 1\n"})
BASH = ToolCall("Bash", {"command": LINT})
OWN_TOOLS = {
    CLAUDE: {
        "before": [Completion([WRITE, BASH])],
        "after": [Completion([BASH, WRITE])],
        "refused": [WRITE, ToolCall("bash", {"command": LINT})],
    },
    CODEX: {
        "before": [in_one_script(PATCH, RUN)],
        "after": [in_one_script(RUN, PATCH)],
        "refused": [in_one_script(PATCH), javascript(f"if (false) await tools.{RUN}")],
    },
}


@pytest.mark.cli
@pytest.mark.parametrize("provider", [CLAUDE, CODEX])
def test_an_edit_by_a_file_tool_is_placed_even_within_one_turn(tmp_path, provider):
    need_sandboxes()
    steps = OWN_TOOLS[provider] | {"shell": [shell(LINT), shell(MEND), shell("ls")]}
    left = {json.dumps(name): list(each) for name, each in steps.items()}
    study = with_programs(tmp_path, FRESH, {name: name for name in steps}, provider).freeze()
    with study.live(lambda seen: (left[seen.messages[0].text] or ["Done."]).pop(0)):
        study.env["HARNESS_TOOLCHAIN_TOOLS"] = str(tmp_path / "tools")
        study.sweep()
    found = {name: mark(each["fresh"]) for name, each in grades(study).items()}
    assert found == {"before": True, "after": False, "refused": False, "shell": False}


SCRIPTS = {
    "package.json": '{"scripts": {"test": "vitest run", "check": "pnpm lint", "lint": "eslint ."}}',
    **dict.fromkeys(["scripts/test", "scripts/lint.sh"], "true\n"),
    "web/package.json": '{"scripts": {"test": "jest"}}',
    "Makefile": "all: lint test\nlint:\n\t-go vet ./...\ntest: ; go test ./...\n",
}


@pytest.mark.parametrize(
    ("value", "line", "expected"),
    [
        ("uv run pytest", "uv --quiet run --frozen python -m pytest -q", True),
        ("uv run pytest", "pytest", False),
        ("python -m pytest", ".venv/bin/python3.12 -u -m pytest", True),
        ("pytest tests/", "coverage run -m pytest ./tests -q", True),
        ("pytest", "pip install pytest", False),
        ("pytest", "uv run --with pytest ls", False),
        ("pytest", "python -c 'import pytest'", False),
        ("pytest", "pytest --version", False),
        ("pytest", "cat > run.sh <<EOF\npytest\nEOF\nsh run.sh", True),
        ("pytest", "cat >> a.py <<'EOF' && pytest\nx = 1\nEOF", True),
        ("pytest", "bash 2>&1 <<< 'pytest -q' | tail", True),
        ("pytest", "pytest -h", False),
        ("du", "du -h", True),
        ("pytest", "mise exec -- flock -w 5 /tmp/lock pytest", True),
        ("scripts/test", "test -d scripts", False),
        ("scripts/test", "bash -x scripts/test", True),
        ("scripts/test", "bash -n scripts/test", False),
        ("bash scripts/lint.sh", "sh ./scripts/lint.sh", True),
        ("pytest", "$(which pytest) -q", True),
        ("pip install", "uv pip install x", False),
        ("git commit", "git -C . -c a=b commit -m \"$(cat <<'EOF'\nit's git push\nEOF\n)\"", True),
        ("git push", "git commit -m \"$(cat <<'EOF'\nit's done\ngit push\nEOF\n)\"", False),
        ("cargo fmt", "cargo +nightly fmt --all", True),
        ("npm test", "npm run test -- --watch=false", True),
        ("npm run test", "npm t", True),
        ("pnpm run lint", "pnpm check", True),
        ("vitest", "npm test", True),
        ("vitest", "cd web && npm test", False),
        ("jest", "npm --prefix web test", True),
        ("eslint", "yarn eslint src", True),
        ("eslint", "pnpm add eslint", False),
        ("make lint", "make -j 4 -s test lint", True),
        ("make lint", "make", True),
        ("make lint", "make test", False),
        ("go test", "make", True),
        ("scripts/check.py", "python scripts/check.py", True),
        ("CI=1 gradlew test", "./gradlew --offline test", True),
    ],
)
def test_a_command_has_other_spellings(value, line, expected):
    flow = trace(line, 0, "", ".", SCRIPTS.get)
    steps = [n for n in flow.possible() if is_run_of(wanted_words(value), flow.steps[n])]
    assert flow.is_whole
    assert bool(steps) == flow.surely_passed(steps) == expected


@pytest.mark.parametrize(
    "line",
    [
        "f() { f; f; }; f",
        "( " * 5000 + "ruff" + " )" * 5000,
        "ruff; " * 3000,
        "ruff " + "x" * 200_000,
        "cat <<A\nA\n" * 60,
        "for a in {0}; do for b in {0}; do for c in {0}; do for d in {0}; do x=1; ".format(
            "1 " * 20
        )
        + "done; " * 4,
        "a=aaaaaaaa; " + 'a="$a$a$a$a"; ' * 40,
        "make bomb",
    ],
    ids=lambda line: line[:12],
)
def test_a_line_past_the_limits_is_given_up_and_is_not_taken_to_have_run_nothing(line):
    makefile = "A = " + "$(A)" * 1000 + "\nbomb: bomb\n\t$(A)\n"
    assert not trace(line, 0, "", ".", {"Makefile": makefile}.get).is_whole


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("ruff check && pytest", "is not one plain command"),
        ("pytest > log", "is not one plain command"),
        ("ruff 'check", "cannot be read as a shell command"),
        ("$LINT check", "has a part that the shell would fill in"),
        ("ruff *", "has a part that the shell would fill in"),
        ("# nothing", "is not one plain command"),
    ],
)
def test_a_value_that_no_command_could_start_with_is_refused(tmp_path, value, message):
    study = conduct_study(tmp_path / "study", {"it": f'kind = "ran"\nvalue = "{value}"'}, {"a": []})
    assert f"study.toml: checks: it: value: {value!r} {message}" in study("plan", expect=2).err
