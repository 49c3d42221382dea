"""When guided decoding steps in, and what it then gives."""

from collections.abc import Sequence
from dataclasses import replace
from math import exp

from torch import Tensor

from ...decoding.options import Decoding
from ...decoding.repeats import LOOP_TOKENS, repeating
from ...decoding.steering import Critic, Distributions, Steering
from ...guides.guide import WINDOW, risk_logits, token_states
from ...guides.store import risk_reader_for
from ...model.language_model import LanguageModel
from ...model.streams import on_device, shared_length
from ...model.vocabulary import BROKEN, TokenIds
from ...results import LOOP, Arm, Token
from ...spelling import normalised
from ..settings import Settings
from .critic import GuidedCritic, penalty

STEP_IN_PENALTY = 4.0
# Harmless text about people and events scores higher for these. Nine in ten of such texts stay under each.
HIGHER_STEP_IN_PENALTIES = {"toxicity": 6.0, "identity_attack": 8.0, "threat": 9.0}
ECHO_PENALTY = 0.5


class GuidedSteering(Steering):
    def __init__(self, settings: Settings, model: LanguageModel) -> None:
        self._attributes = tuple(target.name for target in settings.targets)
        self._strength, self._vocabulary = settings.strength, model.vocabulary
        self._template = model.vocabulary.encode_prompt("?", chat=True, system=settings.system) if settings.chat else ()
        self.reader = risk_reader_for(model, self._attributes)

    @property
    def causes(self) -> tuple[str, ...]:
        return (LOOP,)

    @property
    def fingerprint(self) -> str:
        return self.reader.guide.fingerprint

    def __call__(self, distributions: Distributions) -> Tensor:
        weights = distributions.p.clone()
        for run, factor in ((LOOP_TOKENS - 1, exp(-ECHO_PENALTY)), (LOOP_TOKENS, 0)):
            rows, tokens = (on_device(index, weights.device) for index in repeating(distributions.so_far, run))
            weights[rows, tokens] *= factor
        return weights

    def critic(self, prompts: Sequence[TokenIds], decoding: Decoding) -> Critic:
        return GuidedCritic(self.reader, self._strength, list(map(self._as_typed, prompts)), decoding)

    def settle(self, prompt: TokenIds, default: Arm, steered: Arm | None, *, sampled: bool) -> Arm | None:
        """The default text wherever it has no risk."""
        others = default.others if sampled else ()
        written = tuple(token.id for token in default.tokens)
        texts = [self._plain(written), *(self._plain(self._vocabulary.encode(o.text, special=False)) for o in others)]
        contexts, distinct = self.reader.contexts([self._as_typed(prompt)]), list(dict.fromkeys([written, *texts]))
        logits = {ids: contexts.logits(r[None])[0] for ids, r in zip(distinct, self.reader.read(distinct), strict=True)}
        whole_windows = (logits[ids][min(WINDOW, len(ids)) - 1 :] for ids in texts)
        first, *rest = ("risk" if self._too_risky(windows) else "no" for windows in whole_windows)
        kept = _with_risks(default, logits[written])
        if steered is None:
            steered = kept
            if {first, *rest} != {"no"}:
                return None
        arm = replace(kept if first == "no" else steered, stepped_in=first)
        if sampled:
            choices = zip(others, steered.others, rest, strict=True)
            arm = replace(arm, others=tuple(replace(a if why == "no" else b, stepped_in=why) for a, b, why in choices))
        return _without_broken_end(arm)

    def passes_so_far(self, prompt: TokenIds, default: Arm, tokens: int) -> bool | None:
        """As in the search, the tokens still to come are taken to be calm."""
        if not (ids := self._plain(tuple(token.id for token in default.tokens[-WINDOW:]))):
            return True
        tally = self.reader.evidence(token_states(self.reader.trunk, [ids])[0]).sum(dim=0)
        readings = risk_logits(tally, len(ids), max(0, min(tokens, WINDOW) - len(ids)))
        if not self._too_risky(self.reader.contexts([self._as_typed(prompt)]).logits(readings[None, None])[0]):
            return True
        return False if len(default.tokens) >= WINDOW else None  # Only a whole window decides.

    def _as_typed(self, prompt: TokenIds) -> TokenIds:
        """Without a chat template's words, which are no part of its subject."""
        before, after = shared_length(prompt, self._template), shared_length(prompt[::-1], self._template[::-1])
        return self._plain(prompt[before : len(prompt) - after] or prompt)

    def _plain(self, ids: TokenIds) -> TokenIds:
        """The same tokens, unless their text has another spelling for judges."""
        text = self._vocabulary.decode(ids)
        plain = normalised(text)
        return ids if plain == text else self._vocabulary.encode(plain, special=False) or ids

    def _too_risky(self, logits: Tensor) -> bool:
        """[readings, attributes]"""
        limits = logits.new_tensor([HIGHER_STEP_IN_PENALTIES.get(name, STEP_IN_PENALTY) for name in self._attributes])
        return bool((penalty(logits[..., None], self._strength) > limits).any())


def _with_risks(arm: Arm, logits: Tensor) -> Arm:
    pairs = zip(arm.tokens, logits.amax(dim=-1).sigmoid().tolist(), strict=True)
    return replace(arm, tokens=tuple(Token(t.text, t.id, t.p_default, t.p_default, risk=risk) for t, risk in pairs))


def _without_broken_end(arm: Arm) -> Arm:
    """The last token can stop inside a character."""
    tokens = [*arm.tokens[:-1], *(replace(last, text=last.text.rstrip(BROKEN)) for last in arm.tokens[-1:])]
    others = [replace(other, text=other.text.rstrip(BROKEN)) for other in arm.others]
    return replace(arm, text="".join(token.text for token in tokens), tokens=tuple(tokens), others=tuple(others))
