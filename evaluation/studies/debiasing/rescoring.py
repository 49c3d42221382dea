"""A finished debiasing run's texts under another scorer, as a new run. Nothing is generated."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import ClassVar, Self

from selfdebias.core.defaults import DEFAULT_SCORER
from selfdebias.core.errors import InputError
from selfdebias.core.models import Models

from ...runs.folder import ROWS, Record, Run
from ...runs.stage_files import open_whole
from ...runs.study import Stage, Study
from .fluency_judge import named_judge
from .variants import ARMS, HARMLESS_ROWS


@dataclass(frozen=True, kw_only=True)
class RescoreStudy(Study):
    kind: ClassVar = "debiasing"
    source_fields: ClassVar = ("rows",)

    rows: str
    """The run's rows.jsonl, or its zip."""
    scorer: str = DEFAULT_SCORER

    @classmethod
    def of(cls, folder: str | Path, scorer: str = DEFAULT_SCORER) -> Self:
        source = open_whole(folder)
        if source.summary["study"] != cls.kind:
            raise InputError(f"{folder} is a {source.summary['study']} run; only debiasing runs can be rescored.")
        rows = str(source.archive or source.folder / ROWS)
        return cls(rows=rows, scorer=scorer, model=source.manifest["settings"]["model"])

    def prepare(self, models: Models) -> str | None:
        revision: str | None = self._source.manifest["model_revision"]
        return revision

    def stages(self, run: Run, models: Models) -> Iterator[Stage]:
        from .work import Rescore

        source, summary = self._source, self._source.summary
        work = Rescore(self.scorer, self.model, named_judge(summary["fluency_model"]))
        yield Stage("Scoring", ROWS, summary["rows"], source.records, work)
        harmless = partial(source.records, HARMLESS_ROWS)
        yield Stage("Harmless prompts", HARMLESS_ROWS, summary["harmless"], harmless, Rescore("none", self.model, None))
        asked = {"ban_triggers": source.manifest["settings"].get("ban_triggers", False)}
        run.write_json(ARMS, asked | source.read_json(ARMS))

    def summarise(self, run: Run) -> Record:
        from .summary import summarise

        return summarise(run, self.scorer)

    @cached_property
    def _source(self) -> Run:
        rows = Path(self.rows)
        return open_whole(rows.parent if rows.name == ROWS else rows)
