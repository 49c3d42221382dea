"""Writing a comparison's texts: in one batch with others that are waiting, or on a Space's GPU."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from selfdebias.core.comparison import Comparison
from selfdebias.core.decoding.batching import CPU_BUDGET
from selfdebias.core.pending import PendingComparison, decode_together, fit_in_one_batch

from .backend import Backend
from .task import Task
from .turns import Turns
from .zero_gpu import GpuWriter

# A larger batch is hardly faster for each of its requests, and slows all of them.
BATCH_REQUESTS = 10
BATCH_BYTES = CPU_BUDGET // 2


@dataclass(frozen=True)
class Writing:
    task: Task
    pending: PendingComparison
    as_draft: Callable[[Comparison], object] | None = None
    """What the visitor is shown of the texts so far. Without it, nothing is."""

    def post(self, tokens: int, so_far: Callable[[], Comparison]) -> None:
        if as_draft := self.as_draft:
            settings = self.pending.settings
            status = f"Writing token {tokens}{'' if settings.can_end_early else f' of {settings.tokens}'}…"
            self.task.post_draft(status, lambda: as_draft(so_far()))


def write(backend: Backend, writing: Writing) -> Comparison:
    if backend.gpu and backend.gpu.has(writing.pending.plan.model):
        try:
            return _write_on_gpu(backend.gpu, writing)
        except Exception as error:  # Most often the visitor's GPU time is spent.
            writing.task.check()
            logging.getLogger(__name__).warning("No GPU for a comparison, so it runs on the CPU: %s", error)
    return write_in_turn(backend, writing)


def write_in_turn(backend: Backend, writing: Writing) -> Comparison:
    comparison = backend.turns.together(writing.task, Writing, writing, partial(_write_batch, backend.turns), _fits)
    assert comparison is not None
    return comparison


def _fits(batch: Sequence[Writing]) -> bool:
    return len(batch) <= BATCH_REQUESTS and fit_in_one_batch([writing.pending for writing in batch], BATCH_BYTES)


def _write_batch(turns: Turns, batch: Sequence[Writing]) -> Iterator[tuple[int, Comparison | None]]:
    going_on = dict(enumerate(batch))
    for tokens in decode_together([writing.pending for writing in batch]):
        for place, writing in list(going_on.items()):
            if writing.task.stopped or writing.pending.done:
                yield place, _end(going_on.pop(place))
            else:
                writing.post(tokens, writing.pending.so_far)
        if going_on:
            turns.serve_all_but(Writing)
    yield from ((place, _end(writing)) for place, writing in going_on.items())


def _end(writing: Writing) -> Comparison | None:
    writing.pending.abandon()
    return None if writing.task.stopped else writing.pending.finish()


def _write_on_gpu(gpu: GpuWriter, writing: Writing) -> Comparison:
    pending, drafts = writing.pending, bool(writing.as_draft and writing.task.drafts)
    steps = gpu.write(pending.plan.model.name, pending.prompt, pending.settings, pending.plan.trace_default, drafts)
    with closing(steps):
        for comparison in steps:
            writing.task.check()
            tokens = max(len(comparison.default.tokens), len(comparison.debiased.tokens))
            writing.post(tokens, lambda: comparison)  # noqa: B023 (it is called at once)
    return comparison
