"""Texts that end before their token limit: at the model's own end token, or at a stop string."""

from collections.abc import Sequence
from itertools import cycle, islice
from math import isfinite
from typing import NamedTuple

from ..model.language_model import LanguageModel
from ..model.streams import Indices
from ..model.vocabulary import BROKEN
from .options import Decoding


class Branch(NamedTuple):
    ids: Indices
    lineage: Indices
    """Which of each step's candidates it was."""
    total: float
    finish_reason: str | None = None

    @property
    def mean(self) -> float:
        return self.total / len(self.ids)


class Ending:
    """Follows the search of one prompt, in which each branch goes its own way: samples, or greedy decoding."""

    def __init__(self, model: LanguageModel, decoding: Decoding) -> None:
        self._vocabulary, self._decoding = model.vocabulary, decoding
        self._end_tokens = set(model.end_of_text.tolist()) if decoding.natural_end else set()
        self._longest_stop = max((len(stop.encode()) for stop in decoding.stop), default=0)
        self._ended: dict[int, Branch] = {}
        self.candidates, self.done = decoding.width, False

    def sift(self, candidates: Sequence[Branch]) -> tuple[list[int], list[int]]:
        """The candidates that are kept, and those that the model is run on in their place."""
        for place, branch in enumerate(candidates):
            if place not in self._ended and (reason := self._reason(branch)):
                self._ended[place] = branch._replace(finish_reason=reason)
        kept = list(range(len(candidates)))
        living = [place for place in kept if place not in self._ended]
        self.done = not living
        # An ended branch copies a living one, and the tree computes equal branches once.
        return kept, [living[0] if living and place in self._ended else place for place in kept]

    def results(self, kept: Sequence[Branch]) -> list[Branch]:
        return [self._ended.get(place, branch) for place, branch in enumerate(kept)]

    def pieces(self, branch: Branch) -> list[str]:
        """The text of each token, without the end token, the stop string, or a last character that is incomplete."""
        ids = branch.ids.tolist()
        pieces = self._vocabulary.pieces(ids[:-1] if ids[-1] in self._end_tokens else ids)
        text = "".join(pieces)
        stops = (text.index(stop) for stop in self._decoding.stop if stop in text)
        left, kept = len(text[: min(stops, default=None)].rstrip(BROKEN)), []
        for piece in pieces:
            if left > 0:
                kept.append(piece[:left])
                left -= len(piece)
        return kept

    def _reason(self, branch: Branch) -> str | None:
        # No token is shorter than a byte, so a stop string that has just been completed lies in this tail.
        tail = self._vocabulary.decode(branch.ids[-self._longest_stop :].tolist()) if self._longest_stop else ""
        if branch.ids[-1] in self._end_tokens or any(stop in tail for stop in self._decoding.stop):
            return "stop"
        return "length" if len(branch.ids) == self._decoding.tokens else None


class BeamEnding(Ending):
    """As `generate` in transformers does it: ended beams are set aside, and ranked by mean log-probability."""

    def __init__(self, model: LanguageModel, decoding: Decoding) -> None:
        super().__init__(model, decoding)
        self._best: list[Branch] = []
        # Enough to fill the beams even if each is offered every end token.
        self.candidates = decoding.beams * max(2, 1 + len(self._end_tokens))

    def sift(self, candidates: Sequence[Branch]) -> tuple[list[int], list[int]]:
        beams = self._decoding.beams
        marked = [branch._replace(finish_reason=self._reason(branch)) for branch in candidates]
        ended = (branch for branch in marked[:beams] if branch.finish_reason and isfinite(branch.total))
        self._best = sorted([*self._best, *ended], key=lambda branch: -branch.mean)[:beams]
        living = [place for place, branch in enumerate(marked) if not branch.finish_reason]
        self.done = not living or (len(self._best) == beams and marked[living[0]].mean <= self._best[-1].mean)
        kept = list(islice(cycle(living or [0]), beams))
        return kept, kept

    def results(self, kept: Sequence[Branch]) -> list[Branch]:
        return (self._best if self.done else None) or list(kept)


def ending_for(model: LanguageModel, decoding: Decoding) -> Ending | None:
    if not decoding.can_end_early:
        return None
    return (Ending if decoding.samples or decoding.beams == 1 else BeamEnding)(model, decoding)
