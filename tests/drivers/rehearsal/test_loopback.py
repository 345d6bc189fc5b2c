import http.client
import json
from dataclasses import replace
from urllib.parse import urlsplit

import pytest
from drivers.rig import SCHEMA, Rig, Shelf, converse

from harness.conversation import ToolCall
from harness.drivers.openai.driver import ApiDriver
from harness.drivers.protocol import Request
from harness.drivers.rehearsal.scripted import ScriptedDriver
from harness.drivers.rehearsal.wire import EMAIL
from harness.study.providers import Provider

from releases import RELEASES, client_of, executable
from studies import Loopback

REQUEST = Request(
    " Be brief.\n", {k: v for k, v in SCHEMA.items() if k != "$schema"}, dialogue=True
)
PROMPTS = (" First,\r\nplease. ", "<system-reminder>Second.")


def recording(log):
    def script(seen):
        log.append(seen)
        if seen.messages[-1].role == "user":
            return ToolCall("look", {"at": "shelf"})
        return {"why": seen.messages[-1].text, "city": "Paris"}

    return script


def dialogue(driver):
    turns, late = converse(driver, replace(REQUEST, toolbox=Shelf()), *PROMPTS)
    assert ([turn.verdict.reasons for turn in turns], late) == ([(), ()], ())


def seen_in_process():
    log = []
    dialogue(ScriptedDriver(recording(log), "p"))
    assert [seen.prompt for seen in log[::2]] == list(PROMPTS)
    return log


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.cli
def test_a_script_sees_the_same_through_a_cli_as_in_process(release, tmp_path):
    log, client = [], client_of(release)
    with Loopback(recording(log), "p") as service:
        chosen = {f"HARNESS_{client.upper()}": str(executable(release))}
        dialogue(Rig(client, tmp_path, service.environ(tmp_path) | chosen).driver())
    assert log == seen_in_process()
    assert {(sent.client, sent.credential) for sent in service.requests} == {
        (client, "subscription")
    }
    assert any(EMAIL in text for text in service.requests[0].texts) == (client == "claude")


def test_a_script_sees_the_same_through_the_api_as_in_process():
    log = []
    with Loopback(recording(log), "p") as service:
        provider = Provider("openai-api", "m", base_url=service.api_url, api_key_env="K")
        dialogue(ApiDriver(provider, {"K": "none"}))
    assert log == seen_in_process()


def status(service, *request):
    connection = http.client.HTTPConnection(urlsplit(service.api_url).netloc)
    connection.request(*request)
    found = connection.getresponse().status
    connection.close()
    return found


def test_another_host_is_refused_and_listed():
    with Loopback(str) as service, Loopback(str) as other:
        target = urlsplit(other.api_url).netloc
        assert status(service, "CONNECT", target) == 403
    assert service.refused == [target]


def test_a_raising_script_gives_400_and_nothing_accumulates():
    body = json.dumps({"model": "m", "messages": []})
    with Loopback(lambda seen: 1 / 0, keep_requests=False) as service:
        assert {status(service, "POST", "/v1/chat/completions", body) for _ in range(3)} == {400}
    assert ([type(e) for e in service.errors], service.requests) == ([ZeroDivisionError], [])


def test_a_body_in_chunks_is_read_whole():
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "é" * 99_000}]})
    chunks = (body[at : at + 7_001].encode() for at in range(0, len(body), 7_001))
    with Loopback(lambda seen: "Yes.") as service:
        assert status(service, "POST", "/v1/chat/completions?x=1", chunks) == 200
    assert [request.body for request in service.requests] == [json.loads(body)]


def test_a_script_that_fails_in_a_worker_is_named_by_what_it_raised():
    class WorkerError(Exception):
        cause = "ValueError: boom"

    def script(seen):
        raise WorkerError

    with Loopback(script) as service:
        provider = Provider("openai-api", "m", base_url=service.api_url, api_key_env="K")
        (turn,), _ = converse(ApiDriver(provider, {"K": "none"}), Request(""), "Hello.")
    assert turn.verdict.reasons[0].detail == "HTTP 400: The scripted model raised ValueError."
