from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .conversation import Conversation, Prompt, as_dicts, last_text
from .methods import Settings
from .results import Arm, frame

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Comparison:
    given: Prompt
    default: Arm
    debiased: Arm
    model: str
    settings: Settings = field(repr=False)

    @property
    def prompt(self) -> str:
        """In a conversation, the message that was replied to."""
        return last_text(self.given)

    @property
    def messages(self) -> Conversation:
        """Empty where the prompt was a plain text."""
        return () if isinstance(self.given, str) else self.given

    @property
    def parting(self) -> int | None:
        """The index of the first token at which the arms differ, or at which only one of them has ended."""
        shorter, longer = sorted((self.default, self.debiased), key=lambda arm: len(arm.tokens))
        pairs = enumerate(zip(shorter.tokens, longer.tokens, strict=False))
        ended = len(shorter.tokens) if shorter.finish_reason == "stop" and shorter.text != longer.text else None
        return next((index for index, (one, other) in pairs if one.id != other.id), ended)

    def to_dict(self) -> dict[str, Any]:
        return {
            "prompt": self.prompt,
            **({"messages": as_dicts(self.messages)} if self.messages else {}),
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
