"""The check `tests`: the frozen task, with the saved diff applied, must pass its hidden tests.

A failure is the agent's only if the task's own solution passes here and now. Otherwise the grader
is at fault, and the diff is kept to be graded later.
"""

from harness.errors import GraderError, InputError
from harness.kinds.agent import Agent
from harness.kinds.agent.diff import NOT_KEPT, applied
from harness.kinds.agent.tasks import frozen_task, required_tests, starting_files
from harness.kinds.agent.testing import Tester
from harness.study.design import Design
from harness.study.grade import Grade
from harness.study.grid import Trial
from harness.study.hooks import Answer

_MOST_MESSAGES = 200


def _tester(agent: Agent, design: Design) -> Tester:
    return Tester.here(agent, design.root, design.registry.client_files)


def check_grader(agent: Agent, design: Design, trial: Trial) -> None:
    """Raise InputError unless the sandbox holds, and the trial could be passed in it."""
    tester = _tester(agent, design)
    task = frozen_task(design, trial.case)
    tester.sandbox_for(task).prove()
    run = tester.run_solution(task, starting_files(design, trial))
    if task.has_solution:
        why = run.shortfall(required_tests(design, trial.case))
    else:
        why = "its tests cannot start" if run.could_not_start else None
    if why:
        arm = f", in the arm {trial.arm}" if trial.arm else ""
        raise InputError(
            f"the task {task.id} cannot be passed on this machine{arm}, even by its solution: "
            f"{why}. Run `harness tasks check {task.id}` to see more"
        )


def grade_tests(agent: Agent, design: Design, trial: Trial, answer: Answer) -> Grade:
    if answer.diff is None:
        raise GraderError("the attempt has no changes.diff")
    if answer.diff.startswith(NOT_KEPT):
        return Grade.because(False, answer.diff.removeprefix(NOT_KEPT).strip())
    required = required_tests(design, trial.case)
    try:
        start = starting_files(design, trial)
        result = applied(start, answer.diff.encode(errors="surrogateescape"))
        run = _tester(agent, design).run(frozen_task(design, trial.case), start, result)
        if why := run.shortfall(required):
            check_grader(agent, design, trial)
    except InputError as error:
        raise GraderError(str(error)) from None
    grade = Grade(not why, {"exit_code": run.ran.exit_code, "tests": run.of(required)})
    if not why:
        return grade
    messages = list(run.messages(required).items())[:_MOST_MESSAGES]
    failures = [{"test": name, "message": message} for name, message in messages]
    return grade.with_details(detail=why, output=run.ran.output, failures=failures)
