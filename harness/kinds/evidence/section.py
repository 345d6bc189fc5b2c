"""Evidence trials: what the checks, critics and specialists found, and each pair side by side."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from harness.analysis.rows import Cell, TrialRow, group, read_rows
from harness.canonical import Json, sha256
from harness.kinds.evidence import package_of
from harness.kinds.evidence.acceptance import standing
from harness.kinds.evidence.answers import Answered
from harness.kinds.evidence.form import VERDICTS
from harness.kinds.evidence.pairs import Findings, pair_view
from harness.record.ledger import pairs
from harness.record.record import Record
from harness.report.html import template
from harness.study.grid import Trial

MOST_PAIRS = 200
MOST_CHARACTERS = 5_000_000
_MOST_UNFOLDED = 12


def summarise(record: Record) -> Json | None:
    """Counts only, by the cells of the other figures, and so without the control cases."""
    if not (trials := _with_packages(record)):
        return None
    found, cells = Findings(record), group(record, read_rows(record))[0]
    paired = [pair["complete"] for pair in pairs(record) if pair["trial"] in trials]
    return {
        "pairs": {"planned": len(paired), "complete": sum(paired)},
        "cells": [
            _cell(found, cell, own)
            for cell, rows in cells.items()
            if (own := [row for row in rows if row.trial.id in trials])
        ],
    }


def render(record: Record, summary: Json, public: bool) -> str:
    """`summary` is this section's own. A public page has nothing of any package or answer."""
    trials = {} if public else _with_packages(record)
    shown = _render_pairs(record, trials) if trials else []
    return template("evidence.html").render(
        e=summary,
        rehearsal=record.frozen.mode == "rehearsal",
        pairs=[html for _, html in shown],
        index=[view for view, _ in shown] if len(trials) <= _MOST_UNFOLDED else [],
        planned=len(trials),
        verdicts=(*VERDICTS[1:], VERDICTS[0]),
    )


def _with_packages(record: Record) -> dict[str, list[Trial]]:
    """Each provider's trial, by the id that they share."""
    found = defaultdict(list)
    for trial in record.frozen.trials.values():
        if package_of(record.frozen.source(trial), trial.case) is not None:
            found[trial.id].append(trial)
    return found


def _cell(found: Findings, cell: Cell, rows: list[TrialRow]) -> Json:
    answers = [answer for row in rows if (answer := found.answer(row.trial))]
    grades = [found.grade(answer) for answer in answers]
    claims = [claim for answer in answers for claim in answer.facts["claims"]]
    citations = [citation for claim in claims for citation in claim["citations"]]
    return cell._asdict() | {
        "planned": len(rows),
        "answers": len(answers),
        "checked": sum(grade.get("passed") is not None for grade in grades),
        "passed": sum(grade.get("passed") is True for grade in grades),
        "claims": len(claims),
        "citations": len(citations),
        "exact_quotes": sum(citation["exact_quote"] for citation in citations),
        "failures": _answers_by_code(grades, "failures"),
        "warnings": _answers_by_code(grades, "warnings"),
        "critiques": _critiques(found, answers),
        "awaiting_critique": sum(bool(a.claims) and not found.critiques(a) for a in answers),
        "acceptance": _tally(standing(found.decisions(answer)) for answer in answers),
    }


def _answers_by_code(grades: list[Json], kind: str) -> dict[str, int]:
    return _tally(code for grade in grades for code in {f["code"] for f in grade.get(kind, ())})


def _critiques(found: Findings, answers: list[Answered]) -> list[Json]:
    """Each critic's labels are counted apart from any other's."""
    labels: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for critique in (each for answer in answers for each in found.critiques(answer)):
        who = critique.review["critic"], critique.provider is None
        labels[who] += [claim["verdict"] for claim in critique.review["claims"]]
    return [
        {"critic": critic, "imported": imported, "model_labelled": True, "claims": _tally(given)}
        for (critic, imported), given in sorted(labels.items())
    ]


def _tally(names: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(names).items()))


def _render_pairs(record: Record, trials: dict[str, list[Trial]]) -> list[tuple[Json, str]]:
    """Past either limit: the trials that come first by digest, which no result has a say in."""
    found, complete = Findings(record), {p["trial"]: p["complete"] for p in pairs(record)}
    shown, room = {}, MOST_CHARACTERS
    for name in sorted(trials, key=sha256)[:MOST_PAIRS]:
        view = pair_view(found, trials[name])
        html = template("evidence_pair.html").render(
            pair=view,
            complete=complete.get(name),
            rehearsal=record.frozen.mode == "rehearsal",
            unfolded=len(trials) <= _MOST_UNFOLDED,
        )
        if (room := room - len(html)) < 0:
            break
        shown[name] = view, html
    return [shown[name] for name in trials if name in shown]
