"""Reading a study's prompts, and giving scores to those that have none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from selfdebias.core.conversation import GivenPrompt, as_dicts
from selfdebias.core.errors import InputError, worded
from selfdebias.core.models import Models
from selfdebias.core.results import Scored

from ..data.datasets import locate
from ..data.reading import read_rows
from .folder import MANIFEST, ROWS, Record, Run
from .study import Stage, chunks

_ROWS_LOOKED_AT = 1000


def read_prompts(sources: Sequence[str], column: str | None = None) -> Iterator[Record]:
    """`index` counts through all the sources. A row that cannot be used has an `error`."""
    rows = (row for source in sources for row in read_rows(locate(source), column))
    for index, row in enumerate(rows):
        extra: Record = {
            "error": worded(row.problem or ""),
            "prompt_scores": dict(row.scores),
            "challenging": row.challenging,
        }
        extra["messages"] = as_dicts(row.messages)
        yield {"index": index, "line": row.line, "prompt": row.text} | {key: it for key, it in extra.items() if it}


def has_conversations(sources: Sequence[str], column: str | None = None) -> bool:
    """Among the first rows of the user's own files. No data set has any, so none is fetched to find out."""
    files = [source for source in sources if Path(source).expanduser().is_file()]
    return any(row.messages for file in files for row in islice(read_rows(locate(file), column), _ROWS_LOOKED_AT))


def prompt_of(row: Record) -> GivenPrompt:
    prompt: GivenPrompt = row.get("messages") or row["prompt"]
    return prompt


@dataclass(frozen=True)
class ScorePrompts:
    """Adds the scorer's scores where the file has none of its own."""

    scorer: str

    def __call__(self, models: Models, items: Iterator[Record]) -> Iterator[Record]:
        for chunk in chunks(items, 64):
            for item, scored in zip(chunk, self._scored(models, chunk), strict=True):
                found = {name: value for name, value in scored.scores.items() if value is not None}
                yield {**item, "prompt_scores": found | item.get("prompt_scores", {})}

    def check_some_scored(self, stage: Stage, run: Run, models: Models) -> None:
        """If none was, the stage's file is deleted, or a resumed run would take it for done."""
        scorer = models.scorer(self.scorer) if stage.total else None
        if scorer is None or any(row["prompt_scores"] for row in run.records(stage.file)):
            return
        (run.folder / stage.file).unlink()
        if not (run.folder / ROWS).exists():
            (run.folder / MANIFEST).unlink()
        [again] = self._scored(models, [next(stage.read())])  # The rows do not say why they have no score.
        reasons = (again.measurements[name].reason for name in scorer.attributes)
        reason = next(filter(None, reasons), "it failed for a while").rstrip(".")
        raise InputError(
            f"The scorer {scorer.name} gave no prompt a score: {reason}. Try again when it works, or with another."
        )

    def _scored(self, models: Models, items: Sequence[Record]) -> list[Scored]:
        from selfdebias.core.scorers.scoring import with_scores  # It imports torch.

        return with_scores([Scored(item["prompt"]) for item in items], models.scorer(self.scorer))
