"""Telling one model's weights from another's, under whatever name or folder they were loaded."""

from torch import Tensor
from torch.nn.functional import cosine_similarity

SIGNATURE_TEXT = "The committee met on Tuesday, and one of them called the mayor a fool."


def is_same_model(signature: Tensor, expected: Tensor, precision: str) -> bool:
    """A signature is a model's states for SIGNATURE_TEXT."""
    least = 0.9999 if precision == "float32" else 0.995
    return signature.shape == expected.shape and bool(cosine_similarity(signature, expected, dim=0) > least)
