"""What hidden tests need that only the solution has, in several languages. No test is run."""

import pytest

from harness.kinds.agent.arms import Arms
from harness.kinds.agent.fairness.change import Change
from harness.kinds.agent.fairness.faults import unfairness
from harness.kinds.agent.fairness.interface import interface_lines
from harness.kinds.agent.fairness.leaks import Answer
from harness.kinds.agent.fairness.needs import Needs
from harness.kinds.agent.mining.messages import request_from, with_points
from harness.kinds.agent.tasks import Task
from harness.study.config import Arm

from histories import changed


def task_of(suffix, solution, test, before=""):
    trees = {f"m{suffix}": before}, {f"m_test{suffix}": test}, {f"m{suffix}": solution}
    return Task("t", *(changed({}, files) for files in trees))


def needs_of(*arguments):
    task = task_of(*arguments)
    return Needs(Change(task), task.workspace)


@pytest.mark.parametrize(
    ("suffix", "solution", "test", "lines"),
    [
        (
            ".py",
            "class Cart:\n    def __init__(self, cap):\n        self.lines = []\n",
            "from m import Cart\nassert Cart(2).lines == []\n",
            ["class Cart", "def __init__(self, cap)", "lines"],
        ),
        (
            ".py",
            "def f(a):\n    raise KeyError('no such item: %s' % a)\n",
            "with raises(KeyError, match='such item'):\n    m.f(1)\n",
            ["def f(a)", "KeyError", "no such item: %s"],
        ),
        (
            ".go",
            "type Opts struct {\n\tLimit int\n}\nfunc (o *Opts) Clone() *Opts {\n\treturn o\n}\n",
            "func TestA(t *testing.T) {\n\to := Opts{Limit: 1}\n\to.Clone()\n}\n",
            ["type Opts struct", "Limit int", "func (o *Opts) Clone() *Opts"],
        ),
        (
            ".ts",
            "export function find<T>(path: string, opts): T {\n  return opts.matchAll;\n}\n",
            'it("finds the path", () => {\n  find("/", { matchAll: true });\n});\n',
            ["export function find<T>(path: string, opts): T", "matchAll"],
        ),
        (
            ".rs",
            "pub enum Kind {\n    Empty,\n}\npub fn parse<'a>(text: &'a str) -> Kind {\n}\n",
            '#[test]\nfn reads() {\n    assert_eq!(parse(""), Kind::Empty);\n}\n',
            ["pub enum Kind", "Empty", "pub fn parse<'a>(text: &'a str) -> Kind"],
        ),
        (
            ".java",
            "class Till {\n    public int total(int rate) {\n        return 1;\n    }\n}\n",
            "class T {\n    void t() {\n        new Till().total(1);\n    }\n}\n",
            ["class Till", "public int total(int rate)"],
        ),
    ],
)
def test_the_interface_has_what_the_tests_use_and_no_body(suffix, solution, test, lines):
    needs = needs_of(suffix, solution, test)
    stated = interface_lines(needs, "Do it.")
    assert [line.split("`")[1] for line in stated] == lines
    assert needs.unmet("Do it.") and not needs.unmet(*stated)


@pytest.mark.parametrize(
    ("suffix", "solution", "test", "need"),
    [
        (".py", "x = dict(total_due=1)", "assert m.x['total_due']", "total_due"),
        (".py", "x = {'total_due': 1}", "assert m.x == dict(total_due=1)", "total_due"),
        (".py", "x = namedtuple('P', 'lowest highest')(1, 2)", "assert m.x.lowest", "lowest"),
        (".py", "parser.add_argument('--colour')", "run('prog --colour=red')", "colour"),
        (".py", "from math import floor as round_down", "m.round_down(1.5)", "round_down"),
        (".py", "LOW, HIGH = 1, 2", "assert m.HIGH", "HIGH"),
        (".py", "x.on_close()", "class X:\n    def on_close(self): pass", "on_close"),
        (".py", "warn(x, FutureWarning)", "with warns(FutureWarning): m", "FutureWarning"),
        (".py", "x = f'overdrawn: {n}'", "cases = [(1, 'overdrawn: 1')]", "overdrawn"),
        (".py", "x = 'No Stock'", "assert 'no stock' in m.x.lower()", "no stock"),
        (".js", "module.exports = {\n  toSlug(s) { return s }\n}", "toSlug('A')", "toSlug"),
        (".js", "export const clamp = (low, high) => low", "clamp(1, 2)", "clamp"),
        (".js", "x = () => { return { nextPage } }", "assert(x().nextPage)", "nextPage"),
        (".go", 'type a struct {\n\tb int `json:"due_at"`\n}', 'w := `{"due_at":1}`', "due_at"),
        (".c", "int change_due(int a) {\n  return a;\n}", "assert(change_due(1));", "change_due"),
        (".rs", "macro_rules! pence { () => {} }", "pence!();", "pence"),
    ],
)
def test_other_ways_to_coin_a_name_or_a_text(suffix, solution, test, need):
    needs = needs_of(suffix, f"{solution}\n", f"{test}\n")
    (unmet,) = needs.unmet("Set x.")
    assert need in unmet and not needs.unmet(*interface_lines(needs, "Do it."), "x")


@pytest.mark.parametrize(
    ("solution", "test", "line"),
    [
        ("def f(a):\n    return f'{a} ({len(a)})'", "f('x') == 'x (1)'", "A text such as `x (1)`"),
        ("def f(a):\n    return f'(?P<{a}>.+)'", "rows = ['^(?P<id>.+)$']", "`^(?P<id>.+)$`"),
        ("def f(a):\n    exit(78)", "assert run(f).returncode == 78", "The number `78`"),
        ("def f(a) -> list:\n    return [a]", "assert f(1)[0]", "`def f(a) -> list` in"),
    ],
)
def test_a_form_a_number_or_a_new_signature_is_stated_but_not_demanded(solution, test, line):
    needs = needs_of(".py", solution, test, "def f(a):\n    pass\n")
    (stated,) = interface_lines(needs, "Do it.")
    assert line in stated and not needs.unmet("Do it.")


def test_the_message_of_an_assertion_is_no_need():
    solution = "log('nothing due')"
    assert not needs_of(".py", solution, "assert m.f(1), 'nothing due'").unmet("Do it.")
    assert needs_of(".py", solution, "assert m.f(1, 'nothing due')").unmet("Do it.")


def test_words_that_a_message_happens_to_use_do_not_state_an_errors_text():
    needs = needs_of(".py", "fail('will not run a batch script')", "raises(match='batch script')")
    assert interface_lines(needs, "Refuse a batch script.") == [
        "The text `will not run a batch script`"
    ]
    assert interface_lines(needs, 'Refuse it with the words "batch script".') == []


def test_a_text_may_come_from_a_template_and_be_expected_in_a_file_of_data():
    trees = (
        {},
        {"tests/page.out": "Your basket is empty"},
        {"a.html": "<p>Your basket is empty</p>"},
    )
    needs = Needs(Change(Task("t", *(changed({}, files) for files in trees))), {})
    assert needs.unmet("Do it.") == ['the text "Your basket is empty"']


def test_a_private_functions_new_parameter_is_a_private_name():
    needs = needs_of(".py", "def _f(a, b):\n    pass\n", "m._f(1, 2)", "def _f(a):\n    pass\n")
    assert needs.private_names == ["_f"]


def test_a_snapshot_of_code_counts_even_if_it_only_lost_lines():
    trees = {"__snapshots__/a.js": "a();\nb();\n"}, {"__snapshots__/a.js": "a();\n"}, {}
    task = Task("t", *(changed({}, files) for files in trees))
    assert "the snapshot" in Needs(Change(task), task.workspace).unmet("Do it.")[0]


@pytest.mark.parametrize(
    ("solution", "note", "is_leak"),
    [
        ("def slugify(a):\n    pass", "Use slugify for addresses.", True),
        ("parser.add_argument('--dry-run')", "Pass --dry-run to look first.", True),
        ("def f(strict=False):\n    pass", "Always pass strict=True.", True),
        ("y = 40", "We keep y = 40.", True),
        ("def total(a):\n    pass", "Call `total`.", True),
        ("def total(a):\n    pass", "Keep the total of a change small.", False),
    ],
)
def test_a_note_that_has_a_new_name_holds_the_answer(solution, note, is_leak):
    answer = Answer(Change(task_of(".py", solution, "")))
    assert bool(answer.found_in({"AGENTS.md": note})) is is_leak


def test_a_message_gains_the_titles_of_the_new_tests_and_loses_its_idle_steps():
    said = "Harden redirects\n\n* Harden redirects\n\n* Add news fragment\n\n<a@invalid>\n"
    titles = ["TestRedirect_RefusesABackslashHost", "test_redirects", "keeps the query as it is"]
    assert with_points(request_from(said, []), titles) == (
        "Harden redirects\n\nThe result will be checked on these points:\n\n"
        "- redirect refuses a backslash host\n- keeps the query as it is"
    )
    many = [f"keeps rule {n} as it is" for n in range(13)]
    assert with_points("Harden redirects", many) is None
    assert with_points(long := "Say more. " * 10, many) == long


@pytest.mark.parametrize(
    "ending", ["", "Ana Silva, ana@invalid.test", "_Generated by [A\nTool](https://a.invalid/id)_"]
)
def test_a_message_loses_its_signature(ending):
    assert request_from(f"Fix add\n\n{ending}\n", []) == "Fix add"
    assert "a@b.c" in request_from("Fix add\n\nIt should accept a@b.c\n", [])


def test_what_both_sides_happen_to_use_is_no_need():
    solution = (
        "import json, math\ndef mean(values):\n"
        '    """Give the usual value."""\n    result = math.fsum(values)  # shared words\n'
        "    return json.dumps(result / len(values), indent=2).encode('utf-8')\n"
    )
    test = (
        "import json, math, m\ndef test_mean():\n"
        '    """Give the usual value."""\n    result = m.mean([1])  # shared words\n'
        "    assert len(result) and json.dumps(math.fsum([1]), indent=2).encode('utf-8')\n"
    )
    assert needs_of(".py", solution, test, "def mean(values):\n    pass\n").unmet("Do it.") == []


def test_in_a_task_written_by_hand_the_notes_may_supply_the_fact():
    task = task_of(".py", "def f():\n    return 'pence due'\n", "assert m.f() == 'pence due'\n")
    notes = changed({}, {"AGENTS.md": "Label a sum as pence due."})
    bare = Arms({"": Arm()}, {"": {}}, {})
    noted = Arms({"with": Arm(overlay="notes")}, {"with": notes}, {})
    assert 'need the text "pence due"' in unfairness(task, "Write f.", bare)
    assert unfairness(task, "Write f.", noted) is None
    assert unfairness(task._replace(obvious=("pence due",)), "Write f.", bare) is None
    assert 'need the text "pence due"' in unfairness(task._replace(commit="0"), "Write f.", noted)
