"""Every stream recorded from five CLI releases gets the status that the table gives it."""

import json
import lzma
from pathlib import Path

import pytest
from drivers.streams.formats import recognise, turns

from harness.drivers.streams.reader import Expected

CORPUS = Path(__file__).parent / "recorded/corpus.json.xz"

# NAME@VERSION overrides NAME. Some accepted streams hide a fault that only the launch, the session
# file or the schema check can catch. The text of turns added by Claude was removed from these
# recordings, so a cut at the output limit shows only as an added turn.
STATUSES = {
    "claude": {
        "wrong-billing": "api_key_used",
        "tool-use": "hooks_ran server_tool_block strict_tool_not_offered tool_not_offered",
        "harness-error": """mcp_large_result_replaced mcp_not_allowed mcp_safe_mode
            mcp_server_failed""",
        "usage-limit": "rate_limit_rejected strict_rate_limit_rejected",
        "wrong-model": "model_not_found@2.1.358 other_model_answers refusal_category@2.1.278",
        "no-answer": """empty_reply max_tokens_always refusal refusal_category strict_refusal
            strict_refusal_category schema_mismatch_always schema_never_called
            strict_schema_mismatch""",
        "provider-error": """bad_flag http_401 http_429_always http_500_always http_529_always
            http_529_default_retries not_logged_in prompt_too_long resume_unknown_session sigint
            sigterm strict_cut_mid_block_then_ok strict_eof_mid_block strict_http_401
            strict_http_500_then_ok strict_http_529_then_ok strict_model_not_found_always
            strict_prompt_too_long strict_sse_error_then_ok""",
        "incomplete-stream": """cut_after_block_then_ok empty_stdin eof_after_block
            max_tokens_then_ok mcp_three_turns slash_prompt
            strict_context_window_stop strict_cut_after_block_then_ok strict_eof_after_block
            strict_max_tokens_then_ok strict_pause_turn_stop strict_thinking_only thinking_only
            three_messages_at_once""",
        "accepted": """at_mention_expanded cut_always cut_mid_block_then_ok eof_mid_block
            event_after_result
            http_429_then_ok http_500_then_ok http_529_four_then_ok http_529_then_ok mcp_one_turn
            model_not_found multi_block rate_limit_overage rate_limit_warning resume_turn_1
            resume_turn_2 schema_mismatch_then_ok schema_ok sse_error_then_ok
            strict_model_not_found strict_schema_ok strict_text text thinking unicode""",
    },
    "codex": {
        "tool-use": """mcp_builtin_resource_tool tool_file_change tool_plan tool_shell
            tool_spawn_agent@0.177.3 tool_web_search""",
        "harness-error": "mcp_not_approved",
        "usage-limit": "http_429_usage_limit http_429_usage_limit_today",
        "wrong-model": "warn_model_rerouted",
        "no-answer": "commentary_only@0.177.3 empty_answer incomplete no_output refusal_part",
        "provider-error": """context_too_long cut_failure http_400 http_401 http_429_plain
            http_500_failure http_500_no_retry_provider mcp_server_broken not_logged_in
            prompt_too_large sigint sigterm sigterm_via_wrapper@0.177.3 unknown_feature_flag""",
        "incomplete-stream": "cut_then_success sigterm_via_wrapper",
        "accepted": """api_key_in_env commentary_only commentary_then_final hidden_code_exec
            hidden_compaction hidden_patch_refused hidden_unoffered_tool hidden_view_image
            http_500_reconnect_then_success http_500_silent_retry mcp_turn1 mcp_turn2_resume
            mcp_turn3_resume reasoning reasoning_without_summary schema_nonconforming
            schema_not_json schema_ok success success_no_retry_provider success_websocket
            tool_spawn_agent unicode usage_missing warn_code_mode_host_off warn_deprecated_feature
            warn_skills_budget warn_unknown_model warn_unstable_feature warn_websocket_fallback
            websocket_cut_then_success""",
    },
}


@pytest.fixture(scope="module")
def corpus():
    return json.loads(lzma.decompress(CORPUS.read_bytes()))


def expected_by(row):
    granted = frozenset({"read_file", "send_reply"} if row["tools"] else ())
    return Expected(formatter=row["formatter"], granted=granted, server="trial")


@pytest.mark.parametrize("client", STATUSES)
def test_every_recording(client, corpus, allowlists):
    table = {name: status for status, names in STATUSES[client].items() for name in names.split()}
    wanted, found = {}, {}
    for row in corpus[client]:
        case, stdout = row["case"], row["stdout"].encode()
        name = f"{case}@{row['version']}"
        verdict = recognise(
            stdout, allowlists[client], expected_by(row), exit_code=row["exit_code"]
        )
        wanted[name], found[name] = table.get(name) or table[case], verdict.status
        assert verdict.unknown_fields == (), name
        assert all(reason.status != "unrecognised-event" for reason in verdict.reasons), name
        assert (verdict.text is not None) == (verdict.status == "accepted"), name
        assert verdict.login_lost == case.endswith(("http_401", "not_logged_in")), name
        assert "/scratch" not in repr(verdict.reasons), name
    assert found == wanted
    assert {name.partition("@")[0] for name in table} == {row["case"] for row in corpus[client]}


def test_each_turn_of_a_dialogue_is_accepted(corpus, claude):
    statuses = [
        recognise(turn, claude, expected_by(row)).status
        for row in corpus["claude"]
        if row["case"] == "mcp_three_turns"
        for turn in turns(row["stdout"].encode(), claude)
    ]
    assert statuses == ["accepted"] * 6
