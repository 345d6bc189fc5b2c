"""No dead ends: a provider that never answered is mended, and a pilot shows how it went."""

import pytest
from report.dictated import hypothesis

from harness.api.registry import open_frozen
from harness.study.amend import History, amend

from standin import answers, fails, stand_in
from studies import CLAUDE

pytestmark = pytest.mark.slow

KNOWS_NO_TYPO = f'case "$*" in *typo*) {fails()};; esac\n{answers()}'


def providers(**models):
    return "".join(
        f'[provider.{name}]\nclient = "claude"\nmodel = "{model}"\n'
        for name, model in models.items()
    )


def misspelt(study, tables=""):
    cli = stand_in(study, KNOWS_NO_TYPO, cases=2)
    study.edit("study.toml", "timeout_seconds", "max_attempts = 1\ntimeout_seconds")
    study.configure('providers = ["good", "bad"]', providers(good="model-1", bad="typo") + tables)
    return cli


def test_a_mended_provider_runs_its_lost_trials_again_and_stays_confirmatory(study):
    misspelt(study, hypothesis(compare=["bad", "good"]))
    assert "bad has not answered yet" in study.freeze().sweep(expect=1).out
    study.edit("study.toml", '"typo"', '"typo-2"').amend().sweep(expect=1)
    assert study("sweep", "--retry", "provider-error", "--json").json["due"] == []
    # The answer key that comes with the mend is post hoc for this provider too.
    study.edit("study.toml", '"typo-2"', '"model-1"').edit("cases.csv", "Ottawa", "Paris")
    assert "runs its lost trials again" in study("plan").err
    early = study.amend().amend()("--report", "--json").json
    assert (early["trials"]["pending"], early["trials"]["lost"]) == (2, 0)
    assert early["hypotheses"][0]["results"][0]["verdict"] == "pending"
    study.sweep()
    assert "typo" not in study("methods").out + study("registration").out
    asked = [each["requested"]["model"] for each in study.receipts("bad")]
    assert asked == ["typo"] * 2 + ["typo-2"] * 2 + ["model-1"] * 2
    assert study.receipts("bad")[-1]["checks"]["correct"]["passed"]
    summary = study("--report", "--supersede", "--json").json
    assert (summary["trials"]["counted"], summary["trials"]["lost"]) == (4, 0)
    assert summary["hypotheses"][0]["results"][0]["confirmatory"]
    assert summary["mended"][1] == {
        "provider": "bad",
        "phase": "main",
        "amendment": 2,
        "changes": [{"setting": "model", "before": "typo-2", "after": "model-1"}],
    }
    assert "Its model was typo-2, and is now model-1" in (study / "ledger/report.html").read_text()
    study("--check-report")


def test_losses_before_a_mend_are_not_final_in_a_sequential_test(study):
    stand_in(study, KNOWS_NO_TYPO, cases=20)
    tables = providers(mine="typo") + '[arms.a]\n[arms.b]\nsystem = ""\n'
    study.configure('providers = ["mine"]', tables + hypothesis(sequential=True, side="greater"))
    study.freeze().sweep("--max-calls", 2, expect=4)
    lost = [each["trial"] for each in study.receipts()]
    study.edit("study.toml", '"typo"', '"model-1"').amend().sweep("--max-calls", 2, expect=4)
    assert [each["trial"] for each in study.receipts()] == lost * 2
    assert study("--report", "--json").json["trials"]["counted"] == 2


def pooled(study, body):
    cli = stand_in(study, body, cases=20)
    tables = providers(good="model-1", bad="typo") + '[arms.a]\n[arms.b]\nsystem = ""\n'
    tested = hypothesis(sequential=True, side="greater", pool=True)
    study.configure('providers = ["good", "bad"]', tables + tested).freeze()
    for _ in range(3):  # three losses in a row pause a provider
        study.sweep("--max-calls", 11, expect=None)
    return cli


def looks(study):
    summary = study("--report", "--supersede", "--json").json
    return len(summary["hypotheses"][0]["results"][0]["path"]["looks"])


def test_a_first_look_waits_for_a_provider_that_has_never_answered(study):
    cli = pooled(study, KNOWS_NO_TYPO)
    assert "waits for an answer from bad" in study.sweep(expect=3).out
    assert (len(cli.prompts), looks(study)) == (16, 0)
    cli.install(answers("Ottawa", "typo"))  # the fault was the service's, so no setting changes
    study.amend().sweep("--provider", "bad", "--max-calls", 8, expect=4)
    assert looks(study) == 1
    assert "reopened the lost trials of bad" in study("methods").out


def test_a_mend_cannot_reopen_a_look_that_is_decided(study):
    pooled(study, f'case "$*" in *typo*) exit 0;; esac\n{answers()}')
    assert looks(study) >= 1
    study.edit("study.toml", '"typo"', '"model-1"')("amend", "--why", "x", expect=3)


def test_a_mend_of_a_provider_that_had_answered_does_not_verify(study):
    stand_in(study, cases=2)
    study.configure(tables=providers(**{CLAUDE: "model-1"})).freeze().run(case="c1")
    study.edit("study.toml", '"model-1"', '"model-2"')
    amend(open_frozen(study.root), "It had no answer.", History({"main"}, {}))
    assert "but the record holds one from before this amendment" in study(expect=1).err


def test_a_reviewer_can_be_mended(study):
    stand_in(study, KNOWS_NO_TYPO, cases=1)
    rubric = '[review]\nreviewers = ["reader"]\n[[review.items]]\nname = "ok"\nquestion = "OK?"'
    study.configure(tables=providers(reader="typo") + rubric).freeze().sweep()
    ran = study("review", "run", "--run", "--manifest-sha256", study.digest, expect=1)
    assert "reader has not answered yet" in ran.out
    assert study("--json").json["next"][1].endswith("--retry provider-error")
    assert study.amend()("review", "run", "--json").json["due"] == []
    study.edit("study.toml", '"typo"', '"model-1"').amend()
    assert len(study("review", "run", "--json").json["due"]) == 1


def test_a_smaller_sample_after_a_pilot_is_for_the_main_phase_alone(study):
    stand_in(study, cases=6)
    study.configure("sample = 3", "[phases.pilot]\n[phases.main]").freeze()
    study.sweep("--max-calls", 1, expect=4)
    study.configure("sample = 2").amend()
    assert study("plan", "--json").json["phases"] == {"pilot": 3, "main": 2}
    assert "random samples of 2 and 3" in study("registration").out
    study.sweep("--phase", "main", "--max-calls", 1, expect=4)
    study.configure("sample = 1")("amend", "--why", "x", expect=3)


def test_a_provider_that_answers_only_a_later_hop_can_be_mended(study):
    stand_in(study, KNOWS_NO_TYPO, cases=1)
    chain = '[chain]\nsource = "country"\nhops = [{}, {provider = "relay"}, {}]'
    study.write("prompt.md", "{{ previous }}").configure(tables=providers(relay="typo") + chain)
    study.freeze().sweep(expect=1)
    study.edit("study.toml", '"typo"', '"model-1"').amend().sweep()
    assert [each["trial"] for each in study.receipts()] == ["c1+h1", "c1+h2", "c1+h2", "c1+h3"]


def test_a_dialogues_judge_can_be_mended(study):
    code = """
        import harness

        @harness.counterpart
        def other(scene, reply):
            scene.judge("Fair?", {"type": "object"})
            return harness.End("judged")

        @harness.scripted_model
        def model(seen):
            return "No verdict." if seen.schema else "Ottawa"
    """
    tables = providers(referee="typo") + '[dialogue]\nmax_turns = 2\njudge = "referee"'
    study.write("study.py", code).configure(f'providers = ["{CLAUDE}"]', tables).stage()
    assert "referee has not answered yet" in study.sweep("--case", "canada", expect=1).out
    # The transcript shows the model's reply, so it is too late to choose another.
    before = (study / "study.toml").read_bytes()
    study.configure(tables=providers(**{CLAUDE: "other"}))("amend", "--why", "x", expect=3)
    study.write("study.toml", before)
    study.edit("study.toml", '"typo"', '"model-1"').edit("study.py", '"No verdict."', '"{}"')
    study.amend().sweep("--case", "canada")
    assert study.read("receipt", attempt=2)["outcome"] == "judged"


def test_a_refusal_names_the_setting_and_a_mend_lets_nothing_else_through(study):
    misspelt(study)
    study.freeze().sweep(expect=1)
    study.edit("study.toml", '"model-1"', '"model-2"').edit("study.toml", "= 240", "= 9")
    error = study("amend", "--why", "x", expect=3).err
    assert 'provider.good.model is "model-1" in the frozen study, and "model-2"' in error
    assert "timeout_seconds" not in error
    study.edit("study.toml", '"model-2"', '"model-1"').edit("study.toml", '"typo"', '"model-1"')
    error = study.edit("prompt.md", "What", "Which")("amend", "--why", "x", expect=3).err
    assert "prompt.md differs" in error and "typo" not in error


def test_only_the_phase_without_an_answer_is_mended(study):
    retired = f'case "$*" in *model-2*) {answers("Ottawa", "model-2")}; exit;; esac\n{fails()}'
    cli = stand_in(study, cases=2)
    tables = providers(mine="model-1") + "[phases.pilot]\n[phases.main]"
    study.configure('providers = ["mine"]', tables).freeze()
    study.run("mine", "c1", "--phase", "pilot")
    cli.install(retired)
    study.sweep("--phase", "main", expect=1)
    study.edit("study.toml", '"model-1"', '"model-2"').amend().sweep(expect=1)
    last = {
        each["trial"]: (each["requested"]["model"], each["status"]) for each in study.receipts()
    }
    assert last["c2@pilot"] == ("model-1", "provider-error")
    assert last["c1"] == last["c2"] == ("model-2", "accepted")


def test_an_answer_that_awaits_its_grade_is_an_answer(study):
    stand_in(study, cases=1)
    study.configure(tables=providers(**{CLAUDE: "model-1"})).edit("study.py", "<= 20", "<= 1 / 0")
    study.freeze().sweep(expect=1)
    study.edit("study.toml", '"model-1"', '"model-2"')("amend", "--why", "x", expect=3)


def test_a_sweep_shows_pass_rates_of_a_pilot_and_of_no_other_phase(study):
    tables = '[arms.a]\n[arms.b]\nsystem = ""\n[phases.pilot]\n[phases.main]'
    study.configure(f'providers = ["{CLAUDE}"]', tables)
    study.script('return "Ottawa" if seen.system else "No idea"').stage()
    rows = [line.split() for line in study.sweep("--phase", "pilot").out.splitlines()]
    assert ["pilot", CLAUDE, "correct", "a", "1", "of", "3", "(33%)"] in rows
    assert ["pilot", CLAUDE, "correct", "b", "0", "of", "3", "(0%)"] in rows
    assert "correct" not in study.sweep("--phase", "main").out
    pilots = study.sweep("--json").json["pilots"]
    assert [(each["phase"], each["passed"]) for each in pilots] == [("pilot", 1), ("pilot", 0)]
