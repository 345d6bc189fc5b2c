import pytest

from harness.drivers.streams.scrub import scrub


@pytest.mark.parametrize(
    ("text", "private"),
    [
        ("no plan for ada.l+x@example.org.", "ada"),
        ("see /home/ada/.codex/config.toml", "ada"),
        ("open '/Users/Ada King Lovelace/notes'", "Lovelace"),
        (r"in C:\Users\ada\x", "ada"),
        ("in ~/ada", "ada"),
        ("url: https://ada:pw@proxy.example/v1?key=abc", "ada"),
        ("at wss://ada.example", "ada"),
        ("GET /v1?account=ada", "ada"),
        ("Authorization: Bearer opaque", "opaque"),
        ("bad key sk-proj-****wxyz", "wxyz"),
        ("got eyJhbGciOiJub25lIn0.e30.sig", "e30"),
        ('{"refresh_token": "opaque"}', "opaque"),
        ('{"accountId":"opaque"}', "opaque"),
        ("request id: opaque, cf-ray: 8f2-LHR", "LHR"),
        ("thread 01a2abb2-9857-7f82-8fa4-59fb41306310", "9857"),
        ("failed (req_011CTkq)", "011C"),
        ("for org-AbCdEf", "AbCdEf"),
        ("hash 9f86d081884c7d659a2feaa0c55ad015", "9f86"),
        ("resets 6:25am (America/New_York)", "York"),
        ("resets 6pm", "6pm"),
        ("at 18:25 CEST", "CEST"),
        ("from 192.0.2.7:443", "192"),
        ("a\x1b[2Jb", "\x1b"),
        ("a\u202eb", "\u202e"),
        ("a\ud800b", "\ud800"),
    ],
)
def test_private_text_goes(text, private):
    assert private not in scrub(text)


@pytest.mark.parametrize(
    "text",
    [
        "Failed to authenticate. API Error: 401 Invalid bearer token",
        "Not logged in · Please run /login",
        "claude-haiku-4-5-20251001",
        "system/init.messaging_socket_path",
        "result.modelUsage.*.cacheCreationEphemeral1hInputTokens",
        "line 12: mcp__study__read_file, which the study did not grant",
    ],
)
def test_a_cause_or_a_name_stays(text):
    assert scrub(text) == text


@pytest.mark.parametrize("unit", ["a", "a ", "/a ", "a@", "aB1"])
def test_the_result_is_short(unit):
    assert len(scrub(unit * 500_000)) <= 240


def test_a_long_text_is_cut_between_words_so_that_no_half_secret_is_left():
    assert scrub(f"See /a/{'b' * 1980} ada.lovelace@example.org") == "See <path> ..."


def test_a_control_character_becomes_a_space():
    assert scrub("a\x00b") == "a b"
