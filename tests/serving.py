"""The page in a process of its own, with mock scoring services."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
from mock_services import MockServices, mock_services

APP = Path(__file__).parents[1] / "app.py"


@dataclass(frozen=True)
class Server:
    url: str
    process: psutil.Process
    folder: Path
    """Holds its log, its caches, its visitors' folders and Gradio's files."""
    services: MockServices


@contextmanager
def serving(folder, *arguments, app=APP, **environment):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.endswith("_API_KEY") and not name.startswith(("GRADIO_", "SPACE_", "SPACES_"))
    }
    own = {"GRADIO_SERVER_PORT": str(port), "TMPDIR": str(folder), "SELFDEBIAS_CACHE": str(folder), **environment}
    command = [sys.executable, app, *arguments]
    with (
        mock_services() as services,
        (folder / "log").open("w") as log,
        subprocess.Popen(
            command, env=inherited | services.environment | own, stdout=subprocess.PIPE, stderr=log
        ) as process,
    ):
        try:
            assert process.stdout.readline(), (folder / "log").read_text()
            yield Server(f"http://127.0.0.1:{port}", psutil.Process(process.pid), folder, services)
        finally:
            for running in (*psutil.Process(process.pid).children(), process):
                running.kill()


def outcome(backend, work, *arguments):
    """Of `work(backend, task, *arguments)`, run as the page would."""
    return backend.turns.start(lambda task: work(backend, task, *arguments)).outcome.result(120)


def eventually(holds):
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.1)
