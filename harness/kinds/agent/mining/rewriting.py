"""Having a model rewrite a mined instruction, and deciding whether to take what it wrote.

A commit message tells what was done, and often how. A colleague would have asked for the result.
"""

import difflib
import json
import re
from collections.abc import Iterable
from pathlib import Path

from harness.files import temporary_name
from harness.kinds.agent.arms import Arms
from harness.kinds.agent.fairness.change import Change
from harness.kinds.agent.fairness.interface import HEADING
from harness.kinds.agent.fairness.needs import Needs
from harness.kinds.agent.source.lines import Edit, is_code, wording
from harness.kinds.agent.tasks import ABOUT, INSTRUCTION, Task, signature

SYSTEM = f"""\
You turn a commit into the request that a colleague would have made before it was written.

A programmer will get your text and the repository as it was before the commit, and nothing else.
Hidden tests will then judge their work.

- Say what is wanted and why, as behaviour that a user of the code could see. Do not say how.
- Cover every behaviour that the hidden tests check, with each value that could not be guessed.
- Quote no line of the solution, and do not mention the commit, the solution or the tests.
- If the present text has a section headed "{HEADING}", end with that section, unchanged.

Reply with the request alone, in plain Markdown.
"""
_LONGEST_DIFF = 30_000
_SHORTEST_QUOTE = 7
"""In characters, without spaces."""
_FENCED = re.compile(r"```\w*\n(.*)\n```", re.DOTALL)


class Rewriting:
    """The rewriting of one task's instruction. The task must be cleared of secrets already."""

    def __init__(self, folder: Path, task: Task, instruction: str, arms: Arms) -> None:
        self.task, self._folder, self._old, self._arms = task, folder, instruction, arms
        self._change = Change(task)

    @property
    def prompt(self) -> str:
        code = (edit for edit in self._change.solution if is_code(edit.path))
        return (
            f"<present_text>\n{self._old.strip()}\n</present_text>\n\n"
            f"<hidden_tests>\n{_diff(self._change.tests)}\n</hidden_tests>\n\n"
            f"<solution>\n{_diff(code)}\n</solution>"
        )

    def take(self, reply: str, model: str) -> str | None:
        """Replace the instruction with a model's reply, or return why the old text stays."""
        fenced = _FENCED.fullmatch(reply.strip())
        text = (fenced[1] if fenced else reply).strip() + "\n"
        if why := self._objection(text):
            return why
        now = (self._folder / INSTRUCTION).read_text("utf-8-sig", errors="replace")
        if signature(now) != signature(self._old):
            return "it was edited in the meantime"
        about = (self._folder / ABOUT).read_text("utf-8-sig")
        about = re.sub(r"^(?:instruction_sha256|drafted_by) *=.*\n?", "", about, flags=re.MULTILINE)
        new = f'instruction_sha256 = "{signature(text)}"\ndrafted_by = {json.dumps(model)}\n'
        for name, content in ((INSTRUCTION, text), (ABOUT, f"{about.rstrip()}\n{new}")):
            (draft := self._folder / temporary_name()).write_text(
                content, "utf-8", errors="replace"
            )
            draft.replace(self._folder / name)
        return None

    def _objection(self, text: str) -> str | None:
        request = text.partition(HEADING)[0]
        if len(wording(request).split()) < 3:
            return "the reply is no request"
        needs = Needs(self._change, self._arms.in_every_arm(self.task.workspace))
        if unmet := needs.unmet(text, *self.task.obvious):
            return f"the reply lacks {unmet[0]}, which the hidden tests need"
        stated = self._old.partition(HEADING)[2]
        for each in needs.names:
            if wording(each.name) in wording(stated) and wording(each.name) not in wording(text):
                return f"the reply lacks the name {each.name}, which the hidden tests need"
        for line in (
            line for e in self._change.solution if is_code(e.path) for line in e.added_lines
        ):
            quote = _unspaced(line).rstrip(":{,;")
            is_telling = len(quote) >= _SHORTEST_QUOTE and not re.fullmatch(r"\W*\w*\W*", line)
            if is_telling and quote in _unspaced(text) and quote not in _unspaced(stated):
                return f"the reply quotes the solution: {line.strip()[:80]}"
        return None


def _unspaced(text: str) -> str:
    return "".join(text.split())


def _diff(edits: Iterable[Edit]) -> str:
    text = "\n".join(
        line
        for edit in edits
        for line in difflib.unified_diff(
            edit.old.split("\n"), edit.new.split("\n"), edit.path, edit.path, lineterm="", n=6
        )
    )
    return text if len(text) <= _LONGEST_DIFF else f"{text[:_LONGEST_DIFF]}\n[The rest is cut.]"
