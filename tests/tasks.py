"""A small agent study for tests. Its tests need only the system's Python."""

import os
from unittest import mock

from studies import Study

STUDY = """
name = "agents"

[agent]
test = "python3 run_tests.py"
report = "report.xml"

[arms.without]
[arms.with]
overlay = "arms/with"
"""
BROKEN = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
RUN_TESTS = """
import calc

results = {"zero": calc.add(1, 0) == 1, "sum": calc.add(1, 2) == 3, "hopeless": False}
cases = "".join(
    f'<testcase classname="calc" name="{name}">{"" if ok else "<failure/>"}</testcase>'
    for name, ok in results.items()
)
open("report.xml", "w").write(f"<testsuite>{cases}</testsuite>")
"""


class AgentStudy(Study):
    def stage(self, cli=False):
        """Its freeze runs tests, so it needs the study's own toolchains and cache."""
        with mock.patch.dict(os.environ, self.env, clear=True):
            return super().stage(cli)


def add_task(study, name):
    study.write(f"tasks/{name}/instruction.md", f"Mend add, in {name}.\n")
    study.write(f"tasks/{name}/workspace/calc.py", BROKEN)
    study.write(f"tasks/{name}/tests/run_tests.py", RUN_TESTS)
    return study.write(f"tasks/{name}/solution/calc.py", FIXED)


def agent_study(root, names=("add",)):
    study = AgentStudy(root).write("study.toml", STUDY)
    study.env["PATH"] = "/usr/bin:/bin"
    study.env["XDG_CACHE_HOME"] = str(study.root.parent / "cache")
    study.write("arms/with/CLAUDE.md", "Notes.\n").write("arms/with/AGENTS.md", "Notes.\n")
    for name in names:
        add_task(study, name)
    return study
