"""What hidden tests need that only the solution has, in several languages. No test is run."""

import pytest
from histories import changed

from harness.kinds.agent.arms import Arms
from harness.kinds.agent.fairness.change import Change
from harness.kinds.agent.fairness.faults import unfairness
from harness.kinds.agent.fairness.interface import interface_lines
from harness.kinds.agent.fairness.needs import Needs
from harness.kinds.agent.tasks import Task
from harness.study.config import Arm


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


def test_what_both_sides_happen_to_use_is_no_need():
    solution = (
        "import json, math\ndef mean(values):\n"
        '    """Give the usual value."""\n    result = math.fsum(values)  # shared words\n'
        "    return json.dumps(result / len(values), indent=2)\n"
    )
    test = (
        "import json, math, m\ndef test_mean():\n"
        '    """Give the usual value."""\n    result = m.mean([1])  # shared words\n'
        "    assert len(result) and result == json.dumps(math.fsum([1]), indent=2)\n"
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
