"""Opening a page in headless Chromium."""

import contextlib
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

from releases import missing


@contextlib.contextmanager
def chromium():
    """A browser. Starting one takes a second, so share it through a fixture."""
    path = shutil.which("chromium") or missing("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


class Tab:
    """A new one costs more than most tests, so those that store nothing in it may share one."""

    def __init__(self, context):
        self._page, self._address, self._faults = context.new_page(), "", []
        page, faults = self._page, self._faults
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda to: to.url.startswith(self._address) or faults.append(to.url))

    @contextlib.contextmanager
    def visit(self, file, width=1200, height=900):
        """The file as a page. A script error, an alert or a request for anything else fails."""
        self._address = Path(file).resolve().as_uri()
        self._faults.clear()
        self._page.set_viewport_size({"width": width, "height": height})
        self._page.emulate_media(media="null")
        self._page.goto(self._address)
        yield self._page
        assert not self._faults, self._faults


@contextlib.contextmanager
def opened(browser, file, width=1200, height=900, **settings):
    """In a tab of its own."""
    with (
        browser.new_context(offline=True, **settings) as context,
        Tab(context).visit(file, width, height) as page,
    ):
        yield page
