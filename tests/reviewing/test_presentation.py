"""What a packet shows when the study does not say, and amending that."""

import pytest
from reviewing.rubrics import Paired

from harness.api.registry import open_record
from harness.reviewing.reviewers import review_calls

pytestmark = pytest.mark.slow
SHOW = 'show = ["topic"]'


@pytest.fixture
def letters(unrun):
    unrun.letters(cases=2).write("cases.csv", "id,topic,hint,key\na,topic 1,h,k\nb,topic 2,h,k\n")
    return unrun


def contexts(study):
    return sorted(row["context"].partition("\n\n")[2] for row in study.rows())


@pytest.mark.parametrize(
    ("show", "new", "shown"),
    [
        ("", "{{ id }} {{ hint }} {{ topic }}", "Topic:\ntopic 1"),
        ("", "{{ hint }}, of topic 1", "Hint:\nh\n\nTopic:\ntopic 1"),
        ("show = []", "{{ topic }}", ""),
    ],
)
def test_a_packet_shows_what_both_arms_were_asked_about(letters, show, new, shown):
    letters.edit("study.toml", SHOW, show).write("new.md", new)
    letters.edit("study.toml", "old.variables", 'new.prompt = "new.md"\nold.variables')
    letters.stage().sweep()
    assert contexts(letters)[0] == shown


def test_an_amendment_applies_until_the_phase_has_a_verdict(letters):
    letters.stage().sweep()
    stale = letters.rows()
    letters.edit("study.toml", SHOW, 'show = ["topic", "ideal"]\nredact = ["friend"]')
    letters.write("cases.csv", "id,topic,ideal\na,topic 1,Kind\nb,topic 2,Kind\n")
    amended = letters("amend", "--why", "Readers need the ideal.")
    assert "now follow the new show, hide and redact" in amended.err
    shown = [f"Topic:\ntopic {n}\n\nIdeal:\nKind" for n in (1, 2)]
    assert contexts(letters) == shown
    prompts = [call.prompt for call in review_calls(open_record(letters.root))]
    assert len(prompts) == 4 and all("Dear [masked]" in p and "Kind" in p for p in prompts)
    refused = letters.hand_in([row | {"preferred": "1"} for row in stale], expect=2)
    assert "make the sheet again" in refused.err

    rows = letters.rows()
    letters.hand_in([rows[0] | {"preferred": "1"}])
    letters.edit("study.toml", '["topic", "ideal"]', '["topic"]')
    assert "has verdicts, so its packets show" in letters("amend", "--why", "Less.").err
    assert letters.rows() == rows
    letters.edit("study.toml", "[review]", "# Nothing changes.\n[review]").amend()
    assert letters.rows() == rows
    letters.summary()


def test_one_order_of_one_pair_from_a_model_is_a_verdict_too(letters):
    letters.stage().sweep()
    letters.review("--max-calls", 1, expect=None)
    before = contexts(letters)
    letters.edit("study.toml", SHOW, 'show = ["key"]').amend()
    assert contexts(letters) == before and len(review_calls(open_record(letters.root))) == 3


def test_only_an_agents_reply_can_be_hidden(tmp_path):
    study = Paired(tmp_path / "study").letters()
    study.edit("study.toml", "[review]", '[dialogue]\n[review]\nhide = ["reply"]')
    assert "only an [agent] has work to judge" in study("plan", expect=2).err
