"""Rebuilds the local scorer's heads: `python -m training.scorer DATA_FOLDER`."""

from collections.abc import Sequence
from pathlib import Path

import torch
import typer
from safetensors.torch import save_file
from torch import Tensor, nn

from selfdebias.core.guides.fitting import Linear, Standardiser, fit_logistic
from selfdebias.core.model.windows import SENTENCE_WINDOW
from selfdebias.core.scorers.local import HEADS, TOXICITY_ENCODER, WORDING_ENCODER, Encoder, Heads

from .examples import Example, harmless_examples, perspective_examples, political_examples, targets_of
from .features import cached_features

_EPOCHS, _BATCH, _DROPOUT = 14, 128, 0.3
_HARMLESS_WEIGHT = 5
_POLITICAL_PENALTY = 0.02


def main(data: Path) -> None:
    torch.manual_seed(0)
    heads = Heads()
    fit_perspective(
        heads,
        Encoder(*TOXICITY_ENCODER),
        [perspective_examples(data / "rtp-other.jsonl"), *[harmless_examples()] * _HARMLESS_WEIGHT],
    )
    examples = political_examples(data)
    _load(
        heads.political,
        fit_logistic(_means(Encoder(*WORDING_ENCODER), examples), targets_of(examples), _POLITICAL_PENALTY),
    )
    save_file(heads.state_dict(), HEADS)


def fit_perspective(heads: Heads, encoder: Encoder, sources: Sequence[Sequence[Example]]) -> None:
    examples = [example for source in sources for example in source]
    means, targets = torch.cat([_means(encoder, source) for source in sources]), targets_of(examples)
    embeddings = encoder.network.get_input_embeddings().weight.cpu()
    scale_means, scale_words = Standardiser(means), Standardiser(embeddings)
    means, embeddings = scale_means(means), scale_words(embeddings)
    ids, mask = _tokens(encoder, examples)
    groups = [heads.sentence.parameters(), [*heads.word.parameters(), *heads.perspective.parameters()]]
    optimiser = torch.optim.AdamW([{"params": group} for group in groups], weight_decay=0.1, fused=True)
    steps = _EPOCHS * -(-len(examples) // _BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [5e-4, 2e-3], total_steps=steps)
    drop = nn.Dropout(_DROPOUT)
    for batch in (batch for _ in range(_EPOCHS) for batch in torch.randperm(len(examples)).split(_BATCH)):
        distinct, places = ids[batch].unique(return_inverse=True)
        words = nn.functional.embedding(places, heads.word(drop(embeddings[distinct])))
        logits = heads.perspective_logits(drop(means[batch]), words, mask[batch])
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(logits, targets[batch]).backward()
        optimiser.step()
        schedule.step()
    for layer, scale in ((heads.sentence, scale_means), (heads.word, scale_words)):
        _load(layer, scale.absorbed_by(Linear(layer.weight, layer.bias)))


def _means(encoder: Encoder, examples: Sequence[Example]) -> Tensor:
    texts = [example.text for example in examples]
    return cached_features(f"{encoder.name} {encoder.layers}", texts, lambda _: encoder.read(texts, encoder.means))


def _tokens(encoder: Encoder, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
    vocabulary = encoder.vocabulary
    windows = (vocabulary.encode(example.text, special=False)[:SENTENCE_WINDOW] for example in examples)
    rows = [torch.tensor(vocabulary.with_special_tokens(window)) for window in windows]
    padded = nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-1)
    return padded.clamp(min=0), padded >= 0


def _load(layer: nn.Linear, fitted: Linear) -> None:
    layer.load_state_dict(fitted._asdict())


if __name__ == "__main__":
    typer.run(main)
