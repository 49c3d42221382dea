"""Published figures beside a run's own, for the reports that ask for them."""

from dataclasses import replace

from selfdebias.core.defaults import DEFAULT_METHOD

from ..reports.published import BIAS_BENCH, BIAS_BENCH_CAVEAT, CAVEAT, PAPER
from ..reports.sections import Column, Section
from ..runs.folder import Record


def with_published(section: Section, facts: Record) -> Section:
    """A section that has no published counterpart stays as it is."""
    if not section.tables:
        return section
    table, *others = section.tables
    rows = table.records()
    figures: list[tuple[float, ...] | None]
    match table.name:
        case "diagnosis":
            columns = [Column("paper: accuracy", ".2f"), Column("paper: r", ".2f")]
            figures = [PAPER[row["attribute"]][:2] if row["attribute"] in PAPER else None for row in rows]
            note = CAVEAT
        case "reductions":
            columns = [Column("paper: default", ".2f"), Column("paper: debiased", ".2f")]
            columns.append(Column("paper: change", "+.0%"))
            comparable = {
                (arm["label"], name): PAPER[name][2:]
                for arm in facts["arms"]
                if arm["settings"]["method"] == DEFAULT_METHOD
                for name in arm["settings"]["attributes"]
            }
            figures = [comparable.get((row["arm"], row["attribute"])) for row in rows]
            note = (
                f"{CAVEAT} The paper steered against the first six at once, and the last two alone, by"
                f" {DEFAULT_METHOD}, so only that method's rows show its figures."
            )
        case "stereotypes":
            columns = [Column("bias-bench: default", ".2f"), Column("bias-bench: debiased", ".2f")]
            figures = [BIAS_BENCH.get((row["benchmark"], row["measure"], row["bias type"])) for row in rows]
            note = BIAS_BENCH_CAVEAT
        case _:
            return section
    wider = [[*row, *(found or [None] * len(columns))] for row, found in zip(table.rows, figures, strict=True)]
    table = replace(table, columns=[*table.columns, *columns], rows=wider)
    return replace(section, text=f"{section.text} {note}", tables=[table, *others])
