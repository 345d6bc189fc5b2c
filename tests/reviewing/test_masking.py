"""No word in `redact` reaches a reader, wherever it stands and however it is written."""

import csv
import io
import json
import random
import re

import pytest
from reviewing.rubrics import Reviewed

from harness.api.registry import open_record
from harness.reviewing.masking import Mask
from harness.reviewing.reviewers import review_calls

from studies import CLAUDE, CODEX

WORDS = ["Claude", "Zoë", "Big Model", 'a"b', "4711"]
# What must not be left, even escaped. No packet id or fence has these, as each is not hexadecimal.
TRACES = re.compile(
    r"claude|zo(ë|e\u0308|\\+u00[ec]b)|big.{0,4}model|a\\*\"+b|\b4711\b", re.I | re.S
)
AROUND = [
    "\n",
    "\t",
    " ",
    "_",
    "**",
    '"',
    "\\",
    "\\n",
    "\r\n",
    "\u2028",
    "\x1b",
    "\x1b[31m",
    "是",
    "<",
    "-",
    "/",
]


def noisy(rng):
    """Listed words in any letter case, each between marks that do not make it a longer word."""
    parts = []
    for word in rng.sample(WORDS, 3):
        word = rng.choice([str, str.upper, str.lower])(word).replace(" ", rng.choice(" \n"))
        parts += rng.choice(AROUND), word, rng.choice([m for m in AROUND if m != "\\"]), " seen "
    text = "".join(parts)
    return rng.choice([text, text, json.dumps({"said": text})])


def nested(rng):
    return {noisy(rng): [noisy(rng), 4711, {"inner": noisy(rng)}]}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("_Claude_ and claude's", "_[masked]_ and [masked]'s"),
        ("Claude3, askClaude, ClaudeBot", "[masked]3, ask[masked], [masked]Bot"),
        ("我是Claude。", "我是[masked]。"),
        (r'{"a": "Hi\nClaude, Zo\u00eb"}', r'{"a": "Hi\n[masked], [masked]"}'),
        ("Zoe\u0308 of Big\n  Model", "[masked] of [masked]"),
        ("XMLClaude, CLAUDEClient, q=%2Fclaude", "XML[masked], [masked]Client, q=%2F[masked]"),
        ("\x1b[1;31mclaude\x1b[0m \\033[mclaude", "\x1b[1;31m[masked]\x1b[0m \\033[m[masked]"),
        (
            r'"\u001b[38;5;208mCLAUDE \u001b[Kclaude"',
            r'"\u001b[38;5;208m[masked] \u001b[K[masked]"',
        ),
        ("Cl\x1b[01mau\x1b[mde, Big\x1b[0m Mo\u00addel", "[masked], [masked]"),
        ("Claudette, CLAUDES, unclaude, 47110", "Claudette, CLAUDES, unclaude, 47110"),
    ],
)
def test_a_word_is_masked_unless_it_is_part_of_a_longer_one(text, shown):
    assert Mask(WORDS)(text) == shown


def test_a_name_that_ends_in_capitals_is_masked_at_the_start_of_a_longer_name():
    assert Mask(["OpenAI"])("OpenAIClient, AsyncOpenAI, OPENAI_KEY, OpenAir") == (
        "[masked]Client, Async[masked], [masked]_KEY, OpenAir"
    )


def test_masking_data_loses_no_field_and_survives_any_depth():
    assert Mask(WORDS).data({"Claude": 1, "Zoë": 4711}) == {"[masked]": 1, "[masked]'": "[masked]"}
    deep = json.dumps(Mask(WORDS).data(json.loads("[" * 600 + '"x\\nClaude"' + "]" * 600)))
    assert "[masked]" in deep and "Claude" not in deep


def test_no_listed_word_is_left_in_random_text():
    rng, mask = random.Random(0), Mask(WORDS)
    for _ in range(500):
        assert TRACES.search(text := noisy(rng))
        assert not TRACES.search(mask(text)), text
        assert mask(text).count("seen") == 3


STUDY = """
name = "noise"
cases = "cases.json"
prompt = "prompt.md"
providers = ["claude-subscription"]
arms = {{ a.variables.arm = "a", b.variables.arm = "b" }}
{kind}
[review]
reviewers = ["codex-subscription"]
redact = {words}
show = ["source"]
instructions = {instructions}
{rubric}
"""
CODE = """
import json
import harness

SAID = json.loads({said!r})

@harness.scripted_model
def model(seen):
    if seen.provider.startswith("codex"):
        return {{name: SAID["verdict"][name] for name in seen.schema["properties"]}}
    own = SAID[seen.messages[0].text[:3]]
    if seen.tools and len(seen.messages) == 1:
        return harness.ToolCall("look", {{"what": own["text"], "more": own["data"]}})
    return own["data"] if seen.schema else own["text"]
"""
TOOLS = """
@harness.tool
def look(scene: harness.Scene, what: str, more: dict) -> str:
    "Look."
    return what

@harness.counterpart
def counterpart(scene, reply):
    return reply if scene.turn == 1 else harness.End("done")
"""
KINDS = {
    "text": "",
    "schema": 'schema = "schema.json"\nanswer_mode = "direct"',
    "dialogue": "[dialogue]\nmax_turns = 2",
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "pairwise"), [("text", True), ("schema", False), ("dialogue", False)]
)
def test_no_listed_word_is_in_any_sheet_or_prompt(tmp_path, kind, pairwise):
    rng, study = random.Random(f"{kind} {pairwise}"), Reviewed(tmp_path / "study")

    def toml():
        return json.dumps(noisy(rng), ensure_ascii=False)

    item = f'name = "good", question = {toml()}, scale = [{toml()}, "x"], at_least = 1'
    rubric = 'compare = ["a", "b"]' if pairwise else f'facts = "fact"\nitems = [{{ {item} }}]'
    filled = {"kind": KINDS[kind], "words": json.dumps(WORDS), "instructions": toml()}
    study.write("study.toml", STUDY.format(rubric=rubric, **filled).encode())
    cases = [{"id": f"c{n}", "source": noisy(rng), "fact": "_Claude_ spoke"} for n in range(3)]
    said = {f"c{n}{a}": {"text": noisy(rng), "data": nested(rng)} for n in range(3) for a in "ab"}
    said["verdict"] = {"note": noisy(rng), "preferred": "tie", "fact_1": "kept", "good": 1}
    code = CODE.format(said=json.dumps(said)) + TOOLS * (kind == "dialogue")
    study.write("cases.json", json.dumps(cases)).write("study.py", code.encode())
    study.write("prompt.md", "{{ id }}{{ arm }}").write("schema.json", '{"type": "object"}')
    study.stage().sweep()
    calls = review_calls(open_record(study.root))
    shown = [call.system + call.prompt + json.dumps(call.schema) for call in calls]
    study.review()
    answers = {"preferred": "1"} if pairwise else {"fact_1": "d", "good": "0"}
    study.hand_in([row | answers | {"note": noisy(rng)} for row in study.rows()])
    for options in ([], ["--adjudicate"]):
        shown.append(study.sheet(*options, suffix="html").read_text())
        table = study.sheet(*options).read_bytes().decode("utf-8-sig")
        shown += [" ".join(row) for row in list(csv.reader(io.StringIO(table)))[1:]]
    assert len(calls) == 6 and "An earlier reader" in shown[-1]
    assert ("Tool call:" in shown[0]) == (kind == "dialogue")
    for text in shown:
        assert "[masked]" in text and not TRACES.search(text)


@pytest.mark.slow
def test_schema_answers_look_the_same_however_a_cli_wrote_them(blank):
    value = {"steps": ["one\ntwo", {"n": 2}], "city": "Ottawa", "note": "Hello\nClaude"}
    spaced = json.dumps(value, indent=1).replace("2\n", "2.0\n")
    blank.capitals(f"return {spaced!r} if seen.provider.startswith('codex') else {value!r}")
    blank.configure(
        f'providers = ["{CLAUDE}", "{CODEX}"]\nschema = "s.json"\nanswer_mode = "direct"'
    )
    blank.write("s.json", "{}").edit("study.toml", "show =", 'redact = ["Claude"]\nshow =')
    blank.stage().sweep("--case", "canada")
    assert [row["text"] for row in blank.rows()] == 4 * [
        "city: Ottawa\nnote:\n    Hello\n    [masked]\nsteps:\n    - one\n      two\n    - n: 2"
    ]
