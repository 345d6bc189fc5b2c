import json

import pytest
from drivers.streams.formats import recognise, run_controls
from msgspec.structs import replace

from harness.drivers.codex.synthetic import COMPLETED, MESSAGE, THREAD, encode, event
from harness.drivers.streams.allowlist import ForAgents, load_allowlist
from harness.errors import InputError
from harness.shipped import client_data

CODEX = json.loads(client_data()["allowlists/codex.json"])


def failures(allowlist):
    return [r.name for r in run_controls(allowlist) if not r.passed]


def test_the_shipped_allowlists_pass_their_controls(allowlists):
    results = [result for allowlist in allowlists.values() for result in run_controls(allowlist)]
    assert {result.client for result in results} == {"claude", "codex"}
    assert [result for result in results if not result.passed] == []


@pytest.mark.slow
@pytest.mark.parametrize("client", ["claude", "codex"])
def test_calling_any_event_or_item_harmless_fails_a_control(allowlists, client):
    allowlist = allowlists[client]
    for table in ("events", "items"):
        entries = getattr(allowlist, table)
        for name, kind in entries.items():
            # With no completion at all, a table does not load.
            if kind not in ("metadata", "completion"):
                assert failures(replace(allowlist, **{table: entries | {name: "metadata"}})), name


@pytest.mark.slow
def test_other_ways_to_weaken_an_allowlist_fail_a_control(claude, codex):
    assert failures(replace(claude, counters={}))
    assert failures(replace(codex, wording=codex.wording | {"warning": ("",)}))
    assert failures(replace(codex, wording=codex.wording | {"retry": ("",)}))
    assert failures(replace(codex, rollout=codex.rollout | {"response_item": "metadata"}))
    for name, kind in codex.rollout.items():
        if kind in ("call", "tool-use", "message", "wrong-model", "incomplete-stream"):
            assert failures(replace(codex, rollout=codex.rollout | {name: "metadata"})), name


def test_a_new_event_needs_only_a_new_row(codex):
    stream = encode(THREAD, event("turn.heartbeat"), MESSAGE, COMPLETED)
    table = CODEX | {"events": CODEX["events"] | {"turn.heartbeat": "metadata"}}
    assert recognise(stream, codex).status == "unrecognised-event"
    assert (
        recognise(stream, load_allowlist(json.dumps(table).encode(), "a", "codex")).status
        == "accepted"
    )


@pytest.mark.parametrize("table", ["events", "items", "rollout", "codes", "fields"])
def test_an_agents_rows_are_laid_over_the_others(codex, table):
    rows = dict.fromkeys(("new", next(iter(getattr(codex, table)))), "provider-error")
    allowlist = replace(codex, agent=ForAgents(**{table: rows}))
    assert allowlist.for_agent == replace(allowlist, **{table: getattr(codex, table) | rows})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2, "more": 1}, "format: this release reads only 1"),
        ({"client": "codx"}, "did you mean 'codex'"),
        ({"items": {"plan": "metdata"}}, "items.plan: .*did you mean 'metadata'"),
        ({"events": {}}, "none has the class 'completion'"),
        ({"trailing": ["item.completed"]}, "trailing: 'item.completed' is not a metadata"),
        ({"wording": {"limit": ["("]}}, "wording.limit: .* not a regular expression"),
        ({"wording": {"limit": ["a{99999999999}"]}}, "not a regular expression"),
        ({"wording": {"limits": []}}, "did you mean 'limit'"),
        ({"fields": {"error": "id"}}, "fields.error: expected a list"),
    ],
)
def test_a_bad_table_is_named_with_its_cause(change, message):
    with pytest.raises(InputError, match=f"^mine.json: .*{message}"):
        load_allowlist(json.dumps(CODEX | change).encode(), "mine.json", "codex")


@pytest.mark.parametrize("data", [b"", b"[]", b"\xff", b'{"format":1,"format":1}'])
def test_a_file_that_is_no_table(data):
    with pytest.raises(InputError, match=r"^mine\.json: "):
        load_allowlist(data, "mine.json", "codex")
