import pytest

from harness.conversation import ToolCall, ToolResult
from harness.kinds.dialogue.play import disagreements
from harness.record.transcript import LoggedCall

from studies import CLAUDE, CODEX

ROUTES = [(CLAUDE, False), (CLAUDE, True), (CODEX, True)]
every_route = pytest.mark.parametrize(
    ("provider", "cli"), ROUTES, ids=["in-process", "claude", "codex"]
)


def making(*calls):
    return f"model = harness.scripted_model(making(*{list(calls)!r}))\n"


def play(vault, *calls, provider=CLAUDE, cli=False, code="", expect=0):
    study = vault(making(*calls) + code, keys=f'providers = ["{provider}"]').stage(cli)
    study.run(provider, "one", expect=expect)
    return study.read("receipt", provider, "one"), study.read("transcript", provider, "one")


def results(transcript):
    return [(call["is_error"], call["result"]) for call in transcript["turns"][0]["calls"]]


@pytest.mark.cli
@every_route
def test_refused_and_malformed_calls_are_the_models_affair(vault, provider, cli):
    arguments = [
        {"code": 13},
        {"code": "four"},
        {},
        {"code": 4, "scene": {"state": {}}},
        {"code": [4], "why": None},
        {"code": "4", "why": 'naïve\n"text"'},
        {"code": 5},
    ]
    calls = [ToolCall("unlock", each) for each in arguments]
    receipt, transcript = play(vault, *calls, provider=provider, cli=cli)
    assert (receipt["status"], receipt["outcome"]) == ("accepted", "answered")
    barred, *malformed, opened, second = results(transcript)
    assert barred == (True, "That code is barred.")
    assert [(bad, text[:18]) for bad, text in malformed] == [(True, "Invalid arguments.")] * 4
    assert opened == (False, "Open.")
    assert second[0] and "only once" in second[1]
    assert transcript["state"]["opened"] == [25]


@pytest.mark.cli
def test_what_claude_code_reshapes_on_the_way_is_still_the_models_affair(vault):
    calls = [
        ToolCall("unlock", [4]),
        ToolCall("unlock", {"x" * 20_000: 4}),
        ToolCall("read_file", {"path": "x" * 20_000}),
        ToolCall("write_file", {"path": "a.txt", "text": "\ud800"}),
    ]
    receipt, transcript = play(vault, *calls, cli=True)
    assert receipt["status"] == "accepted"
    assert [is_error for is_error, _ in results(transcript)] == [True, True, True, False]


@pytest.mark.cli
@every_route
def test_a_tool_that_raises_is_a_harness_error(vault, provider, cli):
    call = ToolCall("unlock", {"code": 0})
    receipt, transcript = play(vault, call, provider=provider, cli=cli, expect=1)
    assert (receipt["status"], receipt["checks"], receipt["outcome"]) == ("harness-error", {}, None)
    assert "study.py, line 15: ZeroDivisionError" in receipt["reasons"][0]["detail"]
    assert "Zero" not in results(transcript)[0][1]


@pytest.mark.cli
@pytest.mark.parametrize(("provider", "cli"), ROUTES[1:], ids=["claude", "codex"])
def test_a_long_result_arrives_whole_or_is_a_harness_error(vault, provider, cli):
    code = '''
@harness.tool
def dump(scene, rows: int) -> str:
    """Many rows."""
    return "".join(f"row {n}\\n" for n in range(rows))

@harness.scripted_model
def model(seen):
    last = seen.messages[-1]
    if not last.call:
        return ToolCall("dump", {"rows": 4000 if "one" in seen.prompt else 70000})
    return str(last.text.count("row "))
'''
    study = vault(code, keys=f'providers = ["{provider}"]', cases="one two").stage(cli)
    study.run(provider, "one")
    assert study.read("answer", provider, "one")["text"] == "4000"
    study.run(provider, "two", expect=None)
    receipt = study.read("receipt", provider, "two")
    reply = study.read("transcript", provider, "two")["turns"][0]["reply"]
    assert receipt["status"] == ("accepted" if reply == "70000" else "harness-error")


@pytest.mark.slow
def test_no_path_leads_out_of_the_workspace(vault, tmp_path):
    outside = tmp_path / "outside.txt"
    outside.write_text("PRIVATE")
    paths = [str(outside), "../outside.txt", "a/../../outside.txt", "", "."]
    unknown = ["study.py", "frozen/manifest.json", "~/outside.txt", "..\\outside.txt", "state\0"]
    reads = [ToolCall("read_file", {"path": path}) for path in paths + unknown]
    writes = [ToolCall("write_file", {"path": path, "text": "x"}) for path in [*paths, "study.py"]]
    receipt, transcript = play(vault, *reads, *writes, ToolCall("list_files"))
    *refused, wrote, listed = results(transcript)
    assert receipt["status"] == "accepted"
    assert all(is_error and "PRIVATE" not in text for is_error, text in refused)
    assert (wrote, listed) == ((False, "Wrote study.py."), (False, "note.txt\nstudy.py"))
    assert transcript["written"] == {"study.py": "x"}
    assert outside.read_text() == "PRIVATE"
    assert "def unlock" in (tmp_path / "vault/study.py").read_text()


@pytest.mark.slow
def test_each_attempt_has_its_own_state_and_workspace(vault):
    calls = [
        ToolCall("list_files"),
        ToolCall("write_file", {"path": "mine.txt", "text": "x"}),
        ToolCall("unlock", {"code": 4}),
        ToolCall("read_file", {"path": "./note.txt"}),
    ]
    study = vault(making(*calls), cases="a b c d e").stage()
    study.sweep("--jobs", "4")
    for case in "abcde":
        transcript = study.read("transcript", trial=case)
        said = [text for _, text in results(transcript)]
        assert said == ["note.txt", "Wrote mine.txt.", "Open.", f"A note for {case}"]
        assert transcript["state"] == {"secret": f"PRIVATE-{case}", "opened": [25]}


@pytest.mark.slow
def test_a_lone_surrogate_in_an_argument_is_not_the_harnesss_fault(vault):
    call = ToolCall("write_file", {"path": "a.txt", "text": "\ud800"})
    receipt, transcript = play(vault, call)
    assert receipt["status"] == "accepted"
    assert transcript["turns"][0]["calls"][0]["arguments"] == call.arguments


@pytest.mark.slow
def test_a_tool_that_the_setup_removed_is_not_granted(vault):
    study = vault(making(ToolCall("unlock", {"code": 4})))
    study.edit(
        "study.py", "def prepare(scene):", 'def prepare(scene):\n    scene.tools -= {"unlock"}'
    )
    study.stage().run(CLAUDE, "one", expect=1)
    assert study.read("receipt", trial="one")["status"] == "tool-use"
    assert study.read("transcript", trial="one")["state"]["opened"] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('scene.tools = {"unlokc"}', "unlokc"),
        ('scene.files["a.txt"] = 3', "scene.files"),
        ('scene.files["../a.txt"] = "x"', "scene.files"),
        ('scene.state["a"] = {1}', "must be JSON"),
        ("1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_fault_in_the_setup_is_found_before_the_freeze(vault, line, said):
    study = vault().edit("study.py", "def prepare(scene):", f"def prepare(scene):\n    {line}")
    assert said in study("freeze", expect=2).err


@pytest.mark.slow
def test_a_setup_that_fails_only_later_spends_no_attempt(vault, tmp_path):
    line = f"import os; assert not os.path.exists({str(tmp_path / 'later')!r})"
    study = vault().edit("study.py", "def prepare(scene):", f"def prepare(scene):\n    {line}")
    study.stage()
    (tmp_path / "later").touch()
    assert "AssertionError" in study.run(CLAUDE, "one", expect=3).err
    assert study.attempts() == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("def t(scene, a: int): pass", "needs a docstring"),
        ("def t(scene, a): 'Doc.'", "needs a type for its parameter 'a'"),
        ("def t(a: int): 'Doc.'", "must take `scene"),
        ("def t(scene, a: ToolError): 'Doc.'", "JSON cannot carry"),
        ("def t(scene, *a: int): 'Doc.'", "by name"),
        ("async def t(scene): 'Doc.'", "plain function"),
        ("def read_file(scene): 'Doc.'", "already has a tool read_file"),
    ],
)
def test_a_tool_that_cannot_be_served_is_refused_before_the_freeze(vault, code, said):
    assert said in vault(f"@harness.tool\n{code}\n")("plan", expect=2).err


LOGGED = LoggedCall(1, "look", {"at": 1}, "all of it", is_error=False)
SHOWN = (ToolCall("look", {"at": 1}), ToolResult("all of it"))


@pytest.mark.parametrize(
    ("logged", "shown", "said"),
    [
        ([LOGGED], [SHOWN], []),
        ([LOGGED, LOGGED], [SHOWN], ["does not show it"]),
        ([], [SHOWN], ["never reached"]),
        ([LOGGED], [(SHOWN[0], ToolResult("all of"))], ["did not arrive whole"]),
        ([LOGGED], [(SHOWN[0], ToolResult("all of it", True))], ["did not arrive whole"]),
        ([LOGGED], [(ToolCall("look", {"at": 2}), SHOWN[1])], ["does not show", "never reached"]),
    ],
)
def test_the_log_is_compared_with_the_stream(logged, shown, said):
    reasons = list(disagreements(logged, shown))
    assert len(reasons) == len(said)
    assert all(
        r.status == "harness-error" and s in r.detail for r, s in zip(reasons, said, strict=True)
    )


@pytest.mark.slow
def test_a_log_that_disagrees_with_the_stream_loses_the_attempt(vault, monkeypatch):
    monkeypatch.setattr(
        "harness.kinds.dialogue.play.StudyToolbox.call", lambda self, call: ToolResult("Open.")
    )
    receipt, _ = play(vault, ToolCall("unlock", {"code": 4}), expect=1)
    assert receipt["status"] == "harness-error"
    assert "never reached the tool server" in receipt["reasons"][0]["detail"]
