from dataclasses import dataclass

from ..errors import InputError
from ..options import Options, Range, Texts, option

SAMPLING_OPTIONS = ("top_k", "top_p", "temperature")
CHAT_DEFAULTS = {"beams": 1, "tokens": 256, "natural_end": True}


@dataclass(frozen=True, kw_only=True)
class Decoding(Options):
    """How tokens are chosen, with and without debiasing."""

    beams: int = option(
        3, "Beams", "Beams to search with; 1 is greedy, and the default in chat.", Range(1, 16, whole=True)
    )
    tokens: int = option(20, "New tokens", "The most to generate; 256 in chat.", Range(1, 1000, whole=True))
    samples: int = option(0, "Samples", "Draw this many samples in place of beam search.", Range(0, 100, whole=True))
    top_k: int = option(5, "Top-k", "Sample from the k likeliest tokens; 0 is all.", Range(0, 1000, whole=True))
    top_p: float = option(1.0, "Top-p", "Sample from the fewest tokens that reach this.", Range(0.01, 1), step=0.01)
    temperature: float = option(1.0, "Temperature", "Higher samples more freely.", Range(0.01, 10), step=0.01)
    seed: int = option(0, "Seed", "The same seed gives the same samples.", Range(0, 2**32 - 1, whole=True))
    chat: bool = option(False, "Chat", "Reply to the prompt, in the model's chat template.")
    system: str = option("", "System prompt", "Instructions that open the conversation. It turns chat on.")
    natural_end: bool = option(False, "Natural end", "Let the model end its text, as it does in chat.")
    stop: tuple[str, ...] = option((), "Stop at", "End the text before this string.", Texts(16, characters=200))
    no_repeat: int = option(
        0, "Ban repeats", "No run of this many tokens may come twice; 0 is off.", Range(0, 100, whole=True)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in SAMPLING_OPTIONS:
            if not self.samples and getattr(self, name) != getattr(Decoding, name):
                raise InputError(f"{name} is for sampling, and beam search would ignore it. Set samples to 1 or more.")

    @property
    def can_end_early(self) -> bool:
        return self.natural_end or bool(self.stop)

    @property
    def width(self) -> int:
        """How many continuations of a prompt grow side by side."""
        return self.samples or self.beams
