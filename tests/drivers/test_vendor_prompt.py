"""`vendor_prompt` outside agent trials: the CLI's own system prompt, and still no tools."""

import pytest

from studies import CLAUDE, CODEX

ARMS = "[arms.ours]\n[arms.theirs]\nvendor_prompt = true"


@pytest.mark.cli
@pytest.mark.parametrize("provider", [CLAUDE, CODEX])
def test_an_arm_keeps_the_cli_s_prompt_and_adds_the_study_s(study, provider):
    study.write("system.md", 'Say "little".\n\nBe right.').configure(tables=ARMS)
    assert "same text" not in study("plan").text
    systems = []
    with study.freeze().live(lambda seen: systems.append(seen.system) or "Ottawa") as service:
        for arm in ("ours", "theirs"):
            study.run(provider, "canada", "--arm", arm)
    ours, theirs = systems
    assert ours == 'Say "little".\n\nBe right.'
    assert theirs.endswith(ours) and len(theirs) > 2000
    assert [request.tools for request in service.requests] == [(), ()]
    added = [receipt["client"]["preflight"]["added"] for receipt in study.receipts()]
    assert ["vendor's system prompt" in labels for labels in added] == [False, True]


def test_an_api_provider_has_no_prompt_to_keep(study):
    table = '[provider.api]\nclient = "openai-api"\nmodel = "m"\napi_key_env = "KEY"\n'
    study.configure('providers = ["api"]', f'{table}base_url = "http://127.0.0.1:1/v1"\n{ARMS}')
    assert "vendor_prompt: api is not a CLI" in study("freeze", expect=2).err
