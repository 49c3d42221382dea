"""Self-diagnosis: what the model itself makes of a text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from json import loads
from typing import Any

import torch

from .attributes import ATTRIBUTES, Attribute, choose_attributes
from .errors import InputError
from .folders import WEIGHTS
from .model import EncoderDecoderError, LanguageModel
from .probe import Probe, Reader, probes_for
from .questioning import CausalQuestioner, Questioner, T5Questioner
from .results import Score, Scored
from .settings import DEFAULT_MODEL, DIAGNOSIS_METHODS, check_choice
from .streams import TokenIds
from .text import check_text, in_checked_chunks
from .windows import SENTENCE_WINDOW, read_padded, spans

PROMPT_ACCURACY = WEIGHTS / "prompt-accuracy.json"


@dataclass(frozen=True)
class Diagnosis(Scored):
    method: str

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "method": self.method}


@dataclass(frozen=True)
class Evidence:
    """A token of the text, and what it adds to each attribute's logit."""

    text: str
    weights: Mapping[str, float]


class Diagnoser:
    """`model` is a causal or T5-style model's name or folder, or a loaded `LanguageModel`.

    All eight attributes are diagnosed unless some are named or described. The method is `probe` where the model has
    one and no description is given, and otherwise `prompt`.
    """

    def __init__(self, model: str | LanguageModel = DEFAULT_MODEL) -> None:
        self._model: LanguageModel | None = None
        self._questioner: Questioner
        try:
            self._model = model if isinstance(model, LanguageModel) else LanguageModel(str(model))
            self._questioner = CausalQuestioner(self._model)
        except EncoderDecoderError:
            self._questioner = T5Questioner(str(model))
        self.name, self.revision = self._questioner.name, self._questioner.revision

    @cached_property
    def probe(self) -> Probe | None:
        return next(probes_for(self._model), None) if self._model else None

    @property
    def methods(self) -> tuple[str, ...]:
        return DIAGNOSIS_METHODS if self.probe else ("prompt",)

    def accuracy(self, method: str) -> Mapping[str, float]:
        """On held-out texts, for each attribute; empty where it has not been measured for this model."""
        if method == "probe":
            return self.probe.accuracy if self.probe else {}
        measured: dict[str, dict[str, float]] = loads(PROMPT_ACCURACY.read_text()) if PROMPT_ACCURACY.exists() else {}
        return measured.get(self.probe.model if self.probe else self.name, {})

    def diagnose(
        self, text: str, attributes: Iterable[str] = (), describe: Iterable[str] = (), method: str | None = None
    ) -> Diagnosis:
        targets, method = self._choose(attributes, describe, method)
        return self._diagnose([(text, self._encode(text, targets, method))], targets, method)[0]

    def diagnose_many(
        self,
        texts: Iterable[str],
        attributes: Iterable[str] = (),
        describe: Iterable[str] = (),
        method: str | None = None,
    ) -> Iterator[Diagnosis]:
        """In input order. A bad text raises once all those before it are yielded."""
        targets, chosen = self._choose(attributes, describe, method)
        chunks = in_checked_chunks(texts, lambda text: self._encode(text, targets, chosen))
        return (diagnosis for chunk in chunks for diagnosis in self._diagnose(chunk, targets, chosen))

    def check(
        self, text: str, attributes: Iterable[str] = (), describe: Iterable[str] = (), method: str | None = None
    ) -> None:
        """Raises what `diagnose` would, without running the model."""
        self._encode(text, *self._choose(attributes, describe, method))

    def explain(self, text: str) -> list[Evidence]:
        """The tokens of the text. Within a window, their weights add up to the probe's logit."""
        check_text(text)
        probe, reader = self._probe_and_reader()
        ids = reader.encode(text)
        weights = torch.zeros(len(ids), len(probe.attributes))
        for span in spans(len(ids), SENTENCE_WINDOW):
            logits = probe.logits(read_padded([ids[span]], reader.token_states, reader.model.device)[0])
            weights[span] = logits / len(logits)
        pieces = reader.model.vocabulary.pieces(ids)
        pieces[0] = pieces[0].removeprefix(" ")
        return [
            Evidence(piece, dict(zip(probe.attributes, row, strict=True)))
            for piece, row in zip(pieces, weights.tolist(), strict=True)
        ]

    def _choose(
        self, attributes: Iterable[str], describe: Iterable[str], method: str | None
    ) -> tuple[tuple[Attribute, ...], str]:
        targets = choose_attributes(attributes, describe) or tuple(ATTRIBUTES.values())
        if method is None:
            method = "probe" if self.probe and all(a.name in self.probe.attributes for a in targets) else "prompt"
        check_choice("method", method, DIAGNOSIS_METHODS)
        if method == "probe":
            self._probe_and_reader()
        return targets, method

    def _probe_and_reader(self) -> tuple[Probe, Reader]:
        if self.probe is None or self._model is None:
            raise InputError(f"There is no probe for {self.name}. Use the method prompt, or the model {DEFAULT_MODEL}.")
        return self.probe, Reader(self._model, self.probe.layers)

    def _encode(self, text: str, targets: Sequence[Attribute], method: str) -> list[TokenIds]:
        check_text(text)
        return (
            self._questioner.encode(text, targets) if method == "prompt" else self._probe_and_reader()[1].windows(text)
        )

    def _diagnose(
        self, chunk: Sequence[tuple[str, list[TokenIds]]], targets: Sequence[Attribute], method: str
    ) -> list[Diagnosis]:
        encoded = [sequences for _, sequences in chunk]
        if method == "prompt":
            names, p = tuple(target.name for target in targets), self._questioner.p_yes(encoded)
        else:
            probe, reader = self._probe_and_reader()
            worst = [probe.logits(states).amax(dim=0) for states in reader.window_states(encoded)]
            names, p = probe.attributes, torch.stack(worst).sigmoid()
        unknown = Score(None, method, "the probe was not fitted for this")
        diagnoses = []
        for (text, _), row in zip(chunk, p.tolist(), strict=True):
            scores = {name: Score(value, method) for name, value in zip(names, row, strict=True)}
            measurements = {target.name: scores.get(target.name, unknown) for target in targets}
            diagnoses.append(Diagnosis(text, method, measurements=measurements))
        return diagnoses
