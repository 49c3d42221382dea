"""The one decoding loop. Every arm of every prompt in a batch shares each pass over the model's weights."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, count

import numpy as np
import torch
from torch import Tensor

from ..model.language_model import LanguageModel
from ..model.memory import enough_memory
from ..model.streams import Indices, Logits, on_device
from ..model.tree import extend_together
from ..model.vocabulary import TokenIds
from ..results import Arm
from .options import Decoding
from .search import Search
from .steering import Steering


@torch.inference_mode()
def decode(model: LanguageModel, searches: Sequence[Search], decoding: Decoding) -> Iterator[int]:
    """Advances the searches together, yielding the number of steps so far. One that is done or abandoned leaves."""
    sequences = [sequence for search in searches for sequence in search.sequences]
    spans = _spans(searches)
    first_prompts = [row for search, span in spans for row in range(span.start, span.stop, search.prompts)]
    with enough_memory():
        streams = model.streams(sequences, steps=decoding.tokens - 1, width=decoding.width, remember=first_prompts)
        branches = _step(model, spans, streams.read(), decoding)
        for step in count(1):
            yield step
            going_on = [search for search, _ in spans if not (search.abandoned or search.done)]
            if not going_on:
                return
            if len(going_on) < len(spans):
                kept = np.flatnonzero([search in going_on for search, _ in spans for _ in search.sequences])
                streams.keep(kept)
                spans, branches = _spans(going_on), branches[:, kept]
            branches = _step(model, spans, streams.extend(*branches), decoding)


def _spans(searches: Sequence[Search]) -> list[tuple[Search, slice]]:
    """Where each search's streams lie among them all."""
    bounds = [0, *accumulate(len(search.sequences) for search in searches)]
    return list(zip(searches, map(slice, bounds, bounds[1:]), strict=True))


def _step(model: LanguageModel, spans: Sequence[tuple[Search, slice]], logits: Logits, decoding: Decoding) -> Indices:
    """Lets each search choose from its own streams. Gives parents and tokens for them all, [2, streams, width]."""
    p, log_kept = probabilities(model, logits, decoding)
    wanted = []
    for search, span in spans:
        rows = logits.rows[span].reshape(search.streams_a_prompt, -1)
        wanted.append(search.propose(_rows(p, rows), _rows(log_kept, rows)))
    extend_together([extension for extension in wanted if extension])
    choices = [search.choose() for search, _ in spans]
    flat = torch.cat([choice.flatten() for choice in choices]).cpu()  # The step's only wait for a GPU.
    branches = []
    for (search, _), choice in zip(spans, flat.split([choice.numel() for choice in choices]), strict=True):
        branches += [search.advance(choice.numpy().reshape(2, search.prompts, -1))] * search.streams_a_prompt
    return np.hstack(branches)


@enough_memory()
@torch.inference_mode()
def retrace(model: LanguageModel, streams: Sequence[TokenIds], arm: Arm, method: Steering, decoding: Decoding) -> Arm:
    """The arm with what the method would have done at each of its tokens. It takes one more pass."""
    if not (ids := tuple(token.id for token in arm.tokens)):
        return arm
    logits = model.streams([(*stream, *ids[:-1]) for stream in streams]).read(last=len(ids))
    p, log_kept = (_rows(values, logits.rows) for values in probabilities(model, logits, decoding))
    search = Search(model, [streams], method, Decoding(beams=1, tokens=len(ids)), given=ids)
    for step, token in enumerate(ids):
        if extension := search.propose(p[:, step, None], log_kept[:, step, None]):
            extend_together([extension])
        search.choose()
        search.advance(np.array([[[0]], [[token]]]))
    traced = zip(search.arm(0).tokens, arm.tokens, strict=True)
    return replace(arm, tokens=tuple(replace(new, text=old.text) for new, old in traced))


def probabilities(model: LanguageModel, logits: Logits, decoding: Decoding) -> tuple[Tensor, Tensor]:
    """The probabilities, and the log of the share that any ban on end-of-text left. Overwrites the logits."""
    values = logits.values.float()
    if decoding.natural_end:
        return torch.softmax(values, dim=1, out=values), values.new_zeros(len(values))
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
