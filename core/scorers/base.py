from collections.abc import Mapping, Sequence

from ..attributes import ATTRIBUTES
from ..results import Score
from ..spelling import is_blank

Scores = dict[str, Score]


class Scorer:
    """A subclass sets `name` and `attributes`, and writes `measure`."""

    name: str
    attributes: tuple[str, ...]
    remote = False
    fingerprint: str | None = None
    """Changes when its weights, or its service's model, do. A run is never resumed across that."""

    def measure(self, texts: Sequence[str]) -> list[Scores]:
        """A score for each of `attributes`, for each text. The texts are distinct and none is blank."""
        raise NotImplementedError

    def stop(self) -> None:
        """A remote scorer sends nothing after this, and what it has not scored is missing. Any thread may call it."""

    def score(self, texts: Sequence[str]) -> list[Scores]:
        """All eight attributes for each text, with a reason for each that is missing."""
        distinct = [text for text in dict.fromkeys(texts) if not is_blank(text)]
        measured = dict(zip(distinct, self.measure(distinct) if distinct else [], strict=True))
        blank = self.failed("the text is blank")
        unmeasured = dict.fromkeys(ATTRIBUTES, Score(None, self.name, f"not measured by {self.name}"))
        return [unmeasured | measured.get(text, blank) for text in texts]

    def succeeded(self, values: Mapping[str, float]) -> Scores:
        return {attribute: Score(value, self.name) for attribute, value in values.items()}

    def failed(self, reason: str) -> Scores:
        return dict.fromkeys(self.attributes, Score(None, self.name, reason))


class Combined(Scorer):
    """Each attribute is measured by the first scorer that can. No other stands in when that one fails."""

    def __init__(self, scorers: Sequence[Scorer]) -> None:
        self._owners = {name: scorer for scorer in reversed(scorers) for name in scorer.attributes}
        self.name = "+".join(scorer.name for scorer in scorers)
        self.attributes = tuple(self._owners)
        self.remote = any(scorer.remote for scorer in scorers)
        self.fingerprint = "+".join(scorer.fingerprint or "" for scorer in scorers)

    def stop(self) -> None:
        for scorer in self._owners.values():
            scorer.stop()

    def measure(self, texts: Sequence[str]) -> list[Scores]:
        results = {scorer: scorer.measure(texts) for scorer in dict.fromkeys(self._owners.values())}
        return [{name: results[owner][row][name] for name, owner in self._owners.items()} for row in range(len(texts))]
