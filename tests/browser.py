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


@contextlib.contextmanager
def opened(browser, file, width=1200, height=900, **settings):
    """The file as a page. A script error, an alert or a request for anything else fails."""
    address, faults = Path(file).resolve().as_uri(), []
    viewport = {"width": width, "height": height}
    with browser.new_context(viewport=viewport, offline=True, **settings) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith(address) or faults.append(sent.url))
        page.goto(address)
        yield page
    assert not faults, faults
