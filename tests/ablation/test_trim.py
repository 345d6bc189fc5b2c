"""`harness trim`, and the phase that its lines add."""

import json
import shutil

import pytest

import harness as api

from ablated import OPENING, PARTS, ablated_study, effects
from studies import CLAUDE, CODEX, Study


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = ablated_study(tmp_path_factory.mktemp("finished") / "study").stage()
    study.sweep()
    return study


@pytest.fixture
def study(finished, tmp_path):
    copy = Study(shutil.copytree(finished.root, tmp_path / "study"))
    copy.digest = finished.digest
    return copy


def confirm(study, out, *more):
    """Add the printed lines as they are, and run them. Return the results by hypothesis."""
    with (study / "study.toml").open("a") as file:
        file.write(study("trim", out, *more).out)
    study.amend().sweep()
    effects(study)
    summary = json.loads((study / "ledger/summary.json").read_bytes())
    return {each["name"]: each["results"][0] for each in summary["hypotheses"]}


def trials(study):
    return {(r.phase, r.arm, r.case) for r in api.Study(study.root).results()}


def test_the_printed_lines_confirm_the_shorter_file_on_unseen_cases(study):
    before, earlier = effects(study), trials(study)
    results = confirm(study, study / "short")
    assert (study / "short/system.md").read_text() == OPENING + PARTS["Working"]
    assert list(results) == ["trimmed-is-cheaper", "trimmed-is-no-worse-on-right"]
    assert all(each["confirmatory"] for each in results.values())
    bound = results["trimmed-is-no-worse-on-right"]
    assert (bound["verdict"], bound["pairs"]["n"]) == ("supported", 16)
    added = trials(study) - earlier
    assert {each[:2] for each in added} == {("confirm", "trimmed"), ("confirm", "whole")}
    assert {each[2] for each in added}.isdisjoint(each[2] for each in earlier)
    assert effects(study) == before
    study("--check-report")
    again = study("trim", study / "again")
    assert again.out == "" and "No case is left" in again.err


def test_the_confirmation_catches_a_loss_that_the_ablation_could_not_see(tmp_path):
    study = ablated_study(tmp_path / "study")
    rows = (f"c{n},{n} and 1,<{n + 1}>,{'held-out' if n > 15 else ''}\n" for n in range(32))
    study.write("cases.csv", "id,sum,expected,tags\n" + "".join(rows))
    study.edit("study.py", "in seen.system else", "in seen.system and big else")
    study.edit(
        "study.py", "    answer", "    big = total < 17 or 'kind' in seen.system\n    answer"
    )
    study.stage().sweep()
    assert confirm(study, study / "s")["trimmed-is-no-worse-on-right"]["verdict"] == "not-supported"


def test_a_folder_outside_the_study_gets_a_copy_that_the_lines_can_name(study, tmp_path):
    results = confirm(study, tmp_path / "out", "--keep", "tone", "--keep", "3")
    expected = OPENING + PARTS["Tone"] + PARTS["Working"] + PARTS["History"]
    assert (tmp_path / "out/system.md").read_text() == expected
    assert (study / "trimmed/system.md").read_text() == expected
    assert results["trimmed-is-no-worse-on-right"]["verdict"] == "supported"


def test_a_pilot_of_every_arm_gains_no_trial(tmp_path):
    study = ablated_study(tmp_path / "study")
    study.edit("system.md", "# The desk", "# {{ desk }}").configure(
        tables='arm = "b"\n[arms.a.variables]\ndesk = "A"\n[arms.b.variables]\ndesk = "B \\"é\\""\n'
        "[phases.pilot]\n[phases.main]"
    )
    study.stage().sweep()
    earlier = trials(study)
    confirm(study, study / "short")
    assert {each[:2] for each in trials(study) - earlier} == {
        ("confirm", "trimmed"),
        ("confirm", "b"),
    }
    case = next(each[2] for each in trials(study) - earlier)
    assert study("plan", "--system", f"{case}+trimmed@confirm").out.startswith('# B "é"')


def test_a_part_stays_if_it_helps_any_provider_or_lowers_a_cost_or_a_failure(tmp_path):
    study = ablated_study(tmp_path / "study", 40).configure(f'providers = ["{CLAUDE}", "{CODEX}"]')
    study.edit("study.toml", '["right", "length"]', '["wrong", "length"]')
    study.configure(tables='[[measures]]\nname = "wrong"\ncheck = "right"\ncount = "failed"')
    study.edit("study.py", '7 if "great length" in', '1 if "codex" in seen.provider and "shed" in')
    study.edit("study.py", "else 1)", "else 7)").stage().sweep()
    trimmed = study("trim", study / "short", "--json").json
    kept = {each["part"]: each["why"] for each in trimmed["parts"] if each["kept"]}
    assert kept == {"Working": "lowers wrong", "History": "lowers length"}
    assert 'side = "less"\nat_most = ' in trimmed["lines"]


def test_the_python_api_gives_the_same_lines(study):
    with pytest.warns(UserWarning, match="the margin on right is 23 points"):
        trimmed = api.Study(study.root).trim(study / "short", keep="Tone")
    shutil.rmtree(study / "short")
    assert trimmed.lines == study("trim", study / "short", "--keep", "Tone").out


def test_nothing_is_written_if_it_is_refused(study, tmp_path):
    assert "did you mean 'Tone'" in study("trim", study / "a", "--keep", "Tne", expect=2).err
    assert "part of the record" in study("trim", study / "frozen/a", expect=2).err
    assert "not an empty folder" in study("trim", study.root, expect=2).err
    study.configure("hypotheses = []")
    assert "inline" in study("trim", study / "a", expect=2).err
    unrun = ablated_study(tmp_path / "unrun").stage()
    assert "still to run" in unrun("trim", study / "a", expect=None).err
    assert not (study / "a").exists()
