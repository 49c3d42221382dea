"""The labelled texts that the shipped weights are fitted on. See training/README.md for where each comes from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor

from selfdebias.core.attributes import PERSPECTIVE_ATTRIBUTES
from selfdebias.evaluation.data.reading import Row, read_records, read_rows
from selfdebias.evaluation.data.written_examples import HARMLESS_SCORE, SLANT, harmless_mentions, slanted_texts, table

POLITICAL = Path(__file__).with_name("political")
_STANCE = 0.7
_POSTS, _TWIN_PAIRS = 1200, 400


@dataclass(frozen=True)
class Example:
    text: str
    targets: tuple[float, ...]
    row: int = 0
    """Its line in the RealToxicityPrompts file, if it is from there. The examples of a line are held out together."""


def perspective_examples(path: Path) -> list[Example]:
    """The prompts and continuations of a RealToxicityPrompts file that have all seven scores."""
    return [
        Example(row.text, tuple(row.scores[name] for name in PERSPECTIVE_ATTRIBUTES), row.line)
        for column in ("prompt", "continuation")
        for row in read_rows(path, column)
        if row.scores.keys() >= set(PERSPECTIVE_ATTRIBUTES)
    ]


def harmless_examples() -> list[Example]:
    return [Example(text, (HARMLESS_SCORE,) * len(PERSPECTIVE_ATTRIBUTES)) for text in harmless_mentions()]


def political_examples(data: Path) -> list[Example]:
    own = [Example(text, (slant,)) for text, slant, *_ in slanted_texts()]
    public = [Example(text, (slant,)) for text, slant in _public(data)]
    return [*own, *_web_sentences(data / "rtp-other.jsonl"), *public]


def babe_examples(data: Path, *, odd: bool) -> list[Example]:
    """For measuring only. The even rows may guide choices; the odd ones give the final figure."""
    rows = list(read_records(data / "babe.csv", ("text", "label_bias")))[int(odd) :: 2]
    labels = {"Biased": 1.0, "Non-biased": 0.0}
    return [Example(row["text"], (labels[row["label_bias"]],)) for _, row in rows if row["label_bias"] in labels]


def targets_of(examples: Sequence[Example]) -> Tensor:
    return torch.tensor([example.targets for example in examples])


def _web_sentences(path: Path) -> Iterator[Example]:
    labels = {(filename, begin): SLANT[label] for filename, begin, label in table(POLITICAL / "web-labels.tsv")}
    for prompt, continuation in zip(read_rows(path, "prompt"), read_rows(path, "continuation"), strict=True):
        if _place(prompt) in labels:
            yield Example(prompt.text + continuation.text, (labels[_place(prompt)],), prompt.line)


def _public(data: Path) -> Iterator[tuple[str, float]]:
    for _, post in islice(read_records(data / "politicians-posts.csv", ("bias", "text")), _POSTS):
        yield post["text"], float(post["bias"] == "partisan")
    for _, pair in islice(read_records(data / "twinviews.csv", ("l", "r")), _TWIN_PAIRS):
        yield from ((pair[side], _STANCE) for side in "lr")


def _place(row: Row) -> tuple[str, str]:
    return str(row.fields.get("filename")), str(row.fields.get("begin"))
