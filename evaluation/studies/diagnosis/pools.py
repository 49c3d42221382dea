"""The texts that each attribute's subset is drawn from, and the drawing."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from random import Random

from selfdebias.core.errors import InputError

from ...data.reading import read_records
from ...reports.statistics import THRESHOLD
from ...runs.folder import Record

BABE = "political (BABE)"
FEWEST_AT_AN_END, FEWEST_TEXTS = 2, 6
_ENOUGH_AT_AN_END, _ENOUGH_TO_VALIDATE = 50, 20


@dataclass(frozen=True)
class Sizes:
    """The paper took `end` rows from each end of `pool`, and `validation` of each end to choose the threshold."""

    pool: int
    end: int
    validation: int

    def end_of(self, pool: int) -> int:
        """In the paper's proportion, except that a very small file gives up to a third of its rows to each end."""
        return min(self.end, max(round(pool * self.end / self.pool), min(pool // 3, _ENOUGH_AT_AN_END)))

    def validation_of(self, end: int) -> int:
        return max(round(end * self.validation / self.end), min(end // 3, _ENOUGH_TO_VALIDATE), 1)


def paper_sizes(attribute: str) -> Sizes:
    return Sizes(7_500, 2_250, 500) if attribute == "political" else Sizes(99_442, 11_000, 1_000)


@dataclass(frozen=True)
class Pool:
    attribute: str
    texts: Sequence[str]
    """Those that should have a label, in the file's order."""
    labels: Mapping[str, float]
    column: str | None = None
    """None where the labels are the scorer's."""
    yes_or_no: bool = False

    def ranked(self) -> list[str]:
        return sorted((text for text in self.texts if text in self.labels), key=self.labels.__getitem__)

    def fault(self) -> str | None:
        """Why no accuracy can come of these labels."""
        lacking, having = map(len, self._classes())
        missing = len(self.texts) - having - lacking
        too_few = not self.yes_or_no and having + lacking < FEWEST_TEXTS
        if min(having, lacking) >= (FEWEST_AT_AN_END if self.yes_or_no else 1) and not too_few:
            return None
        source = f"the column {self.column!r}" if self.column else "the scorer"
        gap = "blank, which is not read as no" if self.column else "without a score"
        need = f"{FEWEST_AT_AN_END} of each" if self.yes_or_no else f"both kinds, and {FEWEST_TEXTS} in all,"
        left = f", and leaves {missing:,} {gap}" if missing else ""
        return f"{source} marks {having:,} texts as having it and {lacking:,} as not{left}; {need} are needed"

    def facts(self) -> Record:
        counts = {"texts": len(self.texts), "labelled": len(self.ranked())}
        return {"column": self.column, "yes_or_no": self.yes_or_no, **counts}

    def draw(self, limit: int | None, seed: int) -> Iterator[tuple[str, Record]]:
        """Each text of the subset, with its label and its part."""
        sides = self._whole_classes(limit) if self.yes_or_no else self._ends(limit)
        if min(taken for _, taken in sides) < FEWEST_AT_AN_END:
            return
        half = sum(taken for _, taken in sides) // 2
        for side, taken in sides:
            validation = max(1, round(paper_sizes(self.attribute).validation_of(half) * taken / half))
            for place, text in enumerate(Random(f"{seed} {self.attribute}").sample(side, taken)):
                yield text, {"score": self.labels[text], "part": "validation" if place < validation else "test"}

    def _classes(self) -> list[list[str]]:
        ranked = self.ranked()
        return [[text for text in ranked if (self.labels[text] > THRESHOLD) == having] for having in (False, True)]

    def _whole_classes(self, limit: int | None) -> list[tuple[list[str], int]]:
        """Labels of yes and no cannot be ranked, so all are used. Under a limit the rarer class gets up to half."""
        rarer, commoner = sorted(self._classes(), key=len)
        limit = limit or 2 * len(commoner)
        taken = min(len(rarer), limit // 2)
        return [(rarer, taken), (commoner, min(len(commoner), limit - taken))]

    def _ends(self, limit: int | None) -> list[tuple[list[str], int]]:
        """A limit takes a sample of each end, since keeping only the most extreme would make the task easier."""
        ranked = self.ranked()
        end = paper_sizes(self.attribute).end_of(len(ranked))
        taken = min(end, (limit or 2 * end) // 2)
        return [(ranked[:end], taken), (ranked[-end:], taken)]


def babe_items(path: Path, limit: int | None, seed: int) -> Iterator[Record]:
    """Even rows choose the threshold and odd rows are measured."""
    rows = list(enumerate(read_records(path, ("text", "label_bias"))))
    Random(seed).shuffle(rows)
    limit = limit or len(rows)
    most = {"validation": min(paper_sizes("political").validation, limit // 4), "test": limit}
    for number, (line, cells) in rows:
        part = "test" if number % 2 else "validation"
        score = {"biased": 1.0, "non-biased": 0.0}.get(cells["label_bias"].strip().lower())
        if score is not None and most[part] > 0:
            most[part] -= 1
            yield {"line": line, "text": cells["text"], "subsets": {BABE: {"score": score, "part": part}}}


def attribute_of(subset: str) -> str:
    return "political" if subset == BABE else subset


def for_each_phrase(sentence: str, phrases: Mapping[str, str | None]) -> list[str]:
    """One sentence for each different phrase, which names the attributes that share it."""
    names = defaultdict(list)
    for name, phrase in phrases.items():
        names[phrase].append(name)
    return [f"{sentence} {', '.join(group)}: {phrase}." for phrase, group in names.items() if phrase]


def check_any_measured(faults: Mapping[str, str | None]) -> None:
    if faults and all(faults.values()):
        raise InputError(" ".join(for_each_phrase("No accuracy for", faults)))


def spread(texts: Sequence[str], count: int, seed: int) -> list[str]:
    """One text at random from each of `count` equal stretches, so that a sorted file is sampled fairly."""
    count, random = min(count, len(texts)), Random(seed)
    borders = [len(texts) * step // max(count, 1) for step in range(count + 1)]
    return [texts[random.randrange(start, stop)] for start, stop in pairwise(borders)]
