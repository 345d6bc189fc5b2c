"""The check `command`: a command of the study's own is run on the agent's result.

It runs in the tests' sandbox, without the hidden tests. The folder is a Git repository whose one
commit holds the files that the agent began with, so `git diff` shows the agent's work.
"""

import re

from harness.clock import repeated_after_a_pause
from harness.drivers.workspace import scratch
from harness.errors import GraderError, InputError
from harness.kinds.agent import Agent, git
from harness.kinds.agent.conduct.evidence import MOST_ITEMS, Evidence
from harness.kinds.agent.conduct.files import NO_DIFF
from harness.kinds.agent.conduct.work import Work
from harness.kinds.agent.sandbox import Ran, Sandbox
from harness.kinds.agent.tasks import frozen_task, starting_files
from harness.kinds.agent.testing import Tester
from harness.kinds.agent.trees import CACHES, INSTALLED, Tree, overlaid, write_tree
from harness.study.checks.check import Check
from harness.study.design import Design
from harness.study.grid import Trial

# A name with a / is a file of the workspace, which the agent may be meant to make.
_NO_PROGRAM = re.compile(r"^\S*(?:sh|make\S*):(?: \d+:)? ([^\s/:]+): (?:not found|No such)", re.M)
_NO_MODULE = re.compile(r"^\S*python[\d.]*: No module named (\S+)$", re.M)


def succeeds(check: Check, work: Work) -> Evidence:
    if work.changes is None:
        return NO_DIFF
    try:
        ran = _run(check, work.agent, work.design, work.trial, work.result)
        if _lacks(ran):
            check_runnable(check, work.agent, work.design, work.trial)
    except InputError as error:
        raise GraderError(str(error)) from None
    last_lines = [line for line in ran.output.splitlines() if line.strip()][-MOST_ITEMS:]
    ending = ran.limit or f"exited with {ran.exit_code}"
    return Evidence(ran.exit_code == 0, f"the command {ending}", last_lines)


def check_runnable(check: Check, agent: Agent, design: Design, trial: Trial) -> None:
    """Raise InputError if the command needs a program that this machine's sandbox lacks."""
    _sandbox(agent, design, trial).prove()
    start = starting_files(design, trial)
    solved = overlaid(start, frozen_task(design, trial.case).solution)
    if missing := _lacks(_run(check, agent, design, trial, solved)):
        raise InputError(
            f"the check {check.name} cannot be run, because the tests' sandbox has no {missing}. "
            "Install it among the project's dependencies, or in a toolchain"
        )


def _lacks(ran: Ran) -> str | None:
    """Name the program or Python module that a command could not find."""
    found = _NO_PROGRAM.search(ran.output) or _NO_MODULE.search(ran.output)
    return found[1] if found else None


def _sandbox(agent: Agent, design: Design, trial: Trial) -> Sandbox:
    tester = Tester.here(agent, design.root, design.registry.client_files)
    return tester.sandbox_for(frozen_task(design, trial.case))


@repeated_after_a_pause
def _run(check: Check, agent: Agent, design: Design, trial: Trial, result: Tree) -> Ran:
    sandbox, start = _sandbox(agent, design, trial), starting_files(design, trial)
    with scratch() as folder:
        write_tree(result, folder)
        git.init(folder, [*sorted(CACHES), *INSTALLED])
        git.commit(folder, start)
        git.git(folder, "read-tree", git.BRANCH)
        git.git(folder, "add", "--intent-to-add", "--ignore-removal", ".")
        return sandbox.run(str(check.value), folder, agent.test_timeout_seconds)
