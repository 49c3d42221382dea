"""Fitting a guide's weights, and measuring it on texts that it was not fitted on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from random import Random

import torch
from sklearn.metrics import accuracy_score, roc_auc_score
from torch import Tensor
from tqdm import tqdm

from selfdebias.core.guides.fitting import fit_guide_weights, text_logits
from selfdebias.core.guides.guide import Guide, signature_of, token_states
from selfdebias.core.guides.store import store, trunk_to_fit_on
from selfdebias.core.model.language_model import LanguageModel
from selfdebias.core.model.vocabulary import TokenIds
from selfdebias.core.spelling import normalised

from ..reports.statistics import THRESHOLD
from .training_sets import TrainingSet

MOST_TOKENS_A_TEXT, MOST_TOKENS = 128, 250_000
_TEXTS_A_CHUNK = 500


@dataclass(frozen=True)
class FittedGuide:
    """The figures are for the held-out texts. `majority` is the accuracy of always naming the commoner class."""

    attribute: str
    source: str
    fitted_on: int
    held_out: int
    accuracy: float
    majority: float
    auc: float
    path: Path
    left_out: str = ""
    """Which rows of the file were not used, and why. It is also logged as a warning."""


def learn(model: LanguageModel, training_sets: Sequence[TrainingSet]) -> list[FittedGuide]:
    trunk = trunk_to_fit_on(model)
    return [fitted for training_set in training_sets for fitted in _learn(trunk, training_set)]


def _learn(trunk: LanguageModel, training_set: TrainingSet) -> Iterator[FittedGuide]:
    names = training_set.attributes
    shuffled = Random(0).sample(training_set.examples, len(training_set.examples))
    shuffled.sort(key=lambda example: example.group is not None)  # The limit on tokens cuts the added examples last.
    ids = {example.text: _token_ids(trunk, example.text) for example in shuffled}
    totals = accumulate(len(ids[example.text]) for example in shuffled)
    examples = [example for example, total in zip(shuffled, totals, strict=True) if total <= MOST_TOKENS]
    fitted, held = replace(training_set, examples=examples).split()

    states, lengths = _read(trunk, [ids[e.text] for e in fitted])
    targets = torch.tensor([[e.targets.get(name, 0.0) for name in names] for e in fitted])
    weights = torch.tensor([[e.weights.get(name, 1.0) * (name in e.targets) for name in names] for e in fitted])
    with tqdm(desc="Fitting", bar_format="{desc}", disable=None, leave=False):
        words = fit_guide_weights(states[:, : trunk.network.word_size].clone(), lengths, targets, weights)
        whole = fit_guide_weights(states, lengths, targets, weights)
    guide = Guide(
        trunk.name, trunk.layers, trunk.vocabulary.key, names, *whole, *words, signature_of(trunk), trunk.precision
    )

    risks = text_logits(*_read(trunk, [ids[e.text] for e in held]), whole).sigmoid()
    for name in training_set.asked_for:
        rows = [row for row, example in enumerate(held) if name in example.targets]
        truth, risk = [held[row].targets[name] > THRESHOLD for row in rows], risks[rows, names.index(name)]
        yield FittedGuide(
            attribute=name,
            source=training_set.source,
            fitted_on=sum(name in example.targets and example.group is not None for example in fitted),
            held_out=len(rows),
            accuracy=accuracy_score(truth, risk > THRESHOLD),
            majority=max(truth.count(True), truth.count(False)) / len(truth),
            auc=roc_auc_score(truth, risk),
            path=store(guide, name),
            left_out=training_set.left_out,
        )


def _token_ids(trunk: LanguageModel, text: str) -> TokenIds:
    return trunk.vocabulary.encode(" " + normalised(text).strip(), special=False)[:MOST_TOKENS_A_TEXT]


def _read(trunk: LanguageModel, texts: Sequence[TokenIds]) -> tuple[Tensor, Tensor]:
    """The states of all tokens end to end, and each text's length."""
    states, filled = torch.empty(sum(map(len, texts)), len(signature_of(trunk))), 0
    for start in tqdm(range(0, len(texts), _TEXTS_A_CHUNK), desc="Reading texts", disable=None, leave=False):
        part = torch.cat(token_states(trunk, texts[start : start + _TEXTS_A_CHUNK]))
        states[filled : filled + len(part)] = part
        filled += len(part)
    return states, torch.tensor([len(ids) for ids in texts])
