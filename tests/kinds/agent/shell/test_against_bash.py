"""Made-up lines are run by bash, with programs that log themselves, and are then traced."""

import random
import shlex
import subprocess

import pytest

from harness.kinds.agent.shell.launchers import innermost
from harness.kinds.agent.shell.tracing import trace

# As real programs do, the one that fails says so. `grep` only answers.
PROGRAMS = {"good": "echo fine", "bad": "echo error >&2; exit 1", "grep": 'exit "$(($1 % 2))"'}
SHAPES = [
    *["{0} && {1}", "{0} || {1}", "{{ {0}; {1}; }}", "{{ {0}\n{1}\n}}"] * 3,
    "{p} 2>&1 | {q}",
    "{p} > /dev/null 2>&1",
    "{0} && {p} 2>&1 | cat",
    "( {0} )",
    "! {p}",
    "if {0}; then {1}; fi",
    "if {0}; then {1}; elif {p}; then {q}; else {2}; fi",
    "for x in a b; do {0}; done",
    "for x in a b; do {0} || continue; {1}; break; done",
    "while {p}; do {0}; break; done",
    "case a in b) {0};; a) {1};; esac",
    "{{ f{n}() {{ {0}; }}; {1}; }}",
    "{{ f{n}() {{ {0} || return 1; {1}; }}; f{n}; }}",
    "( set -e; {0}; {1} )",
    "( set -o pipefail; {p} | {q} )",
    "( {0} && exit 0; {1}; exit 3 )",
    "bash -c {quoted}",
    "bash -ec {quoted}",
    "eval {quoted}",
    "echo {quoted} > /dev/null",
    "{{ echo {quoted} | bash; }}",
    "x=$({p})",
    'echo "$({p})"',
    "env X=1 timeout 9 {p}",
    "{{ v={word}; $v; }}",
    "{{ cat <<'E{n}' > /dev/null; {p}\n{0}\nE{n}\n}}",
    '{{ cat <<E{n} 2>&1 | wc -l && {p}\n"$({q})"\nE{n}\n}}',
    "{{ cat > /dev/null <<'E{n}' && {p}\n{0}\nE{n}\n}}",
    "bash 2>&1 <<< {quoted}",
    "{{ bash <<'E{n}'\n{0}\nE{n}\n}}",
]


class Lines:
    def __init__(self, seed):
        self.random, self.count = random.Random(seed), 0

    def program(self):
        self.count += 1
        return f"{self.random.choice(['good', 'good', 'bad', 'grep'])} {self.count}"

    def line(self, depth):
        if not depth or self.random.random() < 0.2:
            others = ["true", "false", "cd .", "cd nowhere", "missing"]
            return self.program() if self.random.random() < 0.8 else self.random.choice(others)
        parts = [self.line(depth - 1) for _ in range(3)]
        p, q, word = self.program(), self.program(), shlex.quote(self.program())
        shape = self.random.choice(SHAPES)
        return shape.format(*parts, p=p, q=q, word=word, n=self.count, quoted=shlex.quote(parts[0]))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    for name, code in PROGRAMS.items():
        (folder / name).write_text(f'#!/bin/sh\necho "$1" >> {folder}/log\n{code}\n')
        (folder / name).chmod(0o755)
    return folder


def judged(seed, folder):
    """Return a line, the programs that it ran, and those that it surely and possibly ran."""
    line = Lines(seed).line(3)
    (folder / "log").write_text("")
    done = subprocess.run(
        ["/bin/bash", "-c", line],
        cwd=folder,
        env={"PATH": f"{folder}:/usr/bin:/bin"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    flow = trace(line, done.returncode, done.stdout, ".", lambda path: None)
    steps = {}
    for number in flow.possible():
        words = flow.steps[number].words
        if words and (inner := innermost(words))[0] in PROGRAMS:
            steps.setdefault(inner[1], []).append(number)
    ran = set((folder / "log").read_text().split())
    sure = {name for name, numbers in steps.items() if flow.surely_passed(numbers)}
    return line, ran, sure, set(steps) if flow.is_whole else None


def test_what_surely_ran_did_and_what_ran_was_possible(folder):
    told = total = 0
    for seed in range(300):
        line, ran, sure, possible = judged(seed, folder)
        assert sure <= ran, line
        assert possible is None or ran <= possible, line
        told, total = told + len(sure), total + len(ran)
    assert told > 0.6 * total, "it must not be right only by never being sure"
