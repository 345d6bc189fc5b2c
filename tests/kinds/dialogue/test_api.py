import pytest

from harness.conversation import ToolCall, UsageLimit

from steps import HttpError, answer, in_order, saved_reply
from studies import Loopback

KEY = "sk-made-up-0123456789abcdef"


@pytest.fixture
def service():
    with Loopback(lambda seen: "Ottawa") as running:
        yield running


def name_api(study, service):
    study.env["TEST_KEY"] = KEY
    table = f"""
        [provider.api]
        client = "openai-api"
        model = "some-model"
        base_url = "{service.api_url}"
        api_key_env = "TEST_KEY"
    """
    return study.configure('providers = ["api"]', table)


def on_api(study, service):
    return name_api(study, service).freeze()


def assert_billed_and_keyless(study, service):
    study("--report")
    study("--check-report")
    assert {request.credential for request in service.requests} == {"api-key"}
    assert {receipt["billing"] for receipt in study.receipts()} == {"api"}
    assert "billed by API" in (study / "ledger/report.html").read_text()
    files = [path for path in study.root.parent.rglob("*") if path.is_file()]
    assert len(files) > 10 and not [path for path in files if KEY.encode() in path.read_bytes()]


@pytest.mark.slow
def test_a_single_call(study, service):
    on_api(study, service).run("api", "canada", "--keep-raw", study.root.parent / "raw")
    assert study.read("answer", "api")["text"] == "Ottawa"
    assert len(service.requests) == 1
    assert_billed_and_keyless(study, service)


@pytest.mark.slow
def test_a_chain(study, service):
    service.script = lambda seen: seen.prompt + "!"
    study.write("prompt.md", "{{ previous }}")
    study.configure(tables='[chain]\nsource = "id"\nhops = [{}, {}, {}]')
    on_api(study, service).sweep("--case", "canada")
    assert study.read("answer", "api", "canada+h3")["text"] == "canada!!!"
    assert_billed_and_keyless(study, service)


@pytest.mark.slow
def test_a_dialogue_with_tools(vault, service):
    code = """
        @harness.counterpart
        def other(scene, reply):
            return End("opened") if scene.state["opened"] else "Try another code."
    """
    barred, right = ToolCall("unlock", {"code": 13}), ToolCall("unlock", {"code": 4})
    service.script = in_order(barred, "It is barred.", right, "It is open.")
    study = on_api(vault(code), service)
    study.sweep()
    turns = study.read("transcript", "api", "one")["turns"]
    assert [turn["calls"][0]["result"] for turn in turns] == ["That code is barred.", "Open."]
    assert study.read("receipt", "api", "one")["outcome"] == "opened"
    assert_billed_and_keyless(study, service)


@pytest.mark.slow
def test_a_key_that_the_service_echoes_is_not_kept(study, service):
    service.script = lambda seen: HttpError(401, f"Incorrect API key provided: {KEY}.")
    assert KEY not in on_api(study, service).run("api", expect=1).text
    assert_billed_and_keyless(study, service)


@pytest.mark.slow
def test_exhausted_credit_pauses_the_sweep_with_no_retry(study, service):
    service.script = in_order("Ottawa", UsageLimit())
    on_api(study, service).sweep(expect=4)
    assert [receipt["status"] for receipt in study.receipts()] == ["accepted", "usage-limit"]
    assert len(service.requests) == 2


@pytest.mark.slow
def test_a_missing_key_refuses_the_call(study, service):
    del on_api(study, service).env["TEST_KEY"]
    assert "TEST_KEY is not set" in study.run("api", expect=3).text
    assert (study.attempts(), service.requests) == ([], [])


@pytest.mark.slow
def test_doctor_calls_only_if_asked_and_only_what_a_frozen_study_names(study, service):
    assert f"{service.api_url}, billed by API" in name_api(study, service)("doctor").out
    assert "Freeze first" in study("doctor", "--live", expect=1).out
    study.freeze()("doctor")
    assert not service.requests
    (found,) = study("doctor", "--live", "--json").json
    assert (found["live"]["status"], len(service.requests)) == ("accepted", 1)
    assert not study.attempts()


@pytest.mark.slow
def test_doctor_finds_a_wrong_model_or_a_missing_key_before_any_attempt(study, service):
    service.script = lambda seen: HttpError(404, "The model some-model does not exist.")
    assert "does not exist" in on_api(study, service)("doctor", "--live", expect=1).out
    del study.env["TEST_KEY"]
    assert "TEST_KEY is not set" in study("doctor", expect=1).out
    assert "'api'" in study("doctor", "--provider", "apj", expect=2).err


@pytest.mark.slow
def test_doctor_sends_the_studys_tools_with_its_effort(vault, service):
    service.script = lambda seen: saved_reply("effort-with-tools") if seen.tools else "Ok."
    study = name_api(vault(), service).configure(tables='effort = "high"').freeze()
    assert "Tools need effort none here" in study("doctor", "--live", expect=1).out
    (request,) = service.requests
    assert "unlock" in request.tools and request.body["reasoning_effort"] == "high"
    service.script = in_order(ToolCall("unlock", {"code": 0}), "Ok.")
    assert "live     accepted" in study("doctor", "--live").out


@pytest.mark.slow
def test_reasoning_is_in_no_file_of_the_record(vault, service):
    call = answer("<think>PONDER</think>", {"reasoning_content": "PONDER"}, ToolCall("list_files"))
    service.script = in_order(call, "<think>PONDER</think>Done.")
    study = on_api(vault(), service)
    study.sweep()
    assert study.read("answer", "api", "one")["text"] == "Done."
    assert not [path for path in study.root.rglob("*.json") if b"PONDER" in path.read_bytes()]
