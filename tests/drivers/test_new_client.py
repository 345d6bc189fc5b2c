"""A client that the harness has never heard of needs one row in the table, and nothing else."""

from contextlib import asynccontextmanager

import pytest

from harness.api.registry import REGISTRY
from harness.drivers.client import Client
from harness.drivers.protocol import Readiness, Turn, TurnVerdict
from harness.record.receipt import ClientFacts
from harness.study.freeze import freeze
from harness.study.providers import ClientFiles

from studies import CLAUDE, CODEX, Study


class Parrot(Client):
    """It is its own driver and session, and says Ottawa to everything."""

    name, billing = "parrot", "subscription"
    own_files = ClientFiles((), (), (), (".parrot",), (), ())

    def __init__(self):
        self.prompts = []

    def check_provider(self, provider):
        if provider.effort:
            raise ValueError("a parrot makes no effort")

    def message_rule(self, provider, files):
        return lambda system, prompt: None

    def schema_faults(self, schema):
        return iter(())

    def driver(self, provider, files, environ):
        return self

    async def prepare(self, request, prompt):
        return Readiness(ClientFacts(name=self.name, preflight=None, version="1.2"), "grey")

    @asynccontextmanager
    async def open(self, request):
        yield self

    async def send(self, prompt):
        self.prompts.append(prompt)
        return Turn(TurnVerdict(text="Ottawa", tools=(), model="grey"))

    async def finish(self):
        return ()


@pytest.fixture
def parrot(monkeypatch):
    monkeypatch.setitem(REGISTRY.clients, "parrot", client := Parrot())
    return client


@pytest.fixture
def study(study, parrot):
    return study.configure('providers = ["polly"]', '[provider.polly]\nclient = "parrot"')


@pytest.mark.slow
def test_it_is_planned_frozen_swept_and_reported(study, parrot):
    assert "polly" in study("plan").out
    study.freeze().sweep()
    receipts = study.receipts("polly")
    assert len(receipts) == len(parrot.prompts) == len(study.attempts()) > 1
    for receipt in receipts:
        assert (receipt["status"], receipt["model"]) == ("accepted", "grey")
        assert receipt["client"] == {"name": "parrot", "preflight": None, "version": "1.2"}
    assert {receipt["checks"]["correct"]["passed"] for receipt in receipts} == {True, False}
    study("--report")
    assert "polly" in (study / "ledger/summary.json").read_text()
    study("--check-report")


def test_doctor_examines_it(study, parrot):
    blank = dict.fromkeys(("profile", "endpoint", "audit", "live"))
    ready = {"provider": "polly", "problems": [], "version": "1.2", "login": "subscription"}
    assert (study("doctor", "--json").json, parrot.prompts) == ([ready | blank], [])
    assert "live     accepted, from grey" in study("doctor", "--live").out
    assert len(parrot.prompts) == 1


def test_its_own_rules_hold_at_the_freeze(study):
    study.configure(tables='effort = "high"')
    assert "a parrot makes no effort" in study("freeze", expect=2).err


@pytest.mark.slow
def test_with_no_service_it_is_rehearsed_in_process(study, parrot):
    study.digest = freeze(study.root, REGISTRY, mode="rehearsal", in_process=False).manifest_sha256
    study.sweep()
    assert ({receipt["model"] for receipt in study.receipts()}, parrot.prompts) == (
        {"scripted"},
        [],
    )


@pytest.mark.slow
def test_an_older_study_keeps_its_default_providers(tmp_path, monkeypatch):
    study = Study(tmp_path / "older").init()
    study.edit("study.toml", f'providers = ["{CLAUDE}", "{CODEX}"]\n', "")
    before = study.stage()("plan", "--json").json
    monkeypatch.setitem(REGISTRY.clients, "parrot", Parrot())
    assert study("plan", "--json").json == before
    study.sweep()
    assert {receipt["provider"] for receipt in study.receipts()} == {CLAUDE, CODEX}
