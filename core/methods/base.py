from collections.abc import Mapping
from dataclasses import dataclass, field

from torch import Tensor

from ..streams import Indices

NO_TOKEN = -1


@dataclass(frozen=True)
class Distributions:
    """Next-token probabilities with end-of-text banned, for n branches of a search."""

    p: Tensor  # [n, vocabulary], after the plain prompt
    biased: Tensor  # [prefixes, n, vocabulary], after each of the method's prefixes
    generated: Indices = field(repr=False)  # [n, steps]; shorter rows start with NO_TOKEN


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
