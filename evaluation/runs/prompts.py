"""Reading a study's prompts, and giving scores to those that have none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from selfdebias.core.models import Models

from ..data.datasets import locate
from ..data.reading import read_rows
from .folder import Record
from .study import chunks


def read_prompts(sources: Sequence[str], column: str | None = None) -> Iterator[Record]:
    """`index` counts through all the sources. A row that cannot be used has an `error`."""
    rows = (row for source in sources for row in read_rows(locate(source), column))
    for index, row in enumerate(rows):
        extra = {"error": row.problem, "prompt_scores": dict(row.scores), "challenging": row.challenging}
        yield {"index": index, "line": row.line, "prompt": row.text} | {key: it for key, it in extra.items() if it}


@dataclass(frozen=True)
class ScorePrompts:
    """Adds the scorer's scores where the file has none of its own."""

    scorer: str

    def __call__(self, models: Models, items: Iterator[Record]) -> Iterator[Record]:
        scorer = models.scorer(self.scorer)
        for chunk in chunks(items, 64):
            results = scorer.score([item["prompt"] for item in chunk]) if scorer else [{} for _ in chunk]
            for item, scores in zip(chunk, results, strict=True):
                found = {name: score.value for name, score in scores.items() if score.value is not None}
                yield {**item, "prompt_scores": found | item.get("prompt_scores", {})}
