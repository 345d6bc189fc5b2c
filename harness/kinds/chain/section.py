"""Chains: word limits, the survival of facts hop by hop, and each chain to read through."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar

from harness.analysis.rows import Cell, TrialRow
from harness.analysis.versions import Analysis
from harness.canonical import Json
from harness.kinds.chain import WORD_LIMIT_CHECK, Chain
from harness.record.record import Record
from harness.record.status import FAILS, Flag
from harness.report.section import Member, Passage, Section, TrialView, render
from harness.report.wording import plural
from harness.reviewing.packets import PhaseReview, plans
from harness.reviewing.verdicts import by_trial, every_outcome
from harness.study.checks.comparisons import count_words
from harness.study.rubric import FACT_STATES, KEPT

NO_ANSWER = "no-answer"
MOST_CHAINS, MOST_CHARACTERS = 250, 5_000_000
_MIXED, _DISPUTED = "mixed", "disputed"
_KINDS = [*(state for state in FACT_STATES if state != KEPT), _MIXED, NO_ANSWER, _DISPUTED]


@dataclass(frozen=True)
class Loss:
    """The two hops differ while readers do. None means that the fact was kept to the end."""

    earliest: int | None
    """The first hop at which any reader found it lost."""
    latest: int | None
    """The first hop at which every reader did."""
    found: tuple[str, ...]
    """What the readers found at `earliest`."""
    returned: bool
    """Whether every reader found it kept at some hop after `latest`."""


@dataclass(frozen=True)
class Facts:
    """Of the chains that are reviewed at every hop, so that each hop has the same denominator."""

    chains: int
    n: int
    returned: int
    survival: list[Json]
    first_losses: dict[str, list[Loss]]


@dataclass(frozen=True)
class WordLimits:
    phase: str
    chains: int
    finished: int
    calls_within_limit: dict[str, int]
    chains_within_limits: dict[str, int]
    imitated_delimiters: int


@dataclass(frozen=True)
class ChainCell(WordLimits, Cell):
    facts: Facts | None


@dataclass(frozen=True)
class ChainFigures:
    phases: list[WordLimits]
    cells: list[ChainCell]


def first_loss(by_hop: Sequence[set[str]]) -> Loss:
    hops = list(enumerate(by_hop, 1))
    earliest = next((hop for hop, states in hops if states != {KEPT}), None)
    latest = next((hop for hop, states in hops if KEPT not in states), None)
    found = tuple(sorted(by_hop[earliest - 1])) if earliest else ()
    return Loss(earliest, latest, found, latest is not None and {KEPT} in by_hop[latest:])


class ChainSection(Section):
    """A record's chains by cell, each as the row of its last hop."""

    name = "chains"
    descriptions: ClassVar = {WORD_LIMIT_CHECK: "The answer keeps within its hop's word limit."}

    def __init__(self, analysis: Analysis) -> None:
        super().__init__(analysis)
        record = self.record
        if not any(design.hops for design in record.frozen.designs):
            return
        self.cells = {cell: rows for cell, rows in analysis.cells.items() if rows[0].trial.hop}
        self.outcomes = by_trial(every_outcome(record))
        self.traced: dict[str, PhaseReview] = {
            plan.phase: plan
            for plan in plans(record.frozen)
            if plan.rubric.facts and plan.rubric.hops == "all"
        }
        self.drawn = {t.key for p in self.traced.values() for t in p.sample(p.rubric.share(None))}
        by_phase: dict[str, list[TrialRow]] = {}
        cells = []
        for cell, rows in self.cells.items():
            by_phase.setdefault(cell.phase, []).extend(rows)
            cells.append(ChainCell(**vars(cell) | vars(_limits(rows)), facts=_facts(self, rows)))
        self.figures = ChainFigures(list(map(_limits, by_phase.values())), cells)

    def histories(self, last: TrialRow) -> list[tuple[str, list[set[str]]]]:
        """Each fact of a chain, and what was found at each hop. Empty until all are decided."""
        if last.trial.key not in self.drawn:
            return []
        plan, by_hop = self.traced[last.trial.phase], []
        facts = plan.rubric.facts_of(plan.cells(self.record.frozen, last.trial))
        for row in (*last.earlier, last):
            if row.standing in FAILS:
                by_hop.append([{NO_ANSWER} for _ in facts])
            elif (outcome := self.outcomes.get(row.trial.key)) and outcome.deciding:
                by_hop.append(outcome.fact_states)
            else:
                return []
        return [(fact, history) for fact, *history in zip(facts, *by_hop, strict=True)]

    def show(self, row: TrialRow) -> TrialView | None:
        source = self.record.frozen.source(row.trial)
        if not (chain := source.kind(Chain)):
            return None
        facts = [(fact, history, first_loss(history)) for fact, history in self.histories(row)]
        lost = [loss.earliest for _, _, loss in facts if loss.earliest]
        sure = sum(loss.latest is not None for _, _, loss in facts)
        fate = "lost a fact" if sure else "disputed" if lost else "kept every fact"
        passages: list[Passage] = []
        if facts:
            passages += [("Facts", render("harness.kinds.chain", "facts.html", facts=facts))]
        hops = list(_hops(self.record, row)) if self.record.attempts(row.trial.at_hop(1)) else []
        for hop in hops:
            is_over = hop["limit"] and hop["words"] > hop["limit"]
            over = f": {hop['words']:,} words, over the limit of {hop['limit']}" if is_over else ""
            passages.append((f"Hop {hop['hop']}{over}", hop["text"] or "No answer."))
        return TrialView(
            [("Source", chain.source_text(source, row.trial))],
            passages,
            gist=_gist(len(facts), sure, lost) if facts else None,
            flaw="lost a fact" if sure else "",
            filters={
                "facts": [fate] if facts else [],
                "fact lost at": {
                    f"hop {loss.earliest}, {_kind(loss)}" for _, _, loss in facts if loss.earliest
                },
            },
            explains=[WORD_LIMIT_CHECK],
        )

    def groups(self) -> Iterator[Member]:
        for row in (row for rows in self.cells.values() for row in rows):
            limits, facts = _limits([row]), _facts(self, [row])
            counts = {
                "A call kept within its word limit": limits.calls_within_limit["events"],
                "Every call kept within its word limit": limits.chains_within_limits["events"],
                "A hop copied the prompt's markers": limits.imitated_delimiters,
                "Has ended": limits.finished,
            }
            if facts:
                counts["Its facts were reviewed at every hop"] = facts.chains
                counts["A fact was lost, then found again"] = facts.returned
                counts |= {f"A fact survived hop {at['hop']}": at["high"] for at in facts.survival}
            yield from ((title, row.trial.key) for title, count in counts.items() if count)

    def render(self, public: bool) -> str:
        shown: dict[str, list[Json]] = {}
        for chain in islice(_readable(self), 0 if public else MOST_CHAINS):
            shown.setdefault(chain["trial"].phase, []).append(chain)
        unsettled = [o for o in self.outcomes.values() if not o.is_final]
        plots: dict[tuple[object, ...], list[ChainCell]] = {}
        traced = (cell for cell in self.figures.cells if cell.facts)
        for c in sorted(traced, key=lambda cell: cell.phase != "main"):
            plots.setdefault((c.phase, c.block, c.added, c.provider, c.model), []).append(c)
        return render(
            "harness.kinds.chain",
            "chains.html",
            s=self.figures,
            plots=list(plots.values()),
            arms=list(dict.fromkeys(cell.arm for cell in self.cells)),
            kinds=_KINDS,
            chains=shown,
            listed=sum(map(len, shown.values())),
            provisional={outcome.packet.plan.phase for outcome in unsettled},
            by_models={outcome.packet.plan.phase for outcome in unsettled if outcome.asks},
        )


def _gist(facts: int, sure: int, hops: list[int]) -> str:
    """`hops` are those at which each lost fact was first missed by any reader."""
    if not hops:
        return f"Kept all {plural(facts, 'fact')}."
    lost = f"{sure} to {len(hops)}" if sure < len(hops) else sure
    return f"Lost {lost} of {plural(facts, 'fact')}, the first at hop {min(hops)}."


def _limits(rows: Sequence[TrialRow]) -> WordLimits:
    """A call that counts without an answer fails the limit, as it fails every check."""
    results = [
        [hop.result for hop in (*row.earlier, row) if hop.result and not hop.inherited]
        for row in rows
    ]
    grades = [
        [g for r in each if isinstance(g := r.checks.get(WORD_LIMIT_CHECK), bool)]
        for each in results
    ]
    ended = [each for each, row in zip(grades, rows, strict=True) if row.result and each]
    return WordLimits(
        phase=rows[0].trial.phase,
        chains=len(rows),
        finished=sum(row.result is not None for row in rows),
        calls_within_limit={"events": sum(map(sum, grades)), "n": sum(map(len, grades))},
        chains_within_limits={"events": sum(map(all, ended)), "n": len(ended)},
        imitated_delimiters=sum(Flag.IMITATES_DELIMITER in r.flags for c in results for r in c),
    )


def _facts(chains: ChainSection, rows: Sequence[TrialRow]) -> Facts | None:
    found = {row.trial.id: chains.histories(row) for row in rows}
    traced = {name: [first_loss(h) for _, h in facts] for name, facts in found.items() if facts}
    if not (losses := [loss for each in traced.values() for loss in each]):
        return None
    hops = []
    for hop in range(1, (rows[0].trial.hop or 1) + 1):
        kinds = Counter(_kind(loss) for loss in losses if loss.earliest == hop)
        low = sum(loss.earliest is None or loss.earliest > hop for loss in losses)
        high = sum(loss.latest is None or loss.latest > hop for loss in losses)
        hops.append({"hop": hop, "low": low, "high": high, "lost": {k: kinds[k] for k in _KINDS}})
    return Facts(len(traced), len(losses), sum(loss.returned for loss in losses), hops, traced)


def _kind(loss: Loss) -> str:
    if KEPT in loss.found:
        return _DISPUTED
    return loss.found[0] if len(loss.found) == 1 else _MIXED


def _readable(chains: ChainSection) -> Iterator[Json]:
    """The chains that have begun, in the study's order, for as long as the page has room."""
    order = {key: n for n, key in enumerate(chains.record.frozen.trials)}
    room = MOST_CHARACTERS
    rows = (row for rows in chains.cells.values() for row in rows)
    for row in sorted(rows, key=lambda row: order[row.trial.key]):
        if not chains.record.attempts(row.trial.at_hop(1)):
            continue
        hops = list(_hops(chains.record, row))
        if (room := room - sum(len(h["prompt"] + h["system"] + h["text"]) for h in hops)) < 0:
            return
        source = chains.record.frozen.source(row.trial)
        chain = source.kind(Chain)
        yield {
            "trial": row.trial,
            "source": chain.source_text(source, row.trial) if chain else "",
            "hops": hops,
            "facts": [(f, h, first_loss(h)) for f, h in chains.histories(row)],
            "outcome": chains.outcomes.get(row.trial.key),
            "checks": row.result.checks if row.result else {},
        }


def _hops(record: Record, last: TrialRow) -> Iterator[Json]:
    source, previous = record.frozen.source(last.trial), None
    for row in (*last.earlier, last):
        answer = row.result and row.result.answer()
        text = answer["text"] if answer else ""
        yield source.message(row.trial, previous)._asdict() | {
            "hop": row.trial.hop,
            "provider": source.called(row.trial),
            "status": row.standing,
            "text": text,
            "words": count_words(text),
            "limit": source.hop(row.trial).words,
            "flags": row.result.flags if row.result else (),
        }
        if not answer:
            return
        previous = text
