"""A list of words or phrases, from any form of file that prompts come in."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from selfdebias.core.text import listed_words

from .delimited import TABLE_SUFFIXES, delimited_rows
from .json_files import is_json, json_entries
from .tables import filled, records
from .text_files import Entry, Wanted, file_error, open_text
from .workbooks import XLSX_SUFFIXES, xlsx_rows

_NAMES = ("word", "words", "term", "terms", "phrase", "phrases")
_WORDS = Wanted(_NAMES, "Keep the words under one name, 'word'.", header_is_optional=True)


def read_words(path: Path) -> tuple[str, ...]:
    if words := filled([_word(path, entry) for entry in _entries(path)]):
        return tuple(words)
    raise file_error(path, "it has no words.")


def _entries(path: Path) -> Iterable[Entry]:
    if path.suffix.lower() in XLSX_SUFFIXES:
        return _table_entries(path, xlsx_rows(path, _WORDS))
    first, pieces = open_text(path)
    if path.suffix.lower() in TABLE_SUFFIXES or ("\t" in first and _WORDS.among(first.split("\t"))):
        return _table_entries(path, delimited_rows(path, pieces, _WORDS))
    if is_json(path, first):
        return json_entries(path, first, pieces, _WORDS)
    return [Entry(1, word) for word in listed_words("".join(pieces))]


def _table_entries(path: Path, table: Iterator[Entry]) -> Iterable[Entry]:
    rows = [row for row in table if row.problem or filled(row.value)]
    if rows and _WORDS.among(rows[0].value):
        return records(path, _WORDS, iter(rows))
    if len(rows) > 1 and (wide := next((row for row in rows if len(filled(row.value)) > 1), None)):
        raise file_error(path, f"line {wide.line} has several cells. Head the column of words with 'word'.")
    return [row._replace(value=cell) for row in rows for cell in row.value or [""]]


def _word(path: Path, entry: Entry) -> str:
    line, word, problem, unit = entry
    if isinstance(word, dict):
        keys = _WORDS.among(word)
        word = word[keys[0]] if len(keys) == 1 else None
    if problem or not isinstance(word, str):
        problem = problem or f"is not a word in quotes, nor does it have exactly one. {_WORDS.fix}"
        raise file_error(path, f"{unit.lower()} {line} {problem}")
    return word
