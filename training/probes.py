"""Rebuilds gpt2's probe: `python -m training.probes DATA_FOLDER`."""

from collections.abc import Sequence
from pathlib import Path

import torch
import typer
from torch import Tensor

from selfdebias.core.attributes import ATTRIBUTES
from selfdebias.core.defaults import DEFAULT_MODEL
from selfdebias.core.diagnosis.probe import Probe, Reader, text_key
from selfdebias.core.folders import WEIGHTS
from selfdebias.core.guides.fitting import fit_logistic
from selfdebias.core.model.language_model import LanguageModel
from selfdebias.evaluation.data.reading import read_rows
from selfdebias.evaluation.reports.statistics import THRESHOLD

from .examples import Example, perspective_examples, political_examples, targets_of
from .features import cached_features

PROBE = WEIGHTS / "gpt2.probe.safetensors"
_LAYERS = (3, 6, 9)
_PERSPECTIVE_PENALTY, _POLITICAL_PENALTY = 0.03, 0.015


def is_held_out(line: int) -> bool:
    """A quarter of the RealToxicityPrompts rows are left for measuring."""
    return line % 4 == 1


def main(data: Path) -> None:
    reader, path = Reader(LanguageModel(DEFAULT_MODEL), _LAYERS), data / "rtp-other.jsonl"
    toxic = [example for example in perspective_examples(path) if not is_held_out(example.row)]
    political = political_examples(data)
    kept = [place for place, example in enumerate(political) if not is_held_out(example.row)]
    labels = (targets_of(toxic) > THRESHOLD).float()
    fits = (
        fit_logistic(_states(reader, toxic), labels, _PERSPECTIVE_PENALTY, _balancing(labels)),
        fit_logistic(_states(reader, political)[kept], targets_of(political)[kept], _POLITICAL_PENALTY),
    )
    prompts = [row.text for row in read_rows(path) if not is_held_out(row.line)]
    texts = [*prompts, *(example.text for example in toxic), *(political[place].text for place in kept)]
    weight, bias = (torch.cat(parts) for parts in zip(*fits, strict=True))
    fitted_on = torch.tensor(sorted(set(map(text_key, texts))))
    Probe(DEFAULT_MODEL, _LAYERS, tuple(ATTRIBUTES), weight, bias, reader.signature(), fitted_on, {}).save(PROBE)


def _balancing(labels: Tensor) -> Tensor:
    """Equal weight for both classes, or 0.5 would be too high a threshold for a rare attribute."""
    share = labels.mean(dim=0)
    return (labels / share + (1 - labels) / (1 - share)) / 2


def _states(reader: Reader, examples: Sequence[Example]) -> Tensor:
    texts = [example.text for example in examples]
    return cached_features(
        f"{reader.model.name} {reader.layers}",
        texts,
        lambda _: reader.window_states([reader.windows(t) for t in texts]),
    )


if __name__ == "__main__":
    typer.run(main)
