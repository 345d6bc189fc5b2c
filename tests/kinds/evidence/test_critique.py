import json
import runpy
import shutil

import pytest

from harness.canonical import pretty, sha256
from harness.files import seal, unseal

from studies import CLAUDE, CODEX

REPLY = f"attempts/{CLAUDE}/_critique-1+{CODEX}+fuel-amount/attempt-01"


def critique(study, *more, expect=0):
    arguments = ["--run", "--manifest-sha256", study.digest, *more]
    return study("evidence", "critique", *arguments, expect=expect)


def listing(study, *more):
    return study("evidence", "critique", "--json", *more).json


def filled(study):
    form = study("evidence", "critique", "--form").json
    for review in form["reviews"]:
        review["critic"] = "another model"
        for claim in review["claims"]:
            claim |= dict.fromkeys(("heading", "condition", "continuation", "exception"), "kept")
            claim |= {"date": "unclear", "verdict": "supported", "explanation": "It holds."}
    return form


def saved(study, form):
    return study.write("critique.json", json.dumps(form).encode()) / "critique.json"


def reseal(study, name, change):
    value = unseal((study / name).read_bytes(), name)
    change(value)
    (study / name).write_bytes(seal(value))


def with_bad_locator(form):
    """The review of an answer with two claims, the second of which cites "page 12"."""
    return next(r for r in form["reviews"] if f"{CODEX}/fuel-amount" in r["answer"])


def claims(form):
    return with_bad_locator(form)["claims"]


def citation(form):
    return claims(form)[1]["citations"][0]


def flip(key):
    return lambda form: citation(form).update({key: not citation(form)[key]}), key


DAMAGE = {
    "claim dropped": (lambda f: claims(f).pop(), "claims: it has 1"),
    "claim doubled": (lambda f: claims(f).append(claims(f)[0]), "claims: it has 3"),
    "claim doubled in place": (
        lambda f: claims(f).insert(0, claims(f).pop() and claims(f)[0]),
        "id",
    ),
    "claim invented": (lambda f: claims(f)[0].update(id="claim-9"), "claim-9"),
    "citation dropped": (lambda f: claims(f)[0]["citations"].clear(), "citations: it has 0"),
    "review dropped": (lambda f: f["reviews"].pop(), "has no review"),
    "review doubled": (lambda f: f["reviews"].append(f["reviews"][0]), "has 2 reviews"),
    "review invented": (lambda f: f["reviews"].append({"answer": "attempts/x"}), "attempts/x"),
    "existence flipped": flip("record_exists"),
    "exactness flipped": flip("exact_quote"),
    "slip flipped": flip("whitespace_slip"),
    "source flipped": flip("source_pair_in_package"),
    "locator repaired": (lambda f: citation(f).update(locator="section 9.1, lines 3-5"), "page 12"),
    "fact as a number": (lambda f: citation(f).update(record_exists=1), "record_exists: it is 1,"),
    "critic unnamed": (lambda f: f["reviews"][0].update(critic=" "), "[1].critic: give text"),
    "claims as text": (lambda f: f["reviews"][0].update(claims=""), "claims: give a JSON array"),
    "score added": (lambda f: f.update(score=0.9), "score"),
    "claim scored": (lambda f: claims(f)[0].update(score=4), "score"),
    "verdict scored": (lambda f: claims(f)[0].update(verdict=4), "verdict"),
    "acceptance added": (lambda f: f["reviews"][0].update(specialist_accepted=True), "specialist"),
    "passed off as a person's": (lambda f: f.update(labelled_by="human"), "labelled_by"),
    "passed off as live": (lambda f: f.update(mode="live"), "mode"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", DAMAGE)
def test_a_damaged_critique_fails_as_a_file_at_import_and_in_the_record(answered, name):
    damage, cause = DAMAGE[name]
    answered("evidence", "critique", "--import", saved(answered, form := filled(answered)))
    damage(form)
    assert cause in answered("evidence", "check", saved(answered, form), expect=1).err
    assert (
        cause in answered("evidence", "critique", "--import", saved(answered, form), expect=1).err
    )
    assert len(answered.added("critique")) == 1
    reseal(
        answered,
        answered.added("critique")[0],
        lambda value: value["content"].update(critique=form),
    )
    error = answered(expect=1).err
    assert answered.added("critique")[0] in error and cause in error


@pytest.mark.slow
def test_a_recorded_critique_exports_and_its_prose_may_be_edited(answered):
    assert len(listing(answered)["due"]) == 10  # the two abstentions make no claim
    critique(answered)
    assert listing(answered)["due"] == []
    form = answered("evidence", "critique", "--export").json
    assert not citation(form)["source_pair_in_package"]
    claims(form)[0]["explanation"] = with_bad_locator(form)["observation"] = "Other words."
    assert answered("evidence", "check", saved(answered, form), "--json").json["file_reviews"] == 10
    for added in (True, False):
        ran = answered("evidence", "critique", "--import", saved(answered, form), "--json")
        assert ran.json == {"path": answered.added("critique")[0], "added": added}
    assert answered("evidence", "check", "--json").json["reviews"] == 11


def test_a_blank_form_or_another_file_is_not_a_critique(answered):
    blank = saved(answered, answered("evidence", "critique", "--form").json)
    assert "give one of unclear, kept" in answered("evidence", "check", blank, expect=1).err
    assert "--form" in answered("evidence", "check", saved(answered, {}), expect=1).err
    assert "not valid JSON" in answered("evidence", "check", answered / "cases.csv", expect=2).err
    assert "--run" in answered("evidence", "critique", "--export", expect=2).err


@pytest.mark.slow
def test_later_answers_await_a_critique_and_break_none(example):
    example.stage().sweep("--provider", CODEX)
    assert {call["provider"] for call in listing(example)["due"]} == {CODEX}
    file = saved(example, filled(example))
    example("evidence", "critique", "--import", file)
    example.sweep()
    example("evidence", "check", file)
    awaited = [row["answer"] for row in listing(example)["answers"] if not row["critics"]]
    assert len(listing(example)["due"]) == 5
    assert [name for name in awaited if CODEX in name] == [f"{CODEX}/unknown-term"]


@pytest.mark.slow
def test_a_second_critic_is_asked_only_by_name(answered):
    critique(answered, "--case", "lost-pass")
    assert len(listing(answered)["due"]) == 8
    assert len(listing(answered, "--provider", CODEX)["due"]) == 10
    assert "did you mean" in critique(answered, "--provider", "codex-subscripton", expect=2).err
    answered("evidence", "critique", "--run", expect=2)
    answered("evidence", "critique", "--run", "--manifest-sha256", "0" * 64, expect=3)
    assert len(answered.attempts()) == 14


def test_with_no_script_a_rehearsal_makes_no_claim_to_critique(example):
    (example / "study.py").unlink()
    example.edit("study.toml", 'controls = ["unknown-term"]\n', "").stage().sweep()
    assert listing(example)["due"] == []
    assert "makes a claim" in example("evidence", "critique", "--form", expect=2).err


@pytest.mark.slow
def test_a_critic_need_not_take_any_trial(example):
    example.configure(tables='[provider.critic]\nclient = "claude"').stage().sweep()
    critique(example, "--provider", "critic")
    assert len(example.attempts("critic")) == 10 and listing(example)["due"] == []


@pytest.mark.cli
def test_each_real_cli_critiques_an_answer_without_being_told_its_author(example):
    model, shown = runpy.run_path(str(example / "study.py"))["model"], []
    example.edit("study.toml", 'controls = ["unknown-term"]\n', "").freeze()
    with example.live(lambda seen: shown.append(seen) or model(seen)) as service:
        example.run(CODEX, "lost-pass")
        for critic in (CLAUDE, CODEX):
            critique(example, "--provider", critic)
    assert [request.tools for request in service.requests] == [()] * 3
    assert shown[1].prompt == shown[2].prompt and "codex" not in shown[1].prompt.lower()
    assert (example / "frozen/derived/packages/lost-pass.json").read_text() in shown[1].prompt
    assert example("evidence", "check", "--json").json["reviews"] == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "spoil",
    [
        'reply["claims"].popitem()',
        'reply["claims"]["9"] = reply["claims"]["1"]',
        'reply["score"] = 7',
        'reply["claims"]["1"]["explanation"] = " "',
        """reply = json.dumps(reply).replace('"2":', '"1":')""",
    ],
)
def test_an_unusable_reply_is_kept_and_asked_for_again_twice(example, spoil):
    old = 'return critique(package, found["answer_under_review"])'
    new = f"reply = {old.removeprefix('return ')}; {spoil}; return reply"
    example.edit("study.py", old, new).stage()
    example.sweep("--provider", CODEX, "--case", "unknown-term", "--case", "fuel-amount")
    for _ in range(3):
        assert "not used" in critique(example, expect=1).err
    critique(example)
    assert len(example.attempts()) == 2 + 3
    row = listing(example)["answers"][0]
    assert (row["critics"], row["unusable_replies"]) == ([], 3)
    example()


@pytest.mark.slow
def test_a_rehearsal_says_when_its_critiques_were_unusable(example, tmp_path):
    example.edit("study.py", 'critique(package, found["answer_under_review"])', '"No idea."')
    cases = ("--case", "unknown-term", "--case", "fuel-amount")
    said = example("rehearse", "--no-cli", *cases, "--out", tmp_path / "copy").out
    assert "Reviews and critiques: 6 unusable." in said


@pytest.mark.slow
def test_a_resealed_reply_fails(answered):
    critique(answered, "--case", "fuel-amount")
    receipt, answer = f"{REPLY}/receipt.json", answered / f"{REPLY}/answer.json"
    sound = (answered / receipt).read_bytes()
    reseal(answered, receipt, lambda r: r["about"]["claims"][1]["citations"][0].update(locator="9"))
    assert "page 12" in answered(expect=1).err
    (answered / receipt).write_bytes(sound)
    reply = json.loads(answer.read_bytes())["value"]
    del reply["claims"]["2"]
    answer.write_bytes(data := pretty({"text": json.dumps(reply), "value": reply}))
    reseal(answered, receipt, lambda r: r["files"].update({"answer.json": sha256(data)}))
    for command in ([], ["--report"], ["--check-report"], ["evidence", "check"]):
        assert "claims: '2' is a required property" in answered(*command, expect=1).err


@pytest.mark.slow
def test_a_critique_whose_answer_has_gone_fails(answered):
    critique(answered, "--case", "fuel-amount")
    shutil.rmtree(answered / f"attempts/{CODEX}/fuel-amount")
    assert REPLY in answered(expect=1).err


@pytest.mark.slow
def test_acceptance_is_pending_until_a_named_person_decides(answered):
    name = f"{CODEX}/lost-pass"

    def standings():
        rows = listing(answered)["answers"]
        return {r["answer"]: r["acceptance"] for r in rows if r["acceptance"] != "pending"}

    critique(answered)
    answered("evidence", "accept", name, "--by", " ", expect=2)
    assert name in answered("evidence", "accept", name[:-1], "--by", "A", expect=2).err
    assert standings() == {}
    for command, by, standing in (
        ("accept", "A", "accepted"),
        ("reject", "B", "disputed"),
        ("reject", "A", "rejected"),
    ):
        answered("evidence", command, name, "--by", by, "--why", "Read against the handbook.")
        assert standings() == {name: standing}
    first = answered.added("acceptance")[0]
    reseal(answered, first, lambda value: value["content"].update(answer_sha256="0" * 64))
    assert first in answered(expect=1).err
