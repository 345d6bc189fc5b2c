import json
import shutil
import signal

import pytest

from harness.drivers.claude import synthetic as s

from standin import HELD, answers, stand_in
from studies import CLAUDE, Study, wait_for
from tasks import agent_study

pytestmark = pytest.mark.slow

OVERAGE = s.rate_limit(status="rejected", isUsingOverage=True)
ARMS = '[arms.plain]\n[arms.curt]\nprompt = "curt.md"'


def tag(study, *held_out):
    rows = (f"c{n},Country {n},Ottawa,{'held-out' * (f'c{n}' in held_out)}\n" for n in range(1, 7))
    return study.write("cases.csv", "id,country,expected,tags\n" + "".join(rows))


def listed(study, *more):
    return [each["trial"] for each in study("try", "--json", *more).json["due"]]


def disclosed(study, folder="frozen"):
    tries = json.loads((study / folder / "manifest.json").read_bytes())["tries"]
    return [(each["calls"], each["cases"]) for each in tries]


def test_tries_are_shown_side_by_side_disclosed_and_in_no_figure(study):
    cli = stand_in(study, answers("Ottawa \x1b[2J[bold]"), cases=6)
    study.write("curt.md", "{{ country }}?").configure("repeats = 2", ARMS)
    planned = listed(study)
    assert len(planned) == 6 and not cli.prompts and not (study / "tries").exists()
    shown = study("try", "--run").out
    assert shown.count("correct passed") == 6 and "\x1b" not in shown and "[bold]" in shown
    assert any("plain" in line and "curt" in line for line in shown.splitlines())
    study.write("curt.md", "Capital of {{ country }}?")
    again = study("try", "--run", "--json").json["answers"]
    assert [each["trial"] for each in again] == planned
    assert sorted(each["prompt"] for each in again) == sorted(cli.prompts[6:])
    assert not (study / "frozen").exists() and not (study / "attempts").exists()

    frozen = study("freeze")
    assert "`harness try` made 12 calls" in frozen.err
    study.digest, cases = frozen.out.strip(), sorted({each["case"] for each in again})
    study.sweep("--max-calls", 1, expect=4)
    summary = study("--report", "--json").json
    assert summary["tries"] == {"calls": 12, "cases": cases, "held_out": []}
    assert summary["trials"]["counted"] == 1
    assert "12 calls with <code>harness try" in (study / "ledger/report.html").read_text()


def test_a_later_try_awaits_an_amendment_and_what_is_disclosed_stays_so(study, caplog):
    cli = stand_in(study, cases=6)
    study("try", "--run", "--case", "c1")
    study.freeze().write("prompt.md", "Draft: {{ country }}")("try", "--run", "--case", "c2")
    assert cli.prompts[-1] == "Draft: Country 2"
    (study / "prompt.md").unlink()
    assert "to disclose 1 call of" in study().out
    assert study("--report", "--json").json["tries"]["calls"] == 1
    study("methods")
    assert caplog.text.count("does not mention 1 call made") == 2
    assert "on 2 cases, made before the freeze except for 1," in study.amend()("methods").out
    shutil.rmtree(study / "tries")
    summary = study.amend()("--report", "--supersede", "--json").json
    assert summary["tries"]["calls"] == 2
    assert [each["tries"]["cases"] for each in summary["manifests"]] == [["c1"], ["c2"], []]


def test_a_held_out_case_is_never_tried_and_one_tagged_too_late_is_named(study):
    cli = stand_in(study)
    assert sorted(listed(tag(study, "c1", "c2", "c3", "c4"))) == ["c5", "c6"]
    assert "held-out" in study("try", "--run", "--case", "c1", expect=3).err
    study("try", "--run", "--case", "c5")
    assert "already tried: c5" in tag(study, "c1", "c5")("freeze").err
    assert study("--report", "--json").json["tries"]["held_out"] == ["c5"]
    assert "so not unseen: c5" in (study / "ledger/report.html").read_text()
    tag(study)("try", "--run", "--case", "c1", expect=3)
    assert len(cli.prompts) == 1


def test_where_every_phase_is_held_out_it_takes_cases_that_are_in_none(study):
    cli = stand_in(study)
    tag(study, "c1", "c2", "c3", "c4").write("ask.j2", "{{ country | upper }}?")
    study.configure('prompt = "ask.j2"', '[phases.main]\ntags = ["held-out"]')
    assert sorted(listed(study)) == ["c5", "c6"]
    assert "correct passed" in study("try", "--run", "--case", "c6").out
    assert cli.prompts == ["COUNTRY 6?"]
    assert disclosed(study.freeze()) == [(1, ["c6"])]


def test_it_takes_the_pilot_first_and_waits_for_no_control(study):
    stand_in(study, cases=6)
    study.configure('controls = ["c1"]', '[phases.pilot]\ncases = ["c1", "c2"]\n[phases.main]')
    assert listed(study, "--count", 1) == ["c2@pilot"]
    assert listed(study, "--phase", "main", "--case", "c2") == ["c2"]
    assert study("try", "--run", "--case", "c3", "--json").json["attempts"] == {"accepted": 1}
    assert "from 1 to 100" in study("try", "--count", 101, expect=2).err


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_call_that_is_cut_short_is_still_disclosed(study, number):
    cli = stand_in(study, f"{HELD}\n{answers()}")
    with study.start("try", "--run", "--case", "canada") as process:
        wait_for(lambda: cli.prompts)
        process.send_signal(number)
        process.wait(30)
        cli.release()
    assert disclosed(study.freeze()) == [(1, ["canada"])]


def test_a_refused_login_makes_no_call_and_logs_none(study):
    cli = stand_in(study)
    cli.path.write_text(cli.path.read_text().replace("claude.ai", "api_key"))
    assert "No call was made" in study("try", "--run", expect=3).out
    assert not cli.prompts and not (study / "tries").exists()


@pytest.mark.parametrize("role", ['providers = ["paid"]', ""])
def test_an_api_is_billed_only_when_that_is_asked_for(study, role):
    cli = stand_in(study, cases=1)
    table = '[provider.paid]\nclient = "openai-api"\nmodel = "m"\napi_key_env = "UNSET"\n'
    table += 'base_url = "https://x.example/v1"\n'
    chain = '[chain]\nsource = "country"\nhops = [{}, {provider = "paid"}]'
    study.write("prompt.md", "{{ previous }}").configure(role, table + chain)
    assert "billed by API for paid, add: --run --allow-api" in study("try").err
    assert "--allow-api" in study("try", "--run", expect=3).err and not cli.prompts
    assert "UNSET" in study("try", "--run", "--allow-api", expect=None).out
    assert "billed by API for paid" in study.freeze()("sweep").err


def test_the_log_is_never_mixed_with_a_studys_own_files(study):
    cli = stand_in(study)
    study.write("tries/notes.txt", "Mine.").configure('files = ["tries"]').freeze().run()
    assert "another name" in study("try", "--run", expect=2).err and len(cli.prompts) == 1


def test_overage_holds_back_later_tries_and_sweeps_alike(study):
    cli = stand_in(study, answers("Ottawa", "model-1", OVERAGE), cases=6)
    for calls in (1, 2, 2):  # the second looks whether the plan has been topped up
        assert "paid overage" in study("try", "--run", expect=4).out
        assert len(cli.prompts) == calls
    study.freeze().sweep(expect=4)
    assert len(cli.prompts) == 2
    study("try", "--run", "--allow-overage")
    assert len(cli.prompts) == 5


def test_an_answer_whose_check_raises_is_still_shown(study):
    stand_in(study)
    shown = study.edit("study.py", "<= 20", "<= 1 / 0")("try", "--run", expect=1).out
    assert "Ottawa" in shown and "ZeroDivisionError" in shown


@pytest.mark.parametrize("example", ["evidence", "telephone", "readback"])
def test_every_kind_can_be_tried_and_a_rehearsal_stays_one(tmp_path, example):
    study = Study(tmp_path / "study").init(example).stage()
    filters = "--count", 1
    tried = study("try", "--run", "--json", *filters).json
    assert tried["mode"] == "rehearsal" and not (study / "attempts").exists()
    assert [each["trial"] for each in tried["answers"]] == listed(study, *filters)
    assert all(each["status"] == "accepted" and each["text"] for each in tried["answers"])


def test_an_agent_is_tried_on_a_task_and_graded_by_its_hidden_tests(tmp_path):
    study = agent_study(tmp_path / "study").stage()
    shown = study("try", "--run", "--provider", CLAUDE).out
    assert "Mend add" in shown and shown.count("tests FAILED") == 2
