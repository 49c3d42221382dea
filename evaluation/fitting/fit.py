"""Making a guide for a model, and measuring it on texts that it was not fitted on."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from random import Random
from typing import Any

import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor
from tqdm import tqdm

from selfdebias.core.attributes import ATTRIBUTES, IN_CONTEXT, choose_attributes
from selfdebias.core.defaults import DEFAULT_MODEL
from selfdebias.core.errors import InputError
from selfdebias.core.guides.fitting import fit_guide_weights, text_logits
from selfdebias.core.guides.guide import Guide, signature_of, token_states
from selfdebias.core.guides.store import check_can_store, store, trunk_to_fit_on
from selfdebias.core.model.language_model import LanguageModel
from selfdebias.core.model.vocabulary import TokenIds
from selfdebias.core.spelling import normalised

from ..data.labels import Labels
from ..reports.statistics import THRESHOLD
from ..runs.study import chunks
from .training_sets import Example, TrainingSet, training_sets_for

FEWEST_A_CLASS, MOST_TOKENS_A_TEXT, MOST_TOKENS = 10, 128, 250_000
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
    """What of the file taught nothing, and why. It is also logged as a warning."""


def fit(
    model: str = DEFAULT_MODEL,
    attributes: Iterable[str] = (),
    *,
    describe: str | Iterable[str] = (),
    texts: str | Path | None = None,
    column: str | None = None,
    label: str | None = None,
    positive: str | None = None,
) -> list[FittedGuide]:
    """Fits and stores a guide for each attribute, all eight unless told. docs/guides.md describes `texts`."""
    names = [attribute.name for attribute in choose_attributes(attributes, describe)] or list(ATTRIBUTES)
    training_sets = training_sets_for(names, None if texts is None else str(texts), column, Labels(label, positive))
    for training_set in training_sets:
        _check_classes(training_set, training_set.examples)
        if training_set.left_out:
            logging.getLogger(__name__).warning("%s: %s", training_set.source, training_set.left_out)
    check_can_store()
    trunk = trunk_to_fit_on(LanguageModel(str(model)))
    return [fitted for training_set in training_sets for fitted in _learn(trunk, training_set)]


def _learn(trunk: LanguageModel, training_set: TrainingSet) -> list[FittedGuide]:
    shuffled = Random(0).sample(training_set.examples, len(training_set.examples))
    shuffled.sort(key=lambda example: example.group is not None)
    ids = {example.text: _token_ids(trunk, example.text) for example in shuffled}
    totals = accumulate(len(ids[example.text]) for example in shuffled)
    examples = [example for example, total in zip(shuffled, totals, strict=True) if total <= MOST_TOKENS]
    _check_classes(training_set, examples)
    fitted, held = _split(examples, training_set.attributes)
    with tqdm(total=len(examples), desc="Reading texts", disable=None, leave=False) as bar:
        (states, lengths), held_states = (_read(trunk, [ids[e.text] for e in part], bar) for part in (fitted, held))
        bar.set_description("Fitting")
        targets = torch.tensor([[e.targets.get(name, 0.0) for name in training_set.attributes] for e in fitted])
        weights = torch.tensor(
            [[e.weights.get(n, 1.0) * (n in e.targets) for n in training_set.attributes] for e in fitted]
        )
        words = fit_guide_weights(states[:, : trunk.network.word_size].clone(), lengths, targets, weights)
        whole = fit_guide_weights(states, lengths, targets, weights)
    guide = Guide(
        trunk.name, trunk.layers, trunk.vocabulary.key, training_set.attributes, *whole, *words, signature_of(trunk)
    )
    risks, results = text_logits(*held_states, whole).sigmoid(), []
    for name in _asked_for(training_set):
        rows = [row for row, example in enumerate(held) if name in example.targets]
        truth = torch.tensor([held[row].targets[name] > THRESHOLD for row in rows])
        risk, share = risks[rows, training_set.attributes.index(name)], float(truth.float().mean())
        figures = float(((risk > THRESHOLD) == truth).float().mean()), max(share, 1 - share), roc_auc_score(truth, risk)
        count = sum(name in example.targets and example.group is not None for example in fitted)
        results.append(
            FittedGuide(
                name, training_set.source, count, len(rows), *figures, store(guide, name), training_set.left_out
            )
        )
    return results


def _token_ids(trunk: LanguageModel, text: str) -> TokenIds:
    return trunk.vocabulary.encode(" " + normalised(text).strip(), special=False)[:MOST_TOKENS_A_TEXT]


def _asked_for(training_set: TrainingSet) -> list[str]:
    return [name for name in training_set.attributes if name not in IN_CONTEXT.values()]


def _groups(examples: Sequence[Example], name: str, *, having: bool) -> list[int | str]:
    labelled = (e for e in examples if name in e.targets and (e.targets[name] > THRESHOLD) == having)
    return list(dict.fromkeys(e.group for e in labelled if e.group is not None))


def _check_classes(training_set: TrainingSet, examples: Sequence[Example]) -> None:
    for name in _asked_for(training_set):
        having, lacking = (len(_groups(examples, name, having=having)) for having in (True, False))
        if min(having, lacking) < FEWEST_A_CLASS:
            raise InputError(
                f"{training_set.source} has {having:,} different texts with {name!r} and {lacking:,} without."
                f" A guide needs {FEWEST_A_CLASS} of each at the least, and some hundreds to be good."
                + (training_set.left_out and f" {training_set.left_out}")
            )


def _split(examples: Sequence[Example], attributes: Sequence[str]) -> tuple[list[Example], list[Example]]:
    """Holds out a tenth of the groups, or a fifth of a small file, and some of each class of each attribute."""
    groups = list(dict.fromkeys(example.group for example in examples if example.group is not None))
    held = set(Random(0).sample(groups, len(groups) // (10 if len(groups) > 2000 else 5)))
    for members in (_groups(examples, name, having=having) for name in attributes for having in (True, False)):
        held.update(members[:2] if held.isdisjoint(members) else ())
    return [e for e in examples if e.group not in held], [e for e in examples if e.group in held]


def _read(trunk: LanguageModel, texts: Sequence[TokenIds], bar: "tqdm[Any]") -> tuple[Tensor, Tensor]:
    """The states of all tokens end to end, and each text's length."""
    states, filled = torch.empty(sum(map(len, texts)), len(signature_of(trunk))), 0
    for chunk in chunks(texts, _TEXTS_A_CHUNK):
        part = torch.cat(token_states(trunk, chunk))
        states[filled : filled + len(part)] = part
        filled += len(part)
        bar.update(len(chunk))
    return states, torch.tensor([len(ids) for ids in texts])
