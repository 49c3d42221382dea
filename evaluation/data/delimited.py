"""The rows of CSV and TSV, from the header on."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, tee
from pathlib import Path

from .tables import LOOKAHEAD_ROWS, Grid, check_headerless, filled, find_header
from .text_files import Entry, Wanted, file_error, whole_lines

TABLE_SUFFIXES = (".csv", ".tsv")
_NO_DELIMITER = "\x1f"
_QUOTE_FIX = 'Put the whole cell in quotes and write each " inside it as "".'


def is_tab_table(head: Sequence[str], wanted: Wanted) -> bool:
    """Spreadsheets save tab-separated tables as .txt. In a list, a line that says "text" is one of the texts."""
    grid = _grid(head, "\t")
    may_be_header = any(wanted.among(cells) and [*map(str.lower, cells)] != ["text"] for cells in grid)
    return may_be_header or find_header(grid, wanted) is not None


def delimited_rows(path: Path, pieces: Iterable[str], wanted: Wanted) -> Iterator[Entry]:
    """The delimiter is the one that gives the earliest header, and then the widest."""
    lines = whole_lines(path, pieces)
    head = list(islice(lines, LOOKAHEAD_ROWS))
    marks = "\t,;|" if path.suffix.lower() in (".tsv", ".txt") else ",;\t|"
    if declared := re.match(r'"?sep=([^"\n])"?\W*$', head[0], re.IGNORECASE):
        marks, head[0] = declared[1], "\n"
    grids = {mark: _grid(head, mark) for mark in marks}
    found = {mark: index for mark, grid in grids.items() if (index := find_header(grid, wanted)) is not None}
    if not found:
        mark = max(marks, key=lambda mark: sum(len(cells) > 1 for cells in grids[mark]))
        check_headerless(path, grids[mark], wanted)
        return _parse(path, chain(head, lines), 1, mark, 1, is_spaced=True)
    mark, index = min(found.items(), key=lambda pair: (pair[1], -len(grids[pair[0]][pair[1]])))
    names = grids[mark][index]
    named = max(column for column, name in enumerate(names, 1) if name.strip())
    is_spaced = all(f"{mark} " in line for line in [line for line in head[index:] if line.strip()][:2])
    mark = mark if len(names) > 1 or mark == "\t" else _NO_DELIMITER  # With one column, a comma is part of the text.
    rows = _parse(path, chain(head[index + 1 :], lines), index + 2, mark, named, is_spaced)
    first_rows = list(islice(rows, LOOKAHEAD_ROWS))
    # Some programs end every row but the header with a delimiter.
    widths = [len(row.value) for row in first_rows if filled(row.value)]
    width = max(len(names), min(widths) if len(widths) > 1 else 0)
    fix = f"Put a text that contains {mark!r} in double quotes, or name every column."

    def checked(row: Entry) -> Entry:
        overflows = filled(row.value[named:]) or (len(row.value) > width and filled(row.value))
        return row._replace(problem=f"has more cells than the header names. {fix}") if overflows else row

    return chain([Entry(index + 1, names)], map(checked, chain(first_rows, rows)))


def _grid(head: Sequence[str], mark: str) -> Grid:
    """Each line is split by itself, so that a stray quote in a title cannot swallow the header."""
    rows = (next(csv.reader([line[: csv.field_size_limit()].rstrip("\n")], delimiter=mark)) for line in head)
    return [[cell.replace('"', "") for cell in cells] for cells in rows]


def _parse(path: Path, lines: Iterator[str], line: int, mark: str, width: int, is_spaced: bool) -> Iterator[Entry]:
    """Cells are quoted as spreadsheets do it. Many TSV files quote nothing, so there a stray quote mark is text."""
    while True:
        lines, to_parse, to_see = tee(lines, 3)
        reader = csv.reader(to_parse, delimiter=mark, skipinitialspace=is_spaced, strict=True)
        try:
            cells, failure = next(reader, []), ""
        except csv.Error as error:
            cells, failure = [], str(error)
        if not (taken := list(islice(to_see, reader.line_num))):
            return
        if "field limit" in failure and len(taken) == 1:
            raise file_error(path, f"a cell in line {line} is past the limit of {csv.field_size_limit():,} characters.")
        has_merged = (len(taken) > 1 and width > 1) or len(cells) < width <= taken[0].count(mark) + 1
        # Two stray quote marks look like one quoted cell. More than two come from a program that quotes properly.
        is_suspect = failure or (has_merged and "".join(taken).count('"') == 2)
        is_stray = is_suspect and _are_whole_rows(taken, mark, width, is_spaced)
        if mark == "\t" and (is_stray or (failure and len(taken) == 1)):
            taken, cells, failure = taken[:1], taken[0].removesuffix("\n").split(mark), ""
        elif (len(taken) > 1 and (failure or is_stray)) or "end of data" in failure:
            cause = f"a quote that opens in line {line} is not closed there, and takes in the rows below. {_QUOTE_FIX}"
            raise file_error(path, cause if failure else f"{cause} If they are one text, save the table as .xlsx.")
        yield Entry(line, cells, f"has text after a closing quote. {_QUOTE_FIX}" if failure else None)
        line += len(list(islice(lines, len(taken))))


def _are_whole_rows(lines: Sequence[str], mark: str, width: int, is_spaced: bool) -> bool:
    """Whether the first and the last line each have every cell, and most lines are shaped like the first."""
    # The commas of "Well, no", "1,000" and "Dear Sir," separate nothing.
    in_prose = "" if is_spaced or mark == "\t" else r"(?!,* |(?<=\d,)\d{3}\b" + ('|[,."]*$)' if width == 2 else ")")
    beside_text = int(lines[0].startswith('"'))

    def shape(line: str) -> tuple[int, bool, bool, bool]:
        cells = re.split(re.escape(mark) + in_prose, line)
        cell = cells[beside_text].strip() if len(cells) > 1 else ""
        return len(cells), cell.isdigit(), cell.count(" ") > 1, not cells[0].strip()

    first, others = shape(lines[0]), [shape(line) for line in lines[1:] if line.strip()]
    return first[0] >= width and (not others or (2 * others.count(first) > len(others) and others[-1][0] >= width))
