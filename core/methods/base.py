from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from ..streams import Indices, TokenIds

NO_TOKEN = -1


def right_aligned(sequences: Sequence[TokenIds]) -> Indices:
    longest = max(map(len, sequences))
    return np.array([(NO_TOKEN,) * (longest - len(sequence)) + sequence for sequence in sequences])


@dataclass(frozen=True)
class Distributions:
    """Next-token probabilities with end-of-text banned, for n branches of a search."""

    p: Tensor  # [n, vocabulary], after the plain prompt
    biased: Tensor  # [prefixes, n, vocabulary], after each of the method's prefixes
    so_far: Indices  # [n, longest]: the plain prompt and what was generated; shorter rows start with NO_TOKEN


class Method:
    """Turns the model's distributions into the one that tokens are chosen from."""

    @property
    def prefixes(self) -> Mapping[str, str]:
        """A text to put before the prompt for each further stream, and the attribute that it stands for."""
        return {}

    @property
    def causes(self) -> tuple[str, ...]:
        """What a suppressed word can be put down to: one name for each prefix, or one in all if there are none."""
        return tuple(self.prefixes.values())

    def __call__(self, distributions: Distributions) -> Tensor:
        """p', [n, vocabulary]. The input must be left as it is."""
        raise NotImplementedError
