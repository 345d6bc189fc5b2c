"""A dialogue in the comparison: turn by turn, with its tool calls and judgements."""

from collections.abc import Iterator, Sequence

from harness.analysis.rows import TrialRow
from harness.kinds.dialogue import Dialogue
from harness.record.transcript import Exchange
from harness.report.section import Aside, Passage, Section, TrialView, last_attempt
from harness.report.wording import as_lines


class DialogueSection(Section):
    def show(self, row: TrialRow) -> TrialView | None:
        if not self.record.frozen.source(row.trial).kind(Dialogue):
            return None
        attempt = last_attempt(self.record, row)
        transcript = attempt.transcript() if attempt else None
        turns = list(_passages(transcript.turns)) if transcript else []
        outcome = row.result.outcome if row.result else None
        return TrialView(answer=turns, ending=outcome, gist="" if outcome else None)


def _passages(turns: Sequence[Exchange]) -> Iterator[Passage]:
    for number, turn in enumerate(turns, 1):
        if number > 1:
            yield f"Turn {number}: counterpart", turn.prompt
        for call in turn.calls:
            ending = "error" if call.is_error else "result"
            yield f"Turn {number}: tool call", as_lines({call.name: call.arguments})
            yield f"Turn {number}: tool {ending}", Aside(call.result)
        yield f"Turn {number}: model", turn.reply
        for judgement in turn.judgements:
            yield f"Turn {number}: judge", judgement.text
