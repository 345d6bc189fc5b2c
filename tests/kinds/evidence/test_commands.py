import codecs
import json

import pytest

from harness.canonical import sha256
from harness.files import seal, unseal
from harness.kinds.evidence.builder import build

from releases import SHARED
from studies import CLAUDE, CODEX, Study

SAMPLES = SHARED / "evidence-samples"


def built(study):
    return {row["case"]: row for row in study("evidence", "build", "--json").json["packages"]}


def with_own_packages(study, rows):
    """The example's built packages become the user's own, and the corpus goes."""
    built(study)
    study.edit("study.toml", 'corpus = "handbook"\n', "")
    study.edit("study.toml", 'controls = ["unknown-term"]\n', "")
    lines = [f"{case},Why?,packages/{file}.json,{tags}\n" for case, file, tags in rows]
    return study.write("cases.csv", "id,question,package,tags\n" + "".join(lines))


@pytest.mark.slow
def test_build_writes_what_the_freeze_archives_and_check_replays_it(example):
    example.write("handbook/map.png", b"\x89PNG").write("handbook/.draft.md", "# Draft")
    rows = built(example)
    assert rows["repay-ha"]["status"] == "insufficient" and rows["repay-ha"]["omissions"]
    assert rows["unknown-term"]["records"] == 0
    assert "% larger" in example("evidence", "build").out
    example.freeze()
    for row in rows.values():
        data = (example / row["file"]).read_bytes()
        assert len(data) == row["bytes"]
        assert data == (example / f"frozen/derived/{row['file']}").read_bytes()
    archived = {path.name for path in (example / "frozen/inputs/handbook").iterdir()}
    assert archived == {path.name for path in (example / "handbook").glob("[0-9]*.md")}
    example.edit("handbook/2-winter-fuel.md", "£240", "£250")
    assert example("evidence", "check", "--json").json["replayed"] == 6


@pytest.mark.slow
def test_a_stale_package_stops_a_freeze_and_every_manifest_is_replayed(example, monkeypatch):
    built(example)
    example.edit("handbook/2-winter-fuel.md", "£240", "£250")
    assert "harness evidence build" in example("freeze", expect=2).err
    built(example)
    example.freeze().edit("handbook/2-winter-fuel.md", "£250", "£260")
    built(example)
    assert example.amend()("evidence", "check", "--json").json["replayed"] == 12
    monkeypatch.setattr(build, "_LISTED", 1)
    assert "packages/repay-ha.json" in example("evidence", "check", expect=1).err


@pytest.mark.slow
def test_build_never_replaces_a_file_that_it_did_not_make(example):
    example.write("packages/lost-pass.json", '{"mine": true}')
    assert "file of yours" in example("evidence", "build", expect=2).err
    assert [path.read_text() for path in (example / "packages").iterdir()] == ['{"mine": true}']


@pytest.mark.slow
def test_a_study_with_no_packages_is_told_so(study):
    assert "no case has a package" in study("evidence", "build", expect=2).err
    assert "no case has a package" in study.freeze()("evidence", "check", expect=2).err
    assert study("evidence", "critique", "--json").json["due"] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([("a", "lost-pass", "unknown-term")], "must hold no record"),
        ([("a", "unknown-term", "unknown-term"), ("b", "unknown-term", "")], "tag case b"),
        ([("a", "unknown-term", "unknown-term"), ("b", "lost-pass", "")], None),
        ([("a", "unknown-term", "")], None),
    ],
)
def test_own_packages_must_fit_their_cases_once_a_control_is_tagged(example, rows, cause):
    ran = with_own_packages(example, rows)("freeze", expect=2 if cause else 0)
    assert cause in ran.err if cause else example("evidence", "check", "--json").json["own"]


@pytest.mark.slow
@pytest.mark.parametrize("compact", ["false", "true"])
def test_an_own_package_may_have_a_byte_order_mark(example, compact):
    with_own_packages(example, [("a", "lost-pass", "")])
    file = example / "packages/lost-pass.json"
    file.write_bytes(codecs.BOM_UTF8 + file.read_bytes())
    example.edit("study.toml", "[evidence]", f"[evidence]\ncompact = {compact}")
    example("rehearse", "--no-cli", "--out", out := example.root.parent / "out")
    assert Study(out).read("receipt", trial="a")["checks"]["evidence"]["passed"]
    assert Study(out)("evidence", "check", "--json").json["reviews"] == 2


@pytest.mark.slow
def test_the_compact_form_is_sent_and_answers_are_checked_against_the_original(example):
    plain = example("plan", "--prompt", "repay-ha").out
    example("rehearse", "--no-cli", "--out", (before := Study(example.root.parent / "a")).root)
    example.edit("study.toml", "[evidence]", "[evidence]\ncompact = true")
    assert '"reading"' in example("plan", "--prompt", "repay-ha").out and '"reading"' not in plain
    example("rehearse", "--no-cli", "--out", (after := Study(example.root.parent / "b")).root)
    assert before.attempts() == after.attempts() and len(after.attempts()) == 22
    for case in built(example):
        one, other = (study.read("receipt", CODEX, case) for study in (before, after))
        assert one["checks"] == other["checks"]
        assert one["inputs"]["package"] == other["inputs"]["package"]
        assert one["inputs"]["prompt"] != other["inputs"]["prompt"]
    assert after("evidence", "check", "--json").json["compact_forms"] == 6
    after("--check-report")


@pytest.mark.slow
def test_a_pair_is_complete_only_with_both_answers_from_the_same_inputs(answered):
    (answered / f"attempts/{CODEX}/repay-ha").rename(answered.root.parent / "elsewhere")
    receipt = answered / f"attempts/{CODEX}/lost-pass/attempt-01/receipt.json"
    receipt.write_bytes(seal(unseal(receipt.read_bytes(), "") | {"inputs_sha256": sha256("x")}))
    answered("--report")
    pairs = answered.results()["pairs"]
    assert len(pairs) == 6
    assert [pair["trial"] for pair in pairs if not pair["complete"]] == ["lost-pass", "repay-ha"]


@pytest.mark.skipif(not SAMPLES.exists(), reason="the published samples are not here")
@pytest.mark.parametrize("mode", ["formatter", "direct"])
@pytest.mark.cli
def test_a_published_package_goes_through_both_real_clis(tmp_path, mode):
    package = (SAMPLES / "staff-012/context.reduced.json").read_bytes()
    answer = json.loads((SAMPLES / "staff-012/codex/answer.json").read_bytes())
    study = Study(tmp_path / "study").write("package.json", package)
    study.write("answer.schema.json", (SAMPLES / "answer.schema.json").read_bytes())
    study.write("cases.csv", "id,package\nstaff-012,package.json\n")
    study.write("prompt.md", "Answer from this package alone.\n\n{{ package }}")
    study.write(
        "study.toml",
        f"""
        name = "published"
        cases = "cases.csv"
        prompt = "prompt.md"
        schema = "answer.schema.json"
        answer_mode = "{mode}"
        checks = [{{ name = "evidence", kind = "evidence" }}]
        """,
    )
    prompts = []
    with study.freeze().live(lambda seen: prompts.append(seen.prompt) or answer) as service:
        for provider in (CLAUDE, CODEX):
            study.run(provider, "staff-012")
    assert [request.credential for request in service.requests] == ["subscription"] * 2
    assert [package.decode() in prompt for prompt in prompts] == [True, True]
    for provider in (CLAUDE, CODEX):
        assert study.read("answer", provider, "staff-012")["value"] == answer
        checks = study.read("receipt", provider, "staff-012")["checks"]
        assert checks["schema"]["passed"] and checks["evidence"]["passed"]
        assert (checks["evidence"]["claims"], checks["evidence"]["citations"]) == (3, 3)
    study("--report")
    study("--check-report")
    assert study.results()["mode"] == "live" and study.results()["pairs"][0]["complete"]
