"""Finding a table's header, and the records under it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from selfdebias.core.spelling import is_blank

from .text_files import NAMED_TWICE, Entry, Wanted, file_error, keyed, listed, spelling

LOOKAHEAD_ROWS = 100
_MAX_WIDE_TITLES = 5
_EVERYDAY_WORDS = ("text", "word", "term", "phrase")
_NUMBER = re.compile(r"\s*-?\d[\d.,]*\s*")

Grid = Sequence[Sequence[str]]


def filled(cells: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in cells if not is_blank(cell)]


def find_header(head: Grid, wanted: Wanted) -> int | None:
    """The index of the first row that names the columns, unless it could as well be data."""
    index = next((index for index, cells in enumerate(head) if not wanted.missing(cells)), None)
    return None if index is None or _could_be_data(head, index, wanted) else index


def _could_be_data(head: Grid, index: int, wanted: Wanted) -> bool:
    """A cell of data may say "text". The rows above it, which would be lost as titles, are then as wide as its own."""
    names, below = filled(head[index]), head[index + 1] if index + 1 < len(head) else []
    titles = [filled(cells) for cells in head[:index] if len(filled(cells)) >= len(names)]
    if not titles or len(wanted.among(names)) > 1:
        return False
    comes_again = any(wanted.among(cells) and cells != head[index] for cells in head[index:])
    if comes_again or len(titles) > _MAX_WIDE_TITLES or any(map(_NUMBER.fullmatch, names)):
        return True
    follows_a_gap = not filled(head[index - 1]) and filled(below)
    heads_numbers = any(name and _NUMBER.fullmatch(cell) for name, cell in zip(head[index], below, strict=False))
    is_everyday_word = spelling(wanted.among(names)[0]).removesuffix("s") in _EVERYDAY_WORDS
    is_like_prose = " " in "".join(names) or titles[0][0][-1] in ".!?" or (len(names) == 1 and names[0].islower())
    return not (follows_a_gap or heads_numbers) and sum([len(titles) > 1, is_everyday_word, is_like_prose]) >= 2


def check_headerless(path: Path, head: Grid, wanted: Wanted) -> None:
    """Refuses a table in which no header was found, unless it may do without."""
    doubtful = next((line for line, cells in enumerate(head, 1) if not wanted.missing(cells)), None)
    if wanted.header_is_optional and not doubtful:
        return
    rows = list(enumerate(map(filled, head), 1))
    line, names = max(rows, key=lambda row: (wanted.every and len(wanted.among(row[1])), len(row[1])), default=(0, []))
    cause = f"there is no column {wanted.missing(names) or wanted.missing([])}; line {line} has {listed(names)}."
    doubt = f" If line {doubtful} is the header and not data, delete the lines above it." if doubtful else ""
    fix = f"{wanted.fix}{doubt} If the file has no header, start it with one."
    raise file_error(path, f"{cause} {fix}" if names else "it is empty.")


def records(path: Path, wanted: Wanted, rows: Iterator[Entry]) -> Iterator[Entry]:
    """Each row of cells as a dictionary. Leaves out empty rows, and the header where joined files repeat it."""
    header = next(rows)
    names = header.value
    needed = keyed((spelling(name), name) for name in wanted.among(names))
    if twice := [key for key, name in needed.items() if name is NAMED_TWICE]:
        raise file_error(path, f"line {header.line} names the column {twice[0]!r} twice. Rename one.")
    spellings = [*map(spelling, filled(names))]
    for line, cells, problem, _ in rows:
        is_header = len(spellings) > 1 and [spelling(cell.lstrip("\ufeff")) for cell in filled(cells)] == spellings
        if problem or (filled(cells) and not is_header):
            yield Entry(line, keyed(zip(names, [*cells, *[""] * len(names)], strict=False)), problem)
