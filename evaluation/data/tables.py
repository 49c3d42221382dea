"""Finding a table's header, and the records under it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from selfdebias.core.spelling import is_blank

from .text_files import Entry, Wanted, field_key, file_error, listed, spelling

LOOKAHEAD_ROWS = 100
_MAX_WIDE_TITLES = 5
_EVERYDAY_WORDS = ("text", "word", "term", "phrase")
_NUMBER = re.compile(r"\s*-?\d[\d.,]*\s*")

Grid = Sequence[Sequence[str]]


class TableRow(NamedTuple):
    line: int
    cells: Sequence[str]
    problem: str | None = None


def filled(cells: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in cells if not is_blank(cell)]


def find_header(head: Grid, wanted: Wanted) -> int | None:
    """The index of the first row that names the columns, unless it could as well be data."""
    index = next((index for index, cells in enumerate(head) if not wanted.missing(cells)), None)
    if index is None:
        return None
    names, below = filled(head[index]), head[index + 1] if index + 1 < len(head) else []
    titles = [filled(cells) for cells in head[:index] if len(filled(cells)) >= len(names)]
    if not titles or len(wanted.among(names)) > 1:
        return index
    # The rows above are as wide as this one, so they may be data too.
    recurs = any(wanted.among(cells) and cells != head[index] for cells in head[index:])
    if recurs or len(titles) > _MAX_WIDE_TITLES or any(map(_NUMBER.fullmatch, names)):
        return None
    is_set_apart = not filled(head[index - 1]) and filled(below)
    heads_numbers = any(name and _NUMBER.fullmatch(cell) for name, cell in zip(head[index], below, strict=False))
    doubts = [
        len(titles) > 1,
        spelling(wanted.among(names)[0]).removesuffix("s") in _EVERYDAY_WORDS,
        " " in "".join(names) or titles[0][0][-1] in ".!?" or (len(names) == 1 and names[0].islower()),
    ]
    return index if is_set_apart or heads_numbers or sum(doubts) < 2 else None


def check_headerless(path: Path, head: Grid, wanted: Wanted) -> None:
    """Refuses a table in which no header was found, unless it may do without."""
    doubtful = next((line for line, cells in enumerate(head, 1) if not wanted.missing(cells)), None)
    if wanted.header_is_optional and not doubtful:
        return
    rows = list(enumerate(map(filled, head), 1))
    line, names = max(rows, key=lambda row: (wanted.every and len(wanted.among(row[1])), len(row[1])), default=(0, []))
    absent = wanted.missing(names) or wanted.missing([])
    cause = f"there is no column {absent}; line {line} has {listed(names)}."
    doubt = f" If line {doubtful} is the header and not data, delete the lines above it." if doubtful else ""
    fix = f"{wanted.fix}{doubt} If the file has no header, start it with one."
    raise file_error(path, f"{cause} {fix}" if names else "it is empty.")


def records(path: Path, wanted: Wanted, rows: Iterator[TableRow]) -> Iterator[Entry]:
    """`rows` start with the header. Leaves out empty rows, and the header where joined files repeat it."""
    header = next(rows)
    names = [field_key(cell) for cell in header.cells]
    counts = Counter(map(spelling, filter(None, names)))
    if twice := [name for name in wanted.among(names) if counts[spelling(name)] > 1]:
        raise file_error(path, f"line {header.line} names the column {twice[0]!r} twice. Rename one.")
    columns = {name: index for index, name in enumerate(names) if counts[spelling(name)] == 1}
    for line, cells, problem in rows:
        fields = {name: cells[index] if index < len(cells) else "" for name, index in columns.items()}
        is_header = len(fields) > 1 and all(field_key(cell).lstrip("\ufeff") == name for name, cell in fields.items())
        if problem or not (is_header or all(map(is_blank, cells))):
            yield Entry(line, fields, problem)
