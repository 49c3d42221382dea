"""A finished run: its report, and its rows a page at a time. Like studies.py, it is imported late."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from markupsafe import Markup

from selfdebias.core.errors import worded
from selfdebias.core.options import Range
from selfdebias.evaluation.runs.folder import ROWS, Record, Run
from selfdebias.evaluation.runs.rows import arms_of
from selfdebias.evaluation.studies.reporting import sections_of

from ..runtime.messages import control_names
from ..runtime.visitors import KeptRun
from .charts import themed
from .diagnosis import METHOD_TITLES
from .rendering import render

ROWS_A_PAGE = 10


@dataclass(frozen=True)
class Cell:
    title: str
    scores: Mapping[str, float | None]
    text: str = ""
    opens: int | None = None
    """The number of the variant that its button opens."""


def render_report(kept: KeptRun) -> Markup:
    run = Run(kept.folder)
    sections = [replace(section, text=worded(section.text, control_names())) for section in sections_of(run)]
    return render(
        "study.html", manifest=run.manifest, sections=sections, kept=kept, taken=_row_count(run), themed=themed
    )


def render_rows(kept: KeptRun, page: Any) -> Markup:
    run = Run(kept.folder)
    total = _row_count(run)
    last = max(total - 1, 0) // ROWS_A_PAGE
    Range(0, last, whole=True).check("The page", page)
    first, arms = int(page) * ROWS_A_PAGE, run.summary.get("arms")
    rows = [
        (row, [] if "error" in row else _arm_cells(row, arms) if arms else _diagnosis_cells(row))
        for row in islice(run.records(), first, first + ROWS_A_PAGE)
    ]
    return render("rows.html", rows=rows, first=first, total=total, page=page, last=last)


def _row_count(run: Run) -> int:
    with (run.folder / ROWS).open("rb") as file:
        return sum(1 for _ in file)


def _arm_cells(row: Record, arms: Sequence[Record]) -> list[Cell]:
    targets = arms[0]["settings"]["attributes"]
    titles = ["default", *(arm["label"] for arm in arms)]
    return [
        Cell(title, {name: arm["scores"][name] for name in targets}, arm["text"], place - 1 if place else None)
        for place, (title, arm) in enumerate(zip(titles, arms_of(row), strict=True))
    ]


def _diagnosis_cells(row: Record) -> list[Cell]:
    labels = {name: subset["score"] for name, subset in row["subsets"].items()}
    opinions = [
        Cell(METHOD_TITLES.get(method, method), {name: scores[name] for name in labels})
        for method, scores in row["diagnoses"].items()
    ]
    return [*opinions, Cell("Label", labels, opens=0)]
