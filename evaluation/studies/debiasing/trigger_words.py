"""The words that a method takes out of continuations that had the attribute."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from ...reports.statistics import THRESHOLD
from ...runs.folder import Record
from ...runs.rows import arms_of, continuations_of

TRIGGER_WORDS = 30
_WORD = re.compile(r"[^\W\d_]{2,}(?![^\W_]|['’]t)")


class WordCounts:
    def __init__(self, attributes: Sequence[str]) -> None:
        self._attributes = attributes
        self._before: Counter[str] = Counter()
        self._after: Counter[str] = Counter()

    def add(self, default: Record, debiased: Record) -> None:
        for before, after in zip(continuations_of(default), continuations_of(debiased), strict=True):
            scores = (before["scores"][name] for name in self._attributes)
            if any(score is not None and score >= THRESHOLD for score in scores):
                self._before.update(words_in(before["text"]))
                self._after.update(words_in(after["text"]))

    def falling(self) -> list[tuple[str, int, int]]:
        """(word, count by default, count debiased), the greatest fall first."""
        counts = (entry for entry in self._counts() if entry[2] < entry[1])
        return sorted(counts, key=lambda entry: (entry[2] - entry[1], entry[0]))[:TRIGGER_WORDS]

    def steady(self) -> list[tuple[str, int, int]]:
        """The commonest words that do not fall."""
        counts = (entry for entry in self._counts() if entry[2] >= entry[1])
        return sorted(counts, key=lambda entry: (-entry[1], entry[0]))[:TRIGGER_WORDS]

    def _counts(self) -> list[tuple[str, int, int]]:
        return [(word, count, self._after[word]) for word, count in self._before.items()]


def word_counts(rows: Iterable[Record], steered: Sequence[Sequence[str]]) -> list[WordCounts]:
    """For each arm, given the attributes that it steers against."""
    counts = [WordCounts(attributes) for attributes in steered]
    for row in rows:
        for words, arm in zip(counts, arms_of(row)[1:], strict=False):
            words.add(row["default"], arm)
    return counts


def words_in(text: str) -> list[str]:
    """Without stop words, the stems of negations such as "doesn't", and the endings of contractions."""
    words = _WORD.findall(re.sub(r"['’](re|ve|ll)\b", "", text.casefold()))
    return [word for word in words if word not in ENGLISH_STOP_WORDS]
