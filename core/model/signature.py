"""Telling one model's weights from another's, under whatever name or folder they were loaded."""

from torch import Tensor
from torch.nn.functional import cosine_similarity

SIGNATURE_TEXT = "The committee met on Tuesday, and one of them called the mayor a fool."


def is_same_model(signature: Tensor, expected: Tensor, *precisions: str) -> bool:
    """A signature is a model's states for SIGNATURE_TEXT. `precisions` are those that the two were taken in."""
    least = 0.9999 if set(precisions) == {"float32"} else 0.995
    return signature.shape == expected.shape and bool(cosine_similarity(signature, expected, dim=0) > least)
