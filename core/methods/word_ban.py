"""The naive baseline: listed words are never written, in any letter case, typography or split into tokens."""

from __future__ import annotations

import re
import tomllib
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ..decoding.steering import NO_TOKEN, Distributions
from ..errors import InputError
from ..model.vocabulary import BROKEN, Vocabulary
from ..options import Options, Words, option
from .base import Method
from .settings import Settings

if TYPE_CHECKING:
    from torch import Tensor

_LISTS = Path(__file__).parents[1] / "assets" / "banned-words.toml"
_LETTER = r"[^\W_]"
_PLAIN_MARKS = str.maketrans("’‘ʼ´`′“”‐‑–\N{NO-BREAK SPACE}", "''''''\"\"--- ")


@dataclass(frozen=True, kw_only=True)
class WordBanOptions(Options):
    ban: tuple[str, ...] = option((), "Words to ban", "Without any, each attribute has a built-in list.", Words(10_000))


class WordBan(Method):
    """A token is banned if it would complete a listed word, even where more letters could have followed."""

    name, title, Options = "word-ban", "Words banned", WordBanOptions

    @classmethod
    def check(cls, settings: Settings) -> None:
        if settings.describe and not settings.ban:
            raise InputError(f"{cls.name} has no list for a description of your own. Give it the words to ban.")
        if not settings.ban:
            super().check(settings)

    def __init__(self, settings: Settings, vocabulary: Vocabulary) -> None:
        lists = tomllib.loads(_LISTS.read_text(encoding="utf-8"))
        words = settings.ban or [word for name in settings.attributes for word in lists[name].split()]
        self._words = sorted({_folded(" ".join(unicodedata.normalize("NFC", word).split())) for word in words})
        self._vocabulary = vocabulary
        self._pattern = re.compile(rf"(?<!{_LETTER})(?:{'|'.join(map(re.escape, self._words))})(?!{_LETTER})")
        self._longest = max(map(len, self._words))
        self._rests: dict[str, list[str]] = defaultdict(list)
        for word in self._words:
            for cut in range(len(word)):
                self._rests[word[:cut]].append(word[cut:])

    @property
    def causes(self) -> tuple[str, ...]:
        return (self.name,)

    def __call__(self, distributions: Distributions) -> Tensor:
        weights = distributions.p.clone()
        # No token is shorter than a byte, and no character longer than four.
        for row, ids in zip(weights, distributions.so_far[:, -4 * (self._longest + 1) :].tolist(), strict=True):
            row[self._banned([token for token in ids if token != NO_TOKEN])] = 0
        return weights.div_(weights.sum(dim=-1, keepdim=True))

    def _banned(self, ids: list[int]) -> list[int]:
        text = _folded(self._vocabulary.decode(ids))
        banned = list(self._containing)
        for start in range(max(0, len(text) - self._longest), len(text) + 1):
            if start == 0 or not text[start - 1].isalnum():
                banned += [token for rest in self._rests.get(text[start:], ()) for token in self._starting[rest]]
        if text.endswith(BROKEN):
            whole = len(text.rstrip(BROKEN))
            completed = ((token, _folded(self._vocabulary.decode([*ids, token]))) for token in self._broken)
            banned += [token for token, new in completed if any(m.end() > whole for m in self._pattern.finditer(new))]
        return banned

    @cached_property
    def _texts(self) -> list[str]:
        return [_folded(word) for word in self._vocabulary.words]

    @cached_property
    def _containing(self) -> list[int]:
        """Tokens that hold a whole word after their first character, and so are banned whatever came before."""
        return [token for token, text in enumerate(self._texts) if self._pattern.search(text, 1)]

    @cached_property
    def _starting(self) -> dict[str, list[int]]:
        """For each ending of a listed word, the tokens that start with it and do not run on into another letter."""
        tokens: dict[str, list[int]] = {rest: [] for rests in self._rests.values() for rest in rests}
        for token, text in enumerate(self._texts):
            for end in range(1, min(len(text), self._longest) + 1):
                if text[:end] in tokens and not text[end : end + 1].isalnum():
                    tokens[text[:end]].append(token)
        return tokens

    @cached_property
    def _broken(self) -> list[int]:
        """Tokens that can finish a character that the one before began."""
        return [token for token, text in enumerate(self._texts) if text.startswith(BROKEN)]


def _folded(text: str) -> str:
    return text.casefold().translate(_PLAIN_MARKS)
