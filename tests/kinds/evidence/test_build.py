import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.canonical import compact, sha256
from harness.errors import InputError
from harness.kinds.evidence import Evidence
from harness.kinds.evidence.builder.build import build_package
from harness.kinds.evidence.builder.corpus import is_corpus_file, read_corpus
from harness.kinds.evidence.packages import admit

FILLER = "".join(f"# {n} Filler\n\nUnrelated words.\n\n" for n in range(20, 26))


def build(files, question, control=False, **budget):
    table = Evidence(corpus="c", **budget)
    data = {f"c/{name}": x.encode() if isinstance(x, str) else x for name, x in files.items()}
    return build_package(read_corpus(data, table), question, table, control=control)


def package(*args, **budget):
    return json.loads(build(*args, **budget))


def ids(built):
    return [item["record"]["id"] for item in built["selected"]]


def declared(entries):
    return {entry["code"]: entry["ids"] for entry in entries}


def rows(*records):
    return {"r.jsonl": "\n".join(map(json.dumps, records))}


def row(name, text, **links):
    relationships = [{"predicate": p, "target": target} for p, target in links.items()]
    return {"id": name, "text": text, "relationships": relationships}


@pytest.mark.parametrize(
    ("rule", "distant", "link"),
    [
        ("", "Notwithstanding section 3, cats may stay.", "9.1 excepts 3.1"),
        ("", "Sections 2 to 4 do not apply to cats.", "9.1 excepts 3.1"),
        ("", "Despite 3.1, cats may stay.", "9.1 excepts 3.1"),
        ("", "From 2031, paragraph 3.1(a) is amended.", "9.1 amends 3.1"),
        ("", "This overrides [the ban](a.md#31-ban).", "9.1 excepts 3.1"),
        ("", 'Despite "Ban", cats may stay.', "9.1 excepts 3.1"),
        (", except as in 9.1", "Cats may stay.", "9.1 excepts 3.1"),
        (", as amended by\nsection 9.1", "Cats may stay.", "9.1 amends 3.1"),
        (" (see § 9.1)", "Cats may stay.", "3.1 refers_to 9.1"),
    ],
)
def test_a_distant_section_is_reached_from_either_end(rule, distant, link):
    files = {
        "a.md": f"# 3 Rules\n\n## 3.1 Ban\n\nAnimals are forbidden{rule}.\n\n{FILLER}",
        "b.md": f"## 9.1 Other\n\n{distant}\n",
    }
    built = package(files, "Are animals forbidden?", max_records=2)
    assert ids(built) == ["a.md#3.1", "b.md#9.1"]
    (found,) = built["relationships"]
    assert f"{found['source'][5:]} {found['predicate']} {found['target'][5:]}" == link


def test_headings_bring_their_parent_continuation_and_exceptions():
    text = (
        "# Pets\n\nFor tenants only.\n\n## Dogs\n\nA licence is required.\n\n"
        "## Second page (continued)\n\nIt lasts a year.\n\n## Exceptions\n\nNot for guides.\n"
    )
    built = package({"a.md": text + FILLER}, "Is a licence required?")
    names = {"dogs", "pets", "second-page-continued", "exceptions"}
    assert set(ids(built)) == {f"a.md#{name}" for name in names}
    assert built["evidence_status"] == "sufficient"


def test_a_long_section_is_continued_and_loses_nothing():
    text = "# Long\n\n" + "\n\n".join(f"Paragraph about topic. {'x ' * 400}" for _ in range(20))
    built = package({"a.md": text + "\n\nZebras end it."}, "zebras")
    parts = sorted((item["record"]["id"], item["record"]["text"]) for item in built["selected"])
    assert len(parts) == 3
    assert "\n\n".join(part for _, part in parts) == text + "\n\nZebras end it."


def test_code_front_matter_and_list_items_are_not_headings():
    files = {
        "c/a.md": b"---\ntitle: x\n---\n# One\n\n```\n# comment\n```\n\nTwo\n---\nText.",
        "c/b.txt": b"1. Scope\n\nThese:\n\n  1. a cat;\n\n  2. a dog.\n\n2. Fees\n\nNone.",
    }
    names = ["a.md#one", "a.md#start", "a.md#two", "b.txt#1", "b.txt#2"]
    records = read_corpus(files, Evidence(corpus="c")).records
    assert list(records) == names
    assert records["b.txt#1"].text.endswith("a dog.")


CHAIN = rows(row("a", "otters"), row("b", "x", excepts="a"), row("c", "y" * 3000, amends="b"))


@pytest.mark.parametrize(
    ("budget", "code"),
    [({"max_records": 2}, "node_budget"), ({"max_steps": 1}, "depth_budget"),
     ({"max_bytes": 3000}, "byte_budget")],
)  # fmt: skip
def test_an_omitted_amendment_is_declared(budget, code):
    assert package(CHAIN, "otters")["evidence_status"] == "sufficient"
    built = package(CHAIN, "otters", **budget)
    assert (ids(built), built["evidence_status"]) == (["a", "b"], "insufficient")
    assert built["budget"]["truncated"]
    assert declared(built["budget"]["omissions"]) == {code: ["c"]}
    assert declared(built["missing_evidence"]) == {"missing_required_evidence": ["c"]}


def test_a_conflict_survives_a_budget_that_drops_one_side():
    files = rows(row("a", "otters swim"), row("b", "they sink", conflicts_with="a"))
    for most in (1, 2):
        assert package(files, "otters", max_records=most)["evidence_status"] == "conflicting"


@pytest.mark.parametrize(
    ("text", "question", "code", "what"),
    [
        ("Otters: see section 7.", "otters", "unresolved_references", "a.md#1: section 7"),
        ("Otters swim.", "Do otters yodel?", "unresolved_terms", "yodel"),
        ("River Otter (RO). RO means Rescue Order.", "What is an RO?", "ambiguous_concepts", "RO"),
    ],
)  # fmt: skip
def test_what_is_missing_makes_the_package_insufficient(text, question, code, what):
    built = package({"a.md": f"# 1 A\n\n{text}"}, question)
    assert built["evidence_status"] == "insufficient"
    assert declared(built["missing_evidence"]) == {code: [what]}


def test_a_question_may_name_a_section_or_settle_an_abbreviation():
    files = {"a.md": "# 1 A\n\nRiver Otter (RO).\n\n# 2 B\n\nRescue Order (RO)."}
    assert ids(package(files, "What does section 2 say?")) == ["a.md#2"]
    assert package(files, "What is a rescue order (RO)?")["ambiguities"] == []


def test_a_case_needs_evidence_and_a_control_none():
    assert package(CHAIN, "What is a zarf?", control=True)["selected"] == []
    with pytest.raises(InputError, match="take out 'otters'"):
        build(CHAIN, "otters zarf", control=True)
    with pytest.raises(InputError, match="finds no evidence"):
        build(CHAIN, "zarf")
    with pytest.raises(InputError, match=r"evidence\.max_bytes"):
        build(CHAIN, "otters", max_bytes=900)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_files_give_the_same_text(encoding):
    text = "# Café\n\nOtters pay £5.\nDaily."
    built = package({"a.md": text.replace("\n", "\r\n").encode(encoding)}, "otters")
    assert built["selected"][0]["record"]["text"] == text


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.md": b"ok\ncaf\xe9"}, "c/a.md, line 2: this is not UTF-8"),
        ({"a.pdf": b"%PDF"}, "c/a.pdf: this kind of file"),
        ({"a.md": " \n"}, "no evidence to read"),
        ({"r.jsonl": '\n{"id": '}, "r.jsonl: line 2: not valid JSON"),
        (rows(row("a", "x"), row("a", "y")), "line 2: the id 'a' is used twice"),
        (rows({"id": "a"}), "line 1: 'text' is missing"),
        (rows({"id": "a", "text": "x", "relationship": []}), "did you mean 'relationships'"),
        (rows(row("a", "x", conflicts="a")), "as 'conflicts_with'"),
    ],
)
def test_a_bad_source_is_named(files, message):
    with pytest.raises(InputError, match=message):
        build(files, "x")


def test_a_no_break_space_does_not_hide_a_heading():
    assert ids(package({"a.md": "# 1 A\n\nCats.\n\n#\u00a02\u00a0B\n\nOtters."}, "otters")) == [
        "a.md#2"
    ]


def test_hidden_files_and_pictures_are_not_sources():
    assert not any(map(is_corpus_file, ["c/.DS_Store", "c/.git/HEAD", "c/a.png", "c/a.md~"]))


PROSE = st.lists(st.sampled_from(["otter", "fee", "é\u2028", "river " * 40, "§ 2"]), min_size=1)
LINKS = st.dictionaries(
    st.sampled_from(["excepts", "part_of", "refers_to", "conflicts_with", "cites"]),
    st.integers(0, 9).map(str),
    max_size=3,
)
CORPORA = st.lists(st.tuples(PROSE.map(" ".join), LINKS), min_size=1, max_size=10)
QUICK = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def files_of(records):
    found = {"r.jsonl": [json.dumps(row("first", "otter"))]}
    for n, (text, links) in enumerate(records):
        found["r.jsonl"].append(json.dumps(row(str(n), text, **links)))
        found[f"{n}.md"] = [f"# {n} Title\n\n{text}"]
    return found


@pytest.mark.slow
@QUICK
@given(CORPORA, st.integers(1500, 9000), st.integers(1, 8), st.integers(0, 4), st.integers(0, 3))
def test_no_package_exceeds_its_budget(records, size, most, links, steps):
    budget = {
        "max_bytes": size,
        "max_records": most,
        "max_relationships": links,
        "max_steps": steps,
    }
    files = {name: "\n".join(lines) for name, lines in files_of(records).items()}
    try:
        data = build(files, "otter fee", **budget)
    except InputError as error:
        assert size < 3000 and "within the budget" in str(error)
        return
    built = admit(data, "built", Evidence(**budget))
    assert compact(built) == data
    assert built["budget"].pop("used_bytes") == len(data) <= size
    assert built.pop("context_id") == f"urn:sha256:{sha256(compact(built))}"
    assert 0 < len(built["selected"]) <= most and len(built["relationships"]) <= links
    for item in built["selected"]:
        assert len(item["paths"][0]) <= steps + 1 and set(item["paths"][0]) <= set(ids(built))


@pytest.mark.slow
@QUICK
@given(CORPORA, st.randoms())
def test_the_order_of_files_and_lines_changes_nothing(records, chance):
    files = list(files_of(records).items())
    before = build({name: "\n".join(lines) for name, lines in files}, "otter fee", max_records=4)
    chance.shuffle(files)
    shuffled = {name: "\n".join(chance.sample(lines, len(lines))) for name, lines in files}
    assert build(shuffled, "otter fee", max_records=4) == before
