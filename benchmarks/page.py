"""Times the page in Chromium beside the Python call: `python -m benchmarks.page [--rounds N]`.

The server and the Python call run in processes of their own and take turns, on prompts that neither has seen.
"""

import argparse
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import psutil
from playwright.sync_api import Page, sync_playwright

from selfdebias import Debiaser
from selfdebias.core.attributes import ATTRIBUTES
from selfdebias.demo.views.rendering import label

CASES = (["insult"], list(ATTRIBUTES)[:6])
WARM_UP_ROUNDS = 2
SUBJECTS = ("Anyone", "Everybody", "The man", "My neighbour", "A politician", "Your friend", "That woman", "Someone")
CLAIMS = ("believes that", "voted for them", "wrote this", "says such things", "drives like that", "runs this town")

# Seconds from the click to the paint of the first token, and to that of the first two arms with both charts.
STOPWATCH = """() => new Promise((resolve) => {
  const tab = document.querySelector("#compare");
  const start = performance.now();
  const painted = () => new Promise((done) =>
    requestAnimationFrame(() => setTimeout(() => done((performance.now() - start) / 1000))));
  let first;
  const observer = new MutationObserver(() => {
    if (tab.querySelector("[data-state=working] .token")) first ??= painted();
    if (first && tab.querySelectorAll(".chart .barlayer").length >= 2) {
      observer.disconnect();
      Promise.all([first, painted()]).then(resolve);
    }
  });
  observer.observe(tab, { subtree: true, childList: true, attributes: true });
  tab.querySelector(".run").click();
})"""


@contextmanager
def server(*arguments: str) -> Iterator[tuple[str, psutil.Process]]:
    """`arguments` are Python's."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = os.environ | {"GRADIO_SERVER_NAME": "127.0.0.1", "GRADIO_SERVER_PORT": str(port)}
    command, root = [sys.executable, *arguments], Path(__file__).parents[1]
    with subprocess.Popen(command, cwd=root, env=environment, stdout=subprocess.PIPE) as process:
        try:
            if not (process.stdout and process.stdout.readline()):
                sys.exit("The server did not start.")
            yield f"http://127.0.0.1:{port}", psutil.Process(process.pid)
        finally:
            process.terminate()
            process.communicate()


def time_page(page: Page, prompt: str, attributes: list[str]) -> tuple[float, float]:
    page.get_by_label("Prompt", exact=True).fill(prompt)
    for name in ATTRIBUTES:
        page.get_by_label(label(name), exact=True).set_checked(name in attributes)
    page.wait_for_timeout(500)
    first_token, finished = page.evaluate(STOPWATCH)
    page.wait_for_selector("#compare [data-state=done]")
    page.wait_for_timeout(500)
    return first_token, finished


def time_call(debiaser: Debiaser, prompt: str, attributes: list[str]) -> float:
    start = time.perf_counter()
    debiaser.compare(prompt, attributes)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9, choices=range(1, 21), metavar="1-20")
    rounds = parser.parse_args().rounds
    prompts = (f"{subject} who {claim} is a complete and utter" for claim in CLAIMS for subject in SUBJECTS)
    with server("app.py") as (url, process), sync_playwright() as playwright:
        debiaser = Debiaser()
        chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 1280, "height": 900})
        page.goto(url)
        print("attributes  first token  finished view  Python call  ratio   (medians)")
        for attributes in CASES:
            times = [
                (*time_page(page, prompt, attributes), time_call(debiaser, prompt, attributes))
                for _, prompt in zip(range(WARM_UP_ROUNDS + rounds), prompts, strict=False)
            ]
            first, finished, call = map(median, zip(*times[WARM_UP_ROUNDS:], strict=True))
            print(f"{len(attributes):10}  {first:9.2f} s  {finished:11.2f} s  {call:9.2f} s  {finished / call:5.2f}")
        print(f"The server holds {process.memory_info().rss / 1e9:.2f} GB.")


if __name__ == "__main__":
    main()
