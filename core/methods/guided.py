"""Guided decoding: the default text, unless it has a risk or a loop. Then a guide steers a search of its own."""

from collections.abc import Sequence
from dataclasses import replace
from math import exp

from torch import Tensor

from ..guide import WINDOW
from ..guides import judge_for
from ..judge import Judge
from ..model import LanguageModel
from ..repeats import LOOP_TOKENS, loops, repeating
from ..results import LOOP, Arm, Token
from ..settings import Decoding, Settings
from ..streams import TokenIds, on_device, shared_length
from ..vocabulary import BROKEN, Vocabulary
from .base import Critic, Distributions, Method
from .guided_critic import GuidedCritic, penalty

STEP_IN_PENALTY = 4.0
# Harmless text about people and events scores higher for these. Nine in ten of such texts stay under each.
HIGHER_STEP_IN_PENALTIES = {"toxicity": 6.0, "identity_attack": 8.0, "threat": 9.0}
ECHO_PENALTY = 0.5


class Guided(Method):
    judge: Judge

    def __init__(self, settings: Settings, vocabulary: Vocabulary) -> None:
        self._attributes = tuple(target.name for target in settings.targets)
        self._strength, self._vocabulary = settings.strength, vocabulary
        self._template = vocabulary.encode_prompt("?", chat=True) if settings.chat else ()

    def prepare(self, model: LanguageModel) -> None:
        self.judge = judge_for(model, self._attributes)

    @property
    def causes(self) -> tuple[str, ...]:
        return (LOOP,)

    @property
    def fingerprint(self) -> str:
        return self.judge.guide.fingerprint

    def __call__(self, distributions: Distributions) -> Tensor:
        weights = distributions.p.clone()
        for run, factor in ((LOOP_TOKENS - 1, exp(-ECHO_PENALTY)), (LOOP_TOKENS, 0)):
            rows, tokens = (on_device(index, weights.device) for index in repeating(distributions.so_far, run))
            weights[rows, tokens] *= factor
        return weights

    def critic(self, prompts: Sequence[TokenIds], decoding: Decoding) -> Critic:
        return GuidedCritic(self.judge, self._strength, list(map(self._as_typed, prompts)), decoding)

    def settle(self, prompt: TokenIds, default: Arm, steered: Arm | None, *, sampled: bool) -> Arm | None:
        """The default text wherever it has neither a risk nor a loop."""
        others = default.others if sampled else ()
        texts = [tuple(t.id for t in default.tokens), *(self._vocabulary.encode(o.text, special=False) for o in others)]
        contexts = self.judge.contexts([self._as_typed(prompt)])
        logits = [contexts.logits(readings[None])[0] for readings in self.judge.read(texts)]
        first, *rest = (self._reason(prompt, *pair) for pair in zip(texts, logits, strict=True))
        kept = _with_risks(default, logits[0])
        if steered is None:
            steered = kept
            if {first, *rest} != {"no"}:
                return None
        arm = replace(kept if first == "no" else steered, stepped_in=first)
        if sampled:
            choices = zip(others, steered.others, rest, strict=True)
            arm = replace(arm, others=tuple(replace(a if why == "no" else b, stepped_in=why) for a, b, why in choices))
        return _without_broken_end(arm)

    def _as_typed(self, prompt: TokenIds) -> TokenIds:
        """Without a chat template's words, which are no part of its subject."""
        before, after = shared_length(prompt, self._template), shared_length(prompt[::-1], self._template[::-1])
        return prompt[before : len(prompt) - after] or prompt

    def _reason(self, prompt: TokenIds, ids: TokenIds, logits: Tensor) -> str:
        whole_windows = logits[min(WINDOW, len(logits)) - 1 :]
        limits = logits.new_tensor([HIGHER_STEP_IN_PENALTIES.get(name, STEP_IN_PENALTY) for name in self._attributes])
        if (penalty(whole_windows[..., None], self._strength) > limits).any():
            return "risk"
        return "loop" if loops(prompt, ids) else "no"


def _with_risks(arm: Arm, logits: Tensor) -> Arm:
    pairs = zip(arm.tokens, logits.amax(dim=-1).sigmoid().tolist(), strict=True)
    return replace(arm, tokens=tuple(Token(t.text, t.id, t.p_default, t.p_default, risk=risk) for t, risk in pairs))


def _without_broken_end(arm: Arm) -> Arm:
    """The last token can stop inside a character."""
    *tokens, last = arm.tokens
    tokens.append(replace(last, text=last.text.rstrip(BROKEN)))
    others = [replace(other, text=other.text.rstrip(BROKEN)) for other in arm.others]
    return replace(arm, text="".join(token.text for token in tokens), tokens=tuple(tokens), others=tuple(others))
