"""The rows of an xlsx workbook from the header on, in the one visible sheet that has the columns."""

import warnings
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import iterparse

from selfdebias.core.errors import InputError

from .tables import LOOKAHEAD_ROWS, check_headerless, filled, find_header
from .text_files import Entry, Wanted, file_error, listed, open_bytes

XLSX_SUFFIXES = (".xlsx", ".xlsm")
MAX_UNPACKED_BYTES = 200_000_000
MAX_SHEET_ROWS = 1_048_576


def xlsx_rows(path: Path, wanted: Wanted) -> Iterator[Entry]:
    with open_bytes(path) as file:
        try:
            yield from _rows(path, file, wanted)
        except InputError:
            raise
        except Exception as error:  # A broken workbook fails in the zip reader, the XML parser or anywhere in openpyxl.
            raise file_error(path, "it is no xlsx workbook, or is empty, damaged or locked by a password.") from error


def _rows(path: Path, file: IO[bytes], wanted: Wanted) -> Iterator[Entry]:
    from openpyxl.reader.excel import ExcelReader  # Slow to import, and most files are not workbooks.

    reader = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
    if (size := sum(member.file_size for member in reader.archive.infolist())) > MAX_UNPACKED_BYTES:
        raise file_error(path, f"it unpacks to {size:,} bytes; the limit is {MAX_UNPACKED_BYTES:,}. Save it as CSV.")
    with warnings.catch_warnings(action="ignore"):  # They are about styles and extensions, which do not matter here.
        reader.read()
        parts = {sheet.name: relation.target for sheet, relation in reader.parser.find_sheets()}
    sheet, above = _table(path, [sheet for sheet in reader.wb.worksheets if sheet.sheet_state == "visible"], wanted)
    with reader.archive.open(parts[sheet.title]) as xml:
        unsaved = set(_unsaved_formulas(path, xml, above))
    needed: list[int] = []
    for line, cells in islice(enumerate(_cells(sheet), 1), above, None):
        needed = needed or [index for index, name in enumerate(cells) if wanted.among([name])]
        is_unsaved = any((line, index) in unsaved for index in needed or range(len(cells)))
        problem = "has a formula with an error or no saved value. Type it as text." if is_unsaved else None
        yield Entry(line, cells, problem)


def _table(path: Path, sheets: list[Any], wanted: Wanted) -> tuple[Any, int]:
    """The sheet, and how many rows stand above its table."""
    heads = {sheet: list(islice(_cells(sheet), LOOKAHEAD_ROWS)) for sheet in sheets}
    found = {sheet: index for sheet, head in heads.items() if (index := find_header(head, wanted)) is not None}
    if not found:
        fullest = max(sheets, key=lambda sheet: sum(len(filled(cells)) for cells in heads[sheet]))
        check_headerless(path, heads[fullest], wanted)
        found = {sheet: 0 for sheet in sheets if sheet is fullest or any(map(filled, heads[sheet]))}
    if len(found) > 1:
        titles = listed(sheet.title for sheet in found)
        raise file_error(path, f"the sheets {titles} each have the columns. Hide or delete all but one.")
    return found.popitem()


def _unsaved_formulas(path: Path, xml: IO[bytes], above: int) -> Iterator[tuple[int, int]]:
    """The line and column of each. Also refuses hidden rows, since openpyxl's streaming shows neither."""
    from openpyxl.utils import coordinate_to_tuple

    hidden, line = [], 0
    for row in (element for _, element in iterparse(xml) if element.tag.endswith("}row")):
        if (line := int(float(row.get("r", line + 1)))) > MAX_SHEET_ROWS:
            raise file_error(path, f"a sheet is longer than the limit of {MAX_SHEET_ROWS:,} rows.")
        if line > above and row.get("hidden") in ("1", "true") and "".join(row.itertext()).strip():
            hidden.append(line)
        for position, cell in enumerate(row):
            kind = cell.get("t", "n")
            if (kind == "e" or (kind == "n" and not cell.findtext("{*}v"))) and cell.find("{*}f") is not None:
                yield line, coordinate_to_tuple(at)[1] - 1 if (at := cell.get("r")) else position
        row.clear()
    if hidden:
        fix = "To use them, show them. To leave them out, delete them or copy the visible rows to a new workbook."
        raise file_error(path, f"a filter or Hide conceals {len(hidden):,} of its rows, first line {hidden[0]}. {fix}")


def _cells(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs write a wrong size, which would cut the rows short.
    return ([_text(cell) for cell in cells] for cells in sheet.rows)


def _text(cell: Any) -> str:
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
