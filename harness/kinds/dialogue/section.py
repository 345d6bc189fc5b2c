"""A dialogue in the page's list of trials: turn by turn, with its tool calls and judgements."""

from collections.abc import Iterable
from functools import cached_property

from harness.kinds.dialogue import Dialogue
from harness.record.attempt import Attempt
from harness.report.section import Passage, Section
from harness.report.wording import as_lines


class DialogueSection(Section):
    @cached_property
    def _has_transcripts(self) -> bool:
        return any(design.kind(Dialogue) for design in self.record.frozen.designs)

    def passages(self, attempt: Attempt) -> Iterable[Passage]:
        transcript = self._has_transcripts and attempt.transcript()
        for number, turn in enumerate(transcript["turns"] if transcript else (), 1):
            if number > 1:
                yield f"Turn {number}: counterpart", turn["prompt"]
            for call in turn["calls"]:
                ending = "error" if call["is_error"] else "result"
                yield f"Turn {number}: tool call", as_lines({call["name"]: call["arguments"]})
                yield f"Turn {number}: tool {ending}", call["result"]
            yield f"Turn {number}: model", turn["reply"]
            for judgement in turn["judgements"]:
                yield f"Turn {number}: judge", judgement["text"]
