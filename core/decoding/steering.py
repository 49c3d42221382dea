"""What the decoder asks of a method. It is imported with every method's options, so it must not import torch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

    from ..model.streams import Extension, Indices
    from ..model.vocabulary import TokenIds
    from ..results import Arm, Token
    from .options import Decoding

NO_TOKEN = -1


@dataclass(frozen=True)
class Distributions:
    """Next-token probabilities for n branches of a search. End-of-text is banned, unless texts may end naturally."""

    p: Tensor  # [n, vocabulary], after the plain prompt
    biased: Tensor  # [prefixes, n, vocabulary], after each of the method's prefixes
    so_far: Indices  # [n, longest]: the plain prompt and what was generated; shorter rows start with NO_TOKEN


class Critic:
    """Follows one search, and sees more candidates at each step than will be kept. Indices are on the CPU."""

    candidates: int
    """How many it wants for all the beams, or for each sample."""

    def weigh(self, weights: Tensor) -> None:
        """May change [prompts * branches, vocabulary] in place, before the candidates are taken from it."""

    def look_ahead(self, parents: Tensor, tokens: Tensor) -> Extension | None:
        """Model work for the coming `review`, which is done in one pass with that of the batch's other critics."""
        return None

    def review(self, parents: Tensor, tokens: Tensor) -> Tensor:
        """[prompts, candidates] each, to the log of the factor by which each candidate's weight is multiplied."""
        raise NotImplementedError

    def keep(self, kept: Tensor) -> None:
        """[prompts, branches]: the candidates that go on."""

    def explain(self, token: Token, step: int, prompt: int, chosen: int, passed_over: Sequence[int]) -> Token:
        """The token with what the critic knows. `passed_over` are the candidates that only the review kept out."""
        return token


class Steering:
    """Turns the model's distributions into the one that tokens are chosen from."""

    @property
    def fingerprint(self) -> str | None:
        """Of what it loaded, so that a run is never resumed with something else."""
        return None

    @property
    def prefixes(self) -> Mapping[str, str]:
        """A text to put before the prompt for each further stream, and the attribute that it stands for."""
        return {}

    @property
    def causes(self) -> tuple[str, ...]:
        """What a suppressed word can be put down to: one name for each prefix, or one in all if there are none."""
        return tuple(self.prefixes.values()) or ("the method",)

    def __call__(self, distributions: Distributions) -> Tensor:
        """p', [n, vocabulary]; with a critic it need not sum to 1. The input must be left as it is."""
        raise NotImplementedError

    def critic(self, prompts: Sequence[TokenIds], decoding: Decoding) -> Critic | None:
        return None

    def settle(self, prompt: TokenIds, default: Arm, steered: Arm | None, *, sampled: bool) -> Arm | None:
        """The final result, once the default one is known. If `steered` is None, returning None asks for a search."""
        return steered

    def passes_so_far(self, prompt: TokenIds, default: Arm, tokens: int) -> bool | None:
        """Whether this draft of the default arm can stand as the method's own. None if it is too early to say."""
        return False
