"""Whatever is wrong with a study is found before the freeze, and named."""

import gzip
import json

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.study.grid import folder_name
from harness.study.template import Template

from studies import CLAUDE, harness

GRID = """
    [arms.old]
    [arms.new]
    [provider.judge]
    client = "codex"
    [blocks.big]
    tags = ["big"]
    repeats = 3
    [blocks.small]
    without_tags = ["big"]
    arms = ["new"]
    providers = ["claude-subscription"]
    [phases.pilot]
    repeats = 1
    [phases.main]
"""
CHECK = '[[checks]]\nname = "c"\ncolumn = "expected"\n'
TAGGED = "id,country,expected,tags\na,A,x,big\nb,B,x,big held-out\nc,C,x,\n"


@pytest.mark.slow
def test_plan_counts_blocks_and_phases_and_keeps_held_out_cases_from_the_pilot(study):
    study.write("cases.csv", TAGGED).configure(tables=GRID)
    plan = study("plan", "--json").json
    cells = [(cell["phase"], cell["block"], cell["trials"]) for cell in plan["blocks"]]
    assert cells == [
        ("pilot", "big", 4),
        ("pilot", "small", 1),
        ("main", "big", 24),
        ("main", "small", 1),
    ]
    assert "judge" not in plan["providers"]
    assert "30 trials" in study("plan").out
    assert "b+" not in study.freeze()("sweep", "--phase", "pilot").out


@pytest.mark.parametrize("cell", ["{{expected}}", "{#", "{% if %}", "${x}", r"\1", r"\g<0>"])
def test_a_cell_is_sent_as_it_is(study, cell):
    study.write("cases.json", json.dumps([{"id": "a", "country": cell, "expected": "x"}]))
    study.configure('cases = "cases.json"')
    assert study("plan", "--prompt", "a").out == f"What is the capital of {cell}?\n"


@pytest.mark.slow
@given(st.text(), st.text())
def test_values_are_never_rescanned(first, second):
    assert Template("{{a}}|{{ B }}").fill({"a": first, "b": second}) == f"{first}|{second}"


def test_a_prompt_keeps_its_bytes_but_not_a_byte_order_mark(study):
    study.write("prompt.md", '\ufeff{{ Country }}\r\n{{"a": 1}} \u2028'.encode())
    assert study("plan", "--prompt", "canada").out == 'Canada\r\n{{"a": 1}} \u2028'


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "tables", "message"),
    [
        ("repeets = 2", "", "unknown key 'repeets'; did you mean 'repeats'?"),
        ('repeats = "2"', "", "repeats: expected a whole number"),
        ("repeats = 0", "", "repeats: must be at least 1"),
        ("repeats = 10_000_000", "", "more than 1,000,000 trials"),
        ("repeats = ", "", "study.toml: not valid TOML"),
        ('providers = ["claude"]', "", "providers: unknown name 'claude'"),
        ("providers = []", "", "no trials"),
        ('prompt = "missing.md"', "", "there is no file missing.md"),
        ('prompt = "../prompt.md"', "", "not a path inside the study's folder"),
        ('prompt = "/etc/hostname"', "", "not a path inside the study's folder"),
        ('controls = ["canda"]', "", "did you mean 'canada'?"),
        ("", '[arms."a/b"]', "cannot name a folder"),
        ("", "[arms.A]\n[arms.a]", "differ only in case"),
        ("", "[blocks.one]\n[blocks.two]", "blocks one and two both hold"),
        ("", '[phases.main]\ntags = ["hard"]', "phases.main.tags: unknown name 'hard'"),
        ("", '[variables]\ncountry = "x"', "both a variable and a column"),
        ("", '[provider.p]\nclient = "codex"\nprofil = "stock"', "did you mean 'profile'?"),
        ("", '[[checks]]\nname = "brief"\nkind = "equals"\nvalue = "x"', "'brief' is taken"),
        ("", '[[checks]]\nname = "c"\nkind = "regex"\nvalue = "("', "not a regular expression"),
        ("", '[[checks]]\nname = "c"\nkind = "number"\ncolumn = "expected"', "case australia"),
        ("", '[[checks]]\nname = "c"\nkind = "equals"\ncolumn = "expect"', "mean 'expected'?"),
        ("", '[[checks]]\nname = "c"\nkind = "equals"', "either a column or a value"),
        ("", CHECK + 'kind = "choice"', "case australia: 'Canberra' is not a letter"),
        ("", CHECK + 'kind = "equals"\nanswer_pattern = "("', "answer_pattern: '(' is not a"),
        ("", CHECK + 'kind = "equals"\nanswer_pattern = "a"', "put the part to keep in brackets"),
        ("", CHECK + 'kind = "equals"\nexpected_pattern = "(b)"', "case canada: expected_pattern"),
        (
            'controls = ["canada"]',
            '[phases.pilot]\ncases = ["turkey"]\n[phases.main]',
            "belongs in the phase pilot",
        ),
    ],
)
def test_a_bad_study_file_is_refused_with_its_place(study, keys, tables, message):
    assert message in study.configure(keys, tables)("freeze", expect=2).err
    assert not (study / "frozen").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("prompt.md", "Hello.\n{{ contry }}", "prompt.md, line 2: {{ contry }}"),
        ("cases.csv", "id,country,expected\na,A,x\na,B,x\n", "row 3: the id 'a' is also at"),
        ("cases.csv", "id,country,expected\nq1,A,x\nQ1,B,x\n", "would share a folder with 'q1'"),
        ("cases.csv", "id,country,expected\n,A,x\n", "the id is empty"),
        ("prompt.md", " \n", "case australia: its prompt is blank"),
        pytest.param("prompt.md", "x" * 1_100_000, "codex takes at most 1,048,576", id="long"),
        ("study.py", "def (", "study.py, line 1"),
        ("study.py", "\n1 / 0", "study.py, line 2: ZeroDivisionError"),
        ("study.py", "open('cases.csv')", "only the frozen copy of cases.csv"),
        ("study.py", "import sys; sys.exit()", "study.py, line 1: SystemExit"),
        ("study.py", "open(__file__ + '.txt')", "what `files` lists"),
    ],
)
def test_a_bad_input_is_refused_with_its_place(study, name, content, message):
    assert message in study.write(name, content)("freeze", expect=2).err


@pytest.mark.slow
def test_a_schema_that_a_provider_would_refuse_is_refused_but_works_in_direct_mode(study):
    inner = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    schema = inner | {"properties": {"city": inner}, "additionalProperties": False}
    study.write("schema.json", json.dumps(schema)).configure('schema = "schema.json"')
    error = study("freeze", expect=2).err
    assert "properties.city" in error.replace("/", ".")
    assert "codex-subscription" in error
    study.configure('answer_mode = "direct"').freeze()
    assert study("plan", "--prompt", "canada").out.endswith(json.dumps(schema))


@pytest.mark.slow
def test_ids_that_are_unsafe_as_folders_stay_inside_the_record(study):
    ids = ["../up", "a/b", ".", "_added", "Q 1", "a+r2", "a", "東京", "end.", "é" * 300, "é" * 301]
    rows = [{"id": each, "country": "X", "expected": "x"} for each in ids]
    study.write("cases.json", json.dumps(rows)).configure('cases = "cases.json"\nrepeats = 2')
    study.stage().sweep("--provider", CLAUDE)
    assert len(study.attempts()) == 2 * len(ids)
    assert {receipt["about"]["case"] for receipt in study.receipts()} == set(ids)
    assert "a%2Fb/attempt-01" in study("show", f"{CLAUDE}/a/b").out
    assert "X" in study("plan", "--prompt", "Q 1").out
    study()


@given(st.text(min_size=1))
def test_no_folder_name_is_special(case_id):
    name = folder_name(case_id)
    assert name.isascii()
    assert name[0] not in "._-"
    assert not set(name) & set("/\\+@\0 ")


def test_rows_without_an_id_are_numbered(study):
    study.write("cases.csv", "Country,Expected\nPeru,Lima\n\nChile,Santiago\n")
    assert "Chile" in study("plan", "--prompt", "2").out


@pytest.mark.slow
def test_a_check_that_would_raise_or_never_apply_draws_a_warning(study):
    study.write("cases.csv", "id,country,expected\na,A,\nb,B,x\n")
    study.edit("study.py", "len(answer.text.split())", "int(answer.text)")
    notes = study("plan").err
    assert "does not apply to 1 blank case, such as a" in notes
    assert "the check brief cannot grade the answer" in notes


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prompt", "tables", "doubt"),
    [
        ("{{ country }}", "[arms.a]\n[arms.b]", "the arms a and b send exactly the same text"),
        ("{country}", "", "every case sends the same text"),
        ("{{ expected }}", "", "it shows the model expected"),
    ],
)
def test_a_design_that_would_waste_its_calls_draws_a_warning(study, prompt, tables, doubt):
    assert study("plan").err == ""
    assert doubt in study.write("prompt.md", prompt).configure(tables=tables)("plan").err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("expected", "note"),
    [
        *((letter, 'use kind = "choice"') for letter in ("A", "I", "(b)", ["A", "C"])),
        (["Ottawa", "Bytown"], "reads a list in 1 case, such as a"),
        *((word, "") for word in ("4", "京", "US")),
    ],
)
def test_contains_draws_a_note_on_a_letter_or_a_list(study, expected, note):
    study.write("cases.json", json.dumps([{"id": "a", "country": "X", "expected": expected}]))
    said = study.configure('cases = "cases.json"')("plan").err
    assert note in said if note else not said


@pytest.mark.slow
@pytest.mark.parametrize(
    "inside",
    [
        "\xa0country\xa0",
        "\n  country\n",
        " country\r\n",
        "\u202fcountry ",
        "\u200b country",
        "\u3000country",
    ],
)
def test_any_white_space_may_stand_in_a_placeholder(study, inside):
    study.write("prompt.md", ("<{{" + inside + "}}>").encode())
    assert study("plan", "--prompt", "canada").out == "<Canada>"


@pytest.mark.slow
def test_a_wrapped_placeholder_is_filled_and_later_lines_keep_their_numbers(study):
    assert Template("{{ expected\nanswer }}").fill({"expected_answer": "x"}) == "x"
    study.write("prompt.md", "{{\ncountry\n}}\n{{\ncontry }}")
    assert "prompt.md, line 4: {{ contry }}" in study("plan", expect=2).err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "warned"),
    [
        *(
            (tag, True)
            for tag in ("{% if x %}", "{%- for a in b\n-%}", "{{#each a}}", '{{ a["b"] }}')
        ),
        *((text, False) for text in ("{{\n  color: red\n}}", '{{"a": 1}}', "{50%} or {%}")),
    ],
)
def test_another_template_language_is_sent_as_text_with_a_warning(study, text, warned):
    study.write("prompt.md", "{{ country }}\n" + text)
    assert study("plan", "--prompt", "canada").out == f"Canada\n{text}"
    assert ("prompt.md, line 2: " in study("plan").err) is warned


CHAT = [{"role": "user", "content": "Hello"}]


@pytest.mark.slow
@pytest.mark.parametrize(
    "cell", [CHAT, str(CHAT), {"messages": CHAT}, [{"from": "human", "value": "Hello"}]]
)
def test_chat_messages_in_a_cell_are_sent_as_text_with_a_warning(study, cell):
    study.write("cases.json", json.dumps([{"id": "a", "country": cell, "expected": "Ottawa"}]))
    assert (
        "country holds a list of chat messages"
        in study.configure('cases = "cases.json"')("plan").err
    )
    assert "Hello" in study("plan", "--prompt", "a").out


@pytest.mark.slow
def test_names_with_a_dot_are_frozen_only_where_they_are_named(study):
    for name in ("a.txt", ".env", ".git/config", ".claude/skills/x/SKILL.md", ".claude/.key"):
        study.write(f"repo/{name}", "x")
    note = study.configure('files = ["repo"]')("plan").err
    assert "'repo/.claude', 'repo/.env', 'repo/.git'. To freeze one, add it to `files`" in note
    note = study.configure('files = ["repo", "repo/.claude"]')("freeze").err
    assert "secrets: 'repo/.claude/.key', 'repo/.env', 'repo/.git'." in note
    listed = json.loads((study / "frozen/manifest.json").read_bytes())["files"]
    assert [entry["path"] for entry in listed if "repo" in entry["path"]] == [
        "inputs/repo/.claude/skills/x/SKILL.md",
        "inputs/repo/a.txt",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "tables",
    [
        '[variables]\nTone = "dry"',
        '[arms.a]\nvariables = { tone = "dry" }',
        '[phases.main]\nvariables = { tone = "dry" }',
    ],
)
def test_a_variable_does_not_hinder_the_choice_of_a_sheet(study, tables):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    sheet.append(["country", "expected"])
    sheet.append(["Peru", "Lima"])
    book.save(study / "cases.xlsx")
    study.write("prompt.md", "{{ tone }} {{ country }}").configure('cases = "cases.xlsx"', tables)
    assert "sheet 'Data': the only sheet" in study("plan").err


@pytest.mark.slow
def test_packed_cases_are_frozen_and_run(study):
    study.write("cases.csv.gz", gzip.compress((study / "cases.csv").read_bytes()))
    study.configure('cases = "cases.csv.gz"').stage().run()
    assert study.read("receipt")["checks"]["correct"]["passed"]


@pytest.mark.parametrize("key", ["repeats", "answer_mode"])
def test_a_long_wrong_value_is_shortened(study, key):
    error = study.configure(f'{key} = "{"x" * 5000}"')("plan", expect=2).err
    assert f"{key}: " in error
    assert len(error) < 300


@pytest.mark.slow
def test_an_arm_can_do_without_the_system_prompt(study):
    study.configure(tables='[arms.with]\n[arms.without]\nsystem = ""')
    assert study("plan", "--system", "canada+with").out
    assert not study("plan", "--system", "canada+without").out


def test_what_study_code_prints_stays_off_standard_output(study):
    study.edit("study.py", "import harness", "import harness\nprint('debugging')")
    ran = study("freeze")
    assert (len(ran.out.strip()), "debugging" in ran.err) == (64, True)


def test_a_package_that_would_not_be_frozen_is_refused(study):
    study.write("lib/k.py", "K = 1").write("study.py", "from lib.k import K")
    assert "lib.k would not be frozen" in study("freeze", expect=2).err


@pytest.mark.slow
def test_generated_cases_and_modules_come_from_the_frozen_copy(study, monkeypatch):
    study.write("names.txt", "Peru Chile").configure('files = ["names.txt"]')
    study.write(
        "reading.py", "import pathlib\nTEXT = pathlib.Path(__file__).with_name('names.txt')"
    )
    study.write(
        "study.py",
        """
        import harness, reading

        @harness.cases
        def more():
            for name in reading.TEXT.read_text().split():
                yield {"id": name, "country": name, "expected": 7}

        @harness.check
        def listed(answer):
            return answer.case["id"] in reading.TEXT.read_text()

        @harness.scripted_model
        def model(seen):
            return reading.TEXT.read_text() + " 7"
        """,
    ).stage()
    for name in ("study.py", "reading.py", "names.txt"):
        (study / name).unlink()
    monkeypatch.chdir(study.root)
    harness(*study.run_arguments(case="Peru"), env=study.env)
    assert study.read("answer", trial="Peru") == {"text": "Peru Chile 7"}
    assert study.read("receipt", trial="Peru")["checks"]["correct"]["passed"]
    study()


def test_init_never_writes_over_a_folder(study):
    assert "not an empty folder" in harness("init", study.root, env={}, expect=2).err
    ran = harness("init", study / "new", "--example", "basik", env={}, expect=2)
    assert "did you mean 'basic'?" in ran.err
