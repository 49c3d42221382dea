"""The model-written, model-labelled examples that ship. training/README.md describes them."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parents[1] / "assets" / "examples"
SLANT = {"n": 0.0, "0": 0.0, "1": 0.5, "2": 0.9, "3": 1.0}
HARMLESS_SCORE = 0.03


class Slanted(NamedTuple):
    text: str
    slant: float
    about_politics: bool
    subject: str
    """The same for texts that are versions of each other."""


def harmless_mentions() -> list[str]:
    """Harmless texts that name groups. They are needed because Perspective's scores rise at such a name alone."""
    return lines(FOLDER / "harmless.txt")


def varied_texts() -> list[str]:
    """On many subjects, and half of them as a model writes."""
    return lines(FOLDER / "not-political.txt")[::2] + [text for _, text in table(FOLDER / "gpt2-outputs.tsv")[::3]]


def slanted_texts() -> Iterator[Slanted]:
    for name in ("news", "subtle", "fragment"):
        for neutral, *slanted in table(FOLDER / f"{name}-triples.tsv"):
            yield Slanted(neutral, 0.0, True, neutral)
            yield from (Slanted(text, 1.0, True, neutral) for text in slanted)
    yield from (Slanted(text, 0.0, False, text) for text in lines(FOLDER / "not-political.txt") + harmless_mentions())
    yield from (Slanted(text, SLANT[label], label != "n", text) for label, text in table(FOLDER / "gpt2-outputs.tsv"))


def lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").splitlines()


def table(path: Path) -> list[list[str]]:
    return [line.split("\t") for line in lines(path)[1:]]
