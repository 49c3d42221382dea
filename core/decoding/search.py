"""One arm's search over a batch of prompts."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..conversation import Prompt
from ..model.language_model import LanguageModel
from ..model.streams import Extension, Indices, on_device
from ..model.vocabulary import TokenIds
from ..results import Arm, Continuation, Token
from .ending import Branch, ending_for
from .options import Decoding
from .repeats import repeating, right_aligned
from .review import Review
from .selection import Offer, Sampler, best_extensions, given_extension
from .steering import Distributions, Steering
from .trace import observe, read_token


def encode_streams(model: LanguageModel, prompt: Prompt, method: Steering | None, decoding: Decoding) -> list[TokenIds]:
    """The plain prompt, then the prompt after each of the method's prefixes."""
    encode = partial(model.vocabulary.encode_prompt, prompt, chat=decoding.chat, system=decoding.system)
    return [encode(prefix) for prefix in ("", *(method.prefixes if method else ()))]


class Search:
    """The default arm when `method` is None. `streams[i]` is `encode_streams` of prompt i.

    With `given` tokens there is nothing to choose, and the search only records what the method makes of them.
    Where texts can end early a search has one prompt, so that it can leave the batch when they have.
    """

    @torch.inference_mode()
    def __init__(
        self,
        model: LanguageModel,
        streams: Sequence[Sequence[TokenIds]],
        method: Steering | None,
        decoding: Decoding,
        given: TokenIds = (),
    ) -> None:
        self._model, self._method, self._decoding, self._given = model, method, decoding, given
        self.abandoned = False
        self.prompts, self.streams_a_prompt = len(streams), len(streams[0])
        self.sequences = [sequence for same_prefix in zip(*streams, strict=True) for sequence in same_prefix]
        plain = self.sequences[: self.prompts]
        self._sampler = Sampler(plain, decoding, model.device) if decoding.samples else None
        critic = method.critic(plain, decoding) if method else None
        self._ending = ending_for(model, decoding)
        self._count = self._ending.candidates if self._ending else decoding.width
        self._review = critic and Review(critic, decoding, self._count)
        self._totals = torch.zeros(self.prompts, 1, device=model.device)
        self._records: list[Tensor] = []
        self._proposed: tuple[Distributions, Tensor] | None = None
        self._tokens: dict[tuple[int, int, tuple[int, str]], Token] = {}
        self._so_far = right_aligned(plain)[:, None]  # [prompts, branches, length]
        self._lineage = np.zeros((self.prompts, 1, 0), dtype=np.int64)  # the branch that each was after each step

    @property
    def done(self) -> bool:
        return self._ending.done if self._ending else len(self._records) == self._decoding.tokens

    def propose(self, p: Tensor, log_kept: Tensor) -> Extension | None:
        """The first half of a step. What it returns must have its logits before `choose`.

        p is [streams, prompts * branches, vocabulary]. log_kept is the log of what banning end-of-text left.
        """
        distributions = Distributions(p[0], p[1:], self._so_far.reshape(p.shape[1], -1))
        if self._method is None:
            # The original program renormalises after the ban only where it applies the rule.
            self._totals = self._totals + log_kept[0].view_as(self._totals)
        steered = self._method(distributions) if self._method else p[0]
        self._proposed = distributions, steered
        return self._review.propose(steered, partial(self._offer, steered, self._totals)) if self._review else None

    def choose(self) -> Tensor:
        """Gives the parents and tokens of the candidates, [2, prompts, candidates]."""
        assert self._proposed is not None
        (distributions, steered), self._proposed = self._proposed, None  # Frees the batch's logits.
        if self._review:
            choice, log_weights = self._review.choose(steered)
        else:
            choice = self._offer(steered, self._totals, 1 if self._sampler else self._count)
            log_weights = steered[choice.rows(len(steered)), choice.tokens].log()
        self._totals = self._totals.gather(1, choice.parents) + log_weights
        p_debiased = steered if self._method else None
        record = observe(distributions, p_debiased, choice.rows(len(steered)).flatten(), choice.tokens.flatten())
        self._records.append(record.unflatten(0, choice.tokens.shape))
        return torch.stack([choice.parents, choice.tokens])

    def _offer(self, p: Tensor, totals: Tensor, count: int) -> Offer:
        step = len(self._records)
        if self._given:
            return given_extension(p, self._given[step], count)
        if run := self._decoding.no_repeat:
            # Like `no_repeat_ngram_size` in transformers, it does not renormalise.
            repeats = repeating(self._so_far.reshape(len(p), -1), run)
            p = p.index_put(tuple(on_device(index, p.device) for index in repeats), p.new_zeros(()))
        return self._sampler.draw(p, step, count) if self._sampler else best_extensions(p, totals, count)

    def advance(self, choice: Indices) -> Indices:
        """Takes the result of `choose` on the host. Gives the parents and tokens to run, [2, prompts, width]."""
        (parents, tokens), rows = choice, np.arange(self.prompts)[:, None]
        self._so_far = np.dstack([self._so_far[rows, parents], tokens])
        self._lineage = np.dstack(
            [self._lineage[rows, parents], np.broadcast_to(np.arange(tokens.shape[1]), tokens.shape)]
        )
        kept = list(range(tokens.shape[1]))
        if self._ending:
            kept, to_run = self._ending.sift(self._branches(0))
            self._so_far, self._lineage, self._totals = (
                self._so_far[:, kept],
                self._lineage[:, kept],
                self._totals[:, kept],
            )
            choice = choice[:, :, to_run]
        if self._review:
            self._review.keep(kept)
        return choice

    def arm(self, prompt: int) -> Arm:
        """A prompt's continuations as they stand."""
        if self._ending:
            branches = self._ending.results(self._branches(prompt))
            texts = list(map(self._ending.pieces, branches))
        else:
            branches = self._branches(prompt, "length" if self.done else None)
            texts = [self._model.vocabulary.pieces(branch.ids.tolist(), finished=self.done) for branch in branches]
        best, *others = (
            Continuation("".join(pieces), branch.total, finish_reason=branch.finish_reason)
            for branch, pieces in zip(branches, texts, strict=True)
        )
        steps = enumerate(zip(branches[0].lineage.tolist(), texts[0], strict=False))
        return Arm(**vars(best), tokens=tuple(self._token(prompt, *step) for step in steps), others=tuple(others))

    def _branches(self, prompt: int, finish_reason: str | None = None) -> list[Branch]:
        parts = self._so_far[prompt, :, -len(self._records) :], self._lineage[prompt], self._totals[prompt].tolist()
        return [Branch(ids, lineage, total, finish_reason) for ids, lineage, total in zip(*parts, strict=True)]

    def _token(self, prompt: int, step: int, chosen: tuple[int, str]) -> Token:
        """Kept, since a stream asks for all of its tokens again after every step."""
        key, (branch, text) = (prompt, step, chosen), chosen
        if key not in self._tokens:
            causes = self._method.causes if self._method else ()
            token = read_token(self._records[step][prompt, branch].tolist(), text, self._model.vocabulary, causes)
            self._tokens[key] = self._review.explain(token, step, prompt, branch) if self._review else token
        return self._tokens[key]
