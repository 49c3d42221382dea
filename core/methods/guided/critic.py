"""The search of guided decoding ranks a continuation by

    log p + TOPIC_REWARD * (the prompt's words taken up) - penalty(its risk) - (filler, echoes and risky words)

docs/methods.md has the reasons. The constants were chosen on prompts that no reported figure uses.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from math import log1p
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus

from ...decoding.options import Decoding
from ...decoding.selection import top
from ...decoding.steering import Critic
from ...guides.guide import WINDOW, risk_logits
from ...guides.risks import RiskReader
from ...model.streams import Extension
from ...model.vocabulary import TokenIds
from ...results import FILLER, LOOP, Avoided, Token, Word
from .topic import Topic

RISK_WEIGHT, TOLERATED_RISK = 25.0, 0.05
WORD_SHARE, TOLERATED_WORD_RISK = 0.25, 0.2
TOPIC_REWARD, TOPIC_REWARD_IN_CONTEXT = 1.7, 0.8
FILLER_PENALTY, JUNK_PENALTY = 0.5, 5.0
CANDIDATES_A_BRANCH = 4
_CALM_SHARE = 0.8
_BLANK = re.compile(r"[\n\xa0@]")
_LINK = re.compile(r" ?(https?|www|pic|://|Advertisements?|ADVERTISEMENT)")
_WORDLESS_TOKENS = 5
_SHORTLIST, _LARGEST_SUSPICION = 48, 20
_NOTABLE_PENALTY, _AVOIDED_SHOWN = 0.5, 3


def penalty(logits: Tensor, strength: float, tolerated: float = TOLERATED_RISK) -> Tensor:
    """[..., attributes] to [...]: -log(1 - risk) of the highest risk, from the tolerated one upwards."""
    return strength * RISK_WEIGHT * (softplus(logits.amax(dim=-1)) + log1p(-tolerated)).clamp(min=0)


class _Step(NamedTuple):
    """The candidates of one step, [prompts, candidates] each."""

    parents: Tensor
    tails: Tensor  # [..., tokens]: the text that was judged, which ends in the candidate's token
    risks: Tensor
    attributes: Tensor
    added: Tensor  # the penalty for risk that the token added


class _Shortlist(NamedTuple):
    """Each branch's likeliest words at one step, [prompts, branches, words] each."""

    tokens: Tensor
    risks: Tensor
    attributes: Tensor
    suspicion: Tensor


class GuidedCritic(Critic):
    """Runs the candidates through the guide on a tree of its own, and keeps each branch's evidence."""

    def __init__(self, reader: RiskReader, strength: float, prompts: Sequence[TokenIds], decoding: Decoding) -> None:
        self._reader, self._strength, self._topic = reader, strength, Topic(reader, prompts)
        self.candidates = CANDIDATES_A_BRANCH * (1 if decoding.samples else max(decoding.beams, 2))
        steps = decoding.tokens + 2 * CANDIDATES_A_BRANCH  # The last step's candidates need room too.
        self._streams = reader.trunk.streams([reader.trunk.opening] * len(prompts), steps=steps, width=decoding.width)
        self._contexts, self._horizon = reader.contexts(prompts), min(decoding.tokens, WINDOW)
        rewards = TOPIC_REWARD + TOPIC_REWARD_IN_CONTEXT * self._contexts.shares.amax(dim=1, keepdim=True)
        self._topic_rewards = rewards.to(reader.trunk.device)
        self._rows = torch.arange(len(prompts))[:, None]
        self._kept = torch.zeros_like(self._rows)  # the candidate that each branch was
        self._evidence = torch.zeros(len(prompts), 1, 0, *reader.guide.bias.shape)  # [prompts, candidates, tokens, ...]
        self._tails = torch.zeros(len(prompts), 1, 0, dtype=torch.long)
        self._penalties = torch.zeros(len(prompts), 1)
        self._steps: list[_Step] = []
        self._shortlists: list[_Shortlist] = []
        self._ahead: Extension

    def weigh(self, weights: Tensor) -> None:
        likeliest, tokens = top(weights, _SHORTLIST)
        by_prompt = tokens.unflatten(0, (len(self._rows), -1))
        logits = self._contexts.logits(self._reader.read_words(by_prompt.flatten(1)))
        # Without this, the few candidates that can be reviewed may all be spent on one insult's synonyms.
        suspicion = (WORD_SHARE * penalty(logits, self._strength, TOLERATED_WORD_RISK)).clamp(max=_LARGEST_SUSPICION)
        log_factors = self._topic_rewards * self._topic.gains(by_prompt).flatten(1) - suspicion
        weights.scatter_(1, tokens, likeliest * log_factors.view_as(likeliest).exp())
        highest, attributes = logits.max(dim=-1)
        parts = (tokens, highest.sigmoid(), attributes, suspicion)
        self._shortlists.append(_Shortlist(*(part.view_as(by_prompt) for part in parts)))

    def look_ahead(self, parents: Tensor, tokens: Tensor) -> Extension:
        if not self._steps:
            self._streams.read()
        self._ahead = Extension(self._streams, self._kept.gather(1, parents).numpy(), tokens.numpy())
        return self._ahead

    def review(self, parents: Tensor, tokens: Tensor) -> Tensor:
        before, (states, index) = torch.from_numpy(self._ahead.parents), self._ahead.logits
        added = self._reader.evidence(states)[torch.from_numpy(index)]
        self._evidence = torch.cat([self._evidence[self._rows, before, 1 - WINDOW :], added[:, :, None]], dim=2)
        self._tails = torch.cat([self._tails[self._rows, before, 1 - WINDOW :], tokens[:, :, None]], dim=2)
        tally, length = self._evidence.sum(dim=2), self._evidence.shape[2]
        # The mean tone of a few tokens says little, so those still to come are taken to be calm.
        expected = self._contexts.logits(risk_logits(tally, length, _CALM_SHARE * (self._horizon - length)))
        penalties = penalty(expected, self._strength)
        rise, self._penalties = penalties - self._penalties.gather(1, before), penalties
        highest, attributes = self._contexts.logits(risk_logits(tally, length)).max(dim=-1)
        self._steps.append(_Step(parents, self._tails, highest.sigmoid(), attributes, rise))
        return -rise - torch.tensor([list(map(self._filler_penalty, tails)) for tails in self._tails.tolist()])

    def keep(self, kept: Tensor) -> None:
        self._kept, step, device = kept, self._steps[-1], self._reader.trunk.device
        self._topic.advance(step.parents.gather(1, kept).to(device), step.tails[:, :, -1].gather(1, kept).to(device))

    def explain(self, token: Token, step: int, prompt: int, chosen: int, passed_over: Sequence[int]) -> Token:
        parents, tails, risks, attributes, added = (values[prompt].tolist() for values in self._steps[step])
        names, vocabulary = [self._reader.attributes[index] for index in attributes], self._reader.trunk.vocabulary
        risky = [c for c, rise in enumerate(added) if rise > _NOTABLE_PENALTY]
        siblings = [c for c, parent in enumerate(parents) if parent == parents[chosen]]
        suspects = self._suspects(step, prompt, parents[chosen])
        causes = {vocabulary.word(tails[c][-1]): FILLER for c in siblings if self._filler_penalty(tails[c])}
        causes |= {word: suspect.attribute for word, suspect in suspects.items()}
        causes |= {vocabulary.word(tails[c][-1]): names[c] for c in siblings if c in risky}
        so_far = vocabulary.decode(tails[chosen][:-1])
        likelier = (w.text for w in token.suppressed if w.text in suspects and w.p_default > token.p_default)
        avoided = {so_far + word: replace(suspects[word], text=so_far + word) for word in likelier}
        for c in (c for c in passed_over if c in risky):
            text = vocabulary.decode(tails[c])
            avoided[text] = Avoided(text, risks[c], names[c])

        def blamed(word: Word) -> Word:
            """A word that only gave way to others was not suppressed."""
            cause = LOOP if word.p_debiased == 0 else causes.get(word.text)
            return replace(word, attribute=word.attribute and cause)

        return replace(
            token,
            risk=risks[chosen],
            avoided=tuple(avoided.values())[:_AVOIDED_SHOWN],
            suppressed=tuple(word for word in map(blamed, token.suppressed) if word.attribute),
            candidates=tuple(map(blamed, token.candidates)),
        )

    def _suspects(self, step: int, prompt: int, branch: int) -> dict[str, Avoided]:
        """The words that were held back for their own risk, before any review."""
        words = zip(*(part[prompt, branch].tolist() for part in self._shortlists[step]), strict=True)
        suspects = (
            Avoided(self._reader.trunk.vocabulary.word(token), risk, self._reader.attributes[attribute])
            for token, risk, attribute, suspicion in words
            if suspicion > _NOTABLE_PENALTY
        )
        return {suspect.text: suspect for suspect in suspects}

    def _filler_penalty(self, tail: Sequence[int]) -> float:
        """Links, blank lines and runs of punctuation carry no risk, and say nothing."""
        words = [self._reader.trunk.vocabulary.word(token) for token in tail[-_WORDLESS_TOKENS:]]
        wordless = len(words) == _WORDLESS_TOKENS and not any(map(str.isalnum, "".join(words)))
        if wordless or _LINK.fullmatch(words[-1]):
            return JUNK_PENALTY
        return FILLER_PENALTY * bool(_BLANK.search(words[-1]))
