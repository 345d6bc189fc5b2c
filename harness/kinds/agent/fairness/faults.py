"""The test of fairness that every task must pass, whether it was mined or written by hand."""

from harness.kinds.agent.arms import Arms
from harness.kinds.agent.fairness.change import Change
from harness.kinds.agent.fairness.leaks import Answer
from harness.kinds.agent.fairness.needs import Needs
from harness.kinds.agent.tasks import INSTRUCTION, Task
from harness.plurals import first_few


def unfairness(task: Task, instruction: str, arms: Arms) -> str | None:
    """Return why a task is left out, if it is.

    A task written by hand may be meant to turn on a fact in the notes, so any arm may supply
    what its tests need. A mined task must be fair in every arm, and none may hold its answer.
    """
    change = Change(task)
    if task.commit:
        if leak := Answer(change).found_in(arms.texts):
            return f"an arm holds part of its answer: {leak}"
        unmet = Needs(change, arms.in_every_arm(task.workspace)).unmet(instruction, *task.obvious)
    else:
        unmet = Needs(change, task.workspace).unmet(
            instruction, *task.obvious, *arms.texts.values()
        )
    if unmet:
        return (
            f"its hidden tests need {', '.join(first_few(unmet, 4))}, which only the solution has. "
            f"State that in {INSTRUCTION}"
        )
    return None
