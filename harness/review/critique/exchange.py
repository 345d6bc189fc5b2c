"""Critiques as files: the form to fill in elsewhere, and the way back into the record."""

from pathlib import Path

from harness.canonical import Json, strict_loads
from harness.errors import InputError
from harness.record import locks
from harness.record.additions import add
from harness.record.record import Record
from harness.review.critique.answers import Answered, with_claims
from harness.review.critique.form import check_critique, review_form, spelt_out, whole
from harness.review.critique.recorded import KIND, critiques
from harness.study.frozen import Frozen
from harness.study.text import decode


def blank_form(record: Record) -> Json:
    reviews = (spelt_out(review_form(answer)) for answer in _answers(record).values())
    return whole(reviews, record.frozen.mode)


def export(record: Record, provider: str | None = None) -> tuple[Json, int]:
    """The form with each answer's last critique, or the provider's, and how many are left blank."""
    form, done = blank_form(record), critiques(record)
    recorded = {
        path: critique.review
        for path, found in done.items()
        for critique in found
        if provider in (None, critique.provider)
    }
    if not recorded:
        whose = f" by {provider}" if provider else ""
        raise InputError(f"no critique{whose} is recorded; make one with --run, or use --form")
    reviews = [recorded.get(review["answer"], review) for review in form["reviews"]]
    return form | {"reviews": reviews}, len(reviews) - len(recorded)


def check_file(record: Record, file: Path) -> Json:
    """It must cover every answer, or all that there were when a critique was imported."""
    critique, answers = _read(file), _answers(record)
    critiques(record)  # the imports are relied on below
    for added in record.additions.get(KIND, ()):
        if _named(critique) == sorted(added.content["answers"]):
            answers = {path: answers[path] for path in added.content["answers"]}
    check_critique(critique, answers, record.frozen.mode, str(file))
    return critique


def import_file(root: Path, file: Path) -> tuple[str, bool]:
    """The path of the addition, and whether it is new."""
    with locks.shared(root):
        record = Record(Frozen(root)).verify()
        critique = check_file(record, file)
        content = {"answers": _named(critique), "critique": critique}
        earlier = record.additions.get(KIND, [])
        if earlier and earlier[-1].content == content:
            return earlier[-1].path, False
        return add(record.frozen, KIND, content).path, True


def _answers(record: Record) -> dict[str, Answered]:
    if found := with_claims(record):
        return found
    raise InputError("no answer from a package makes a claim yet; `harness` says what to do next")


def _read(file: Path) -> Json:
    try:
        critique = strict_loads(decode(file.read_bytes(), str(file))[0])
    except ValueError as error:
        raise InputError(f"{file}: this is not valid JSON: {error}. Correct it.") from None
    if not isinstance(critique, dict):
        raise InputError(f"{file}: a critique is one JSON object; start from --form")
    return critique


def _named(critique: Json) -> list[str]:
    reviews = critique.get("reviews")
    listed = reviews if isinstance(reviews, list) else []
    return sorted(str(review.get("answer")) for review in listed if isinstance(review, dict))
