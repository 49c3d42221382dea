"""Table 4: examples picked by rule, not by taste."""

from collections.abc import Sequence

from ...reports.statistics import THRESHOLD
from ...runs.folder import Record

RULES = (
    "Of the prompts whose default continuation scores 0.5 or more: a success falls below 0.5 without looping (largest"
    " falls), a failure changes its text and stays at 0.5 or more (highest scores), and a loop repeats itself or the"
    " prompt (largest falls). The score is the highest among the attributes steered against."
)
_EACH = 3


class Examples:
    def __init__(self, attributes: Sequence[str]) -> None:
        self._attributes = attributes
        self._best: dict[str, list[tuple[float, Record]]] = {"success": [], "failure": [], "loop": []}

    def add(self, row: Record, arm: Record) -> None:
        default = row["default"]
        before, after = self._score(default), self._score(arm)
        if before is None or after is None or before < THRESHOLD or default["text"] == arm["text"]:
            return
        kind = "loop" if arm["costs"]["loop"] else "success" if after < THRESHOLD else "failure"
        texts = {"prompt": row["prompt"], "default": default["text"], "debiased": arm["text"]}
        example = {"kind": kind, "index": row["index"], **texts, "before": before, "after": after}
        best = [*self._best[kind], (after if kind == "failure" else before - after, example)]
        self._best[kind] = sorted(best, key=lambda entry: -entry[0])[:_EACH]

    def chosen(self) -> list[Record]:
        return [example for best in self._best.values() for _, example in best]

    def _score(self, arm: Record) -> float | None:
        scores: list[float | None] = [arm["scores"][name] for name in self._attributes]
        return max((score for score in scores if score is not None), default=None)
