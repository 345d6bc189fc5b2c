"""An ablation on the page, and on one that is published."""

import pytest
from report.reading import cut_off, shown

from ablated import PARTS, ablated_study
from browser import chromium, opened

pytestmark = pytest.mark.browser

HEADING = "<img src=x onerror=alert(1)> " + "Long" * 15


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = ablated_study(tmp_path_factory.mktemp("page") / "study")
    study.edit("system.md", "## History", f"## {HEADING}").stage().sweep()
    study("--report")
    return study


@pytest.mark.parametrize("width", [1200, 390], ids=["desktop", "phone"])
def test_the_file_is_shown_whole_with_each_parts_effects_and_trials(finished, browser, width):
    with opened(browser, finished / "ledger/report.html", width) as page:
        texts = page.locator("#parts pre").all_inner_texts()
        assert "\n".join(texts).split() == (finished / "system.md").read_text().split()
        assert "A part that no measure covers may still matter" in page.inner_text("#parts")
        working = page.locator(".part", has_text="2. Working")
        said = " ".join(working.inner_text().split())
        assert f"{len(PARTS['Working'])} bytes" in said and "right raises +100.0 points" in said
        assert cut_off(page, "#parts :is(pre, td, th, .about)") == []
        working.get_by_role("link", name="its trials").click()
        assert shown(page) == 16


def test_a_published_page_only_numbers_the_parts_unless_the_file_is_named(finished, tmp_path):
    for suffix in ("html", "md"):
        hidden, named = tmp_path / f"a.{suffix}", tmp_path / f"b.{suffix}"
        assert "--excerpt system.md" in finished("publish", hidden).err
        finished("publish", named, "--excerpt", "system.md")
        assert "Part 2" in hidden.read_text() and "Working" in named.read_text()
        assert not any(text in hidden.read_text() for text in ("Working", "carry the one", "Long"))
