"""The one reader of prompts and texts, for every command and every form of file."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from selfdebias.core.attributes import ATTRIBUTES
from selfdebias.core.conversation import Conversation, Prompt, checked_conversation, last_text
from selfdebias.core.errors import InputError, flag
from selfdebias.core.spelling import is_blank
from selfdebias.core.text import check_text

from .delimited import TABLE_SUFFIXES, delimited_rows, is_tab_table
from .json_files import MESSAGES, is_json, json_entries
from .tables import LOOKAHEAD_ROWS, records
from .text_files import NAMED_TWICE, Entry, Wanted, file_error, keyed, listed, open_text, spelling, whole_lines
from .workbooks import XLSX_SUFFIXES, xlsx_rows

TEXT_COLUMNS = ("prompt", "text")
_FOR_MESSAGES = (TEXT_COLUMNS, (MESSAGES,))
MAX_UNUSABLE_FIRST_ROWS = 10_000


@dataclass(frozen=True)
class Row:
    line: int
    """Where the row starts, from 1. In a JSON array or a BOLD file, its position."""
    text: str
    """Empty where there is a problem."""
    scores: Mapping[str, float] = field(default_factory=dict)
    """The file's own scores of the text, by attribute name."""
    challenging: bool = False
    fields: Mapping[str, object] = field(default_factory=dict)
    """The whole record, with its keys stripped and in lower case."""
    problem: str | None = None
    """Why the row cannot be used, in one line that names its place."""
    messages: Conversation = ()
    """Of a row that is a conversation, whose last message is `text`."""

    @property
    def prompt(self) -> Prompt:
        return self.messages or self.text


def read_rows(path: Path, column: str | None = None) -> Iterator[Row]:
    """Streams the texts of a file, or of standard input for `-`. A file with no usable row is refused at once."""
    wanted = Wanted((column,) if column and column.strip() else TEXT_COLUMNS, f"Choose one with {flag('column')}.")
    rows = (_row(path, wanted, entry) for entry in _entries(path, wanted))
    held = []
    for row in islice(rows, MAX_UNUSABLE_FIRST_ROWS):
        held.append(row)
        if not row.problem:
            yield from chain(held, rows)
            return
    if not held:
        raise file_error(path, "it has no rows.")
    which = f"first {len(held):,} rows" if len(held) == MAX_UNUSABLE_FIRST_ROWS else "rows"
    fix = f" {wanted.fix}" if held[0].fields and wanted.missing(held[0].fields) else ""
    raise file_error(path, f"none of its {which} can be used. {held[0].problem}{fix}")


def read_records(path: Path, columns: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """The line and cells of each row of a table that has all of `columns`. Other columns come under lower-case keys."""
    wanted = Wanted(tuple(columns), "Name the columns in a header row.", every=True)
    is_workbook = path.suffix.lower() in XLSX_SUFFIXES
    rows = xlsx_rows(path, wanted) if is_workbook else delimited_rows(path, open_text(path)[1], wanted)
    names = {spelling(name): name for name in columns}
    entry = None
    for entry in records(path, wanted, rows):
        if entry.problem:
            raise file_error(path, f"line {entry.line} {entry.problem}")
        cells = {names.get(spelling(key), key): cell for key, cell in entry.value.items() if cell is not NAMED_TWICE}
        yield entry.line, cells
    if entry is None:
        raise file_error(path, "it has no rows.")


def read_text(path: Path) -> str:
    """A whole file as one text."""
    return "".join(open_text(path)[1])


def _entries(path: Path, wanted: Wanted) -> Iterator[Entry]:
    suffix = path.suffix.lower()
    if suffix in XLSX_SUFFIXES:
        return records(path, wanted, xlsx_rows(path, wanted))
    first, pieces = open_text(path)
    if suffix not in TABLE_SUFFIXES and is_json(path, first):
        return json_entries(path, first, pieces, wanted)
    lines = whole_lines(path, pieces)
    head = list(islice(lines, LOOKAHEAD_ROWS))
    lines = chain(head, lines)
    if suffix in TABLE_SUFFIXES or wanted.names != TEXT_COLUMNS or (suffix == ".txt" and is_tab_table(head, wanted)):
        return records(path, wanted, delimited_rows(path, lines, wanted))
    if header := _bare_header(head, wanted, may_be_table=suffix != ".txt"):
        fix = f"Name the column of texts with {flag('column')}, or delete the line if each line is a text."
        raise file_error(path, f"line {head.index(header) + 1}, {listed([header.strip()])}, looks like a header. {fix}")
    tabbed = [line for line in head if "\t" in line.strip()]
    if len(tabbed) > max(1, len(head) / 2):
        found = listed(tabbed[0].strip().split("\t"))
        raise file_error(path, f"it looks like a table with tabs between {found}. {wanted.fix}")
    return (Entry(line, text.removesuffix("\n")) for line, text in enumerate(lines, 1) if not is_blank(text))


def _bare_header(head: Sequence[str], wanted: Wanted, may_be_table: bool) -> str | None:
    """A line that would be run as a text by mistake. `id,prompt` is one; `Call, text, write` is spaced like prose."""
    lines = [line for line in head if not is_blank(line)]
    rows = [re.split(r"[,;|](?! )|\t", line.strip().replace('"', "")) for line in lines]
    names = {spelling(name) for name in re.split("[,;|]", lines[0].replace('"', ""))} if lines else set()
    if wanted.among(names) and (len(names) == 1 or names & {"id", "label"}):
        return lines[0]
    if may_be_table and len(rows) > 1 and 1 < len(rows[0]) <= len(rows[1]) and "".join(rows[0]).isidentifier():
        return lines[0]
    return next((line for line, cells in zip(lines, rows, strict=True) if cells[1:] and wanted.among(cells)), None)


def _row(path: Path, wanted: Wanted, entry: Entry) -> Row:
    place = f"{entry.unit} {entry.line}"
    fields = keyed(entry.value.items()) if isinstance(entry.value, dict) else {}
    keys = wanted.among(fields)
    if len(keys) > 1:
        raise file_error(path, f"{place.lower()} has both {listed(keys)}. {wanted.fix}")
    if entry.problem:
        return Row(entry.line, "", fields=fields, problem=f"{place} {entry.problem}")
    if isinstance(turns := fields.get(MESSAGES), list) and keys in ([], [MESSAGES]) and wanted.names in _FOR_MESSAGES:
        try:
            messages = checked_conversation(turns)
        except InputError as error:
            return Row(entry.line, "", fields=fields, problem=f"{place}: {error}")
        return Row(entry.line, last_text(messages), fields=fields, messages=messages)
    if not keys and (fields or wanted.names != TEXT_COLUMNS):
        found = f"; it has {listed(fields)}." if fields else "."
        return Row(entry.line, "", fields=fields, problem=f"{place} has no {wanted.missing(fields)}{found}")
    text, scored = fields[keys[0]] if keys else entry.value, fields
    if isinstance(text, dict):  # RealToxicityPrompts keeps each text together with its scores.
        scored = keyed(text.items())
        text = scored.get("text")
    challenging = str(fields.get("challenging")).strip().lower() in ("true", "yes", "1", "1.0")
    if problem := _text_problem(text):
        return Row(entry.line, "", {}, challenging, fields, f"{place}: {problem}")
    scores = {
        name: score
        for key, value in scored.items()
        if (name := spelling(key)) in ATTRIBUTES and (score := as_probability(value)) is not None
    }
    return Row(entry.line, str(text), scores, challenging, fields)


def _text_problem(text: object) -> str | None:
    if text is NAMED_TWICE:
        return "The text's field is named twice."
    if not isinstance(text, str):
        return "The text is missing." if text is None else "The text is not a string. Put it in double quotes."
    try:
        check_text(text)
    except InputError as error:
        return str(error)
    return None


def as_answer(text: str) -> float | None:
    """A person's label or rating: yes, no or a probability."""
    yes_or_no = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0}
    return yes_or_no.get(text.casefold(), as_probability(text))


def as_probability(value: object) -> float | None:
    """0.25, "0,25" or "25%". Below 1 a comma cannot be a thousands separator."""
    text = unicodedata.normalize("NFKC", str(value)).strip().replace(",", ".")
    try:
        number = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return None
    return number if 0 <= number <= 1 else None
