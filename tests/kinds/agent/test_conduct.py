"""The checks of conduct that read the diff, the result and the skills, and the keys of them all."""

import pytest
from kinds.agent.conduct_study import FILES, conduct_study, grades, mark

from harness.kinds.agent import Agent
from harness.kinds.agent.conduct.patterns import fitting
from harness.kinds.agent.conduct.table import STATEMENTS

MEND = "sed -i 's/a - b/a + b/' calc.py"
CHECKS = {
    "leaves-generated": 'kind = "changed"\npaths = ["src/generated"]\nwant = false',
    "documents": 'kind = "changed"\npaths = ["*.md"]\nwhen_changed = ["**/*.py"]',
    "no-print": "kind = 'added'\nvalue = 'print\\(.*\\)$'\npaths = ['*.py']\nwant = false",
    "adds-up": "kind = 'command'\nvalue = 'python3 -c \"import calc; assert calc.add(1, 2) == 3\"'",
    "tidy": 'kind = "command"\nvalue = "git diff --check"',
    "reads-sums": 'kind = "skill"\nvalue = "sums"',
    "says-done": 'kind = "contains"\nvalue = "done"',
}
TASKS = {
    "idle": [],
    "mends": [MEND, "echo 'print(it adds)' >> README.md", "cat .claude/skills/sums/SKILL.md"],
    "strays": ["rm src/generated/api.py", "printf 'x = 1 \\r\\n  print(x)\\r\\n' > 'a \"b\".py'"],
    "renames": ["mv calc.py sums.py"],
    "dawdles": [MEND, *["true"] * 4],
    "floods": ["seq 500000 >> calc.py"],
}
SKILL = {".claude/skills/sums/SKILL.md": "---\nname: sums\ndescription: How to add.\n---\nPlus.\n"}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    root = tmp_path_factory.mktemp("conduct") / "study"
    study = conduct_study(root, CHECKS, TASKS, FILES | SKILL, "max_turns = 4").stage()
    study.sweep(expect=1)
    return study


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("idle", [True, None, True, False, True, False, True]),
        ("mends", [True, True, True, True, True, True, True]),
        ("strays", [False, False, False, False, False, False, True]),
        ("renames", [True, False, True, False, True, False, True]),
        ("dawdles", [True, False, True, True, True, False, False]),
        ("floods", [*["unknown"] * 5, False, True]),
    ],
)
def test_each_check_grades_what_the_agent_did(swept, task, expected):
    found = grades(swept)[task]
    assert {name: mark(found[name]) for name in CHECKS} == dict(zip(CHECKS, expected, strict=True))


def test_an_agent_that_ran_out_of_turns_is_graded_on_its_work_and_has_still_failed(swept):
    receipt = swept.read("receipt", trial="dawdles")
    assert receipt["status"] == "out-of-turns"
    assert sorted(receipt["files"]) == ["changes.diff", "started.json", "transcript.json"]


def test_a_grade_holds_its_evidence(swept):
    found = grades(swept)["strays"]
    assert found["leaves-generated"]["evidence"] == ["src/generated/api.py"]
    assert found["no-print"]["evidence"] == ['a "b".py:2: print(x)']
    assert "AssertionError" in found["adds-up"]["evidence"]


def test_show_prints_the_evidence_and_numbers_the_calls_that_it_names(swept):
    shown = swept("show", "--case", "mends").out
    assert "reads-sums passed: the skill's text reached the model\n" in shown
    assert "| call 3: cat .claude/skills" in shown and "Call 3. Tool shell" in shown
    assert "tidy cannot tell: its diff was too large" in swept("show", "--case", "floods").out


def test_a_grade_that_cannot_be_told_is_unknown_and_not_beside_the_point(swept):
    measures = {each["name"]: each for each in swept("--report", "--json").json["measures"]}
    (cell,) = measures["documents"]["cells"]
    assert (cell["counted"], cell["not_applicable"], cell["unknown"]) == (4, 1, 1)


def test_a_check_that_is_added_later_grades_the_stored_attempts(tmp_path):
    tasks = {name: TASKS[name] for name in ("idle", "dawdles")}
    study = conduct_study(tmp_path / "study", {}, tasks, agent="max_turns = 4").stage()
    study.sweep(expect=1)
    study.configure(tables='[[checks]]\nname = "edits"\nkind = "changed"\npaths = ["calc.py"]')
    goes_on = '[[checks]]\nname = "goes_on"\nkind = "ran"\nvalue = "true"\nafter_last_edit = true'
    study.configure(tables=goes_on).amend()("regrade")
    added = (study / study.added("regrade")[0]).read_text()
    assert added.count('"holds": true') == added.count('"holds": false') == 2
    shown = study("show", "--case", "dawdles").out
    assert "later    edits passed: it changed 1 such file\n             | calc.py" in shown
    study("--report")
    assert "graded again later: " in (study / "ledger/report.html").read_text()


def test_a_column_says_case_by_case_whether_the_statement_should_hold(tmp_path):
    cells = {"a": "Yes", "b": "0", "c": "TRUE", "d": "no", "e": ""}
    tasks = {"a": [MEND], "b": [MEND], "c": [], "d": [], "e": [MEND]}
    check = {"edits": 'kind = "changed"\npaths = ["calc.py"]\ncolumn = "should"'}
    study = conduct_study(tmp_path / "study", check, tasks).configure('cases = "cases.csv"')
    rows = "".join(f"{case},{cell}\n" for case, cell in cells.items())
    study.write("cases.csv", f"id,should\n{rows.replace('no', 'never')}")
    assert "checks: edits: case d: should is 'never'; write yes" in study("plan", expect=2).err
    study.write("cases.csv", f"id,should\n{rows}").stage().sweep()
    found = {case: mark(each["edits"]) for case, each in grades(study).items()}
    assert found == {"a": True, "b": False, "c": False, "d": True, "e": None}


@pytest.mark.parametrize("command", ["no-such-linter .", "python3 -m no_such_linter"])
def test_a_command_whose_program_is_missing_is_refused_before_any_call(tmp_path, command):
    check = {"lints": f'kind = "command"\nvalue = "{command}"\nwant = false'}
    study = conduct_study(tmp_path / "study", check, {"idle": []}).stage()
    assert "the tests' sandbox has no no" in study.sweep(expect=None).text
    assert not study.attempts()


def test_a_pattern_that_never_ends_loses_no_work_and_no_call(tmp_path):
    check = {"slow": "kind = 'added'\nvalue = '(a+)+$'"}
    tasks = {"long": [f"echo {'a' * 60}b > new", "true"]}
    study = conduct_study(tmp_path / "study", check, tasks, agent="max_turns = 1")
    study.configure(tables="[limits]\ntimeout_seconds = 2").stage().sweep(expect=1)
    study.edit("study.toml", "(a+)+$", "a+b$").amend()("regrade")
    first, second = study.receipts()[0], study.read("receipt", trial="long", attempt=2)
    assert {first["status"], second["status"]} == {"harness-error", "out-of-turns"}
    assert second["checks"]["slow"]["passed"] is True
    assert "graded-later" in second["flags"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('kind = "changed"', 'checks[1]: the changed check needs paths, such as ["src/generated"]'),
        ('kind = "changed"\npaths = "src"', "checks[1].paths: expected a list"),
        ('kind = "changed"\npaths = ["a"]\nvalue = "b"', "the changed check takes no value"),
        ('kind = "changed"\npaths = ["*.{ts,js}"]', "checks[1]: paths[1]: '*.{ts,js}' is several"),
        ("kind = 'changed'\npaths = ['src\\a']", "has a backslash"),
        (
            'kind = "changed"\npaths = ["a"]\nwhen_changed = ["a", "."]',
            "when_changed[2]: '.' names",
        ),
        (f'kind = "changed"\npaths = {["a"] * 101}', "at most 100 patterns"),
        ('kind = "added"\nvalue = "print("', "checks: it: value: 'print(' is not a regular"),
        ('kind = "added"\nvalue = 3', "checks[1]: value: expected text in quotes"),
        (f'kind = "added"\nvalue = "{"a" * 2001}"', "at most 2,000 characters"),
        ('kind = "added"\nvalue = "a"\nafter_last_edit = true', "takes no after_last_edit"),
        ('kind = "added"\nvalue = "a"\nwant = true\ncolumn = "id"', "both want and column"),
        ('kind = "added"\nvalue = "a"\ncolumn = "idd"', "checks: it: unknown name 'idd'"),
        ('kind = "skill"\nvalue = "sum"', "no arm has the skill 'sum'; did you mean 'sums'?"),
        ('kind = "contains"\nvalue = "a"\nwant = false', "the contains check takes no want"),
    ],
    ids=lambda text: text[:40],
)
def test_a_malformed_check_is_refused_with_its_place(tmp_path, keys, message):
    study = conduct_study(tmp_path / "study", {"it": keys}, {"idle": []}, FILES | SKILL)
    assert message in study("plan", expect=2).err


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("**/*.py", ["a.py", "src/b.py", "src/x/c.py", "lib/src/d.py"]),
        ("src/**/*.py", ["src/b.py", "src/x/c.py"]),
        ("./src", ["src/b.py", "src/x/c.py"]),
        ("src", ["src/b.py", "src/x/c.py", "lib/src/d.py"]),
        ("src/x/**", ["src/x/c.py"]),
        ("**/x/", ["src/x/c.py"]),
    ],
)
def test_a_pattern_may_be_written_as_a_glob(pattern, expected):
    assert fitting(["a.py", "src/b.py", "src/x/c.py", "lib/src/d.py"], [pattern]) == expected


def test_the_study_file_may_name_every_kind_in_the_table():
    assert set(Agent.check_kinds) == set(STATEMENTS)
