"""A study in prose: its registration, and the methods paragraph of a paper.

Both are filled from the record, and say only what it shows. That the digest was published before
the first call is not something that it shows, so neither calls the study pre-registered.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import structs

from harness.analysis.ablation import ablated_phases
from harness.analysis.hypotheses import Result, TestedHypothesis
from harness.record.attempt import Attempt
from harness.record.record import Record
from harness.report import wording
from harness.report.amended import amended_hypotheses
from harness.report.markdown import as_text
from harness.report.period import period
from harness.report.report import Report
from harness.report.summary import ManifestFacts
from harness.report.wording import percent, plural
from harness.study.checks.form import SCHEMA_CHECK
from harness.study.config import is_pilot
from harness.study.design import Kind
from harness.study.frozen import Frozen
from harness.study.grid import Key, Trial
from harness.study.hypotheses import OBJECTIONS
from harness.study.rubric import Rubric

_CLIENTS = {"subscription": "the {} CLI, on a subscription", "api": "the {} client, billed by API"}


def methods(report: Report) -> str:
    """One paragraph, in the past tense."""
    said = _Study(report, past=True)
    parts = (
        *(said.freeze(), said.origin(), said.cases(), said.grid(), said.providers(), said.calls()),
        *(said.grading(), said.review(), said.counting(), said.outcome(), said.hypotheses()),
        *(
            said.rules(),
            said.ablation(),
            said.intervals(),
            said.tries(),
            said.amendments(),
            said.amended_hypotheses(),
        ),
        said.checking(),
    )
    return _line(" ".join(sentence for part in parts for sentence in part))


def registration(frozen: Frozen) -> str:
    """In Markdown. It reads the manifests alone, so it is the same before the trials and after."""
    report = Report(_Unrun(frozen))
    said, summary = _Study(report, past=False), report.summary
    sections = {
        "Question": [summary.question],
        "Hypotheses": said.hypotheses(),
        "Amended hypotheses": said.amended_hypotheses(),
        "Rules": said.rules(),
        "Ablation": said.ablation(),
        "Cases and trials": [*said.cases(), *said.grid()],
        "Models": [*said.providers(), *said.calls()],
        "Grading": [*said.grading(), *said.review()],
        "Measures": said.measures(),
        "Exclusions and stopping": [*said.counting(), *said.stopping()],
        "What came before": [*said.origin(), *said.tries()],
        "Limitations": summary.limitations,
        "Digests": [
            *said.freeze(),
            *said.amendments(),
            f"Every run of this design has the design SHA-256 {summary.design_sha256}.",
        ],
    }
    blocks = [f"# Registration of {as_text(_line(summary.name))}"]
    for title, sentences in sections.items():
        if lines := [f"- {as_text(_line(each))}" for each in sentences if each]:
            blocks += f"## {title}", "\n".join(lines)
    return "\n\n".join(blocks)


class _Unrun(Record):
    """A record as it would be with no attempt in it."""

    def __init__(self, frozen: Frozen) -> None:
        super().__init__(frozen)
        self.additions = {}

    def attempts(self, key: Key) -> list[Attempt]:
        return []


def _line(text: str) -> str:
    return " ".join(text.split())


def _listed(names: Iterable[str]) -> str:
    *most, last = dict.fromkeys(names)
    return f"{', '.join(most)} and {last}" if most else last


def _quoted(text: str) -> str:
    """Within a sentence, which has a full stop of its own."""
    return f"\u201c{text.strip().removesuffix('.')}\u201d"


def _chosen(kind: Kind) -> Iterator[str]:
    """The single values in its table that are not the defaults."""
    for field in structs.fields(kind):
        value = getattr(kind, field.name)
        if isinstance(value, str | int | float) and value != field.default:
            yield f"{field.name} = {json.dumps(value, ensure_ascii=False)}"


def _who(result: Result) -> str:
    return wording.who(result).replace(", ", "/")


def _when(manifest: ManifestFacts) -> str:
    commit = f"; commit {manifest.commit}" if manifest.commit else ""
    return f"on {manifest.created_at[:10]} (manifest SHA-256 {manifest.sha256}{commit})"


class _Study:
    """Each method gives the sentences on one subject, which may be none."""

    def __init__(self, report: Report, past: bool) -> None:
        self._report, self._summary, self._past = report, report.summary, past
        self._was, self._were = ("was", "were") if past else ("is", "are")
        self._frozen = frozen = report.analysis.frozen
        self._rows = [row for rows in report.analysis.cells.values() for row in rows]
        self._trials = [row.trial for row in self._rows]
        # Where phases began with different designs, that of the last which is no pilot is told.
        phases = sorted(report.analysis.phases, key=lambda phase: not is_pilot(phase))
        self._phase = phases[-1] if phases else ""
        self._design = frozen.registered(self._phase)
        self._config = self._design.config

    def freeze(self) -> Iterator[str]:
        first = self._summary.manifests[0]
        yield (
            f"The cases, prompts, checks and analysis were frozen with trial-harness "
            f"{first.harness_version} {_when(first)}."
        )

    def origin(self) -> Iterator[str]:
        summary = self._summary
        if original := summary.replicates:
            swaps = [f"the model {new} for {name}" for name, new in original.new_models.items()]
            changed = f", with {_listed(swaps)}" if swaps else ""
            yield (
                f"The study replicates a run of {original.name} (manifest SHA-256 "
                f"{original.manifest_sha256}){changed}."
            )
        if earlier := summary.follows:
            digest = earlier.manifest_sha256 and f" (manifest SHA-256 {earlier.manifest_sha256})"
            why = earlier.why and f", for this reason: {_quoted(earlier.why)}"
            yield f"The study follows {earlier.study}{digest or ''}{why}."
        for source in summary.sources.values():
            yield f"The study draws on {source.repository} at commit {source.commit}."

    def cases(self) -> Iterator[str]:
        config = self._config
        source = f" from {config.cases}" if config.cases else ""
        uses = "used" if self._past else "uses"
        text = f"The study {uses} {self._count_cases(self._trials)}{source}"
        sent = {self._frozen.source(t).config.sample for t in self._trials}
        if sizes := [f"{size:,}" for size in sorted(filter(None, sent))]:
            samples = "random samples" if sizes[1:] else "a random sample"
            text += f", taken as {samples} of {_listed(sizes)} (seed {config.seed})"
        yield f"{text}."
        if shots := config.shots:
            yield (
                f"The prompt's template {self._was} given {plural(shots.count, 'worked example')}, "
                f"drawn at random from {shots.cases} (seed {config.seed}), none of them a case."
            )
        if config.cluster:
            yield f"Cases that share a value of {config.cluster} {self._were} analysed as one unit."
        if controls := config.control_cases:
            whose = "all providers had" if config.controls_gate == "all" else "it had"
            waived = sorted({f"{c.provider}/{c.trial}" for c in self._summary.controls if c.waived})
            yield (
                f"A provider {self._was} sent the cases only after {whose} passed "
                f"{plural(len(controls), 'control case')}, kept out of every figure"
                + (f"; an amendment waived {_listed(waived)}." if waived else ".")
            )

    def _count_cases(self, trials: list[Trial]) -> str:
        return plural(len({trial.case for trial in trials}), "case")

    def grid(self) -> Iterator[str]:
        parts: dict[str, list[Trial]] = defaultdict(list)
        several = wording.has_phases(self._summary)
        for cell, rows in self._report.analysis.cells.items():
            parts[wording.place(cell, several)] += (row.trial for row in rows)
        for place, trials in parts.items():
            arms = [*dict.fromkeys(t.arm for t in trials if t.arm)]
            providers, repeats = len({t.provider for t in trials}), max(t.repeat for t in trials)
            factors = [self._count_cases(trials), plural(providers, "provider")]
            factors += [f"{plural(len(arms), 'arm')} ({', '.join(arms)})"] if arms else []
            factors += [plural(repeats, "repeat")] if repeats > 1 else []
            where = f"In {place}, the design" if place else "The design"
            whole = plural(len(trials), self._report.noun)
            yield f"{where} {'had' if self._past else 'has'} {_listed(factors)}: {whole} in all."
        if hops := self._design.hops:
            limits = [str(hop.words) for hop in hops if hop.words]
            words = f", with word limits of {', then '.join(limits)}" if limits else ""
            yield (
                f"Each chain {self._was} {plural(len(hops), 'call')} in a row, each given the "
                f"answer of the one before{words}."
            )
        yield f"The running order {self._was} shuffled with the seed {self._config.seed}."

    def providers(self) -> Iterator[str]:
        frozen, asked = self._frozen, defaultdict[str, list[str]](list)
        hops = (hop.trial for row in self._rows for hop in (*row.earlier, row))
        sent = ((frozen.source(trial), trial) for trial in hops)
        called = dict.fromkeys((source, source.called(trial)) for source, trial in sent)
        judges = [(source, source.judge) for source, _ in called if source.judge]
        for source, name in (*called, *judges):
            provider = frozen.provider(name, source)
            model = f"the model {provider.model}" if provider.model else "its default model"
            asked[name].append(model + (f" at {provider.effort} effort" if provider.effort else ""))
        for name, models in asked.items():
            facts = self._summary.providers[name]
            client = _CLIENTS[facts.billing].format(facts.client)
            if self._summary.mode == "rehearsal":
                client = f"a script that stood in for {client}"
            text = f"The provider {name} {self._was} {client}, asked for {_listed(models)}"
            made = self._summary.calls.get(name) or self._summary.judge_calls.get(name)
            if made and made.models:
                text += f"; it reported {_listed(made.models)}"
                if made.client_versions:
                    text += f" (CLI version {_listed(made.client_versions)})"
            yield f"{text}."

    def calls(self) -> Iterator[str]:
        design, was = self._design, self._was
        if any(kind.confines for kind in design.kinds):
            yield f"Each trial {was} a fresh session of an agent, with its own tools, in a sandbox."
        elif design.converses:
            turns = plural(max(kind.most_turns() for kind in design.kinds), "turn")
            judge = f", with the provider {design.judge} as a judge" if design.judge else ""
            yield f"Each trial {was} a fresh session of up to {turns}{judge}."
        else:
            yield f"Each call {was} made in a fresh session."
        for kind in design.kinds if not design.hops else ():
            if chosen := list(_chosen(kind)):
                yield f"The {kind.table} settings {self._were} {_listed(chosen)}."
        if any(each.billing == "subscription" for each in self._summary.providers.values()):
            arms: list[str | None] = [*self._config.arms] or [None]
            keeping = [arm for arm in arms if design.keeps_vendor_prompt(arm)]
            prompt = "kept" if keeping else "replaced"
            if keeping and keeping != arms:
                prompt += f" only in {_listed(map(str, keeping))}"
            yield (
                f"A CLI's own system prompt {was} {prompt}. A CLI adds some context of its own, "
                "and sets the sampling parameters."
            )

    def grading(self) -> Iterator[str]:
        design = self._design
        how = dict.fromkeys(design.check_names, "built in")
        how |= {check.name: f"built in, of the kind {check.kind}" for check in design.config.checks}
        how |= dict.fromkeys(design.code_checks, "the study's own code")
        if design.config.schema:
            how[SCHEMA_CHECK] = f"fit to {design.config.schema}"
        if how:
            groups = {kind: [n for n in how if how[n] == kind] for kind in how.values()}
            checks = "; ".join(f"{_listed(map(_quoted, n))} ({kind})" for kind, n in groups.items())
            yield f"Answers {self._were} graded by the check{'s' * (len(how) > 1)} {checks}."
        if most := design.config.max_answer_bytes:
            yield f"An answer of over {most:,} bytes {self._was} counted as a failure."
        if not design.config.allow_fence:
            yield f"JSON inside a code fence {self._was} counted as a failure."

    def review(self) -> Iterator[str]:
        if not (rubric := self._report.analysis.reviews.rubrics.get(self._phase)):
            return
        were, calls = self._were, self._summary.side_calls
        judges = [
            name
            + (f" ({_listed(calls[name].models)})" if name in calls and calls[name].models else "")
            for name in rubric.reviewers
        ]
        readers = f"models from {_listed(judges)}" if judges else "people"
        share = rubric.share(None)
        answers = (
            "Answers" if share == 1 else f"The answers to a random {percent(share, 0)} of cases"
        )
        yield f"{answers} {were} judged by {readers}, with the arm and provider hidden."
        yield from self._questions(rubric)
        if rubric.audit:
            yield (
                f"The design has people label {plural(rubric.audit, 'random case')}, to correct "
                "the models' figures by prediction-powered inference."
            )
        elif len(judges) != 1:
            yield "Where reviewers disagree, figures allow for either verdict until a person rules."
        if self._past and (review := self._summary.review):
            if people := {each["person"] for each in review.imports}:
                yield f"The record holds verdicts from {plural(len(people), 'human reviewer')}."
            if self._summary.provisional:
                yield "The reviewed figures are provisional, as people had not settled them all."

    def _questions(self, rubric: Rubric) -> Iterator[str]:
        if rubric.compare:
            arms = _listed(rubric.compare)
            yield f"Reviewers {self._were} asked which is better of each pair of answers by {arms}."
            yield f"Two identical answers {self._were} a tie, with nobody asked."
            if rubric.reviewers:
                yield (
                    f"A model {self._was} shown each pair in both orders, and the pair "
                    f"{self._was} a tie unless both orders gave the same winner."
                )
            return
        asked = ["whether each listed fact was kept"] if rubric.facts else []
        if rubric.criteria:
            asked.append("whether each of the case's criteria was met")
        for item in rubric.items:
            scale = (
                f", from 0 to {len(item.scale) - 1}, met at {item.at_least}" if item.scale else ""
            )
            asked.append(f"{_quoted(item.question)} ({item.name}{scale})")
        yield f"Reviewers {self._were} asked {_listed(asked)}."
        needs = [*rubric.pass_if, *(f"no {name}" for name in rubric.fail_if)]
        if needs:
            yield f"A pass in review {self._was} defined as {_listed(needs)}."

    def measures(self) -> Iterator[str]:
        for each in (measure for part in wording.leading(self._summary) for measure in part):
            late = " (post hoc)" if each.post_hoc else ""
            # Only its answers can tell whether the study's own check gives scores.
            unsure = each.kind == "rate" and each.check in self._design.code_checks
            score = " If the check gives scores, their mean is taken." if unsure else ""
            yield f"{each.name}{late}: {wording.definition(each, self._report.noun)}{score}"

    def counting(self) -> Iterator[str]:
        was, limits = self._was, self._frozen.design.config.limits
        failures = "a refusal, an empty reply or the use of a tool that the study did not offer"
        if any(kind.confines for kind in self._design.kinds):
            failures = "an agent's running out of turns, time or room"
        yield (
            f"A trial's result {was} its first attempt that was answered or that failed by the "
            f"model's own doing, such as {failures}; that {was} counted as failing every check."
        )
        yield (
            f"A trial whose attempts all ended otherwise, as by a timeout or a usage limit, {was} "
            "reported as lost and not imputed."
        )
        if not self._past:
            yield (
                f"A turn may take {limits.timeout_seconds:g} seconds, and a sweep makes up to "
                f"{plural(limits.max_attempts, 'attempt')} at a trial."
            )
        if ladder := self._config.ladder:
            levels = ladder.at_least
            level = (
                _listed(f"{percent(share)} for {name}" for name, share in levels.items())
                if isinstance(levels, dict)
                else percent(levels)
            )
            yield (
                f"As a manipulation check, the phases {_listed(ladder.phases)} {self._were} run in "
                f"turn until {_quoted(ladder.measure)} {was} at least {level}."
            )

    def stopping(self) -> Iterator[str]:
        if sequential := [each.name for each in self._summary.hypotheses if each.sequential]:
            yield f"A phase stops at the first of five looks that decides {_listed(sequential)}."
        else:
            yield "No test stops early: the number of trials is fixed."

    def outcome(self) -> Iterator[str]:
        trials, ran = self._summary.trials, period(self._report.analysis.record)
        rest = {"not needed": trials.not_needed, "not yet run": trials.pending}
        counts = [
            f"{trials.counted:,} counted",
            wording.losses(trials),
            *(f"{n:,} {k}" for k, n in rest.items() if n),
        ]
        whole = plural(trials.planned, "planned trial")
        among = ["each call of a chain"] if self._design.hops else []
        if self._summary.controls:
            among.append("controls")
        whole += f" (with {_listed(among)})" if among else ""
        yield f"The record has {whole}: {_listed(counts)}."
        if ran:
            yield f"The calls were made {'from' if ' to ' in str(ran) else 'on'} {ran} (UTC)."

    def hypotheses(self) -> Iterator[str]:
        if not self._summary.hypotheses:
            tests = {
                "the table of rules": self._summary.rules,
                "the ablation": self._summary.ablation,
            }
            registered = [name for name, rows in tests.items() if rows]
            other = f" outside {_listed(registered)}" if registered else ""
            yield f"No hypothesis was registered, so every comparison{other} is exploratory."
        for each in self._summary.hypotheses:
            yield " ".join(self._hypothesis(each))

    def _hypothesis(self, each: TestedHypothesis) -> Iterator[str]:
        confirmatory = sum(result.confirmatory for result in each.results)
        label = "post hoc" if each.post_hoc else "confirmatory" if confirmatory else "exploratory"
        tested = wording.claim(each, "\u201c{}\u201d")
        test = wording.method(each).rstrip(".")
        apart = len(each.results) > 1 and f", separately for {_listed(map(_who, each.results))}"
        claim = f", {_quoted(each.claim)}," if each.claim else ""
        yield (
            f"The {label} hypothesis {each.name}{claim} {self._was} tested as whether "
            f"{tested} ({test}){apart or ''}."
        )
        if seen := each.seen_cases:
            yield (
                f"{plural(len(seen), 'case').capitalize()} had been tried or answered before it "
                f"was last changed, and {self._were if seen[1:] else self._was} left out of its "
                "verdict."
            )
        for objection in dict.fromkeys(r.objection for r in each.results if r.objection):
            yield f"It cannot be confirmatory, since {OBJECTIONS[objection]}."
        if any(result.model_changed for result in each.results):
            yield "Where the model changed within the phase, its result is exploratory."
        if each.ratio:
            yield (
                f"Its estimate {self._was} the geometric mean of the cases' ratios, with Student's "
                "interval on their logarithms, and without any pair in which a value is 0."
            )
        if each.expect and not self._past:
            yield f"Its power is worked out for {self._expected(each)}."

    def _expected(self, each: TestedHypothesis) -> str:
        if each.ratio and len(each.expect) == 1:
            return f"a ratio of {each.expect[0]:g}"
        if any(m.value for m in self._summary.measures if m.name == each.measure):
            return f"values of {' and '.join(map(wording.number, each.expect))}"
        return f"rates of {' and '.join(map(percent, each.expect))}"

    def rules(self) -> Iterator[str]:
        for rows in wording.rules.tables(self._summary):
            first, second = map(_quoted, wording.rules.arms(rows[0]))
            checks = _listed(_quoted(row.check) for row in rows)
            table = "A post hoc table" if rows[0].post_hoc else "The table"
            yield (
                f"{table} of rules {'compared' if self._past else 'compares'} {first} with "
                f"{second} on {checks}, in the phase {rows[0].phase}."
            )
            if rows[0].post_hoc:
                yield wording.rules.POST_HOC[rows[0].post_hoc]
        if self._summary.rules:
            yield f"Each rule {self._was} given {wording.rules.METHOD}."
            yield wording.rules.LIMITS

    def ablation(self) -> Iterator[str]:
        """The parts go unnamed, since a heading is a piece of a prompt."""
        was, were = self._was, self._were
        for phase, design, ablate in ablated_phases(self._report.analysis):
            verb = were if len(ablate.files) > 1 else was
            yield (
                f"In the phase {phase}, {_listed(ablate.files)} {verb} "
                f"split into {len(design.ablation.parts)} parts, each judged on "
                f"{_listed(map(_quoted, ablate.measures))}."
            )
        if not self._summary.ablation:
            return
        yield (
            f"For each case and repeat, a seeded coin {was} tossed for each part; the arm half "
            f"{was} given the parts that came up heads, and the arm mirror the others."
        )
        yield (
            f"Each part {was} tested by a two-sided sign-flip test of the trials with it against "
            "their mirrors without it, on logarithms for a value, with Holm's correction at 5% "
            "over all the parts and measures of a provider."
        )
        for measure in dict.fromkeys(e.measure for e in self._summary.ablation if e.post_hoc):
            yield f"The parts' effects on {_quoted(measure)} {were} post hoc, and corrected apart."

    def intervals(self) -> Iterator[str]:
        if self._summary.measures:
            yield (
                "Each measure has a 95% interval: Clopper\u2013Pearson's for a rate, Gaffke's for "
                "a mean of scores, repeats or clusters, and Student's for any other mean."
            )
        if wording.costs.reported(self._summary.costs):
            yield (
                "The cost of a solved task is an arm's total over its passes, with a percentile "
                "interval from 2,000 seeded draws of the cases."
            )

    def tries(self) -> Iterator[str]:
        tries = self._summary.tries
        if not tries.calls:
            yield "The manifest discloses no exploratory calls."
            return
        late = tries.calls - self._summary.manifests[0].tries.calls
        when = "after the freeze" if late else "before the freeze"
        if 0 < late < tries.calls:
            when = f"before the freeze except for {late:,}"
        yield (
            f"The manifest discloses {plural(tries.calls, 'exploratory call')} on "
            f"{plural(len(tries.cases), 'case')}, made {when}, and left out of every figure."
        )
        if tries.held_out:
            yield f"They included {plural(len(tries.held_out), 'case')} later tagged held-out."

    def amendments(self) -> Iterator[str]:
        if not self._summary.manifests[1:] and self._past:
            yield "The design was not amended."
        for number, manifest in enumerate(self._summary.manifests):
            if not (amendment := manifest.amendment):
                continue
            begun = amendment.started_phases
            timing = (
                f"after {_listed(f'phase {p}' for p in begun)} had begun"
                if begun
                else "before any trial"
            )
            text = f"It was amended {_when(manifest)}, {timing}: {_quoted(amendment.why)}."
            if amendment.post_hoc_checks:
                text += f" That changed {_listed(amendment.post_hoc_checks)} after answers were in."
            for mend in (each for each in self._summary.mended if each.amendment == number):
                settings = [change.setting for change in mend.changes]
                did = f"changed the {_listed(settings)}" if settings else "reopened the lost trials"
                text += f" It {did} of {mend.provider}, which had no answer yet."
            yield text

    def amended_hypotheses(self) -> Iterator[str]:
        for each in amended_hypotheses(self._frozen):
            yield " ".join([each.title, *each.lines])

    def checking(self) -> Iterator[str]:
        for change in self._summary.corrections:
            yield wording.correction(change)
        yield "Every attempt is kept in a record from which the figures can be rebuilt offline."
