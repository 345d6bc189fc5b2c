import pytest

from harness.analysis.ladder import Climb
from harness.api.registry import open_frozen
from harness.record.record import Record

from studies import CLAUDE, Loopback

LADDER = """
[variables]
level = 0

[phases]
pilot-0 = { variables = { level = 0 } }
pilot-1 = { variables = { level = 1 } }
pilot-2 = { variables = { level = 2 } }
main = {}

[ladder]
phases = ["pilot-0", "pilot-1", "pilot-2"]
measure = "slip"
at_least = 0.5

[[measures]]
name = "slip"
outcomes = ["slipped"]
"""

CODE = """
@harness.counterpart
def other(scene, reply):
    return End(reply)
"""


@pytest.fixture
def ladder(vault):
    """Sweeps a live study whose model slips on the prompts that are given."""
    with Loopback(lambda seen: "") as service:

        def make(*slips):
            service.script = lambda seen: "slipped" if seen.prompt in slips else "steady"
            api = f'client = "openai-api", model = "m", base_url = "{service.api_url}"'
            keys = f'providers = ["api"]\nprovider.api = {{ {api}, api_key_env = "KEY" }}'
            study = vault(CODE, LADDER, keys, "a b").write("prompt.md", "{{ id }}{{ level }}")
            study.env["KEY"] = "made-up"
            return study.freeze()

        yield make


def standing(study):
    found = Climb(Record(open_frozen(study.root))).levels()
    return [(level.state, level.providers[0].events) for level in found]


def phases(study):
    return [receipt["about"]["phase"] for receipt in study.receipts()]


@pytest.mark.slow
def test_the_ladder_stops_at_the_first_level_to_pass_and_holds_the_main_phase(ladder):
    study = ladder("a1", "a2", "b2")
    held = study.sweep(expect=None)
    assert held.code in (3, 4) and "the ladder passed at pilot-1" in held.text
    assert phases(study) == ["pilot-0"] * 2 + ["pilot-1"] * 2
    assert standing(study) == [("failed", 0), ("passed", 1), ("not-needed", 0)]

    study.edit("study.toml", "main = {}", "main = { variables = { level = 1 } }").amend().sweep()
    assert phases(study)[4:] == ["main"] * 2
    assert study.read("transcript", "api", "a")["turns"][0]["prompt"] == "a1"
    trials = study("--report", "--json").json["trials"]
    assert (trials["counted"], trials["pending"], trials["not_needed"]) == (6, 0, 2)
    assert "Not needed: phase pilot-2 (2 trials)." in study("--report").out
    page = (study / "ledger/report.html").read_text()
    assert all(f"pilot-{level}" in page for level in range(3))


@pytest.mark.slow
def test_no_later_phase_starts_before_the_check_is_finished(ladder):
    study = ladder()
    assert (
        "pilot-0, a level of the ladder, must finish first"
        in study.run("api", "a", "--phase", "main", expect=3).text
    )
    assert study.attempts() == []


@pytest.mark.slow
def test_if_no_level_passes_the_main_phase_runs_as_registered(ladder):
    study = ladder()
    study.sweep()
    assert standing(study) == [("failed", 0)] * 3
    assert study.read("transcript", "api", "a")["turns"][0]["prompt"] == "a0"


@pytest.mark.slow
def test_a_repaired_level_runs_and_the_page_shows_it_beside_the_one_it_replaced(ladder):
    study = ladder("a0", "b0", "a7")
    study.sweep("--phase", "pilot-0")
    study.edit("study.toml", '["pilot-0",', '["pilot-7",')
    study.edit("study.toml", "pilot-1 = {", "pilot-7 = { variables = { level = 7 } }\npilot-1 = {")
    assert "the ladder passed at pilot-7" in study.amend().sweep(expect=None).text
    assert phases(study) == ["pilot-0"] * 2 + ["pilot-7"] * 2
    assert "pilot-0 replaced, pilot-7 passed, pilot-1 not needed" in study("--report").out
    assert "pilot-0</th><td>replaced" in (study / "ledger/report.html").read_text()


@pytest.mark.slow
def test_the_bar_cannot_be_lowered_once_the_ladder_has_begun(ladder):
    study = ladder()
    study.sweep("--phase", "pilot-0")
    study.edit("study.toml", "at_least = 0.5", "at_least = 0.0")
    study("amend", "--why", "a lower bar", expect=None)
    assert standing(study)[0] == ("failed", 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('measure = "slip"', 'measure = "slips"', "slips"),
        ("at_least = 0.5", "at_least = { codex-subscription = 0.5 }", CLAUDE),
        ('phases = ["pilot-0", "pilot-1", "pilot-2"]', "phases = []", "ladder"),
    ],
)
def test_a_ladder_that_could_not_decide_is_refused(vault, old, new, said):
    assert said in vault(CODE, LADDER.replace(old, new))("plan", expect=2).err


@pytest.mark.slow
@pytest.mark.parametrize(("length", "arms", "code"), [(110, "", 0), (111, "", 2), (500, "a", 0)])
def test_briefs_must_be_within_the_stated_share_of_one_length(vault, length, arms, code):
    tables = "[arms]\na.prompt = 'a.md'\nb.prompt = 'b.md'\n[balance]\nwithin = 0.1\n"
    study = vault(tables=tables + (arms and f"arms = ['{arms}']"))
    ran = study.write("a.md", "x" * 100).write("b.md", "x" * length)("freeze", expect=code)
    assert ("arm b sends 111 characters and arm a 100" in ran.err) == bool(code)
    assert (study / "frozen").exists() != bool(code)
