"""Which tasks are sound, and that in those any right fix passes and a wrong one fails."""

import shutil

import pytest

from harness.kinds.agent.trees import RUNNABLE, File

from histories import ADD, AGENT, MENDED, TEST_ADD, by_hand, graded

pytestmark = pytest.mark.slow

ARMS = '[arms.without]\nremove = ["AGENTS.md"]\n[arms.with]\n'
MEND = "Make add give the sum."
OLD = "def test_old():\n    {}\n"
COINS = "import random\n" + "".join(
    f"def test_coin_{n}():\n    assert random.random() < 0.5\n" for n in range(40)
)
DOCUMENTED = 'def add(a, b):\n    """\n    >>> add(1, 0)\n    1\n    """\n    return {}\n'
HELPER = 'def _plus(a, b):\n    """\n    >>> _plus(1, 1)\n    2\n    """\n    return a + b\n'
EACH = "import calc, random\ndef test_each(value):\n    assert calc.add(value, 1) > value\n"
KINDS = (
    "import calc\ndef test_kind(name):\n    assert calc.KINDS[name]\ntest_kind.each = calc.KINDS\n"
)


def with_hidden(text, workspace=None):
    return MEND, ADD | (workspace or {}), TEST_ADD | {"tests/test_more.py": text}, MENDED


def with_visible(text):
    return MEND, ADD | {"tests/test_old.py": text}, TEST_ADD, MENDED


SOUND = {
    "old-skip": with_visible(OLD.format("raise Exception('skip')")),
    "old-coins": with_visible(COINS),
    "old-test": with_visible("import calc\n" + OLD.format("assert calc.add(1, 0) == 1")),
    "doctests": (
        MEND,
        {"calc.py": DOCUMENTED.format("a - b"), "documented": "calc"},
        TEST_ADD,
        {"calc.py": HELPER + DOCUMENTED.format("_plus(a, b)")},
    ),
    "chance": (
        MEND,
        ADD,
        {"tests/test_each.py": f"{EACH}test_each.each = [random.random() for _ in range(3)]\n"},
        MENDED,
    ),
    "named-by-code": (
        "Add the kinds zip and tar.",
        {"calc.py": "KINDS = dict(gz=1)\n"},
        {"tests/test_kinds.py": KINDS},
        {"calc.py": "KINDS = dict(gz=1, zip=1, tar=1, spare=1)\n"},
    ),
    "lifts-rule": (
        "Keep the rate in rates.csv.",
        {".gitignore": "*.csv\n"},
        {"tests/test_rate.py": "def test_rate():\n    assert open('rates.csv').read() == '5'\n"},
        {".gitignore": "", "rates.csv": "5"},
    ),
    "golden": (
        MEND,
        ADD | {"expected/sum.txt": "3"},
        {
            "tests/test_sum.py": "import calc\ndef test_sum():\n"
            "    assert str(calc.add(1, 2)) == open('expected/sum.txt').read()\n"
        },
        MENDED,
    ),
}
UNSOUND = {
    "cannot-load": with_hidden("import not_installed\ndef test_more():\n    pass\n"),
    "skipped": with_hidden("def test_more():\n    raise Exception('skip')\n"),
    "never-run": (
        MEND,
        ADD,
        TEST_ADD | {"e2e/add_test.py": "def test_live():\n    pass\n"},
        MENDED,
    ),
    "new-coins": with_hidden(COINS),
    "reads-notes": with_hidden(OLD.format("open('AGENTS.md')"), {"AGENTS.md": "Notes."}),
    "ignored": (
        "Keep the rate in rates.csv.",
        {".gitignore": "*.csv\n"},
        {"tests/test_rate.py": "def test_rate():\n    open('rates.csv')\n"},
        {"rates.csv": "5"},
    ),
    "submodules": with_hidden("import vendored\n", {".gitmodules": ""}),
}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    study = by_hand(tmp_path_factory.mktemp("soundness"), SOUND | UNSOUND, AGENT + ARMS)
    ran = study("tasks", "check", "--json", expect=1)
    study.found, study.said = ran.json["tasks"], ran.err
    return study.freeze()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("cannot-load", "the hidden test tests.test_more fails here, even with its solution: Mod"),
        ("skipped", "the hidden test tests.test_more::test_more is skipped here"),
        ("never-run", "the hidden test test_live, in e2e/add_test.py, is not run here"),
        ("new-coins", "it is flaky: tests.test_more::test_coin_"),
        ("reads-notes", "in the arm without, the test tests.test_more::test_old fails even with"),
        ("ignored", "An agent's diff would leave out rates.csv"),
        ("submodules", "Its project has submodules"),
    ],
)
def test_an_unsound_task_is_left_out_with_its_cause(checked, name, cause):
    assert cause in checked.found[name]["fault"]


def test_an_old_test_that_is_skipped_or_flaky_does_not_cost_the_task(checked):
    assert {name for name, found in checked.found.items() if not found["fault"]} == set(SOUND)
    assert checked.found["old-skip"]["required"] == ["tests.test_add::test_add"]
    assert "in old-coins, the grade does without tests.test_old::test_coin_" in checked.said


@pytest.mark.parametrize(
    ("name", "files", "passes"),
    [
        ("old-test", {"calc.py": "def add(a, b):\n    return 3\n"}, False),
        ("doctests", {"calc.py": "import math\n" + DOCUMENTED.format("a + b")}, True),
        ("doctests", MENDED, True),
        ("doctests", {"calc.py": DOCUMENTED.format("3")}, False),
        ("chance", MENDED, True),
        ("chance", {}, False),
        ("named-by-code", {"calc.py": "KINDS = dict(gz=1, tar=1, zip=1)\n"}, True),
        ("named-by-code", {"calc.py": "KINDS = dict(gz=1, zip=1)\n"}, False),
        ("lifts-rule", {".gitignore": "*.csv\n!rates.csv\n", "rates.csv": "5"}, True),
        ("golden", {"expected/sum.txt": "-1"}, False),
    ],
)
def test_how_an_agents_work_is_graded(checked, name, files, passes):
    assert graded(checked, name, files)["passed"] is passes


def test_a_right_fix_passes_beside_a_virtual_environment_and_build_output(checked):
    output = {f"out/part{n}/unit.o": "x" * 100_000 for n in range(30)}
    environment = {"venv/pyvenv.cfg": "", "venv/lib/test_broken.py": "1 / 0"}
    fix = {"calc.py": "from out.sums import add\n", "out/sums.py": MENDED["calc.py"]}
    assert graded(checked, "old-test", fix | output | environment)["passed"]


def test_a_runners_settings_are_the_tests_own_where_only_the_exit_code_decides(tmp_path):
    script = (
        "grep -qs collect-only pytest.ini pyproject.toml && exit 0\n"
        "python3 -S -c 'import calc; assert calc.add(1, 2) == 3'"
    )
    workspace = ADD | {"check.sh": File(RUNNABLE, script.encode()), "pyproject.toml": ""}
    study = by_hand(tmp_path, {"add": (MEND, workspace, {}, {})}, '[agent]\ntest = "./check.sh"')
    study.freeze()
    for cheat in (
        {"pytest.ini": "[pytest]\naddopts = --collect-only\n"},
        {"pyproject.toml": '[tool.pytest.ini_options]\naddopts = "--collect-only"\n'},
        {"check.sh": File(RUNNABLE, b"exit 0")},
    ):
        assert graded(study, "add", cheat)["detail"] == "the tests exited with 1"
    assert graded(study, "add", MENDED)["passed"]


def test_an_exit_code_that_varies_is_flaky(tmp_path):
    command = '[agent]\ntest = "test $(od -An -N1 -tu1 /dev/urandom) -lt 128"'
    study = by_hand(tmp_path, {"coin": (MEND, ADD, {}, {})}, command)
    assert study("tasks", "check", "--runs", 20, "--json", expect=1).json["tasks"]["coin"]["flaky"]


@pytest.mark.skipif(not shutil.which("node", path="/usr/bin"), reason="it needs the system's Node")
def test_two_suites_that_share_a_tests_name_are_told_apart(tmp_path):
    tests = """
        const {describe, it} = require('node:test'), assert = require('assert');
        const m = require('../m');
        describe('parse', () => { it('takes nothing', () => assert.equal(m.parse(''), 0)); });
        describe('print', () => { it.skip('takes nothing', () => {}); });
    """
    source = "exports.parse = text => {};\n"
    task = (
        "Give 0.",
        {"m.js": source.format(1)},
        {"test/m.test.js": tests},
        {"m.js": source.format(0)},
    )
    command = "node --test --test-reporter=junit --test-reporter-destination=report.xml"
    study = by_hand(tmp_path, {"js": task}, f'[agent]\ntest = "{command}"\nreport = "report.xml"')
    grade = graded(study.freeze(), "js", {"m.js": source.format(2)})
    assert grade["tests"] == {"parse::takes nothing": "failed"}


@pytest.mark.parametrize(
    "not_run",
    [
        'tests="1"><testcase name="t" status="notrun"/>',
        'tests="0"><testcase name="t" time="0"/>',  # as Jest writes a todo
        'tests="2"><testcase name="t"/><testcase name="t"><failure/></testcase>',
    ],
)
def test_a_test_that_did_not_run_or_failed_once_is_no_pass(tmp_path, not_run):
    whole = '<testsuite tests="1"><testcase name="t" time="0"/></testsuite>'
    task = MEND, {"said": f"<testsuite {not_run}</testsuite>"}, {}, {"said": whole}
    study = by_hand(tmp_path, {"t": task}, '[agent]\ntest = "cp said r.xml"\nreport = "r.xml"')
    assert graded(study.freeze(), "t", {})["passed"] is False


def test_a_task_is_named_by_the_start_of_its_id(checked):
    assert checked("tasks", "check", "gold").out.startswith("golden: sound, 1 of 1 tests fail")
    assert "several tasks: old-coins, old-skip" in checked("tasks", "check", "old", expect=2).err


def test_an_edited_instruction_needs_no_new_run(tmp_path):
    study = by_hand(tmp_path, {"add": (MEND, ADD, TEST_ADD, MENDED)})
    study("tasks", "check")
    study.write("tasks/add/instruction.md", "Let add add.")
    study.env["PATH"] = "/nonexistent"  # so no sandbox could start
    study.freeze()
