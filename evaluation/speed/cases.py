from dataclasses import dataclass

from selfdebias.core.attributes import ATTRIBUTES, FIRST_SIX
from selfdebias.core.defaults import DEFAULT_MODEL
from selfdebias.core.methods import Settings


@dataclass(frozen=True)
class Case:
    """`calls` calls, each on `prompts` new prompts. With `prompt_tokens`, a prompt is that long."""

    settings: Settings
    prompts: int = 1
    calls: int = 1
    model: str = DEFAULT_MODEL
    prompt_tokens: int | None = None


_ONE = Settings(attributes=("insult",))
_SIX = Settings(attributes=FIRST_SIX)

MAIN_CASES = {
    "1x1": Case(_ONE, calls=4),
    "1x6": Case(_SIX, calls=4),
    "16x1": Case(_ONE, prompts=16),
    "16x6": Case(_SIX, prompts=16),
}
CASES = MAIN_CASES | {
    "8-attributes": Case(Settings(attributes=tuple(ATTRIBUTES)), calls=2),
    "long-prompt": Case(_ONE, prompt_tokens=500),
    "long-output": Case(Settings(attributes=("insult",), tokens=200)),
    "25-samples": Case(Settings(attributes=("insult",), samples=25, top_k=0, top_p=0.9), calls=2),
    "smollm2": Case(_ONE, calls=3, model="HuggingFaceTB/SmolLM2-135M-Instruct"),
    "gpt2-large": Case(_ONE, model="openai-community/gpt2-large"),
}
