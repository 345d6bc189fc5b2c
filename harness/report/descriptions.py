"""What each check and review question asks, in the study's own words where it has some."""

import re

from harness.report.report import Report
from harness.study.checks.check import Check
from harness.study.checks.form import SCHEMA_CHECK
from harness.study.design import Design
from harness.study.rubric import CRITERIA_MET, FACTS_KEPT, REVIEW_PASS, SHARE_MET, Rubric
from harness.study.work_checks import grader_of_work

# A pattern, and no parser: the page must come out the same under every version of Python.
_DOCSTRING = re.compile(
    r"^@(?:harness\.)?check\n+def (\w+)\((?:(?!:\n).){0,500}:\n[ \t]+"
    r'r?"""(.{1,600}?)(?:"""|\n[ \t]*\n)',
    re.MULTILINE | re.DOTALL,
)


def descriptions(report: Report) -> dict[str, str]:
    """By the name of the check or question, as the latest design has it. No study code runs."""
    kinds = {name: text for each in report.sections for name, text in each.descriptions.items()}
    found = dict(kinds)
    for design in report.analysis.frozen.designs:
        found |= _of_design(design, kinds)
    return found


def _of_design(design: Design, kinds: dict[str, str]) -> dict[str, str]:
    found = {SCHEMA_CHECK: "The answer is JSON that fits the schema."}
    for check in design.config.checks:
        if check.is_built_in:
            found[check.name] = _built_in(check)
        elif kind := grader_of_work(design, check):
            found[check.name] = kind.describe(check)
        else:
            found[check.name] = kinds.get(check.kind, "")
    if design.code_checks:
        for _, source in sorted(design.code.modules.items()):
            text = source.decode(errors="replace").replace("\r\n", "\n")
            found |= {name: " ".join(doc.split()) for name, doc in _DOCSTRING.findall(text)}
    return found | (_questions(design.config.review) if design.config.review else {})


def _built_in(check: Check) -> str:
    """It never gives an expected value, since a published page has this too."""
    wanted = f"the case's \u201c{check.column}\u201d" if check.column else "the study's set value"
    text = check.entry.says.format(wanted)
    if check.field or check.answer_pattern:
        part = f"field \u201c{check.field}\u201d" if check.field else "marked part"
        return text.replace("answer", f"answer's {part}", 1)
    return text


def _questions(rubric: Rubric) -> dict[str, str]:
    needs = [f"yes to {name}" for name in rubric.pass_if]
    needs += [f"no to {name}" for name in rubric.fail_if]
    found = {item.name: item.question for item in rubric.items}
    found |= {name: item.question for name, item in rubric.scales.items()}
    if rubric.criteria:
        found[CRITERIA_MET] = "The answer meets every criterion of its case."
        found[SHARE_MET] = "The share of its case's criteria that the answer meets."
    return found | {
        FACTS_KEPT: "Every fact of the case is kept.",
        REVIEW_PASS: f"A pass needs {', '.join(needs)}.",
    }
