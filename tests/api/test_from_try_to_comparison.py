"""A study's whole life, in live mode, through both real CLIs."""

import pytest

from steps import HttpError
from studies import CLAUDE, CODEX, Study, harness

TYPO, MODEL = "claude-sonet-4-6", "claude-sonnet-4-6"


@pytest.mark.cli
def test_try_edit_try_freeze_a_misspelt_model_amend_sweep_replicate_compare(study, tmp_path):
    knows = {"Canada": "Ottawa", "Turkey": "Ankara"}

    def model(seen):
        if service.requests[-1].client == "claude" and service.requests[-1].model == TYPO:
            return HttpError(404, f"model: {TYPO}", "not_found_error")
        if "one word" not in seen.prompt:
            return "Let me think."
        return next((city for land, city in knows.items() if land in seen.prompt), "No idea.")

    def tried(provider):
        filters = "--provider", provider, "--case", "canada"
        (answer,) = study("try", "--run", "--json", *filters).json["answers"]
        return answer["text"], answer["checks"]["correct"]["passed"]

    study.edit("cases.csv", "australia,Australia,Canberra\n", "")
    with study.live(model) as service:
        assert tried(CLAUDE) == ("Let me think.", False)
        study.write("prompt.md", "In one word, name the capital of {{ country }}.")
        assert tried(CODEX) == ("Ottawa", True)

        study.configure(tables=f'[provider.{CLAUDE}]\nclient = "claude"\nmodel = "{TYPO}"').freeze()
        assert f"{CLAUDE} has not answered yet" in study.sweep("--provider", CLAUDE, expect=1).out
        study.sweep("--provider", CODEX)
        study.edit("study.toml", TYPO, MODEL).amend().sweep()
        first = study("--report", "--json").json

        copy = Study(tmp_path / "copy")
        copy.env = study.env
        copy.digest = harness("replicate", study.root, copy.root, env=study.env).out.strip()
        del knows["Turkey"]  # the models have got worse
        copy.sweep()
        second = copy("--report", "--json").json

    assert sum(request.model != TYPO for request in service.requests) == 2 + 4 + 4
    assert {request.credential for request in service.requests} == {"subscription"}
    assert (first["mode"], first["tries"]["calls"], first["trials"]["counted"]) == ("live", 2, 4)
    assert [each["provider"] for each in first["mended"]] == [CLAUDE]
    assert second["design_sha256"] == first["design_sha256"]
    assert second["replicates"]["manifest_sha256"] == study.digest
    compared = harness("compare", study.root, copy.root, env=study.env).out
    assert compared.count("Of 2 cases: 1 fell, 0 rose. Fell: turkey") == 2
