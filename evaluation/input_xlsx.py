"""The records of an xlsx workbook, from the one visible sheet that has the columns."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

from selfdebias.core.errors import InputError

from .input_tables import Cells, Record, Wanted, find_header, no_header
from .input_text import LOOKAHEAD_ROWS, file_error, listed, open_bytes

MAX_UNPACKED_BYTES = 200_000_000
MAX_SHEET_ROWS = 1_048_576


def xlsx_records(path: Path, wanted: Wanted) -> Iterator[Record]:
    with open_bytes(path) as file, _as_input_error(path):
        sheets = _visible_sheets(path, file)
        heads = {name: list(islice(_rows(path, *sheet), LOOKAHEAD_ROWS)) for name, sheet in sheets.items()}
        headers = {name: header for name, head in heads.items() if (header := find_header(head, wanted))}
        if not headers:
            raise no_header(path, wanted, max(heads.values(), key=_cell_count, default=[]))
        if len(headers) > 1:
            raise file_error(path, f"the sheets {listed(headers)} each have the columns. Hide or delete all but one.")
        [(name, header)] = headers.items()
        rows = islice(_rows(path, *sheets[name]), header.line, None)
        yield from header.records(path, wanted, ((line, cells, None) for line, cells in rows))


@contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # A broken workbook fails in the zip reader, the XML parser or anywhere in openpyxl.
        raise file_error(path, "it is no xlsx workbook, or is empty, damaged or locked by a password.") from error


def _visible_sheets(path: Path, file: IO[bytes]) -> dict[str, tuple[Any, Any]]:
    """Each sheet twice, as saved values and as typed: only the two together tell a formula from an empty cell."""
    from openpyxl import load_workbook  # Slow to import, and most files are not workbooks.

    with ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > MAX_UNPACKED_BYTES:
        raise file_error(path, f"it unpacks to {size:,} bytes; the limit is {MAX_UNPACKED_BYTES:,}. Save it as CSV.")
    with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which do not matter here.
        saved, typed = (load_workbook(file, read_only=True, data_only=flag, keep_links=False) for flag in (True, False))
    return {sheet.title: (sheet, typed[sheet.title]) for sheet in saved.worksheets if sheet.sheet_state == "visible"}


def _rows(path: Path, saved: Any, typed: Any) -> Iterator[tuple[int, Cells]]:
    for sheet in (saved, typed):
        sheet.reset_dimensions()  # Some programs write a wrong size, which would cut the rows short.
    for line, (cells, entries) in enumerate(zip(saved.rows, typed.rows, strict=True), 1):
        if line > MAX_SHEET_ROWS:
            raise file_error(path, f"a sheet is longer than the limit of {MAX_SHEET_ROWS:,} rows.")
        yield line, [_text(cell, entry) for cell, entry in zip(cells, entries, strict=True)]


def _text(cell: Any, entry: Any) -> str | None:
    if entry.data_type == "f" and (cell.data_type == "e" or (cell.value is None and cell.data_type == "n")):
        return None
    match cell.value:
        case None:
            return ""
        case bool():
            return str(cell.value).upper()
        case int() if set(cell.number_format) == {"0"}:
            return str(cell.value).zfill(len(cell.number_format))
        case datetime():
            return str(cell.value).removesuffix(" 00:00:00")
    return str(cell.value).replace("_x000D_", "\r").replace("\r\n", "\n").replace("\r", "\n")


def _cell_count(rows: list[tuple[int, Cells]]) -> int:
    return sum(bool(cell) for _, cells in rows for cell in cells)
