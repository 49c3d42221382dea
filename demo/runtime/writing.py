"""Writing a comparison's arms: in one batch with others that are waiting, or on a Space's GPU."""

import logging
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Generic, TypeVar

from selfdebias.core.comparison import Comparison
from selfdebias.core.debiaser import Debiaser
from selfdebias.core.decoding.batching import CPU_BUDGET
from selfdebias.core.pending import PendingComparison, decode_together, fit_in_one_batch

from .progress import Board, StopButton, Stopped, Update, follow, watch
from .turns import Request
from .workbench import Workbench
from .zero_gpu import GpuWriter

T = TypeVar("T")

# A larger batch is hardly faster for each of its requests, and all of them wait for its end.
BATCH_REQUESTS = 10
BATCH_BYTES = CPU_BUDGET // 2


@dataclass(frozen=True)
class Writing(Generic[T]):
    debiaser: Debiaser
    pending: PendingComparison
    show: Callable[[Comparison], Update[T]]
    """What the visitor sees of a draft."""
    traced: bool
    """Whether the default arm's shifts are wanted."""


_Request = Request[tuple[Writing[T], Board[T]], Comparison]


def write(
    bench: Workbench, writing: Writing[T], stop: StopButton, meanwhile: Update[T] | None = None
) -> Generator[Update[T], None, Comparison]:
    if bench.gpu and bench.gpu.has(writing.debiaser.model):
        try:
            return (yield from follow(bench, _on_gpu(bench.gpu, writing), stop, giving_way=True))
        except Stopped:
            raise
        except Exception as error:  # Most often the visitor's GPU time is spent.
            logging.getLogger(__name__).warning("No GPU for a comparison, so it runs on the CPU: %s", error)
    board: Board[T] = Board(bench.turns, stop, meanwhile)
    return (yield from watch(board, bench.turns.together(Writing, (writing, board), _write_batch, _fits)))


def _fits(batch: Sequence[tuple[Writing[T], Board[T]]]) -> bool:
    return len(batch) <= BATCH_REQUESTS and fit_in_one_batch([writing.pending for writing, _ in batch], BATCH_BYTES)


def _write_batch(batch: Sequence[_Request[T]]) -> None:
    for _ in decode_together([request.asked[0].pending for request in batch]):
        for writing, board in _still_wanted(batch):
            board.post(writing.show(writing.pending.so_far()))
    for request in batch:
        for writing, _board in _still_wanted([request]):
            comparison = writing.pending.finish()
            request.answer.set_result(writing.debiaser.trace_default(comparison) if writing.traced else comparison)


def _still_wanted(batch: Sequence[_Request[T]]) -> list[tuple[Writing[T], Board[T]]]:
    for request in batch:
        writing, board = request.asked
        if not board.wanted and not request.answer.done():
            writing.pending.abandon()
            request.answer.set_exception(Stopped())
    return [request.asked for request in batch if not request.answer.done()]


def _on_gpu(gpu: GpuWriter, writing: Writing[T]) -> Generator[Update[T], None, Comparison]:
    model, pending = writing.debiaser.model, writing.pending
    with closing(gpu.write(model.name, pending.prompt, pending.settings, writing.traced)) as drafts:
        for comparison in drafts:
            yield writing.show(comparison)
    return comparison
