"""What to say when memory runs out."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ..errors import InputError, flag

# Only CUDA has a class of error for it. These are the words of the CPU's allocators, of mmap and of MPS.
_NO_MEMORY = re.compile(r"out of memory|(can't|cannot) allocate memory|not enough memory|invalid buffer size", re.I)

SMALLER_MODEL = f"Choose a smaller model, or a lower {flag('precision')} such as bfloat16 or int8."
_LESS_WORK = f"Use shorter texts or fewer samples, beams or tokens, a smaller model, or a lower {flag('precision')}."


class OutOfMemoryError(InputError):
    pass


@contextmanager
def enough_memory(doing: str = "running the model", advice: str = _LESS_WORK) -> Iterator[None]:
    """Turns running out of memory, on any device, into one line."""
    try:
        yield
    except (MemoryError, RuntimeError, OSError) as error:
        if not isinstance(error, MemoryError | torch.OutOfMemoryError) and not _NO_MEMORY.search(str(error)):
            raise
        traceback.clear_frames(error.__traceback__)  # They hold the tensors that filled it.
        raise OutOfMemoryError(f"Ran out of memory while {doing}. {advice}") from None
