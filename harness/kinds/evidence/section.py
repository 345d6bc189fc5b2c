"""Evidence trials: what the checks, critics and specialists found, and each pair side by side."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from harness.analysis.rows import Cell, TrialRow
from harness.analysis.versions import Analysis
from harness.canonical import Json, sha256
from harness.kinds.evidence import package_of
from harness.kinds.evidence.acceptance import ACCEPTANCE, standing
from harness.kinds.evidence.answers import Answered
from harness.kinds.evidence.critique import CRITIQUE, call_id, verify_critiques
from harness.kinds.evidence.form import VERDICTS
from harness.kinds.evidence.pairs import Findings, pair_view
from harness.record.ledger import pairs
from harness.record.record import Record
from harness.record.status import Status
from harness.report.calls import counted
from harness.report.section import Aside, Line, Member, Section, TrialView, render
from harness.report.wording import groups as titles
from harness.reviewing.asking import MOST_ASKS
from harness.study.grade import Grade
from harness.study.grid import Trial

MOST_PAIRS = 200
MOST_CHARACTERS = 5_000_000


@dataclass(frozen=True)
class EvidenceCell(Cell):
    planned: int
    answers: int
    checked: int
    passed: int
    claims: int
    citations: int
    exact_quotes: int
    failures: dict[str, int]
    warnings: dict[str, int]
    critiques: list[Json]
    awaiting_critique: int
    acceptance: dict[str, int]


@dataclass(frozen=True)
class EvidenceFigures:
    """Counts only, by the cells of the other figures, and so without the control cases."""

    pairs: dict[str, int]
    cells: list[EvidenceCell]


class EvidenceSection(Section):
    name = "evidence"
    descriptions: ClassVar = {
        "evidence": "Every quote is in the record that it cites, and the answer claims no more "
        "than its package of evidence allows."
    }
    additions = (CRITIQUE, ACCEPTANCE)
    verify = staticmethod(verify_critiques)

    def __init__(self, analysis: Analysis) -> None:
        super().__init__(analysis)
        self._trials = trials = _with_packages(self.record)
        if not trials:
            return
        self._found = Findings(self.record)
        self._complete = {pair["trial"]: pair["complete"] for pair in pairs(self.record)}
        paired = [complete for name, complete in self._complete.items() if name in trials]
        self._controls = len({row.trial.id for row in analysis.controls} & self._complete.keys())
        cells = [
            _cell(self._found, cell, own)
            for cell, rows in analysis.cells.items()
            if (own := [row for row in rows if row.trial.id in trials])
        ]
        self.figures = EvidenceFigures({"planned": len(paired), "complete": sum(paired)}, cells)

    def tables(self) -> dict[str, list[Line]]:
        """Each code of the evidence check, with the number of answers that got it."""
        lines = [
            Line(cell, {"kind": kind, "code": code, "answers": count})
            for cell in self.figures.cells
            for kind, codes in (("failure", cell.failures), ("warning", cell.warnings))
            for code, count in codes.items()
        ]
        return {"What the evidence check caught": lines}

    def show(self, row: TrialRow) -> TrialView | None:
        if row.trial.id not in self._trials:
            return None
        view = pair_view(self._found, [row.trial])
        [side] = view["sides"]
        asked = [("", self._render("evidence_question.html", pair=view))]
        if side["status"] != Status.ACCEPTED:
            return TrialView(asked)
        codes = [
            f"warning: {code}" if tone == "warn" else code for code, tone in side["codes"].items()
        ]
        written = ((row.result and row.result.answer()) or {"text": ""})["text"]
        checks = self.record.frozen.source(row.trial).config.checks
        citations = [each for claim in side["claims"] for each in claim["citations"]]
        return TrialView(
            asked,
            [
                ("", self._render("evidence_answer.html", side=side)),
                ("As it was written", Aside(written)),
            ],
            gist=", ".join(codes) or str(side["summary"]),
            filters={
                "finding": side["codes"],
                "evidence check": {True: ["passed"], False: ["failed"]}.get(side["passed"], []),
                "quotes": {"exact" if each["exact_quote"] else "not exact" for each in citations},
                "claims": ["some" if side["claims"] else "none"],
                "critique": {
                    f"{finding.verdict}, by {review.critic}"
                    for review in side["reviews"]
                    for finding in review.findings
                },
                "acceptance": [side["acceptance"]],
            },
            explains=[check.name for check in checks if check.kind == "evidence"],
        )

    def groups(self) -> Iterator[Member]:
        trials = (trial for each in self._trials.values() for trial in each)
        answers = [answer for trial in trials if (answer := self._found.answer(trial))]
        asked = {call_id(a, n + 1): a.trial.key for a in answers for n in range(MOST_ASKS)}
        for call in (each for each in self.record.every_attempt() if each.trial in asked):
            yield titles.side_call(call.provider, call.status), asked[call.trial]
        for answer in answers:
            if answer.claims and not self._found.critiques(answer):
                yield "Awaiting a critique", answer.trial.key

    def render(self, public: bool) -> str:
        trials = {} if public else self._trials
        return self._render(
            "evidence.html",
            e=self.figures,
            controls=self._controls,
            pairs=self._render_pairs(trials),
            planned=len(trials),
            verdicts=(*VERDICTS[1:], VERDICTS[0]),
        )

    def _render(self, template: str, **values: object) -> str:
        rehearsal = self.record.frozen.mode == "rehearsal"
        return render("harness.kinds.evidence", template, rehearsal=rehearsal, **values)

    def _render_pairs(self, trials: dict[str, list[Trial]]) -> list[tuple[Json, str]]:
        """Past either limit: the trials that come first by digest, which no result has a say in."""
        shown, room = {}, MOST_CHARACTERS
        for name in sorted(trials, key=sha256)[:MOST_PAIRS]:
            view = pair_view(self._found, trials[name])
            html = self._render("evidence_pair.html", pair=view, complete=self._complete.get(name))
            if (room := room - len(html)) < 0:
                break
            shown[name] = view, html
        return [shown[name] for name in trials if name in shown]


def _with_packages(record: Record) -> dict[str, list[Trial]]:
    """Each provider's trial, by the id that they share."""
    found = defaultdict(list)
    for trial in record.frozen.trials.values():
        if package_of(record.frozen.source(trial), trial.case) is not None:
            found[trial.id].append(trial)
    return found


def _cell(found: Findings, cell: Cell, rows: list[TrialRow]) -> EvidenceCell:
    answers = [answer for row in rows if (answer := found.answer(row.trial))]
    grades = [found.grade(answer) for answer in answers]
    claims = [claim for answer in answers for claim in answer.facts["claims"]]
    citations = [citation for claim in claims for citation in claim["citations"]]
    return EvidenceCell(
        **vars(cell),
        planned=len(rows),
        answers=len(answers),
        checked=sum(grade.passed is not None for grade in grades),
        passed=sum(grade.passed is True for grade in grades),
        claims=len(claims),
        citations=len(citations),
        exact_quotes=sum(citation["exact_quote"] for citation in citations),
        failures=_answers_by_code(grades, "failures"),
        warnings=_answers_by_code(grades, "warnings"),
        critiques=_critiques(found, answers),
        awaiting_critique=sum(bool(a.claims) and not found.critiques(a) for a in answers),
        acceptance=counted(standing(found.decisions(answer)) for answer in answers),
    )


def _answers_by_code(grades: list[Grade], kind: str) -> dict[str, int]:
    return counted(
        code for grade in grades for code in {f["code"] for f in grade.details.get(kind, ())}
    )


def _critiques(found: Findings, answers: list[Answered]) -> list[Json]:
    """Each critic's labels are counted apart from any other's."""
    labels: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for critique in (each for answer in answers for each in found.critiques(answer)):
        who = critique.critic, critique.provider is None
        labels[who] += [finding.verdict for finding in critique.findings]
    return [
        {"critic": critic, "imported": imported, "model_labelled": True, "claims": counted(given)}
        for (critic, imported), given in sorted(labels.items())
    ]
