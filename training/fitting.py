"""Fitting small heads on frozen features."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, linear


class Linear(NamedTuple):
    weight: Tensor  # [outputs, features]
    bias: Tensor

    def __call__(self, features: Tensor) -> Tensor:
        return linear(features, self.weight, self.bias)


class Standardiser:
    def __init__(self, features: Tensor) -> None:
        self._mean, self._spread = features.mean(dim=0), features.std(dim=0).clamp(min=1e-6)

    def __call__(self, features: Tensor) -> Tensor:
        return (features - self._mean) / self._spread

    def absorbed_by(self, layer: Linear) -> Linear:
        """The layer that gives on raw features what `layer` gives on standardised ones."""
        weight = layer.weight.detach() / self._spread
        return Linear(weight, layer.bias.detach() - weight @ self._mean)


@torch.enable_grad()
def fit_logistic(features: Tensor, targets: Tensor, penalty: float, weights: Tensor | None = None) -> Linear:
    """Logistic regression on targets from 0 to 1, [examples, outputs], which keeps the outputs calibrated."""
    standardise = Standardiser(features)
    x = standardise(features)
    layer = Linear(
        x.new_zeros(targets.shape[1], x.shape[1]).requires_grad_(), x.new_zeros(targets.shape[1]).requires_grad_()
    )
    optimiser = torch.optim.LBFGS(layer, max_iter=150, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        misfit = binary_cross_entropy_with_logits(layer(x), targets, weights, reduction="sum") / len(x)
        total = misfit + penalty * layer.weight.square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    return standardise.absorbed_by(layer)
