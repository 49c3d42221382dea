import os
import shutil

import pytest
from playwright.sync_api import Error, sync_playwright
from serving import serving


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        try:
            chromium = playwright.chromium.launch(executable_path=found)
        except Error:
            if found or os.environ.get("CI"):
                raise
            pytest.skip("needs Chromium: install it, or run `playwright install chromium`")
        yield chromium
        chromium.close()


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def open_page(browser, server):
    """Opens browser tabs, and fails the test on a script error, a dialog, or a request to any other place."""
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    faults = []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    context.on("request", lambda request: server.url in request.url or faults.append(request.url))

    def open_one(fragment=""):
        page = context.new_page()
        with page.expect_response("**/run/predict*"):  # The page asks what its fragment restores.
            page.goto(f"{server.url}/{fragment}")
        page.wait_for_selector("#compare [data-state]")
        return page

    yield open_one
    context.close()
    assert not faults


@pytest.fixture
def page(open_page):
    return open_page()
