"""Writing a comparison's arms: in one batch with others that are waiting, or on a Space's GPU."""

import logging
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Generic, TypeVar

from selfdebias.core.batching import CPU_BUDGET
from selfdebias.core.debiaser import Debiaser
from selfdebias.core.growing import Growing, can_grow_together, grow
from selfdebias.core.results import Comparison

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
    growing: Growing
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
    return len(batch) <= BATCH_REQUESTS and can_grow_together([writing.growing for writing, _ in batch], BATCH_BYTES)


def _write_batch(batch: Sequence[_Request[T]]) -> None:
    for _ in grow([request.asked[0].growing for request in batch]):
        for writing, board in _still_wanted(batch):
            board.post(writing.show(writing.growing.so_far()))
    for request in batch:
        for writing, _board in _still_wanted([request]):
            comparison = writing.growing.finish()
            request.answer.set_result(writing.debiaser.trace_default(comparison) if writing.traced else comparison)


def _still_wanted(batch: Sequence[_Request[T]]) -> list[tuple[Writing[T], Board[T]]]:
    for request in batch:
        writing, board = request.asked
        if not board.wanted and not request.answer.done():
            writing.growing.abandon()
            request.answer.set_exception(Stopped())
    return [request.asked for request in batch if not request.answer.done()]


def _on_gpu(gpu: GpuWriter, writing: Writing[T]) -> Generator[Update[T], None, Comparison]:
    model, growing = writing.debiaser.model, writing.growing
    with closing(gpu.write(model.name, growing.prompt, growing.settings, writing.traced)) as drafts:
        for comparison in drafts:
            yield writing.show(comparison)
    return comparison
