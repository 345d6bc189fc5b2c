"""Small made-up repositories, and grading an agent's work on the tasks that come from them."""

import os
import re
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

from harness.api.registry import open_frozen
from harness.kinds.agent import Agent
from harness.kinds.agent.diff import changes
from harness.kinds.agent.tasks import starting_files
from harness.kinds.agent.trees import LINK, PLAIN, File, overlaid, write_tree
from harness.study.hooks import Answer

from studies import CLAUDE
from tasks import AgentStudy

# It does what pytest would for these projects, and starts far sooner.
RUNNER = """\
import glob, html, runpy, sys

sys.path.insert(0, ".")
cases = []


def quoted(text):
    return f'"{html.escape(text)}"'


def record(owner, name, test):
    body = ""
    try:
        test()
    except Exception as error:
        tag = "skipped" if str(error) == "skip" else "failure" if owner else "error"
        body = f"<{tag} message={quoted(repr(error))}/>"
    cases.append(f"<testcase classname={quoted(owner)} name={quoted(name)}>{body}</testcase>")


def passes(example):
    assert not doctest.DocTestRunner().run(example, out=len).failed


for path in sorted(glob.glob("**/test*.py", recursive=True)):
    module, found = path[:-3].replace("/", "."), {}
    record("", module, lambda: found.update(runpy.run_path(path)))
    if found:
        cases.pop()
    for name, test in found.items():
        if name.startswith("test_") and not hasattr(test, "each"):
            record(module, name, test)
        for value in getattr(test, "each", ()):
            record(module, f"{name}[{value}]", lambda: test(value))
for module in sys.argv[1:]:
    import doctest

    for example in doctest.DocTestFinder().find(__import__(module)):
        if example.examples:
            name = f"{module}.py - {example.name} (line {example.lineno})"
            record("documentation", name, lambda: passes(example))
open("report.xml", "w").write(f"<testsuite>{''.join(cases)}</testsuite>")
"""
AGENT = '[agent]\ntest = "python3 -S run_checks.py $(cat documented)"\nreport = "report.xml"\n'
ADD = {"calc.py": "def add(a, b):\n    return a - b\n"}
MENDED = {"calc.py": "def add(a, b):\n    return a + b\n"}
TEST_ADD = {"tests/test_add.py": "import calc\ndef test_add():\n    assert calc.add(1, 2) == 3\n"}


def link(target):
    return File(LINK, target.encode())


def changed(tree, files):
    """Each file is a text, a File, or None to delete it."""
    kept = {path: file for path, file in tree.items() if files.get(path, file) is not None}
    written = {path: file for path, file in files.items() if file is not None}
    return overlaid(
        kept, {p: File(PLAIN, f.encode()) if type(f) is str else f for p, f in written.items()}
    )


def empty_study(root):
    study = AgentStudy(root)
    study.root.mkdir(parents=True, exist_ok=True)
    study.env |= {"PATH": "/usr/bin:/bin", "XDG_CACHE_HOME": str(study.root.parent / "cache")}
    return study


def git(folder, *arguments, given=None):
    environ = {"PATH": "/usr/bin:/bin", "HOME": str(folder)}
    command = ["git", "-C", folder, *arguments]
    return subprocess.run(command, input=given, env=environ, check=True, capture_output=True).stdout


def repository(folder, *commits):
    """Each commit is a message and the files that it changes."""
    folder.mkdir(parents=True)
    git(folder, "init", "--quiet", "--initial-branch=main")
    trees, stream = [changed({}, {"run_checks.py": RUNNER, "documented": ""})], b""
    for number, (message, files) in enumerate(commits):
        trees.append(changed(trees[-1], files))
        stream += b"commit refs/heads/main\ncommitter A <a@invalid> %d +0000\n" % (10**9 + number)
        stream += b"data %d\n%s\ndeleteall\n" % (len(message.encode()), message.encode())
        for path, (mode, data) in trees[-1].items():
            if mode == "160000":
                stream += f"M {mode} {data.decode()} {path}\n".encode()
            else:
                stream += f"M {mode} inline {path}\ndata {len(data)}\n".encode() + data + b"\n"
    git(folder, "fast-import", "--quiet", given=stream)


def mined(folder, *commits):
    """A study with the tasks and arms that `from-git` makes, which `made` and `said` tell of."""
    study = empty_study(folder / "study")
    repository(folder / "repository", *commits)
    ran = study("tasks", "from-git", folder / "repository", "--json")
    study.made, study.said = ran.json, ran.err
    arms = re.findall(r"\[arms\..*\n(?:\w.*\n)*", (study / "study.toml").read_text())
    study.write("study.toml", f'name = "mined"\nproviders = ["{CLAUDE}"]\n{AGENT}{"".join(arms)}')
    if not any((study / "arms/with").iterdir()):
        study.write("arms/with/AGENTS.md", "Keep changes small.\n")
    return study


def by_hand(folder, tasks, tables=AGENT):
    """Each task is its instruction, workspace, hidden tests and solution."""
    study = empty_study(folder / "study")
    study.write("study.toml", f'name = "by-hand"\nproviders = ["{CLAUDE}"]\n{tables}')
    study.write("tasks/_shared/workspace/run_checks.py", RUNNER)
    study.write("tasks/_shared/workspace/documented", "")
    for name, (instruction, *parts) in tasks.items():
        study.write(f"tasks/{name}/instruction.md", instruction)
        for part, files in zip(("workspace", "tests", "solution"), parts, strict=True):
            write_tree(changed({}, files), study / f"tasks/{name}/{part}")
    return study


def task_named(study, words):
    (folder,) = (study / "tasks").glob(f"*{words}*")
    return folder


def graded(study, words, files):
    """Grade an agent that writes some files in the frozen task whose id has `words`."""
    frozen = open_frozen(study.root)
    design, trial = frozen.design, next(t for t in frozen.trials.values() if words in t.case)
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, study.env, clear=True),
    ):
        write_tree(changed(starting_files(design, trial), files), Path(folder))
        answer = Answer("Done.", {}, diff=changes(design, trial, Path(folder)).diff.decode())
        return design.kind(Agent).grade("tests", design, trial, answer).as_json()
