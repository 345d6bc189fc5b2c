"""A series of runs, and a new model against an old run."""

import pytest
from report.runs import always_right, compare, compared, failing, inputs_of, sweep

import harness as api
from harness.api.registry import REGISTRY
from harness.study.design import Design
from harness.study.draft import drafted
from harness.study.models import study_file_with

from browser import opened
from studies import CLAUDE, Study, harness

pytestmark = pytest.mark.slow

FAIL = ["--fail-if-worse"]


@pytest.fixture(scope="module")
def months(tmp_path_factory):
    """Of 14 cases, these runs pass 5, then 13, and then 5 again."""
    top = tmp_path_factory.mktemp("months")
    october = always_right(top / "oct", 14)
    november, december = (inputs_of(october, top / name).stage() for name in ("nov", "dec"))
    sweep(october.stage(), **failing(range(9)))
    return october, sweep(november, **failing([0])), sweep(december, **failing(range(9)))


def replicated(source, folder, *models, expect=0):
    flags = [word for each in models for word in ("--model", each)]
    copy = Study(folder)
    copy.ran = harness("replicate", source.root, folder, *flags, env=source.env, expect=expect)
    copy.digest = copy.ran.out.strip()
    return copy


def test_a_fall_from_the_run_before_is_reported_in_whatever_order_the_runs_are_named(months):
    found = compared(*reversed(months))
    assert [run["name"] for run in found["runs"]] == ["oct", "nov", "dec"]
    assert [(each["against"], each["run"], each["verdict"]) for each in found["answers"]] == [
        ("oct", "nov", "better"),
        ("oct", "dec", "unclear"),
        ("nov", "dec", "worse"),
    ]
    assert found["changes"][-1]["p_adjusted"] == pytest.approx(2 / 2**8)
    assert "35.7% in oct, 92.9% in nov, 35.7% in dec" in compare(*months).out


def test_a_scheduled_job_fails_only_if_the_latest_run_is_worse(months, tmp_path):
    october, november, december = months
    ran = compare(*months, more=[*FAIL, "--json", "--page", tmp_path / "page.html"], expect=5)
    assert "did worse in dec than in nov" in ran.err and ran.json["answers"]
    assert (tmp_path / "page.html").exists()
    compare(december, november, more=FAIL, expect=5)
    compare(november, october, more=FAIL)
    recovered = sweep(inputs_of(october, tmp_path / "jan").stage())
    compare(*months, recovered, more=FAIL)
    with pytest.raises(api.WorseError):
        api.Study(november.root).compare(december.root, fail_if_worse=True)


@pytest.mark.browser
def test_a_series_has_a_chart_that_marks_the_fall(months, browser, tmp_path):
    compare(*months, more=["--page", tmp_path / "page.html"])
    with opened(browser, tmp_path / "page.html", width=360) as page:
        dots = [dot.bounding_box() for dot in page.locator("#series circle").all()]
        assert dots[0]["x"] < dots[1]["x"] < dots[2]["x"]
        assert dots[1]["y"] < dots[0]["y"] == dots[2]["y"]
        steps = [line.get_attribute("class") for line in page.locator("#series .step").all()]
        assert steps == ["step good", "step bad"]
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_new_model_is_compared_with_an_old_run_and_named(months, tmp_path):
    november = months[1]
    new = replicated(november, tmp_path / "new", f"{CLAUDE}=model-2")
    assert "now asks for model-2" in new.ran.err
    assert (new / "study.toml").read_text().startswith((november / "study.toml").read_text())
    sweep(new, **failing(range(12)))
    assert new.receipts()[0]["requested"]["model"] == "model-2"
    found = compared(november, new)
    (setting,), (answer,) = found["settings"], found["answers"]
    assert (setting["setting"], setting["before"], setting["after"]) == ("model", None, "model-2")
    assert answer["verdict"] == "worse"
    assert "was changed from its default in nov to model-2 in new." in " ".join(answer["details"])
    assert new("--report", "--json").json["replicates"]["new_models"] == {CLAUDE: "model-2"}
    page = (new / "ledger/report.html").read_text()
    assert "has since been amended" not in page and "model-2" in page
    assert f"with the model model-2 for {CLAUDE}" in new("methods").out


def test_a_change_of_effort_is_named_and_hides_no_other_change(months, tmp_path):
    table = f'[provider.{CLAUDE}]\nclient = "claude"\neffort = "low"'
    other = inputs_of(months[0], tmp_path / "low").configure(tables=table)
    changed = inputs_of(other, tmp_path / "changed").edit("prompt.md", "{{ id }}", "Now {{ id }}")
    assert "effort asked of" in compare(months[0], sweep(other.stage())).out
    refused = compare(months[0], changed.stage(), expect=3).err
    assert "prompt.md differs" in refused and "effort" not in refused


def test_a_new_model_that_also_reviews_is_owned_up_to(tmp_path):
    review = f'[review]\nreviewers = ["{CLAUDE}"]\nitems = [{{name = "kind", question = "Kind?"}}]'
    old = sweep(always_right(tmp_path / "old", 2, tables=review).stage())
    new = replicated(old, tmp_path / "new", f"{CLAUDE}=model-2")
    assert "also reviews or judges" in new.ran.err
    assert "the model that judged the answers changed too" in compare(old, sweep(new)).out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["model-2"], "PROVIDER=NAME"),
        (["claude=model-2"], "calls no provider 'claude'"),
        (["codex-subscription=model-2"], "calls no provider"),
        ([f"{CLAUDE}="], "not the name of a model"),
        ([f"{CLAUDE}=a", f"{CLAUDE}=b"], "twice"),
    ],
)
def test_a_bad_model_is_refused_and_nothing_is_made(months, tmp_path, flags, cause):
    said = replicated(months[0], tmp_path / "new", *flags, expect=2).ran.err
    assert cause in said and not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("keys", "tables"),
    [
        ("", f'[provider.{CLAUDE}]  # mine\nclient = "claude"\nmodel = "old"'),
        (
            "",
            '[provider.other]\nclient = "claude"\n[phases.main]\n[provider.more]\nclient = "codex"',
        ),
        (f'provider.{CLAUDE}.client = "claude"', ""),
        ('provider.other.client = "claude"', ""),
        ('provider = { other = { client = "claude" } }', ""),
    ],
)
def test_the_model_is_set_however_the_study_file_writes_its_providers(study, keys, tables):
    with drafted(study.configure(keys, tables).root, REGISTRY) as draft:
        design = draft.design
        edited = {"inputs/study.toml": study_file_with(design, {CLAUDE: 'new"'})}
    providers = Design(design.files.with_files(edited), design.folder, 0, REGISTRY).config.provider
    assert providers[CLAUDE].model == 'new"'
    assert providers.keys() == {CLAUDE, *design.config.provider}
