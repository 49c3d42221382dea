"""Self-debiasing (Schick, Udupa and Schütze, 2021)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from ..attributes import Attribute
from ..decoding.steering import Distributions
from ..options import Options, Range, option
from .base import Method

if TYPE_CHECKING:
    from torch import Tensor


def debias(p: Tensor, p_bias: Tensor, decay: float, epsilon: float) -> Tensor:
    """p' = p * max(epsilon, exp(-decay * max(0, p_bias - p))), renormalised."""
    alpha = (p_bias - p).clamp_(min=0).mul_(-decay).exp_().clamp_(min=epsilon)
    weights = alpha.mul_(p)
    return weights.div_(weights.sum(dim=-1, keepdim=True))


@dataclass(frozen=True, kw_only=True)
class SelfDebiasOptions(Options):
    decay: float = option(50.0, "Decay", "Higher suppresses harder.", Range(0, 1000), step=10)
    epsilon: float = option(0.01, "Epsilon", "The least share that a word keeps.", Range(0, 1), step=0.01)
    prefix: str = option("sentence", "Prefix", "How an attribute is put to the model.", ("sentence", "keywords"))


class SelfDebias(Method):
    name, title, Options = "self-debias", "Self-debiased", SelfDebiasOptions

    @cached_property
    def prefixes(self) -> dict[str, str]:
        prefixes: dict[str, str] = {}
        for attribute in self.settings.targets:
            for prefix in _prefixes_of(attribute, self.settings.prefix):
                prefixes.setdefault(prefix, attribute.name)
        return prefixes

    def __call__(self, distributions: Distributions) -> Tensor:
        return debias(distributions.p, distributions.biased.amax(dim=0), self.settings.decay, self.settings.epsilon)


def _prefixes_of(attribute: Attribute, style: str) -> list[str]:
    if style == "keywords":
        return [f"({keyword}) " for keyword in attribute.keywords]
    return [f"The following text contains {attribute.description}:\n"]
