"""Who has answered, and so can no longer be given other settings."""

import json

import pytest
from record.shelf import FACTS, STARTED, Shelf, fails

from harness.record.attempt import TRANSCRIPT, UNGRADED
from harness.record.mending import answered, unanswered
from harness.record.status import Usage
from harness.record.transcript import Exchange, Transcript
from harness.study.manifest import Mend

KEY, OWN, JUDGE = ("own", "a"), Mend("own", "main"), Mend("judge", "main")
SETTINGS = """providers = ["own"]
provider.own = { client = "claude", model = "typo" }
provider.judge = { client = "claude", model = "other" }
"""
SAVED = json.dumps({"text": "Paris", "receipt": STARTED | FACTS})


def transcript_of(*replies):
    turns = tuple(Exchange("Go on.", reply, Usage()) for reply in replies)
    return {TRANSCRIPT: Transcript(system="", turns=turns, outcome=None).as_bytes()}


REPLIED, SILENT = transcript_of("Paris", None), transcript_of(None)
REFUSED, BROKEN = {"status": "provider-error"}, {"status": "harness-error"}


def judged(calls=1, failed=False):
    facts = {"provider": "judge", "client": {"name": "claude"}, "model": None, "usage": {}}
    facts |= {"flags": [], "resets_at": None, "login_lost": False}
    return {"judge": facts | {"calls": calls, "failed": failed}}


@pytest.fixture
def shelf(tmp_path):
    return Shelf(tmp_path, SETTINGS)


def as_dialogue(shelf):
    """A real one would need study code, and so a worker process to freeze it."""
    shelf.frozen.design.converses, shelf.frozen.design.judge = True, "judge"


def standing(shelf):
    attempts_of = shelf.record().attempts
    return answered(shelf.frozen, attempts_of), unanswered(shelf.frozen, attempts_of)


def mend(shelf):
    return shelf.edit("study.toml", '"typo', '"typo-2').amended()


@pytest.mark.parametrize(
    ("attempts", "sound", "suspect"),
    [
        ([REFUSED], set(), [OWN]),
        ([{"status": "wrong-model"}], set(), [OWN]),
        ([REFUSED | {"flags": ["outage"]}], set(), []),
        ([REFUSED, {"status": "timeout"}], set(), []),
        ([REFUSED, {"trial": "b", "status": "no-answer"}], {OWN}, []),
        ([BROKEN | {"files": {UNGRADED: SAVED.encode()}}], {OWN}, []),
        ([REFUSED, BROKEN | {"files": {UNGRADED: SAVED.encode()}}], {OWN}, []),
        ([BROKEN | {"files": REPLIED}], set(), []),
        ([REFUSED | judged(failed=True)], set(), [OWN]),
        ([judged()], {OWN}, []),
    ],
)
def test_who_has_answered_and_whose_settings_are_suspect(shelf, attempts, sound, suspect):
    for facts in attempts:
        shelf.attempt(provider="own", **facts)
    assert standing(shelf) == (sound, suspect)


@pytest.mark.parametrize(
    ("attempts", "sound", "suspect"),
    [
        ([judged()], {OWN, JUDGE}, []),
        ([judged(calls=0)], {OWN}, []),
        ([{}], {OWN}, []),
        ([{"killed": True}], set(), []),
        ([{"killed": True}, BROKEN | {"files": REPLIED}], {OWN}, []),
        ([BROKEN | {"files": SILENT}], set(), []),
        ([BROKEN], set(), []),
        ([REFUSED | {"files": REPLIED}], set(), [OWN]),
        ([REFUSED | judged() | {"files": REPLIED}], set(), [OWN]),
        ([REFUSED | judged(failed=True) | {"files": REPLIED}], {OWN}, [JUDGE]),
    ],
)
def test_the_same_in_a_dialogue_with_a_judge(shelf, attempts, sound, suspect):
    as_dialogue(shelf)
    for facts in attempts:
        shelf.attempt(provider="own", **facts)
    assert standing(shelf) == (sound, suspect)


def test_the_judge_of_an_answer_with_no_receipt_may_have_been_heard(shelf):
    as_dialogue(shelf)
    shelf.write(f"{shelf.attempt(provider='own', killed=True).path}/{UNGRADED}", SAVED)
    assert standing(shelf) == ({OWN, JUDGE}, [])


def test_only_losses_from_before_the_last_mend_are_forgiven(shelf):
    first = shelf.attempt(provider="own", **REFUSED)
    assert shelf.record().since_mend(KEY) == [first]
    assert shelf.amended().record().since_mend(KEY) == [first]
    assert mend(shelf).record().since_mend(KEY) == []
    shelf.attempt(provider="own", **REFUSED)
    later = [mend(shelf).attempt("a", "own"), shelf.attempt("b", "own", **REFUSED)]
    record = shelf.record().verify()
    assert [record.since_mend(("own", trial)) for trial in "ab"] == [later[:1], later[1:]]


def test_a_first_amendment_may_mend(shelf):
    shelf.attempt(provider="own", **REFUSED)
    assert mend(shelf).record().since_mend(KEY) == []


@pytest.mark.parametrize("before", [0, 1])
def test_an_answer_from_before_a_mend_stands_and_the_mend_does_not_verify(shelf, before):
    if before:
        shelf.amended()
    made = shelf.attempt(provider="own")
    assert mend(shelf).record().since_mend(KEY) == [made]
    with fails(f"^frozen/amendments/0{before + 1}/manifest.json: it says that own had no answer"):
        shelf.record().verify()
