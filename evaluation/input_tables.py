"""The records under a table's header, and CSV and TSV as people save and type them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from selfdebias.core.errors import InputError

from .input_text import LOOKAHEAD_ROWS, field_key, file_error, listed, spelling

DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"

Cells = Sequence[str | None]
"""None is a spreadsheet's formula that has an error or no saved value."""


@dataclass(frozen=True)
class Wanted:
    """The columns that a header is recognised by: all of them, or any one."""

    names: tuple[str, ...]
    every: bool = False

    def among(self, names: Iterable[str]) -> list[str]:
        spellings = {spelling(name) for name in self.names}
        return [name for name in names if spelling(name) in spellings]

    def missing(self, names: Iterable[str]) -> list[str]:
        spellings = {spelling(name) for name in names}
        absent = [name for name in self.names if spelling(name) not in spellings]
        return absent if self.every or len(absent) == len(self.names) else []

    def not_found(self, path: Path, names: Sequence[str], where: str) -> InputError:
        absent = " or ".join(map(repr, self.missing(names) or self.names))
        fix = "Name the columns in a header row." if self.every else "Choose one with --column."
        return file_error(path, f"there is no column {absent}; {where} has {listed(names)}. {fix}")


@dataclass(frozen=True)
class Record:
    line: int
    fields: dict[str, str]
    problem: str | None = None


@dataclass(frozen=True)
class Header:
    line: int
    names: tuple[str, ...]

    def records(self, path: Path, wanted: Wanted, rows: Iterable[tuple[int, Cells, str | None]]) -> Iterator[Record]:
        """Leaves out empty rows, and the header where it comes again because files were joined."""
        counts = Counter(map(spelling, filter(None, self.names)))
        needed = wanted.among(self.names)
        if twice := [name for name in needed if counts[spelling(name)] > 1]:
            raise file_error(path, f"line {self.line} names the column {twice[0]!r} twice. Rename one.")
        columns = {name: index for index, name in enumerate(self.names) if counts[spelling(name)] == 1}
        for line, cells, problem in rows:
            if problem is None and all(cell is not None and not cell.strip() for cell in cells):
                continue
            named = {name: cells[index] if index < len(cells) else "" for name, index in columns.items()}
            fields = {name: cell or "" for name, cell in named.items()}
            if len(fields) > 1 and all(field_key(cell).lstrip("\ufeff") == name for name, cell in fields.items()):
                continue
            if formulas := [name for name in needed if named[name] is None]:
                problem = f"Line {line}: {formulas[0]!r} is a formula with an error or no saved value. Type it as text."
            yield Record(line, fields, problem)


def find_header(rows: Iterable[tuple[int, Cells]], wanted: Wanted) -> Header | None:
    widest_title = 0
    for line, cells in rows:
        names = tuple(field_key(cell or "") for cell in cells)
        width = _filled(names)
        # A title is narrower than its table. Under a row as wide as itself, a cell that says "text" is only data.
        if not wanted.missing(names) and widest_title < max(width, 2):
            return Header(line, names)
        widest_title = max(widest_title, width) if width else 0
    return None


def no_header(path: Path, wanted: Wanted, rows: Sequence[tuple[int, Cells]]) -> InputError:
    filled = [(line, [cell.strip() for cell in cells if cell and cell.strip()]) for line, cells in rows]
    widths = Counter(len(names) for _, names in filled if names)
    if not widths:
        return file_error(path, "it is empty.")
    usual_width = max(widths, key=lambda width: (widths[width], width))
    candidates = [(line, names) for line, names in filled if 2 * len(names) > usual_width]
    line, names = max(candidates, key=lambda row: len(wanted.among(row[1]))) if wanted.every else candidates[0]
    error = wanted.not_found(path, names, f"line {line}")
    return error if wanted.every else InputError(f"{error} If that line is no header, start the file with one.")


def delimited_records(path: Path, lines: Iterator[str], wanted: Wanted) -> Iterator[Record]:
    head = list(islice(lines, LOOKAHEAD_ROWS))
    delimiters = "\t" + DELIMITERS if path.suffix.lower() == ".tsv" else DELIMITERS
    if head and (declared := re.match(r'"?sep=(.)"?\W*$', head[0], re.IGNORECASE)) and declared[1] != '"':
        delimiters, head[0] = declared[1], "\n"
    # Each line is split by itself, so that a stray quote in a title cannot swallow the header.
    splits = {mark: [(line, split_line(text, mark)) for line, text in enumerate(head, 1)] for mark in delimiters}
    headers = {mark: header for mark, rows in splits.items() if (header := find_header(rows, wanted))}
    if not headers:
        raise no_header(path, wanted, max(splits.values(), key=_width_of_most))
    delimiter, header = min(headers.items(), key=lambda found: (found[1].line, -len(found[1].names)))
    if len(header.names) == 1:
        delimiter = _NO_DELIMITER  # With one column, a comma can only be part of the text.
    sample = _outline(head[header.line - 1 :], delimiter)
    rows = _parse(path, chain(head[header.line :], lines), header.line, delimiter, _spaced(sample))
    yield from header.records(path, wanted, _flag_overflow(rows, header, delimiter, _row_width(header, sample[1:])))


def split_line(text: str, delimiter: str) -> list[str]:
    """A lenient split, for recognising a header."""
    try:
        cells = next(csv.reader([text.removesuffix("\n")], delimiter=delimiter), [])
    except csv.Error:
        return []
    return [cell.replace('"', "") for cell in cells]


def _parse(
    path: Path, lines: Iterable[str], lines_above: int, delimiter: str, spaced: bool
) -> Iterator[tuple[int, list[str], str | None]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=True)
    fix = 'Put the whole cell in quotes and write each " inside it as "".'
    while True:
        line = lines_above + reader.line_num + 1
        try:
            yield line, next(reader), None
        except StopIteration:
            return
        except csv.Error as error:
            if lines_above + reader.line_num > line or "end of data" in str(error):
                raise file_error(path, f"a quote that opens in line {line} is not closed. {fix}") from None
            if "field limit" in str(error):
                limit = csv.field_size_limit()
                raise file_error(path, f"a cell in line {line} is past the limit of {limit:,} characters.") from None
            yield line, [], f"Line {line} has text after a closing quote. {fix}"


def _flag_overflow(
    rows: Iterable[tuple[int, list[str], str | None]], header: Header, delimiter: str, width: int
) -> Iterator[tuple[int, Cells, str | None]]:
    named = max(index for index, name in enumerate(header.names, 1) if name)
    for line, cells, problem in rows:
        if _filled(cells[named:]) or (len(cells) > width and _filled(cells)):
            problem = (
                f"Line {line} has more cells than the header names."
                f" Put a text that contains {delimiter!r} in double quotes, or name every column."
            )
        yield line, cells, problem


def _outline(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    """The rows with one quote mark for whatever is quoted, which leaves how the file is laid out."""
    rows = (line.split(delimiter) for line in re.sub('"[^"]*"?', '"', "".join(lines)).split("\n"))
    return [cells for cells in rows if _filled(cells)]


def _spaced(rows: Sequence[Sequence[str]]) -> bool:
    """Whether a space follows every delimiter, in the header too, and so is no part of the texts."""
    followers = [cell for cells in rows for cell in cells[1:] if cell.strip('"')]
    return (
        bool(rows)
        and any(cell.startswith(" ") for cell in rows[0][1:])
        and all(cell.startswith(" ") for cell in followers)
    )


def _row_width(header: Header, rows: Sequence[Sequence[str]]) -> int:
    """The header's width, unless the rows' habit is to end in a delimiter that the header lacks."""
    width = len(header.names)
    trailing = [len(cells) for cells in rows if len(cells) > width and not _filled(cells[width:])]
    habit = len(trailing) > 1 and not any(len(cells) == width and _filled(cells[-1:]) for cells in rows)
    return min(trailing) if habit else width


def _width_of_most(rows: Sequence[tuple[int, Sequence[str]]]) -> int:
    widths = sorted(len(cells) for _, cells in rows if cells)
    return widths[len(widths) // 2] if widths else 0


def _filled(cells: Iterable[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)
