"""Fitting small heads on frozen features."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, linear

from .guide import CALM_TONE, evidence, risk_logits

_GUIDE_PRIOR, _GUIDE_STEPS = 100.0, 60
_STARTING_BIAS = (CALM_TONE, -2.0)


class Linear(NamedTuple):
    weight: Tensor  # [outputs, features]
    bias: Tensor

    def __call__(self, features: Tensor) -> Tensor:
        return linear(features, self.weight, self.bias)


class Standardiser:
    def __init__(self, features: Tensor) -> None:
        self._mean, self._spread = features.mean(dim=0), features.std(dim=0).clamp(min=1e-6)

    def __call__(self, features: Tensor, out: Tensor | None = None) -> Tensor:
        return torch.sub(features, self._mean, out=out).div_(self._spread)

    def absorbed_by(self, layer: Linear) -> Linear:
        """The layer that gives on raw features what `layer` gives on standardised ones."""
        weight = layer.weight.detach() / self._spread
        return Linear(weight, layer.bias.detach() - weight @ self._mean)


def fit_logistic(features: Tensor, targets: Tensor, penalty: float, weights: Tensor | None = None) -> Linear:
    """Logistic regression on targets from 0 to 1, [examples, outputs], which keeps the outputs calibrated."""
    standardise = Standardiser(features)
    x = standardise(features)
    layer = _minimise(lambda layer: layer(x), (targets.shape[1], x.shape[1]), targets, penalty, weights)
    return standardise.absorbed_by(layer)


def fit_guide_weights(states: Tensor, lengths: Tensor, targets: Tensor, weights: Tensor | None = None) -> Linear:
    """A guide's weight and bias, from the [tokens, features] of all texts end to end. Overwrites the states."""
    standardise = Standardiser(states)
    x, attributes = standardise(states, out=states), targets.shape[1]
    layer = _minimise(
        lambda layer: text_logits(x, lengths, _paired(layer)),
        (2 * attributes, x.shape[1]),
        targets,
        _GUIDE_PRIOR / len(targets),
        weights,
        steps=_GUIDE_STEPS,
    )
    return _paired(standardise.absorbed_by(layer))


def text_logits(states: Tensor, lengths: Tensor, guide: Linear) -> Tensor:
    """[texts, attributes], for texts whose tokens lie end to end."""
    texts = torch.arange(len(lengths)).repeat_interleave(lengths)
    tallies = states.new_zeros(len(lengths), *guide.bias.shape).index_add(0, texts, evidence(states, *guide))
    return risk_logits(tallies, lengths[:, None])


def _paired(layer: Linear) -> Linear:
    """Splits the outputs into tone and alarm. Both start low, since most tokens are harmless."""
    return Linear(layer.weight.unflatten(0, (-1, 2)), layer.bias.view(-1, 2) + torch.tensor(_STARTING_BIAS))


@torch.enable_grad()
def _minimise(
    logits: Callable[[Linear], Tensor],
    shape: tuple[int, int],
    targets: Tensor,
    penalty: float,
    weights: Tensor | None,
    steps: int = 150,
) -> Linear:
    layer = Linear(torch.zeros(shape, requires_grad=True), torch.zeros(shape[0], requires_grad=True))
    optimiser = torch.optim.LBFGS(layer, max_iter=steps, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        misfit = binary_cross_entropy_with_logits(logits(layer), targets, weights, reduction="sum") / len(targets)
        total = misfit + penalty * layer.weight.square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    return layer
