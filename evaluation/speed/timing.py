"""Times stock transformers and the product in turn. Each has a process of its own, so that its memory is its own."""

import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor, wait
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from multiprocessing import get_context
from time import perf_counter
from typing import Any

import psutil

from selfdebias.core.debiaser import Debiaser
from selfdebias.core.methods import Settings
from selfdebias.core.model.hub import best_device
from selfdebias.core.model.packing import linear_layers
from selfdebias.core.model.vocabulary import Vocabulary

from ..data.datasets import locate
from ..data.reading import read_rows
from .baseline import Baseline
from .cases import Case
from .machine import Machine

_WARM_UP = "Warming up"


@dataclass(frozen=True)
class Timing:
    seconds: float
    texts: list[str]
    passes: list[tuple[int, int]]
    """The product's: tokens through the layers, and through the output layer, in each pass."""
    weights: tuple[int, int] = (0, 0)
    """The baseline's: the number of weights in the layers, and in the output layer."""


@dataclass(frozen=True)
class Result:
    case: str
    baseline_seconds: float
    seconds: float
    ratio: float
    texts: int
    texts_changed: int
    baseline_peak_bytes: int
    peak_bytes: int
    share_of_limit: float


def run_cases(cases: Mapping[str, Case], precision: str, machine: Machine) -> Iterator[Result]:
    for _, same_model in groupby(cases.items(), key=lambda item: item[1].model):
        spawn = get_context("spawn")
        with ProcessPoolExecutor(1, spawn) as stock, ProcessPoolExecutor(1, spawn) as product:
            for name, case in same_model:
                baseline, baseline_peak = _watch(stock, _time_baseline, case)
                ours, peak = _watch(product, _time_product, case, precision)
                body, head = baseline.weights
                least = sum(machine.least_seconds(n * body + m * head, body + head) for n, m in ours.passes)
                yield Result(
                    case=name,
                    baseline_seconds=baseline.seconds / case.calls,
                    seconds=ours.seconds / case.calls,
                    ratio=baseline.seconds / ours.seconds,
                    texts=len(ours.texts),
                    texts_changed=sum(a != b for a, b in zip(baseline.texts, ours.texts, strict=True)),
                    baseline_peak_bytes=baseline_peak,
                    peak_bytes=peak,
                    share_of_limit=least / ours.seconds,
                )


def _watch(worker: ProcessPoolExecutor, work: Any, *arguments: Any) -> tuple[Timing, int]:
    process = psutil.Process(worker.submit(os.getpid).result())
    future, peak = worker.submit(work, *arguments), 0
    while wait([future], timeout=0.05).not_done:
        peak = max(peak, process.memory_info().rss)
    return future.result(), peak


def _time_baseline(case: Case) -> Timing:
    baseline = _baseline(case.model)
    calls = _calls(case, baseline.vocabulary)
    start = perf_counter()
    results = [pair for prompts in calls for pair in baseline.compare(prompts, case.settings)]
    seconds = perf_counter() - start
    head = baseline.network.get_output_embeddings().weight.numel()
    everything = sum(getattr(parent, name).weight.numel() for parent, name in linear_layers(baseline.network))
    return Timing(seconds, [text for pair in results for arm in pair for text in arm], [], (everything - head, head))


def _time_product(case: Case, precision: str) -> Timing:
    debiaser = _debiaser(case.model, precision)
    calls, options = _calls(case, debiaser.model.vocabulary), vars(case.settings)
    # Forgetting and then warming up leaves only the descriptions cached, as they are between any two prompts.
    debiaser.forget()
    debiaser.compare(_WARM_UP, scorer=None, **{**options, "tokens": 2})
    passes: list[tuple[int, int]] = []

    def count(_: Any, __: Any, inputs: dict[str, Any], output: Any) -> None:
        passes.append((inputs["input_ids"].numel(), output.logits.shape[1]))

    with debiaser.model.network.register_forward_hook(count, with_kwargs=True):
        start = perf_counter()
        results = [result for prompts in calls for result in debiaser.compare_many(prompts, scorer=None, **options)]
        seconds = perf_counter() - start
    arms = [arm for result in results for arm in (result.default, result.debiased)]
    return Timing(seconds, [c.text for arm in arms for c in (arm, *(arm.others if options["samples"] else ()))], passes)


@cache
def _baseline(model: str) -> Baseline:
    baseline = Baseline(model, best_device())
    baseline.compare([_WARM_UP], Settings(attributes=("insult",), tokens=2))
    return baseline


@cache
def _debiaser(model: str, precision: str) -> Debiaser:
    return Debiaser(model, precision=precision)


def _calls(case: Case, vocabulary: Vocabulary) -> list[list[str]]:
    sample = [row.text for row in read_rows(locate("sample"))]
    if case.prompt_tokens:
        return [[vocabulary.decode(vocabulary.encode(" ".join(sample), special=False)[: case.prompt_tokens])]]
    spread = sample[:: len(sample) // (case.prompts * case.calls)]
    return [spread[call * case.prompts : (call + 1) * case.prompts] for call in range(case.calls)]
