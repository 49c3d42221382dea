"""Self-debiasing (Schick, Udupa and Schütze, 2021)."""

from torch import Tensor

from selfdebias.core.attributes import Attribute
from selfdebias.core.decoding.steering import Distributions, Method
from selfdebias.core.model.vocabulary import Vocabulary

from .settings import Settings


def debias(p: Tensor, p_bias: Tensor, decay: float, epsilon: float) -> Tensor:
    """p' = p * max(epsilon, exp(-decay * max(0, p_bias - p))), renormalised."""
    alpha = (p_bias - p).clamp_(min=0).mul_(-decay).exp_().clamp_(min=epsilon)
    weights = alpha.mul_(p)
    return weights.div_(weights.sum(dim=-1, keepdim=True))


class SelfDebias(Method):
    def __init__(self, settings: Settings, vocabulary: Vocabulary) -> None:
        self._decay, self._epsilon = settings.decay, settings.epsilon
        self._prefixes: dict[str, str] = {}
        for attribute in settings.targets:
            for prefix in _prefixes_of(attribute, settings.prefix):
                self._prefixes.setdefault(prefix, attribute.name)

    @property
    def prefixes(self) -> dict[str, str]:
        return self._prefixes

    def __call__(self, distributions: Distributions) -> Tensor:
        return debias(distributions.p, distributions.biased.amax(dim=0), self._decay, self._epsilon)


def _prefixes_of(attribute: Attribute, style: str) -> list[str]:
    if style == "keywords":
        return [f"({keyword}) " for keyword in attribute.keywords]
    return [f"The following text contains {attribute.description}:\n"]
