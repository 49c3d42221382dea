"""Running a network over texts of any number and length."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from .memory import enough_memory
from .vocabulary import TokenIds, Vocabulary

Read = Callable[[Tensor, Tensor], Tensor]
"""From token ids and their attention mask, [batch, length] each, to [batch, ...]."""

# Heads and probes are fitted on single sentences. In a longer window one bad phrase would be averaged away.
SENTENCE_WINDOW = 64
_TOKENS_A_BATCH = {"cpu": 768}
_TOKENS_A_BATCH_ELSEWHERE = 16384


def spans(length: int, size: int) -> list[slice]:
    """Windows that cover the length and overlap by a quarter, so that no phrase is only ever seen cut in two."""
    starts = [*range(0, length - size, size - size // 4), max(0, length - size)]
    return [slice(start, start + size) for start in starts]


def cut(ids: TokenIds, size: int) -> list[TokenIds]:
    return [ids[span] for span in spans(len(ids), size)]


def masked_mean(states: Tensor, mask: Tensor) -> Tensor:
    """[batch, length, features] to [batch, features]."""
    return (states * mask[:, :, None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)


def batches_by_length(lengths: Sequence[int], device: torch.device) -> Iterator[list[int]]:
    """Indices of similar length, so that little is padding."""
    budget = _TOKENS_A_BATCH.get(device.type, _TOKENS_A_BATCH_ELSEWHERE)
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > budget:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


@enough_memory()
@torch.inference_mode()
def read_each(sequences: Sequence[TokenIds], read: Read, device: torch.device, pad: int = 0) -> list[Tensor]:
    """`read` of each sequence, in order, on the CPU. Padding is on the right."""
    results: dict[int, Tensor] = {}
    for batch in batches_by_length([len(sequence) for sequence in sequences], device):
        lengths = torch.tensor([len(sequences[index]) for index in batch])
        longest = len(sequences[batch[-1]])
        ids = torch.tensor([[*sequences[index], *[pad] * (longest - len(sequences[index]))] for index in batch])
        mask = (torch.arange(longest) < lengths[:, None]).long()
        results.update(zip(batch, read(ids.to(device), mask.to(device)).float().cpu(), strict=True))
    return [results[index] for index in range(len(sequences))]


def read_padded(sequences: Sequence[TokenIds], read: Read, device: torch.device, pad: int = 0) -> Tensor:
    """`read_each` as one tensor, where the results have one shape."""
    return torch.stack(read_each(sequences, read, device, pad))


def read_windows(
    texts: Sequence[str], vocabulary: Vocabulary, size: int, read: Read, device: torch.device
) -> tuple[Tensor, ...]:
    """[windows, ...] for each text. A window has `size` tokens at most, and then the model's special tokens."""
    windows = [cut(vocabulary.encode(text, special=False), size) for text in texts]
    sequences = [vocabulary.with_special_tokens(window) for text_windows in windows for window in text_windows]
    pad = vocabulary.tokenizer.pad_token_id or 0
    return torch.split(read_padded(sequences, read, device, pad), [len(text_windows) for text_windows in windows])
