"""A study in brief: what changed, what it cost, which rules work, and what it could not show.

An agent study's page opens with this, and `pull_request` writes the same as Markdown. It works out
no figure and gives no verdict of its own, and it quotes no prompt or answer.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from harness.analysis.ablation import ablated_phases
from harness.analysis.hypotheses import Result, TestedHypothesis
from harness.analysis.rows import Cell
from harness.analysis.rules import Finding, RuleRow
from harness.plurals import plural
from harness.report import wording
from harness.report.ablation import good_news, shown_parts
from harness.report.alike import alike_tasks
from harness.report.contrasts import contrast_name
from harness.report.report import Report
from harness.report.setups import distinguishing
from harness.report.summary import CellFigure, CellOutcomes, Measured
from harness.report.wording import Count, Name
from harness.report.wording import ablation as of_parts
from harness.report.wording.brief import GLOSSES, listed, not_ruled_out, setup, unlisted
from harness.report.wording.verdicts import Sentence
from harness.study.config import MAIN, is_pilot
from harness.study.rules import HIDDEN_TESTS

C = TypeVar("C", bound=Cell)

_MOST_MEASURES = 3
_TONES: dict[Finding, str] = {"works": "good", "backfires": "bad", "ignored": "warn"}
_VERDICT_TONES = {"supported": "good", "not-supported": ""}
_OPEN_FINDINGS: tuple[Finding, ...] = ("unsettled", "never-came-up")


class Point(NamedTuple):
    """One item of a list. Its `lead` is the few words to read first, in the page's `tone`."""

    words: Sentence
    lead: str = ""
    tone: str = ""
    below: Sequence["Point"] = ()
    test: str | None = None
    """The verdict whose trials its counts lead to."""
    unlisted: Sequence[str] = ()
    """The names that a long list only counts. The page has them folded away."""


class Topic(NamedTuple):
    title: str
    points: list[Point]


def brief(report: Report, files: Collection[str] | None = None) -> list[Topic]:
    """`files` names the ablated files whose headings may be shown, or is None if all may be."""
    said = _Brief(report, files)
    rules = "Which rules work" if report.summary.rules else "Which parts matter"
    topics = [
        Topic("What changed", [*said.setups(), *said.verdicts(of_cost=False), *said.rates()]),
        Topic("What it cost", [*said.verdicts(of_cost=True), *said.spending()]),
        Topic(rules, [*said.rules(), *said.clear_parts()]),
        Topic(f"What these {said.unit}s could not show", list(said.gaps())),
    ]
    return [topic for topic in topics if topic.points]


class _Brief:
    def __init__(self, report: Report, files: Collection[str] | None) -> None:
        self._report, self._summary, self._files = report, report.summary, files
        designs = report.analysis.frozen.designs
        self._costs = {m.name: m.value for d in designs for m in d.config.measures if m.value}
        self._ablated = {each.phase: each for each in ablated_phases(report.analysis)}
        begun = {cell.phase for cell in report.summary.cells if cell.counted}
        later = [phase for phase in report.analysis.phases if not is_pilot(phase)]
        told = begun.intersection(later) or begun or later
        self._phases = [phase for phase in report.analysis.phases if phase in told]
        """Those to tell of. A pilot is one only until something else has begun."""
        self.unit = "task" if has_brief(report) else "case"

    def _in(self, phase: str) -> str:
        return "" if self._phases == [MAIN] else f" in the phase {phase}"

    def setups(self) -> Iterator[Point]:
        analysis = self._report.analysis
        for phase in self._phases:
            if ablated := self._ablated.get(phase):
                count = len(ablated.design.ablation.parts)
                start = f"Each trial{self._in(phase)} had a random half of the {count} parts of "
                yield Point([start, *listed([Name(file)] for file in ablated.ablate.files), "."])
                continue
            designs = {
                cell.arm: analysis.frozen.source(rows[0].trial)
                for cell, rows in analysis.cells.items()
                if cell.phase == phase and cell.arm
            }
            traits = distinguishing(phase, designs)
            if len(traits) > 1 and not any(traits.values()):
                yield Point([f"The arms{self._in(phase)} are set up alike."])
            elif len(traits) > 1:
                for arm, own in sorted(traits.items(), key=lambda each: not each[1]):
                    yield Point([Name(arm), self._in(phase), *setup(own)])

    def verdicts(self, of_cost: bool) -> Iterator[Point]:
        for each in self._summary.hypotheses:
            if (each.measure in self._costs) == of_cost and each.results:
                below = [self._verdict(each, result) for result in each.results]
                claim = wording.heading(each, "\u201c{}\u201d").removesuffix(".")
                yield Point([f"{claim}:"], below=below)

    def _verdict(self, hypothesis: TestedHypothesis, result: Result) -> Point:
        verdict, labels = wording.verdict(hypothesis, result), wording.labels(hypothesis)
        if not result.confirmatory:
            labels.insert(0, "exploratory")
        about = ", ".join(filter(None, (wording.who(result), *labels)))
        finding = wording.explanation(hypothesis, result, self._report.noun)[0]
        tone = _VERDICT_TONES.get(result.verdict, "warn")
        if result.pending or ", but" in verdict:
            tone = "warn"
        words = [f"({about}): " if about else "", *finding]
        return Point(words, verdict, tone, test=contrast_name(hypothesis, result))

    def rates(self) -> Iterator[Point]:
        """Give each arm's figure on the first measures that no verdict or rule speaks of."""
        summary = self._summary
        spoken = {(each.measure, each.phase) for each in summary.hypotheses}
        spoken |= {(row.check, row.phase) for row in summary.rules}
        rates = [each for each in summary.measures if not (each.value or each.post_hoc)]
        rates.sort(key=lambda each: (each.name != HIDDEN_TESTS, not each.declared))
        points = (
            self._rate(each, [c for c in each.cells if c.n and (each.name, c.phase) not in spoken])
            for each in rates
        )
        yield from [point for point in points if point.below][:_MOST_MEASURES]

    def _rate(self, measure: Measured, cells: list[CellFigure]) -> Point:
        def figure(cell: CellFigure) -> str:
            about = filter(None, (wording.basis(cell), wording.audit(cell, measure.kind)))
            return f"{wording.headline(cell, measure.kind)} ({'; '.join(about)})"

        labels = ", ".join([*wording.labels(measure), "exploratory"])
        name = "Hidden tests passed" if measure.name == HIDDEN_TESTS else Name(measure.name)
        return Point([name, f" ({labels}):"], below=self._by_arm(cells, figure))

    def spending(self) -> Iterator[Point]:
        summary = self._summary
        counted = [cell for cell in summary.cells if cell.counted]
        if counted and not any(cell.usage["input_tokens"].known_total for cell in counted):
            yield Point(["No call reported its tokens."])
            return
        tested = {h.phase for h in summary.hypotheses if self._costs.get(h.measure) == "tokens"}
        cells = [cell for cell in counted if cell.phase not in tested]
        if below := self._by_arm(cells, _mean_tokens):
            yield Point([f"Tokens per {self._report.noun}:"], below=below)
        costs = [cell for cell in summary.costs if cell.spent["tokens"].known_total]
        if below := self._by_arm(costs, lambda cell: wording.costs.per_solved(cell, "tokens")):
            yield Point([f"Tokens per solved {self.unit}:"], below=below)

    def _by_arm(self, cells: Iterable[C], figure: Callable[[C], str]) -> list[Point]:
        """Set each provider's arms side by side. An ablation's two differ only by chance."""
        parties: dict[str, list[Sentence]] = defaultdict(list)
        models = wording.models(self._summary)
        for cell in cells:
            if cell.phase in self._phases and cell.phase not in self._ablated:
                model = cell.model if len(models[cell.provider]) > 1 else None
                place = wording.place(cell, name_main=len(self._phases) > 1)
                party = ", ".join(filter(None, (cell.provider, model, place)))
                arm = [Name(cell.arm), " "] if cell.arm else []
                parties[party].append([*arm, figure(cell)])
        return [Point([f"{party}: ", *listed(arms), "."]) for party, arms in parties.items()]

    def rules(self) -> Iterator[Point]:
        settled = [finding for finding in wording.rules.FINDINGS if finding not in _OPEN_FINDINGS]
        points = list(self._rules(settled))
        if self._summary.rules and not points:
            points.append(Point(["These trials settle none of the rules."]))
        yield from points

    def _rules(self, findings: Iterable[Finding]) -> Iterator[Point]:
        """Name each rule once under a finding, with its providers unless they all agree."""
        tables = wording.rules.tables(self._summary)
        for finding in findings:
            for rows in filter(wording.rules.has_begun, tables):
                by_lead: dict[str, list[RuleRow]] = defaultdict(list)
                for row in (row for row in rows if row.finding == finding):
                    by_lead[wording.rules.finding(row)].append(row)
                for lead, own in by_lead.items():
                    names = (self._rule(each, rows) for each in wording.rules.by_name(own).values())
                    gloss = GLOSSES[finding](*map(Name, wording.rules.arms(own[0])))
                    late = ", post hoc" if own[0].post_hoc else ""
                    is_sure = lead == wording.rules.FINDINGS[finding]
                    tone = _TONES.get(finding, "") if is_sure else "warn"
                    yield Point(["(", *gloss, f"{late}): ", *listed(names), "."], lead, tone)

    def _rule(self, own: list[RuleRow], table: list[RuleRow]) -> Sentence:
        name = own[0].name
        if len(own) == sum(row.name == name for row in table):
            return [Name(name)]
        return [Name(name), " for ", ", ".join(wording.rules.who(r, self._summary) for r in own)]

    def clear_parts(self) -> Iterator[Point]:
        for ablated in self._ablated.values():
            effects = [each for each in self._summary.ablation if each.phase == ablated.phase]
            if not effects:
                continue
            good, below = good_news(self._report, ablated), []
            for part in shown_parts(ablated, effects, self._files).values():
                for each in (each for each in part.effects if each.verdict != "unclear"):
                    tone = {None: "", each.verdict: "good"}.get(good[each.measure], "bad")
                    labels = "".join(f", {label}" for label in of_parts.labels(each))
                    size = f"({of_parts.size(each)}, for {each.provider}{labels})."
                    words = [f"{each.verdict} ", Name(each.measure), f" {size}"]
                    below.append(Point(words, part.label, tone))
            yield Point([of_parts.headline(effects)], below=below)

    def gaps(self) -> Iterator[Point]:
        summary = self._summary
        if summary.trials.pending:
            count = Count(plural(summary.trials.pending, "trial"), standing="pending")
            yield Point(["With ", count, " still to come, all of this may change."])
        if summary.trials.lost:
            count = Count(plural(summary.trials.lost, "lost trial"), standing="lost")
            yield Point(["The figures leave out ", count, "."])
        yield from self._not_ruled_out()
        for alike in alike_tasks(self._report.analysis):
            if alike.phase in self._phases:
                share = f"{len(alike.tasks):,} of {plural(alike.among, 'task')}"
                count = Count(share, among=alike.title, count=plural(len(alike.tasks), "task"))
                names = listed([Name(task)] for task in alike.tasks)
                lead = f"Every arm {'passed' if alike.passed else 'failed'}"
                words = [count, f"{self._in(alike.phase)}, every time: ", *names, "."]
                yield Point(words, lead, unlisted=unlisted(alike.tasks))
        yield from self._rules(_OPEN_FINDINGS)
        yield from self._unclear_parts()
        if has_brief(self._report) and not (summary.rules or summary.ablation):
            yield Point(["The study has no table of rules, so it says nothing of any one rule."])
        yield from (Point([limitation]) for limitation in summary.limitations)

    def _not_ruled_out(self) -> Iterator[Point]:
        for each in self._summary.hypotheses:
            for result in each.results:
                if result.verdict == "not-supported" and result.low is not None:
                    yield Point(not_ruled_out(each, result))

    def _unclear_parts(self) -> Iterator[Point]:
        for ablated in self._ablated.values():
            effects = [each for each in self._summary.ablation if each.phase == ablated.phase]
            parts = shown_parts(ablated, effects, self._files).values()
            unclear = [p for p in parts if all(each.verdict == "unclear" for each in p.effects)]
            if unclear and not all(each.pending for each in effects):
                names = listed([Name(part.label)] for part in unclear)
                why = ". A part that no measure covers may still matter."
                yield Point([f"parts{self._in(ablated.phase)}: ", *names, why], "Unclear")


def _mean_tokens(cell: CellOutcomes) -> str:
    read, written = cell.usage["input_tokens"].mean, cell.usage["output_tokens"].mean
    return "not reported" if read is None or written is None else wording.number(read + written)


def has_brief(report: Report) -> bool:
    """Say whether its page opens with the brief, as that of a study of agents does."""
    return any(kind.confines for kind in report.analysis.frozen.design.kinds)
