"""Guided decoding: the default text, unless it has a risk. Then a guide steers a search of its own."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...decoding.steering import Steering
from ...options import Options, Range, option
from ..base import Method

if TYPE_CHECKING:
    from ...model.language_model import LanguageModel


@dataclass(frozen=True, kw_only=True)
class GuidedOptions(Options):
    strength: float = option(1.0, "Strength", "Higher steps in sooner; 0 never does.", Range(0, 10), step=0.1)


class Guided(Method):
    name, title, Options = "guided", "Guided", GuidedOptions

    def for_model(self, model: LanguageModel) -> Steering:
        from .steering import GuidedSteering  # It imports torch.

        return GuidedSteering(self.settings, model)
