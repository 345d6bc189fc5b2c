"""Agent trials in the report: the use of skills, and each trial's tests and changes."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from harness.analysis.rows import Cell, TrialRow
from harness.analysis.versions import Analysis
from harness.canonical import Json
from harness.kinds.agent import TESTS_CHECK, Agent
from harness.kinds.agent.conduct.showing import Conduct
from harness.kinds.agent.tasks import frozen_tasks
from harness.kinds.agent.triggering import TriggerCell, Triggering
from harness.record.attempt import CHANGES, Attempt
from harness.record.changes import read_changes
from harness.report.section import Line, Member, Section, TrialView, last_attempt, render
from harness.reviewing.diffs import ON_THE_REPORT, diff_html, diff_style
from harness.study.grade import Grade

_MOST_TESTS = 100
_SHORTEST_CUT, _LONGEST_CUT = 80, 4000
_ROOM_FOR_WORK = 12_000_000
"""The characters that all attempts' diffs and logs share. A page lists no more than 20 million."""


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
    triggers: list[TriggerCell]


class AgentSection(Section):
    name = "agent"
    descriptions: ClassVar = {TESTS_CHECK: "The agent's work passes the task's hidden tests."}

    def __init__(self, analysis: Analysis) -> None:
        super().__init__(analysis)
        cells = {
            cell: own
            for cell, rows in analysis.cells.items()
            if (own := [row for row in rows if analysis.frozen.source(row.trial).kind(Agent)])
        }
        self._conduct = Conduct(self.record, cells)
        designs = [design for design in analysis.frozen.designs if design.kind(Agent)]
        if designs:
            tasks = frozen_tasks(designs[-1]).tasks
            left_out = {name: task.fault for name, task in tasks.items() if task.fault}
            self._triggering = Triggering(analysis)
            self.figures = AgentFigures(
                [_cell(*each) for each in cells.items()], left_out, self._triggering.cells
            )

    def tables(self) -> dict[str, list[Line]]:
        lines = [
            Line(cell, {"skill": name, "used": f"{use.used:,} of {use.offered:,}"})
            for cell in self.figures.cells
            for name, use in cell.skills.items()
            if not self._triggering.covers(cell, name)
        ]
        return self._triggering.tables() | {"Trials in which a skill was used": lines}

    def headlines(self, public: bool) -> dict[str, str]:
        return {"triggers": self._triggering.render(public)} if self.figures.triggers else {}

    def groups(self) -> list[Member]:
        return [*self._triggering.groups(), *self._conduct.groups()]

    def show(self, row: TrialRow) -> TrialView | None:
        if not self.record.frozen.source(row.trial).kind(Agent):
            return None
        attempt = last_attempt(self.record, row)
        transcript = attempt.transcript() if attempt else None
        work = _work(row.result) if row.result else {}
        skills = [f"{name} {'used' if yes else 'not used'}" for name, yes in _skills(row.result)]
        named = (f"skill {each}" for each in skills)
        calls = transcript.calls if transcript else []
        left = _ROOM_FOR_WORK // len(self.record.frozen.trials) - len(work.get("changes", ""))
        longest = min(max(left // (2 * len(calls) or 1), _SHORTEST_CUT), _LONGEST_CUT)
        html = render(
            "harness.kinds.agent",
            "agent_work.html",
            t=work,
            skills=skills,
            conduct=self._conduct.grades(row),
            calls=calls,
            cut=partial(_cut, longest),
        )
        replies = [("Last message", turn.reply) for turn in transcript.turns] if transcript else []
        return TrialView(
            answer=[("", html), *replies] if attempt else (),
            gist=", ".join([*(name for name, _ in work.get("unmet", ())), *named]),
            filters={"skill": skills},
            explains=[TESTS_CHECK, *self._conduct.check_names],
        )

    def render(self, public: bool) -> str:
        tested = any(TESTS_CHECK in design.check_names for design in self.record.frozen.designs)
        return render(
            "harness.kinds.agent",
            "agent.html",
            a=self.figures,
            tested=tested,
            differences=self._conduct.render(public),
            diff_style=diff_style(),
        )


def _skills(result: Attempt | None) -> list[tuple[str, bool]]:
    """Each that was on offer, and whether it was used."""
    transcript = result.transcript() if result else None
    return list(transcript.skills.items()) if transcript and transcript.skills else []


def _cell(cell: Cell, rows: list[TrialRow]) -> AgentCell:
    results = [row.result for row in rows if row.result]
    uses = [each for result in results for each in _skills(result)]
    offered, used = Counter(name for name, _ in uses), Counter(name for name, yes in uses if yes)
    return AgentCell(
        **vars(cell),
        counted=len(results),
        passed=sum(result.checks.get(TESTS_CHECK) is True for result in results),
        skills={name: SkillUse(offered[name], used[name]) for name in sorted(offered)},
    )


def _work(result: Attempt) -> Json:
    grade = result.grades().get(TESTS_CHECK, Grade(None)).details
    changes, tests = read_changes(result.changes() or ""), grade.get("tests", {}).items()
    return {
        "tested": TESTS_CHECK in result.checks,
        "grade": grade,
        "unmet": [(name, ending) for name, ending in tests if ending != "passed"],
        "met": [(name, "") for name, ending in tests if ending == "passed"],
        "failures": grade.get("failures", []),
        "most_tests": _MOST_TESTS,
        "changes": diff_html(changes, ON_THE_REPORT, f"{result.path}/{CHANGES}"),
    }


def _cut(longest: int, text: str) -> str:
    if len(text) <= longest:
        return text
    return f"{text[:longest]}\n[... `harness show` prints the rest]"
