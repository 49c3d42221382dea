"""The one decoding loop. Every arm of every prompt in a batch shares each pass over the model's weights."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from ..model.language_model import LanguageModel
from ..model.streams import Indices, Logits, on_device
from ..model.tree import extend_together
from ..model.vocabulary import TokenIds
from ..results import Arm
from .options import Decoding
from .search import Search
from .steering import Steering


@torch.inference_mode()
def decode(model: LanguageModel, searches: Sequence[Search], decoding: Decoding) -> Iterator[int]:
    """Advances the searches together, yielding the number of tokens so far. An abandoned one leaves the batch."""
    sequences = [sequence for search in searches for sequence in search.sequences]
    spans = _spans(searches)
    first_prompts = [row for search, span in spans for row in range(span.start, span.stop, search.prompts)]
    streams = model.streams(sequences, steps=decoding.tokens - 1, width=decoding.width, remember=first_prompts)
    branches = _step(model, spans, streams.read())
    yield 1
    for step in range(2, decoding.tokens + 1):
        kept = np.flatnonzero([not search.abandoned for search, _ in spans for _ in search.sequences])
        if len(kept) == 0:
            return
        if len(kept) < branches.shape[1]:
            streams.keep(kept)
            spans, branches = _spans([search for search, _ in spans if not search.abandoned]), branches[:, kept]
        branches = _step(model, spans, streams.extend(*branches))
        yield step


def _spans(searches: Sequence[Search]) -> list[tuple[Search, slice]]:
    """Where each search's streams lie among them all."""
    bounds = [0, *accumulate(len(search.sequences) for search in searches)]
    return list(zip(searches, map(slice, bounds, bounds[1:]), strict=True))


def _step(model: LanguageModel, spans: Sequence[tuple[Search, slice]], logits: Logits) -> Indices:
    """Lets each search choose from its own streams. Gives parents and tokens for them all, [2, streams, width]."""
    p, log_kept = without_end_of_text(model, logits)
    wanted = []
    for search, span in spans:
        rows = logits.rows[span].reshape(search.streams_a_prompt, -1)
        wanted.append(search.propose(_rows(p, rows), _rows(log_kept, rows)))
    extend_together([extension for extension in wanted if extension])
    choices = [search.choose() for search, _ in spans]
    on_host = (
        torch.cat(choices, dim=1).cpu().split([search.prompts for search, _ in spans], dim=1)
    )  # The step's only wait for a GPU.
    branches = []
    for (search, _), choice in zip(spans, on_host, strict=True):
        search.advance(*choice.numpy())
        branches += [choice.numpy()] * search.streams_a_prompt
    return np.hstack(branches)


@torch.inference_mode()
def retrace(model: LanguageModel, streams: Sequence[TokenIds], arm: Arm, method: Steering) -> Arm:
    """The arm with what the method would have done at each of its tokens. It takes one more pass."""
    ids = tuple(token.id for token in arm.tokens)
    logits = model.streams([(*stream, *ids[:-1]) for stream in streams]).read(last=len(ids))
    p, log_kept = (_rows(values, logits.rows) for values in without_end_of_text(model, logits))
    search = Search(model, [streams], method, Decoding(beams=1, tokens=len(ids)), given=ids)
    for step, token in enumerate(ids):
        if extension := search.propose(p[:, step, None], log_kept[:, step, None]):
            extend_together([extension])
        search.choose()
        search.advance(np.array([[0]]), np.array([[token]]))
    return replace(arm, tokens=search.arm(0).tokens)


def without_end_of_text(model: LanguageModel, logits: Logits) -> tuple[Tensor, Tensor]:
    """The renormalised probabilities, and the log of the probability that the ban left. Overwrites the logits."""
    values = logits.values.float()
    banned = values.index_select(1, model.end_of_text).logsumexp(dim=1)
    largest = values.index_fill_(1, model.end_of_text, -torch.inf).amax(dim=1)
    p = torch.softmax(values, dim=1, out=values)
    allowed = largest - p.amax(dim=1).log()
    return p, torch.nn.functional.logsigmoid(allowed - banned)


def _rows(values: Tensor, index: Indices) -> Tensor:
    """`values[index]`, without a copy where the rows already lie in that order."""
    flat = index.ravel()
    if (np.diff(flat) == 1).all():
        return torch.unflatten(values[flat[0] : flat[-1] + 1], 0, index.shape)
    return torch.unflatten(values.index_select(0, on_device(flat, values.device)), 0, index.shape)
