"""Test reports. The files in reports/ were written by the runners, for made-up tests.

Their paths are shortened. Maven's and Gradle's are written here by hand, in those tools' forms.
"""

from pathlib import Path

import pytest

from harness.kinds.agent.reports import fits, parse, read_reports

RECORDED = Path(__file__).resolve().parent / "reports"


def endings(report):
    return [f"{each.title}: {each.ending}" for each in report.results]


@pytest.mark.parametrize(
    ("file", "passed", "skipped", "failed"),
    [
        ("pytest.xml", 3, 2, ["tests.test_b", "test_fails"]),
        ("vitest.xml", 2, 2, ["parse > fails", "test/b.test.js"]),
        ("jest.xml", 3, 1, ["parse fails"]),
        ("node20.xml", 2, 2, ["fails", "/project/test/b.test.js"]),
        ("node24.xml", 2, 2, ["fails", "test/b.test.js"]),
        ("go.json", 3, 1, ["TestFails", "TestPanics", "(the package)"]),
        ("cargo.txt", 4, 1, ["fails"]),
    ],
)
def test_each_runners_own_report(file, passed, skipped, failed):
    report = read_reports(RECORDED, file)
    found = [each.ending for each in report.results]
    assert (report.fault, found.count("passed"), found.count("skipped")) == (None, passed, skipped)
    failures = [each for each in report.results if each.ending == "failed"]
    assert [each.title for each in failures] == failed
    assert any("wanted three" in each.message for each in failures)
    assert report.unnamed_todos == (1 if file == "jest.xml" else 0)


def test_go_keeps_why_a_package_did_not_build():
    assert "undefined: Missing" in read_reports(RECORDED, "go.json").results[-1].message


def test_a_go_test_that_never_ended_has_failed():
    cut = b'{"Action":"run","Package":"p","Test":"TestA"}\nsignal: killed\n{"Action":"outp'
    assert endings(parse(cut))[0] == "TestA: failed"


def test_cargo_names_its_compilers_error():
    said = (
        b"   Compiling shop v0.1.0\nerror[E0425]: cannot find function `two`\n --> a.rs:1\n\nmore"
    )
    assert parse(said).fault == "error[E0425]: cannot find function `two`\n --> a.rs:1"


def test_a_cargo_test_that_ends_its_program_has_failed():
    said = b"running 3 tests\ntest a ... ok\ntest b ... "
    assert endings(parse(said)) == ["a: passed", "b: failed"]


@pytest.mark.parametrize(
    ("case", "ending"),
    [
        ('<testcase name="t" status="notrun"/>', "skipped"),
        ('<testcase name="t" status="run" result="skipped"/>', "skipped"),
        ('<testcase name="t" status="fail"/>', "failed"),
        ('<testcase name="t"><todo/></testcase>', "skipped"),
        ('<testcase name="t"><skipped/><error/></testcase>', "failed"),
        ('<testcase name="t"><flakyFailure message="once"/></testcase>', "passed"),
        ('<testcase name="t"><failure/><rerunFailure/></testcase>', "failed"),
        (
            '<testcase name="t"><system-out>\x1b[31m\x00 &#27;&#x8;</system-out></testcase>',
            "passed",
        ),
    ],
)
def test_how_a_test_ended(case, ending):
    assert endings(parse(f"<testsuite>{case}</testsuite>".encode())) == [f"t: {ending}"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "iso-8859-1"])
def test_a_report_is_read_in_its_own_encoding(encoding):
    xml = f'<?xml version="1.0" encoding="{encoding}"?><testsuite><testcase name="é"/></testsuite>'
    assert endings(parse(xml.encode(encoding))) == ["é: passed"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'<a><testcase name="t"/>', "it is not sound XML: no element found: line 1"),
        (b'<!DOCTYPE a [<!ENTITY b "c">]><testsuite/>', "it declares entities"),
        (b"", "it is empty"),
        (b"ok 1 - adds", "it is not JUnit XML"),
    ],
)
def test_a_report_that_cannot_be_read_has_its_cause(data, cause):
    assert parse(data).fault.startswith(cause)


def test_one_report_for_each_class_in_each_module(tmp_path):
    folder = tmp_path.resolve()
    for module, title in (("", "adds"), ("core/", "rounds()")):
        (reports := folder / f"{module}build/test-results/test").mkdir(parents=True)
        (reports / "TEST-shop.CartTest.xml").write_text(
            '<?xml version="1.0" encoding="UTF-8"?>\n<testsuite name="shop.CartTest" tests="1">'
            f'<properties/><testcase name="{title}" classname="shop.CartTest" time="0.01"/>'
            "<system-out><![CDATA[]]></system-out></testsuite>"
        )
    (reports / "linked.xml").symlink_to(RECORDED / "pytest.xml")
    (reports / "folder").symlink_to(RECORDED)
    report = read_reports(folder, "**/build/test-results/**/*.xml")
    assert endings(report) == ["adds: passed", "rounds(): passed"]
    assert not read_reports(folder, "core/build/test-results/test/folder/*.xml").results
    assert read_reports(folder, "out/*.xml").fault == "the command wrote no out/*.xml"


def test_a_star_stays_within_its_folder():
    assert fits("out/a.xml", "out/*.xml") and not fits("src/pom.xml", "*.xml")
