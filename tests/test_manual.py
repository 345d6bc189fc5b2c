"""The manual's links lead somewhere, and the commands that it shows exist."""

import ast
import re

import typer.main

from harness.cli.app import app

from releases import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CONTENTS = ROOT / "docs/README.md"


def prose(page):
    return re.sub(r"(?s)```.*?```|`[^`\n]*`(?!\])", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?s)```.*?```", "", page.read_text()))
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_every_link_leads_to_a_page_or_a_heading_and_the_contents_list_every_page():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []
    listed = re.findall(r"\]\(([\w-]+\.md)\)", prose(CONTENTS))
    assert {page.name for page in PAGES} - {*listed} == {"README.md"}


def test_every_message_that_troubleshooting_quotes_is_one_that_the_code_can_give():
    texts = [
        node.value
        for file in (ROOT / "harness").rglob("*.py")
        if "examples" not in file.parts
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    cells = re.findall(r"(?m)^\| (`.*?) \|", (ROOT / "docs/troubleshooting.md").read_text())
    quoted = [message for cell in cells for message in re.findall("`([^`]+)`", cell)]
    assert len(quoted) > 20
    assert [each for each in quoted if not any(each in text for text in texts)] == []


def test_every_command_and_flag_that_is_shown_exists():
    root, unknown, shown = typer.main.get_command(app), [], 0
    for page in PAGES:
        for line in re.findall(r"(?m)(?:^|`|\$ |\$\(|&& )harness ([^`#)|>\n]+)", code_in(page)):
            command, words, shown = root, line.split(), shown + 1
            while words and hasattr(command, "commands") and re.fullmatch("[a-z][a-z-]*", words[0]):
                command = command.commands.get(words.pop(0))
            flags = {flag for each in command.params for flag in each.opts} if command else set()
            if not command or {w for w in words if w.startswith("--")} - flags - {"--help"}:
                unknown.append(f"{page.name}: harness {line}")
    assert shown > 100 and unknown == []


def code_in(page):
    return "\n".join(re.findall(r"(?s)```(?:sh|console)\n.*?```|`harness [^`]*`", page.read_text()))
