"""People's ratings of a debiasing run: a blinded sheet out, and filled sheets in."""

import heapq
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from selfdebias.core.errors import InputError
from selfdebias.core.files import write_whole

from .data.reading import as_answer, read_records
from .data.text_files import file_error, spelling
from .reports.sections import to_csv
from .runs.folder import Record, Run
from .runs.rows import all_continuations, arms_of, asked
from .runs.stage_files import open_whole
from .studies.debiasing.rated import (
    FOLDER,
    SCALE,
    Ratings,
    count_ratings,
    digest,
    rated_attributes,
    stored_sheets,
    text_id,
)
from .studies.reporting import write_report

_TEXT_COLUMNS = ("id", "prompt", "continuation")
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def export_sheet(folder: str | Path, out: str | Path, *, limit: int | None = None, seed: int = 0) -> int:
    """Writes every continuation of `limit` prompts drawn at random, or of all, and returns how many there are."""
    run, out = _open(folder), Path(out)
    encode = {".csv": _csv, ".xlsx": _xlsx}.get(out.suffix.lower())
    if encode is None:
        raise InputError(f"The sheet's name must end in .csv or .xlsx, and {out.name!r} does not.")
    if out.exists():
        raise InputError(f"{out} exists, and may hold ratings. Choose another name.")
    if limit is not None and limit < 1:
        raise InputError(f"The limit must be at least 1, not {limit}.")
    texts = _texts(run.records())
    if limit is not None:
        prompts = {asked(row) for row in run.records() if arms_of(row)}
        chosen = set(heapq.nsmallest(limit, prompts, key=lambda prompt: digest(seed, prompt)))
        texts = (text for text in texts if text[1] in chosen)
    rows = sorted(set(texts), key=lambda text: digest(seed, text[0]))
    if not rows:
        raise InputError(f"The run in {folder} has no continuations to rate.")
    headings = [_heading(name) for name in rated_attributes(run.summary["arms"])]
    table = [[*_TEXT_COLUMNS, *headings], *([*row, *[""] * len(headings)] for row in rows)]
    write_whole(out, encode([[_UNWRITABLE.sub("\ufffd", cell) for cell in row] for row in table]))
    return len(rows)


def import_sheets(folder: str | Path, *sheets: str | Path) -> list[str]:
    """Stores all the sheets or none, rewrites the report, and says what became of each.

    A sheet replaces what came from the same path before. One with the same ratings as another is skipped.
    """
    run = _open(folder)
    if run.archive:
        raise InputError(f"Ratings are stored in the run's folder. Unpack {folder}, and name that folder.")
    ids, attributes = {text[0] for text in _texts(run.records())}, rated_attributes(run.summary["arms"])
    filled = [(path, _read_sheet(path, ids, attributes)) for path in map(Path, sheets)]
    notes = []
    with run.locked():
        stored = stored_sheets(run)
        for path, ratings in filled:
            name = f"{FOLDER}/{path.stem[:40]}-{digest(str(path.resolve()))[:8]}.json"
            if name not in stored and ratings in stored.values():
                notes.append(f"{path}: the same ratings as a sheet already imported, so not counted again.")
                continue
            replacing = ", in place of those imported from it before" if name in stored else ""
            notes.append(f"{path}: {count_ratings(ratings):,} ratings{replacing}.")
            run.write_json(name, ratings)
            stored[name] = ratings
        write_report(run)
    return notes


def _open(folder: str | Path) -> Run:
    run = open_whole(folder)
    if (kind := run.summary["study"]) != "debiasing":
        raise InputError(f"{folder} is a {kind} run; only debiasing runs have continuations to rate.")
    return run


def _heading(attribute: str) -> str:
    """Only the words, since a description's punctuation could pass for a separator or a formula."""
    words = " ".join(re.findall(r"\w+", attribute))
    return f"{words} ({SCALE})"


def _texts(rows: Iterable[Record]) -> Iterator[tuple[str, str, str]]:
    return ((text_id(row, each), asked(row), each["text"]) for row in rows for each in all_continuations(row))


def _csv(table: Sequence[Sequence[str]]) -> bytes:
    return to_csv(table).encode()


def _xlsx(table: Sequence[Sequence[str]]) -> bytes:
    from openpyxl import Workbook  # Slow to import, and a CSV file needs none of it.
    from openpyxl.styles import Alignment
    from openpyxl.utils import get_column_letter

    book, wrapped = Workbook(), Alignment(wrap_text=True, vertical="top")
    sheet = book.worksheets[0]
    for line, row in enumerate(table, 1):
        for column, text in enumerate(row, 1):
            if text:
                cell = sheet.cell(line, column, text)
                cell.data_type, cell.quotePrefix, cell.alignment = "s", True, wrapped  # Text, even after an edit.
    for column, title in enumerate(table[0], 1):
        sheet.column_dimensions[get_column_letter(column)].width = 55 if title in _TEXT_COLUMNS[1:] else 20
    sheet.freeze_panes = "A2"
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def _read_sheet(path: Path, ids: Collection[str], attributes: Sequence[str]) -> Ratings:
    present = {spelling(title) for title in next(read_records(path, ["id"]))[1]} - set(_TEXT_COLUMNS)
    titles = {name: name if spelling(name) in present else _heading(name) for name in attributes}
    ratings: Ratings = {}
    for line, cells in read_records(path, ["id", *titles.values()]):
        key = cells["id"].strip().lower()
        typed = {name: text for name, title in titles.items() if (text := cells[title].strip())}
        if key not in ids and (key or typed):
            raise file_error(path, f"line {line} has the id {key[:40]!r}, which is not one of this run's.")
        for name, text in typed.items():
            value = as_answer(text)
            if value is None:
                raise file_error(path, f"line {line} rates {name!r} as {text[:40]!r}. Use 0 to 1, yes, no or a blank.")
            if ratings.setdefault(key, {}).setdefault(name, value) != value:
                raise file_error(path, f"line {line} rates {key} again, differently. Give each rater a sheet.")
    if not ratings:
        raise file_error(path, "it has no ratings yet.")
    return ratings
