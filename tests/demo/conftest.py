import os
import shutil
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
from mock_services import MockServices, mock_services
from playwright.sync_api import Error, sync_playwright

APP = Path(__file__).parents[2] / "app.py"


@dataclass(frozen=True)
class Server:
    url: str
    process: psutil.Process
    folder: Path
    """Holds its log, its caches, its visitors' folders and Gradio's files."""
    services: MockServices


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
    folder = tmp_path_factory.mktemp("server")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.endswith("_API_KEY") and not name.startswith(("GRADIO_", "SPACE_"))
    }
    own = {"GRADIO_SERVER_PORT": str(port), "TMPDIR": str(folder), "SELFDEBIAS_CACHE": str(folder)}
    with (
        mock_services() as services,
        (folder / "log").open("w") as log,
        subprocess.Popen(
            [sys.executable, APP], env=inherited | services.environment | own, stdout=subprocess.PIPE, stderr=log
        ) as process,
    ):
        try:
            assert process.stdout.readline(), (folder / "log").read_text()
            yield Server(f"http://127.0.0.1:{port}", psutil.Process(process.pid), folder, services)
        finally:
            process.kill()


@pytest.fixture
def open_page(browser, server):
    """Opens browser tabs, and fails the test on a script error, a dialog, or a request to any other place."""
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    faults = []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    context.on("request", lambda request: request.url.startswith(server.url) or faults.append(request.url))

    def open_one():
        page = context.new_page()
        page.goto(server.url)
        page.wait_for_selector("#compare [data-state=idle]")
        return page

    yield open_one
    context.close()
    assert not faults


@pytest.fixture
def page(open_page):
    return open_page()
