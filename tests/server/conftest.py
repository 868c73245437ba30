"""Chromium, for the browser tests."""

import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    """Module scope, because `asyncio.run` fails while Playwright's event loop is running."""
    if CHROMIUM is None:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def open_page(browser):
    """Open a URL. Teardown fails after a script error, a CSP violation or a request to another origin."""
    errors = []
    with ExitStack() as stack:

        def open_url(url, path="", width=1280, color_scheme="light"):
            viewport = {"width": width, "height": 800}
            page = stack.enter_context(browser.new_page(viewport=viewport, color_scheme=color_scheme))
            page.on("pageerror", lambda error: errors.append(error))
            page.on("console", lambda entry: "Content Security" in entry.text and errors.append(entry.text))
            page.on("request", lambda request: request.url.startswith(url) or errors.append(request.url))
            page.goto(url + path)
            return page

        yield open_url
    assert not errors
