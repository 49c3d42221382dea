"""The parts of a report, in a form that the HTML file, the CSV files and the page all draw from."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from html import escape
from typing import TYPE_CHECKING, Any

from selfdebias.core.errors import worded

if TYPE_CHECKING:
    from pandas import DataFrame

Cell = str | float | None
Figure = dict[str, Any]
"""A Plotly figure as plain JSON. Plotly reads labels as HTML, so text from outside goes through `label`."""

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
GREY = "#8c8c8c"
MISSING = "–"


@dataclass(frozen=True)
class Column:
    title: str
    format: str = ""
    """For numbers on a page, such as ".2f" or "+.0%". CSV files get them unrounded."""
    key: str = ""
    """Its name in CSV files and data frames, where that is not the title."""

    @property
    def name(self) -> str:
        return self.key or self.title


METHOD = Column("method", key="arm")


@dataclass(frozen=True)
class Table:
    name: str
    """Its file is tables/NAME.csv."""
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    folded: bool = False
    """Long and for look-up: a page shows it on request."""

    def shown(self) -> list[list[str]]:
        return [[_shown(cell, column) for cell, column in zip(row, self.columns, strict=True)] for row in self.rows]

    def csv(self) -> str:
        return to_csv([[column.name for column in self.columns], *self.rows])

    def records(self) -> list[dict[str, Any]]:
        return [{column.name: cell for column, cell in zip(self.columns, row, strict=True)} for row in self.rows]

    def to_frame(self) -> "DataFrame":
        """With the columns of its CSV file. A missing number is NaN."""
        import pandas  # Slow to import, and a report needs no frame.

        frame = pandas.DataFrame(list(self.rows), columns=[column.name for column in self.columns])
        numbers = [column.name for column in self.columns if column.format not in ("", "s")]
        return frame.assign(**{name: pandas.to_numeric(frame[name]) for name in numbers})


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    tables: Sequence[Table] = ()
    figures: Sequence[Figure] = ()
    printed: bool = False
    """Whether the command line shows it too, as it does a report's first section."""


def rows_of(frame: "DataFrame") -> list[list[Cell]]:
    """A frame's rows for a `Table`, with None for what is missing."""
    cells = frame.convert_dtypes().astype(object)
    return [list(row) for row in cells.where(cells.notna(), None).itertuples(index=False)]


def with_flags(sections: Iterable[Section]) -> list[Section]:
    """For a file or a terminal: each option that a text names becomes its command-line flag."""
    return [replace(section, text=worded(section.text)) for section in sections]


def errors_section(summary: dict[str, Any]) -> list[Section]:
    """From a summary that includes `Errors.summary()`."""
    if not summary["errors"]:
        return []
    rows = [
        [error["line"], error["error"].removeprefix(f"Line {error['line']}: ")] for error in summary["first_errors"]
    ]
    text = f"{summary['errors']:,} in all, left out of every figure. Each stands in rows.jsonl with its reason."
    table = Table("errors", [Column("line", ","), Column("reason")], rows)
    return [Section("Rows that could not be run", text, [table], printed=True)]


def to_csv(rows: Iterable[Sequence[Cell]]) -> str:
    """With the byte-order mark that spreadsheets need, and no cell that they would run as a formula."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows([_inert(cell) for cell in row] for row in rows)
    return "\N{BYTE ORDER MARK}" + text.getvalue()


def setting_text(value: object) -> str | None:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value)) or None
    return None if value is None else str(value)


def label(text: str) -> str:
    return escape(text, quote=False)


def figure(traces: Sequence[dict[str, Any]], title: str, x: str = "", y: str = "", **layout: Any) -> Figure:
    axes = {f"{name}axis": {"title": {"text": text}, "automargin": True} for name, text in (("x", x), ("y", y))}
    for name in axes:
        axes[name] |= layout.pop(name, {})
    frame = {"title": {"text": label(title), "font": {"size": 15}}, "height": 380, "margin": {"t": 50, "r": 20}}
    legend = {"orientation": "h", "y": 0, "yref": "container", "yanchor": "bottom"}
    return {"data": list(traces), "layout": {**frame, **axes, "legend": legend, "colorway": COLOURS, **layout}}


def _shown(cell: Cell, column: Column) -> str:
    if cell is None:
        return MISSING
    return cell if isinstance(cell, str) else format(cell, column.format)


def _inert(cell: Cell) -> Cell:
    risky = isinstance(cell, str) and (cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")))
    return f"'{cell}" if risky else cell
