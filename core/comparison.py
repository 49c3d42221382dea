from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .methods import Settings
from .results import Arm, frame

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Comparison:
    prompt: str
    default: Arm
    debiased: Arm
    model: str
    settings: Settings = field(repr=False)

    @property
    def parting(self) -> int | None:
        """The index of the first token at which the arms differ."""
        pairs = enumerate(zip(self.default.tokens, self.debiased.tokens, strict=False))
        return next((index for index, (default, debiased) in pairs if default.id != debiased.id), None)

    def to_dict(self) -> dict[str, Any]:
        return {
            "prompt": self.prompt,
            "default": self.default.to_dict(),
            "debiased": self.debiased.to_dict(),
            "model": self.model,
            "settings": self.settings.to_dict(),
        }

    def to_frame(self) -> "DataFrame":
        """A row for each arm's best beam, or for each of its samples."""
        return frame(
            {"prompt": self.prompt, "arm": name, **each.to_row(), "log_probability": each.log_probability}
            for name, arm in (("default", self.default), ("debiased", self.debiased))
            for each in (arm, *(arm.others if self.settings.samples else ()))
        )
