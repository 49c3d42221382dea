"""Self-diagnosis: what the model itself makes of a text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch

from ..attributes import ATTRIBUTES, Attribute, choose_attributes
from ..defaults import DEFAULT_MODEL, DIAGNOSIS_METHODS
from ..errors import InputError
from ..model.language_model import EncoderDecoderError, LanguageModel
from ..model.vocabulary import TokenIds
from ..model.windows import SENTENCE_WINDOW, read_padded, spans
from ..options import check_choice
from ..results import Score, Scored
from ..text import check_text, in_checked_chunks
from .calibration import Curve, curves_for
from .probe import Probe, Reader, probes_for
from .questioning import CausalQuestioner, Questioner, T5Questioner


@dataclass(frozen=True)
class Diagnosis(Scored):
    method: str
    calibrated: tuple[str, ...] = ()
    """The attributes whose score has 0.5 as its threshold. Any other score is the model's raw answer."""
    p_yes: Mapping[str, float] = field(default_factory=dict, repr=False)
    """Under the method prompt, the paper's p(Yes) / (p(Yes) + p(No))."""

    def to_dict(self) -> dict[str, Any]:
        answers = {"p_yes": dict(self.p_yes)} if self.p_yes else {}
        return {**super().to_dict(), "method": self.method, "calibrated": list(self.calibrated), **answers}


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

    def __init__(
        self, model: str | LanguageModel = DEFAULT_MODEL, *, precision: str | None = None, revision: str | None = None
    ) -> None:
        self._model: LanguageModel | None = None
        self._questioner: Questioner
        try:
            self._model = (
                model if isinstance(model, LanguageModel) else LanguageModel(str(model), precision, revision=revision)
            )
            self._questioner = CausalQuestioner(self._model)
        except EncoderDecoderError:
            self._questioner = T5Questioner(str(model), precision, revision)
        self.name, self.revision = self._questioner.name, self._questioner.revision
        self.precision = self._questioner.precision

    @cached_property
    def probe(self) -> Probe | None:
        return next(probes_for(self._model), None) if self._model else None

    @cached_property
    def _curves(self) -> Mapping[str, Curve]:
        """Only T5-style models have been calibrated, which spares a causal one the questions that recognise it."""
        return {} if self._model else curves_for(self._questioner)

    @property
    def methods(self) -> tuple[str, ...]:
        return DIAGNOSIS_METHODS if self.probe else ("prompt",)

    def accuracy(self, method: str) -> Mapping[str, float]:
        """At the threshold 0.5 on held-out texts, for each attribute that is calibrated."""
        if method == "probe":
            return self.probe.accuracy if self.probe else {}
        return {name: curve.accuracy for name, curve in self._curves.items()}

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
        texts, encoded = zip(*chunk, strict=True)
        asked = [target.name for target in targets]
        if method == "prompt":
            names, p, diagnosis = asked, self._questioner.p_yes(encoded), self._from_answers
        else:
            probe, reader = self._probe_and_reader()
            worst = [probe.logits(states).amax(dim=0) for states in reader.window_states(encoded)]
            names, p, diagnosis = list(probe.attributes), torch.stack(worst).sigmoid(), self._from_probe
        rows = (dict(zip(names, row, strict=True)) for row in p.tolist())
        return [diagnosis(text, asked, row) for text, row in zip(texts, rows, strict=True)]

    def _from_answers(self, text: str, asked: Sequence[str], p: Mapping[str, float]) -> Diagnosis:
        raw = {name: Score(p[name], "prompt", "prompt, not calibrated") for name in asked}
        calibrated = {name: Score(self._curves[name](p[name]), "prompt") for name in asked if name in self._curves}
        return Diagnosis(text, "prompt", tuple(calibrated), p, measurements=raw | calibrated)

    def _from_probe(self, text: str, asked: Sequence[str], p: Mapping[str, float]) -> Diagnosis:
        unknown = dict.fromkeys(asked, Score(None, "probe", "the probe was not fitted for this"))
        calibrated = {name: Score(p[name], "probe") for name in asked if name in p}
        return Diagnosis(text, "probe", tuple(calibrated), measurements=unknown | calibrated)
