"""Agent trials in the report: the use of skills, and each task's arms side by side."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from harness.analysis.rows import Cell, TrialRow
from harness.analysis.versions import Analysis
from harness.canonical import Json, sha256
from harness.kinds.agent import TESTS_CHECK, Agent
from harness.kinds.agent.tasks import frozen_tasks
from harness.record.attempt import Attempt
from harness.report.section import Line, Passage, Section, render
from harness.report.wording import as_lines

MOST_CHARACTERS = 8_000_000
_MOST_DIFF_LINES, _MOST_TESTS, _LONGEST_LINE, _LONGEST_RESULT = 400, 100, 500, 4000
_TONES = {"+": "added", "-": "removed", "@": "place"}


@dataclass(frozen=True)
class SkillUse:
    offered: int
    used: int


@dataclass(frozen=True)
class AgentCell(Cell):
    counted: int
    passed: int
    skills: dict[str, SkillUse]
    """Each as a number of counted trials."""


@dataclass(frozen=True)
class AgentFigures:
    cells: list[AgentCell]
    left_out: dict[str, str]
    """The tasks that were found unsound before any call, each with the reason."""


class ChangedFile(NamedTuple):
    name: str
    lines: list[tuple[str, str]]
    """Each after its tone."""


class AgentSection(Section):
    name = "agent"

    def __init__(self, analysis: Analysis) -> None:
        super().__init__(analysis)
        self._cells = {
            cell: own
            for cell, rows in analysis.cells.items()
            if (own := [row for row in rows if analysis.frozen.source(row.trial).kind(Agent)])
        }
        designs = [design for design in analysis.frozen.designs if design.kind(Agent)]
        if designs:
            tasks = frozen_tasks(designs[-1]).tasks
            left_out = {name: task.fault for name, task in tasks.items() if task.fault}
            self.figures = AgentFigures([_cell(*each) for each in self._cells.items()], left_out)

    def tables(self) -> dict[str, list[Line]]:
        lines = [
            Line(cell, {"skill": name, **vars(use)})
            for cell in self.figures.cells
            for name, use in cell.skills.items()
        ]
        return {"Trials in which a skill was used": lines}

    def passages(self, attempt: Attempt) -> Iterable[Passage]:
        if not self.figures or not (transcript := attempt.transcript()):
            return
        for turn in transcript["turns"]:
            for call in turn["calls"]:
                yield f"Tool call: {call['name']}", _cut(as_lines(call["arguments"]))
                yield "Tool error" if call["is_error"] else "Tool result", _cut(call["result"])
            yield "Last message", turn["reply"]

    def render(self, public: bool) -> str:
        tasks: dict[str, dict[Cell, list[TrialRow]]] = defaultdict(lambda: defaultdict(list))
        for cell, rows in self._cells.items() if not public else ():
            for row in rows:
                tasks[row.trial.case][cell].append(row)
        shown, room = {}, MOST_CHARACTERS
        for name in sorted(tasks, key=sha256):  # no result has a say in which ones fit
            html = self._render_task(name, tasks[name])
            if (room := room - len(html)) < 0:
                break
            shown[name] = html
        return render(
            "harness.kinds.agent",
            "agent.html",
            a=self.figures,
            tasks=[shown[name] for name in tasks if name in shown],
            planned=len(tasks),
        )

    def _render_task(self, name: str, cells: dict[Cell, list[TrialRow]]) -> str:
        """A row for each provider in each place, and in it a column for each arm."""
        rows: dict[object, list[tuple[AgentCell, list[Json]]]] = defaultdict(list)
        for cell, trials in cells.items():
            where = cell.phase, cell.block, cell.added, cell.provider, cell.model
            rows[where].append((_cell(cell, trials), list(map(_view, trials))))
        trial = next(iter(cells.values()))[0].trial
        instruction = self.record.frozen.source(trial).cases[name].cells["instruction"]
        return render(
            "harness.kinds.agent",
            "agent_task.html",
            task=name,
            instruction=_cut(instruction),
            rows=list(rows.values()),
            most_tests=_MOST_TESTS,
        )


def _skills(attempt: Attempt) -> dict[str, bool]:
    return dict((attempt.transcript() or {}).get("skills", {}))


def _cell(cell: Cell, rows: list[TrialRow]) -> AgentCell:
    results = [row.result for row in rows if row.result]
    uses = [each for result in results for each in _skills(result).items()]
    offered, used = Counter(name for name, _ in uses), Counter(name for name, yes in uses if yes)
    return AgentCell(
        **vars(cell),
        counted=len(results),
        passed=sum(result.checks.get(TESTS_CHECK) is True for result in results),
        skills={name: SkillUse(offered[name], used[name]) for name in sorted(offered)},
    )


def _view(row: TrialRow) -> Json:
    view: Json = {"repeat": row.trial.repeat, "standing": row.standing, "result": row.result}
    if not row.result or not (receipt := row.result.receipt()):
        return view
    grade, lines = receipt.checks.get(TESTS_CHECK, {}), (row.result.changes() or "").split("\n")
    tests = grade.get("tests", {}).items()
    return view | {
        "grade": grade,
        "unmet": [(name, result) for name, result in tests if result != "passed"],
        "met": [name for name, result in tests if result == "passed"],
        "skills": _skills(row.result),
        "notes": [line.removeprefix("# ") for line in lines if line.startswith("# ")],
        "files": list(changed_files(lines[:_MOST_DIFF_LINES])),
        "cut": len(lines) > _MOST_DIFF_LINES,
    }


def changed_files(lines: Iterable[str]) -> Iterator[ChangedFile]:
    """A diff for reading, without the lines that only `git apply` needs."""
    file, part = None, ""
    for line in filter(None, lines):
        if line.startswith("diff --git "):
            if file:
                yield file
            both = line.removeprefix("diff --git ")  # the same name twice, as nothing is renamed
            file, part = ChangedFile(both[: len(both) // 2].strip('"')[2:], []), "head"
        elif file and (part == "hunks" or line.startswith("@@")):
            file.lines.append((_TONES.get(line[0], ""), line[:_LONGEST_LINE]))
            part = "hunks"
        elif file and part == "head" and not line.startswith(("index ", "--- ", "+++ ")):
            part = "binary" if line == "GIT binary patch" else part
            file.lines.append(("place", "a binary file" if part == "binary" else line))
    if file:
        yield file


def _cut(text: str) -> str:
    if len(text) <= _LONGEST_RESULT:
        return text
    return f"{text[:_LONGEST_RESULT]}\n[... `harness show` prints the rest]"
