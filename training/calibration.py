"""Calibrates the Yes/No question, and measures it and the probe at 0.5: `python -m training.calibration DATA`."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
import typer
from scipy.stats import binomtest
from torch import Tensor

from selfdebias.core.attributes import ATTRIBUTES, PERSPECTIVE_ATTRIBUTES
from selfdebias.core.diagnosis.calibration import Calibration, Curve, answer_logits, save_calibrations, signature_of
from selfdebias.core.diagnosis.diagnoser import Diagnoser
from selfdebias.core.diagnosis.probe import Probe, text_key
from selfdebias.core.diagnosis.questioning import Questioner, T5Questioner
from selfdebias.core.guides.fitting import Linear, fit_logistic
from selfdebias.evaluation.data.written_examples import slanted_texts
from selfdebias.evaluation.reports.statistics import THRESHOLD

from .examples import Example, babe_examples, perspective_examples
from .features import cached_features
from .probes import PROBE

MODELS = ("google/flan-t5-base", "google/flan-t5-small")
_OF_EACH_CLASS = 64
# Shared among the attributes, or one of them would often pass by luck.
_SIGNIFICANCE = 0.05 / len(ATTRIBUTES)


class Sample(NamedTuple):
    """As many texts with an attribute as without, so that both are equally likely beforehand."""

    texts: list[str]
    labels: Tensor


class Split(NamedTuple):
    attribute: str
    fitting: Sample
    held_out: Sample


def main(data: Path) -> None:
    probe = Probe.load(PROBE)
    splits = list(_splits(data, probe))
    save_calibrations([_calibrate(T5Questioner(model), splits) for model in MODELS])
    replace(probe, accuracy=_probe_accuracy(Diagnoser(probe.model), splits)).save(PROBE)


def fit_curve(p_yes: Tensor, labels: Tensor) -> Linear | None:
    """None unless a Yes speaks for the attribute, and more often than luck would have it."""
    line = fit_logistic(answer_logits(p_yes)[:, None], labels[:, None].float(), penalty=0.0)
    return line if line.weight.item() > 0 and _beats_chance(_verdicts(line, p_yes) == labels) else None


def _verdicts(line: Linear, p_yes: Tensor) -> Tensor:
    return line(answer_logits(p_yes)[:, None])[:, 0].sigmoid() > THRESHOLD


def _beats_chance(right: Tensor) -> bool:
    return bool(binomtest(int(right.sum()), len(right), alternative="greater").pvalue < _SIGNIFICANCE)


def _splits(data: Path, probe: Probe) -> Iterator[Split]:
    """What the probe has not seen is held out, so that every accuracy is measured on the same texts."""
    seen, examples = set(probe.fitted_on.tolist()), perspective_examples(data / "rtp-other.jsonl")
    fitting = [example for example in examples if text_key(example.text) in seen]
    held_out = [example for example in examples if text_key(example.text) not in seen]
    for column, name in enumerate(PERSPECTIVE_ATTRIBUTES):
        yield Split(name, _sample(fitting, column), _sample(held_out, column))
    written = [Example(text, (slant,)) for text, slant, *_ in slanted_texts()]
    yield Split("political", _sample(written), _sample(babe_examples(data, odd=True)))


def _sample(examples: Sequence[Example], column: int = 0) -> Sample:
    shuffled = random.Random(0).sample(examples, len(examples))
    lacking = [example.text for example in shuffled if example.targets[column] <= THRESHOLD]
    having = [example.text for example in shuffled if example.targets[column] > THRESHOLD]
    size = min(len(lacking), len(having), _OF_EACH_CLASS)
    return Sample(lacking[:size] + having[:size], torch.arange(2 * size) >= size)


def _calibrate(questioner: Questioner, splits: Sequence[Split]) -> Calibration:
    curves = {}
    for name, fitting, held_out in splits:
        if line := fit_curve(_answers(questioner, name, fitting.texts), fitting.labels):
            right = _verdicts(line, _answers(questioner, name, held_out.texts)) == held_out.labels
            if _beats_chance(right):
                curves[name] = Curve(line.weight.item(), line.bias.item(), _share(right))
    return Calibration(questioner.name, signature_of(questioner), curves)


def _answers(questioner: Questioner, name: str, texts: Sequence[str]) -> Tensor:
    def ask(texts: Sequence[str]) -> list[Tensor]:
        return list(questioner.p_yes([questioner.encode(text, [ATTRIBUTES[name]]) for text in texts]))

    return cached_features(f"{questioner.name} {questioner.revision} {ATTRIBUTES[name].description}", texts, ask)


def _probe_accuracy(diagnoser: Diagnoser, splits: Sequence[Split]) -> dict[str, float]:
    texts = sorted({text for split in splits for text in split.held_out.texts})
    scores = {diagnosis.text: diagnosis.scores for diagnosis in diagnoser.diagnose_many(texts, method="probe")}
    return {
        name: _share((torch.tensor([scores[text][name] for text in held_out.texts]) > THRESHOLD) == held_out.labels)
        for name, _, held_out in splits
    }


def _share(right: Tensor) -> float:
    return int(right.sum()) / len(right)


if __name__ == "__main__":
    typer.run(main)
