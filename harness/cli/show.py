import json
import re
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli import flags
from harness.cli.common import HERE, REHEARSAL, JsonOption, StudyOption, print_json, say
from harness.errors import InputError

if TYPE_CHECKING:
    from harness.record.attempt import Attempt
    from harness.record.receipt import Receipt
    from harness.record.record import Record
    from harness.record.transcript import Transcript
    from harness.study.grade import Grade


def show(
    path: Annotated[
        str | None,
        typer.Argument(
            metavar="PROVIDER/TRIAL[/ATTEMPT]",
            help="Its folder under attempts/. Or use the options below.",
        ),
    ] = None,
    provider: flags.Provider = None,
    case: flags.Case = None,
    arm: flags.Arm = None,
    repeat: flags.Repeat = None,
    hop: flags.Hop = None,
    phase: flags.Phase = None,
    attempt: flags.Attempt = None,
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Show one attempt: its prompt, its answer and its grades."""
    from harness.api.registry import open_frozen
    from harness.record.record import Record
    from harness.study.frozen import find_trial
    from harness.study.grid import folder_name

    record = Record(open_frozen(study))
    if path is None:
        trials = record.frozen.trials
        key = find_trial(
            trials, provider=provider, case=case, phase=phase, arm=arm, repeat=repeat, hop=hop
        ).key
    else:
        pattern = r"(?:(?:.*/)?attempts/)?(\w[^/]*)/(.+?)(?:/(attempt-\d+))?/?"
        if not (named := re.fullmatch(pattern, path)):
            raise InputError(f"{path}: name it as PROVIDER/TRIAL, or PROVIDER/TRIAL/attempt-01")
        is_id = re.fullmatch(r"[\w%][\w.%~+@-]*", named[2], re.ASCII)
        key, attempt = (named[1], named[2] if is_id else folder_name(named[2])), named[3] or attempt
    print_attempt(record, find_attempt(record, key, attempt), as_json, with_prompt=True)


def find_attempt(record: "Record", key: tuple[str, str], name: str | None) -> "Attempt":
    attempts = record.attempts(key)
    if attempts and not name:
        return record.result(key) or attempts[-1]
    for attempt in attempts:
        if attempt.name == name:
            return attempt
    label = "/".join((*key, name) if name else key)
    raise InputError(f"attempts/{label}: no such attempt has been made; only --run makes one")


def print_attempt(
    record: "Record", attempt: "Attempt", as_json: bool, with_prompt: bool = False
) -> None:
    from msgspec import to_builtins

    from harness.record.upgrades import UNFILLED, was_sent_unfilled

    receipt, answer, transcript = attempt.receipt(), attempt.answer(), attempt.transcript()
    key, mode = (attempt.provider, attempt.trial), record.frozen.mode
    if as_json:
        head = {"path": attempt.path, "mode": mode, "status": attempt.status}
        stored = json.loads(attempt.read("receipt.json") or "null")
        print_json(
            head | {"receipt": stored, "answer": answer, "transcript": to_builtins(transcript)}
        )
        return
    if mode == "rehearsal":
        say(REHEARSAL)
    say(f"{attempt.path}: {attempt.status}")
    if (result := record.result(key)) and result is not attempt:
        say(f"  The trial's result is {result.name}, its first attempt that counts.")
    for label, text in _facts(receipt) if receipt else [("reason", "it has no receipt")]:
        say(f"  {label:<9}{text}")
    _print_regrades(record, attempt)
    trial = record.frozen.trials.get(key)
    _print_parts(record.frozen.source(trial).parts_of(trial) if trial else {})
    if transcript:
        _print_dialogue(transcript)
        if changes := attempt.changes():
            _quote("Changes", changes)
        return
    if with_prompt and trial:
        previous = (before := record.previous(trial)) and before.answer()
        sent = record.frozen.source(trial).message(trial, previous["text"] if previous else None)
        is_unfilled = was_sent_unfilled(record.frozen, trial, record.attempts)
        _quote(
            f"Prompt ({UNFILLED})" if is_unfilled else "Prompt", _abridged(sent.prompt, trial.id)
        )
    if answer:
        _quote("Answer", answer["text"])


def _print_regrades(record: "Record", attempt: "Attempt") -> None:
    from harness.analysis.rows import later_grades

    for name, grade in (attempt.regraded or {}).items():
        say(f"  regraded {name} {_in_words(grade)}")
    for name, grade in later_grades(record, attempt).items():
        say(f"  later    {name} {_in_words(grade)}")
        for line in _notes(grade):
            say(f"{'':<13}{line}")


def _print_parts(parts: dict[str, bool]) -> None:
    if parts:
        from harness.report.wording.ablation import given

        say(f"  given    {given(parts)}")


def _facts(receipt: "Receipt") -> Iterator[tuple[str, str]]:
    from harness.analysis.rows import model_name

    client, usage, tools = receipt.client, receipt.usage, receipt.tools
    for reason in receipt.reasons:
        yield "reason", f"{reason.status}: {reason.detail}"
    via = " ".join(filter(None, (client.name, client.version)))
    model = model_name(receipt.model, receipt.mode)
    yield "model", f"{model or 'unknown'}, through {via} ({receipt.billing})"
    yield "tools", "unknown" if tools is None else ", ".join(tools) or "none"
    if None not in (usage.input_tokens, usage.output_tokens):
        yield "tokens", f"{usage.input_tokens:,} in, {usage.output_tokens:,} out"
    if (elapsed := receipt.timings.elapsed_ms) is not None:
        yield "time", f"{elapsed / 1000:.1f} s from {receipt.started_at}"
    for label, names in (("flags", receipt.flags), ("offered", receipt.offered_tools)):
        if names:
            yield label, ", ".join(names)
    if receipt.outcome:
        yield "outcome", receipt.outcome
    for name, grade in receipt.grades.items():
        yield "check", f"{name} {_in_words(grade)}"
        yield from (("", f"  {line}") for line in _notes(grade))


def _notes(grade: "Grade") -> Iterator[str]:
    for kind in ("failures", "warnings"):
        notes = grade.details.get(kind)
        for note in notes if isinstance(notes, list) else ():
            yield from _finding(kind[:-1], note)
    yield from (f"| {line}" for item in grade.evidence for line in item.splitlines())


def _in_words(grade: "Grade") -> str:
    from harness.report.wording import grade_word

    word = "FAILED" if grade.passed is False else grade_word(grade.passed)
    if grade.is_unknown:
        word = "cannot tell"
    return word if grade.detail is None else f"{word}: {grade.detail}"


def _finding(kind: str, note: object) -> Iterator[str]:
    """As the evidence check and an agent's tests give them. Study code may list anything."""
    if isinstance(note, dict) and note.keys() == {"test", "message"}:
        yield f"{kind} {note['test']}:"
        yield from (f"  | {line}" for line in str(note["message"]).splitlines())
        return
    if not isinstance(note, dict) or not {"code", "message"} <= note.keys():
        yield f"{kind}: {note}"
        return
    place = "".join(f", {key} {note[key]}" for key in ("claim", "citation") if key in note)
    yield f"{kind} {note['code']}{place}: {note['message']}"
    if "nearest" in note:
        yield f"  nearest: {note['nearest']!r}"


def _print_dialogue(transcript: "Transcript") -> None:
    for number, turn in enumerate(transcript.turns, 1):
        _quote(f"Turn {number}, to the model", turn.prompt)
        for place, call in enumerate(turn.calls, 1):
            ending = ""
            if call.is_error:
                ending = ", failed" if call.commands else ", refused"
            _quote(f"Call {place}. Tool {call.name} {call.arguments}{ending}", call.result)
        _quote(f"Turn {number}, reply", turn.reply or "")
        for judgement in turn.judgements:
            _quote("Judge", judgement.text or judgement.status)


def _abridged(prompt: str, trial: str) -> str:
    if len(prompt) <= 2000:
        return prompt
    return f"{prompt[:1500]}\n[... `harness plan --prompt {trial}` prints all of it]"


def _quote(title: str, text: str) -> None:
    """Marked line by line, so that no answer can pass for the harness's own words."""
    say(f"\n{title}:")
    say(textwrap.indent(text.rstrip("\n"), "  | ", lambda _: True))
