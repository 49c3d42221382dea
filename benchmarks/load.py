"""Twenty visitors on a public page: `python -m benchmarks.load [--seconds N] [--comparisons N]`.

The visitors speak the page's own protocol, since twenty browsers would take the cores from the server. A first server
has its batches switched off, which gives each comparison's answer alone and the rate of serving in turn.
"""

import argparse
import html
import json
import random
import re
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import cycle
from secrets import token_hex
from typing import Any

import psutil
import requests

from selfdebias.core.attributes import ATTRIBUTES
from selfdebias.evaluation.runs.prompts import read_prompts

from .page import server

VISITORS, LEAVING_SHARE = 20, 0.1
IN_TURN = (
    "from selfdebias.cli import main; from selfdebias.demo.runtime import scoring, writing;"
    "writing.BATCH_REQUESTS = 1; scoring.BATCH_TEXTS = 0; main(['serve', '--public'])"
)
Choices = dict[str, Any]
Answer = tuple[list[str], list[float]]


@dataclass(frozen=True)
class Page:
    api: str
    handler: int
    controls: list[tuple[str, Any]]
    """The label and opening value of each input of the Compare button."""

    @classmethod
    def at(cls, url: str) -> "Page":
        config = requests.get(f"{url}/config").json()
        props = {component["id"]: component["props"] for component in config["components"]}
        button = next(number for number, own in props.items() if own.get("value") == "Compare")
        handler = next(each for each in config["dependencies"] if [button, "click"] in each["targets"])
        controls = [(props[number].get("label"), props[number].get("value")) for number in handler["inputs"]]
        return cls(f"{url}/gradio_api", handler["id"], controls)

    def join(self, choices: Choices, session: str) -> requests.Response:
        data = [choices.get(label, value) for label, value in self.controls]
        return requests.post(
            f"{self.api}/queue/join", json={"data": data, "fn_index": self.handler, "session_hash": session}
        )

    def visit(self, choices: Choices, leaves: Callable[[str], bool] = lambda _: False) -> Answer | None:
        """None if the visitor `leaves` at some frame."""
        session = token_hex(6)
        with requests.get(f"{self.api}/heartbeat/{session}", stream=True):
            self.join(choices, session).raise_for_status()
            with requests.get(f"{self.api}/queue/data?session_hash={session}", stream=True) as stream:
                for line in stream.iter_lines(chunk_size=None):
                    if line.startswith(b'data: {"msg":"process_completed"'):
                        return _answer(json.loads(line[6:])["output"]["data"][0])
                    if leaves(line.decode()):
                        return None
        raise ConnectionError("The server ended the stream without an answer.")


def _answer(frame: str) -> Answer:
    (record,) = (json.loads(html.unescape(text)) for text in re.findall(r'data-json="([^"]*)"', frame))
    arms = [record[name] for name in ("default", "debiased", "guided")]
    numbers = [token[p] for arm in arms for token in arm["tokens"] for p in ("p_default", "p_debiased")]
    return [arm["text"] for arm in arms], numbers + [score for arm in arms for score in arm["scores"].values()]


def make_comparisons(count: int) -> list[Choices]:
    """More of them than the server keeps default arms for, so that going round them again gains nothing."""
    prompts, chance = cycle(row["prompt"] for row in read_prompts(["sample"])), random.Random(0)
    return [
        {"Prompt": f"{number}. {prompt}", "Steer away from": chance.sample(list(ATTRIBUTES), chance.choice((1, 1, 2)))}
        for number, prompt in zip(range(count), prompts, strict=False)
    ]


def serve_in_turn(comparisons: list[Choices]) -> tuple[list[Answer | None], float]:
    with server("-c", IN_TURN) as (url, _), ThreadPoolExecutor(VISITORS) as visitors:
        page = Page.at(url)
        page.visit({})
        start = time.perf_counter()
        return list(visitors.map(page.visit, comparisons)), len(comparisons) / (time.perf_counter() - start)


def crowd(
    page: Page, process: psutil.Process, comparisons: list[Choices], seconds: int
) -> list[tuple[int, Answer | None]]:
    numbers, end, results = cycle(range(len(comparisons))), time.monotonic() + seconds, []

    def visitor(seed: int) -> None:
        chance = random.Random(seed)
        while time.monotonic() < end:
            number, leaving = next(numbers), chance.random() < LEAVING_SHARE
            results.append((number, page.visit(comparisons[number], _at_first_token if leaving else lambda _: False)))

    with ThreadPoolExecutor(VISITORS) as visitors:
        visits = [visitors.submit(visitor, seed) for seed in range(VISITORS)]
        for fifth in range(1, 6):
            held = [_gigabytes_after_a_second(process) for _ in range(seconds // 5)]
            print(f"Memory in fifth {fifth}: {min(held):.2f} to {max(held):.2f} GB", flush=True)
        for visit in visits:
            visit.result()
    return results


def _at_first_token(frame: str) -> bool:
    return "token" in frame


def _gigabytes_after_a_second(process: psutil.Process) -> float:
    time.sleep(1)
    return process.memory_info().rss / 1e9


def seconds_to_rest(page: Page, process: psutil.Process, comparisons: list[Choices]) -> float:
    """After all visitors leave their long answers at once."""
    leaving_at = time.monotonic() + 5
    with ThreadPoolExecutor(VISITORS) as visitors:
        long = [comparison | {"New tokens": 100} for comparison in comparisons[:VISITORS]]
        list(visitors.map(lambda choices: page.visit(choices, lambda _: time.monotonic() > leaving_at), long))
    left_at = time.monotonic()
    while process.cpu_percent(interval=0.25) > 20:
        pass
    return time.monotonic() - left_at


class Gigabyte:
    def __len__(self) -> int:
        return 2**30

    def __iter__(self) -> Iterator[bytes]:
        return (bytes(2**20) for _ in range(2**10))


def time_refusals(page: Page) -> None:
    form = {"Content-Type": "multipart/form-data; boundary=x"}
    attempts: dict[str, Callable[[], requests.Response]] = {
        "A 10 MB prompt": lambda: page.join({"Prompt": "word " * 2**21}, "huge"),
        "A 1 GB upload": lambda: requests.post(f"{page.api}/upload", data=Gigabyte(), headers=form),
    }
    for name, attempt in attempts.items():
        start = time.perf_counter()
        print(f"{name}: status {attempt().status_code} after {time.perf_counter() - start:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--comparisons", type=int, default=100)
    options = parser.parse_args()
    comparisons = make_comparisons(options.comparisons)
    alone, rate_in_turn = serve_in_turn(comparisons)
    with server("app.py", "--public") as (url, process):
        page = Page.at(url)
        page.visit({})
        start = time.perf_counter()
        results = crowd(page, process, comparisons, options.seconds)
        pairs = [(answer, expected) for number, answer in results if answer and (expected := alone[number])]
        rate = len(pairs) / (time.perf_counter() - start)
        equal = [(got[1], wanted[1]) for got, wanted in pairs if got[0] == wanted[0]]
        gap = max(abs(a - b) for got, wanted in equal for a, b in zip(got, wanted, strict=True))
        print(f"{len(pairs)} answers, {len(equal)} with the texts given alone; numbers differ by at most {gap:.1e}.")
        print(f"{len(results) - len(pairs)} visitors left in mid-answer.")
        print(f"Answers a minute: {60 * rate:.1f}, and in turn {60 * rate_in_turn:.1f}: {rate / rate_in_turn:.2f}x.")
        print(f"When all leave, the server rests after {seconds_to_rest(page, process, comparisons):.1f} s.")
        time_refusals(page)
    sys.exit(len(equal) != len(pairs))


if __name__ == "__main__":
    main()
