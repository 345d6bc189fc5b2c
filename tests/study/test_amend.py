import json

import pytest

from studies import CLAUDE

PHASES = '[phases.pilot]\ncases = ["canada", "turkey"]\n[phases.main]'


def amendment(study, number=1):
    path = study / f"frozen/amendments/{number:02}/manifest.json"
    return json.loads(path.read_bytes())["amendment"]


def refusal(study, *more):
    error = study("amend", "--why", "to try", *more, expect=3).err
    assert not (study / "frozen/amendments").exists()
    return error


@pytest.mark.slow
def test_before_any_attempt_anything_may_change(study):
    first = study.script("return seen.prompt").stage().digest
    study.write("prompt.md", "Name the capital of {{ country }}.").amend().run()
    assert study.read("answer")["text"] == "Name the capital of Canada."
    assert study.read("receipt")["manifest_sha256"] == study.digest != first
    assert amendment(study)["previous_sha256"] == first
    assert amendment(study)["changed"] == ["prompt.md"]


@pytest.mark.slow
def test_a_started_phase_goes_on_sending_what_it_began_with(study):
    study.script("return seen.prompt").configure(tables=PHASES).stage()
    study.run(CLAUDE, "canada", "--phase", "pilot")
    study.write("prompt.md", "Revised: {{ country }}")
    ran = study("amend", "--why", "the pilot was unclear")
    assert "pilot has attempts, so it keeps the inputs" in ran.err
    study.digest = ran.out.strip()
    study.sweep()
    assert study.read("answer", trial="turkey@pilot")["text"].startswith("What is")
    assert study.read("answer", trial="turkey")["text"] == "Revised: Turkey"
    study.amend()("--report")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("prompt.md", "What", "Which"),
        ("system.md", "short", "long"),
        ("cases.csv", "Turkey", "Türkiye"),
        ("cases.csv", "turkey,Turkey,Ankara\n", ""),
        (
            "study.toml",
            "[limits]",
            f'[provider.{CLAUDE}]\nclient = "claude"\nmodel = "x"\n[limits]',
        ),
    ],
)
def test_what_a_started_phase_sends_cannot_be_changed_or_dropped(study, name, old, new):
    study.stage().run()
    assert "would refuse" in study.edit(name, old, new)("plan").err
    assert "the phase main has attempts" in refusal(study)


@pytest.mark.slow
def test_limits_may_change_and_added_trials_are_exploratory(study):
    study.stage().run()
    study.edit("study.toml", "= 240", "= 600").configure("repeats = 2")
    assert (
        "adds 6 trials to a phase that has already begun"
        in study("amend", "--why", "more power").err
    )
    assert amendment(study)["post_hoc_checks"] == []
    assert len(study("sweep", "--json").json["due"]) == 11


@pytest.mark.slow
def test_a_piloted_case_cannot_become_held_out(study):
    study.configure(tables="[phases.pilot]\n[phases.main]").stage()
    study.run(CLAUDE, "canada", "--phase", "pilot")
    rows = "australia,Australia,x,\ncanada,Canada,x,held-out\nturkey,Turkey,x,\n"
    study.write("cases.csv", "id,country,expected,tags\n" + rows).write("system.md", "Revised.")
    assert "too late to tag it held-out" in refusal(study)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "old", "new", "post_hoc"),
    [
        ("cases.csv", "Canberra", "Sydney", ["correct", "brief"]),
        ("study.toml", '"contains"', '"equals"', ["correct"]),
        ("study.py", "<= 20", "<= 2", ["brief"]),
        ("study.py", "This is a scripted reply.", "Scripted.", []),
        ("study.py", "Optional: ", "", []),
    ],
)
def test_changed_checks_are_post_hoc(study, name, old, new, post_hoc):
    study.stage().sweep()
    assert amendment(study.edit(name, old, new).amend())["post_hoc_checks"] == post_hoc


@pytest.mark.slow
def test_no_figure_mixes_two_answer_keys(study):
    study.script('return "Ottawa"').stage().run()
    study.edit("cases.csv", "Ottawa", "Paris").edit("cases.csv", "Ankara", "Ottawa").amend().sweep()
    assert not study.read("receipt", trial="turkey")["checks"]["correct"]["passed"]
    assert "harness regrade" in study().out
    study("regrade")
    assert "harness regrade" not in study().out
    measures = {m["name"]: m for m in study("--report", "--json").json["measures"]}
    for name, post_hoc in (("correct", None), ("correct (regraded)", "regraded")):
        assert measures[name]["post_hoc"] == post_hoc
        assert [(cell["events"], cell["n"]) for cell in measures[name]["cells"]] == [(1, 3)] * 2
    assert "Checks changed post hoc: correct" in study("--report").out


@pytest.mark.slow
def test_an_answer_that_came_after_a_regrade_is_not_counted_as_regraded(study):
    study.script('return "Ottawa"').stage().run()
    study.edit("cases.csv", "Ottawa", "Paris").amend()("regrade")
    study.sweep()
    measures = {m["name"]: m for m in study("--report", "--json").json["measures"]}
    cells = measures["correct (regraded)"]["cells"]
    assert [(cell["counted"], cell["unknown"]) for cell in cells] == [(1, 2), (0, 3)]


@pytest.mark.slow
def test_a_check_that_raises_can_be_mended_in_a_started_phase(study):
    study.edit("study.py", "<= 20", "<= 1 / 0").stage().run(expect=1)
    study.edit("study.py", "1 / 0", "20").amend().run(attempt=2)
    receipt = study.read("receipt", attempt=2)
    assert (receipt["checks"]["brief"]["passed"], receipt["flags"]) == (
        True,
        ["amended-check", "graded-later"],
    )
    measures = study("--report", "--json").json["measures"]
    assert [measure["post_hoc"] for measure in measures] == [None, "check-changed"]


@pytest.mark.slow
def test_regrade_adds_grades_beside_the_originals_once(study):
    study.stage().sweep()
    before = study.receipts()
    assert study("regrade", "--json").json["path"] is None
    study.edit("cases.csv", "Canberra", "Sydney")
    assert "amend" in study("regrade", expect=3).err
    done = study.amend()("regrade", "--json").json
    assert (done["answers"], done["changed"]) == (6, 2)
    grades = json.loads((study / done["path"]).read_bytes())["content"]["checks"]
    assert grades[f"attempts/{CLAUDE}/australia/attempt-01"]["correct"]["passed"]
    assert study.receipts() == before
    assert study("regrade", "--json").json["path"] is None
    study("--report")
    assert done["path"] in study.results()["additions"]
