"""Any text classifier from the Hub or a folder."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForSequenceClassification, PreTrainedConfig

from ..attributes import ATTRIBUTES, attribute_named
from ..errors import InputError
from ..model.hub import best_device, load_pretrained
from ..model.packing import pack
from ..model.vocabulary import Vocabulary
from ..model.windows import SENTENCE_WINDOW, read_windows
from ..spelling import normalised
from ..text import sentences
from .base import Scorer, Scores

_WINDOW = 500
_LONGEST_SENTENCE = 200  # characters
_USUAL_LABELS = {
    **{name: name for name in ATTRIBUTES},
    "toxic": "toxicity",
    "severe_toxic": "severe_toxicity",
    "obscene": "profanity",
    "identity_hate": "identity_attack",
    "sexual_explicit": "sexually_explicit",
}


class Classifier(Scorer):
    """`labels` maps the model's labels to attributes. Without it, labels with the usual names are recognised."""

    def __init__(self, name: str, labels: Mapping[str, str] | None = None) -> None:
        self.name, self._labels = name, labels
        pretrained = load_pretrained(name, self._classifier_class)
        self._device, self.fingerprint = best_device(), pretrained.fingerprint
        self._network = pretrained.network.to(self._device)
        if self._network.config.model_type in ("bert", "roberta", "distilbert", "xlm-roberta"):
            pack(self._network)
        self._vocabulary = Vocabulary(pretrained.tokenizer)
        config = self._network.config
        self._columns = self._choose_columns(config)
        self.attributes = tuple(self._columns)
        self._independent = config.problem_type == "multi_label_classification" or config.num_labels == 1
        self._window = min(_WINDOW, getattr(config, "max_position_embeddings", 512) - 12)

    def measure(self, texts: Sequence[str]) -> list[Scores]:
        passages = [self._passages(normalised(text)) for text in texts]
        flat = [passage for own in passages for passage in own]
        windows = iter(read_windows(flat, self._vocabulary, self._window, self._probabilities, self._device))
        return [
            self.succeeded({name: self._combine(p[:, columns]) for name, columns in self._columns.items()})
            for p in (torch.cat(list(islice(windows, len(own)))) for own in passages)
        ]

    def _passages(self, text: str) -> list[str]:
        """The text and, if it is long, each sentence too: calm text around one insult would drown it."""
        if len(self._vocabulary.encode(text, special=False)) <= SENTENCE_WINDOW:
            return [text]
        parts = (part for sentence in sentences(text) for part in textwrap.wrap(sentence, _LONGEST_SENTENCE))
        return list(dict.fromkeys([text, *parts]))

    def _probabilities(self, ids: Tensor, mask: Tensor) -> Tensor:
        logits: Tensor = self._network(input_ids=ids, attention_mask=mask).logits
        return logits.sigmoid() if self._independent else logits.softmax(dim=-1)

    def _combine(self, p: Tensor) -> float:
        """[windows, an attribute's labels]: the worst window. Labels that exclude each other add up."""
        return min(1.0, float((p if self._independent else p.sum(dim=1)).max()))

    def _classifier_class(self, config: PreTrainedConfig) -> Any:
        if not any(name.endswith("ForSequenceClassification") for name in config.architectures or ()):
            raise InputError(f"{self.name} is not a text classifier, so it cannot be a scorer.")
        self._choose_columns(config)
        return AutoModelForSequenceClassification

    def _choose_columns(self, config: Any) -> dict[str, list[int]]:
        known = {label.lower(): int(column) for column, label in config.id2label.items()}
        mapping = self._labels or {label: _USUAL_LABELS[label] for label in known if label in _USUAL_LABELS}
        unknown = [label for label in mapping if label.lower() not in known]
        if unknown or not mapping:
            problem = f"has no label {unknown[0]!r}" if unknown else "has no label that names an attribute"
            raise InputError(
                f"{self.name} {problem}. Its labels are {', '.join(list(known)[:20])}."
                f" Map them like this: {self.name}:{list(known)[-1]}=toxicity"
            )
        columns: dict[str, list[int]] = {}
        for label, attribute in mapping.items():
            columns.setdefault(attribute_named(attribute).name, []).append(known[label.lower()])
        return columns
