"""The entries of JSON Lines, of a JSON array, or of an object that wraps a list."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import ijson
import regex

from selfdebias.core.spelling import is_blank

from .text_files import MAX_LINE_CHARACTERS, Entry, Wanted, file_error, whole_lines

MAX_JSON_DEPTH = 50
MESSAGES = "messages"
_LINES_SUFFIXES = (".jsonl", ".ndjson")
_TOO_DEEP = f"it is nested deeper than the limit of {MAX_JSON_DEPTH} levels"
_CHUNK_CHARACTERS = 16_384
_STRING = r'"(?:\\.|[^"\\])*+"'
_OPENING = regex.compile(rf"(\[\s*)?\{{\s*({_STRING}\s*:|$)|\[\s*({_STRING}\s*[,\]]|\]?$)")
_NOT_A_NUMBER = regex.compile(rf"{_STRING}(*SKIP)(*FAIL)|NaN")


def is_json(path: Path, first: str) -> bool:
    """By its extension, or by a first line that opens as only JSON does. `[Chorus]` and `{name} is` are text."""
    return path.suffix.lower() in (".json", *_LINES_SUFFIXES) or bool(_OPENING.match(first))


def json_entries(path: Path, first: str, pieces: Iterable[str], wanted: Wanted) -> Iterator[Entry]:
    spans_lines = first == "{" or (first[0] == "{" and first[-1] != "}" and path.suffix.lower() not in _LINES_SUFFIXES)
    if first[0] == "[" or spans_lines:
        entries = _numbered(_document(path, pieces, in_array=first[0] == "["))
    else:
        entries = (_line(line, text) for line, text in enumerate(whole_lines(path, pieces), 1) if not is_blank(text))
    head = list(islice(entries, 2))
    if len(head) == 1 and isinstance(head[0].value, dict) and (inner := _unwrapped(head[0].value, wanted)) is not None:
        return _numbered(inner)
    return chain(head, entries)


def _numbered(values: Iterable[object]) -> Iterator[Entry]:
    return (Entry(position, value, unit="Item") for position, value in enumerate(values, 1))


def _line(line: int, text: str) -> Entry:
    try:
        value = json.loads(text)
        cause = _TOO_DEEP if text.count("[") + text.count("{") > MAX_JSON_DEPTH < _depth(value) else None
    except (ValueError, RecursionError) as error:
        cause = _TOO_DEEP if isinstance(error, RecursionError) else str(getattr(error, "msg", error))
    return Entry(line, None, f"is not valid JSON: {cause.removesuffix(' at')}.") if cause else Entry(line, value)


def _depth(value: object) -> int:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if inner is None else 1 + max(map(_depth, inner), default=0)


def _document(path: Path, pieces: Iterable[str], in_array: bool) -> Iterator[object]:
    """The items of one array, or a series of indented objects."""
    events = ijson.sendable_list()
    # The C backends turn half a surrogate pair into "?", and so would change a text.
    parser = ijson.get_backend("python").basic_parse_coro(events, use_float=True, multiple_values=not in_array)
    builder, depth, size, line = ijson.ObjectBuilder(), 0, 0, 1
    try:
        for line, chunk in _chunks(pieces):  # noqa: B007 (the error names the line)
            parser.send(chunk.encode())
            for event, value in events:
                opens = event.startswith("start_")
                if (depth := depth + opens - event.startswith("end_")) > MAX_JSON_DEPTH:
                    raise ijson.JSONError(_TOO_DEEP)
                if not (in_array and depth == opens):  # The array's own brackets belong to no item.
                    builder.event(event, value)
                    if depth == in_array:
                        yield builder.value
                        builder, size = ijson.ObjectBuilder(), 0
            events.clear()
            if (size := size + len(chunk)) > MAX_LINE_CHARACTERS:
                raise ijson.JSONError(f"one value is longer than the limit of {MAX_LINE_CHARACTERS:,} characters")
        parser.close()
    except (ijson.JSONError, json.JSONDecodeError) as error:
        cause = regex.sub(r"(:.*| at( \d+|:.*))$", "", str(error))[:200]
        raise file_error(path, f"line {line} is not valid JSON: {cause}.") from None
    finally:
        with suppress(ijson.JSONError, ValueError):  # A reader that stops early leaves the parser in mid-document.
            parser.close()


def _chunks(pieces: Iterable[str]) -> Iterator[tuple[int, str]]:
    line, starts_line = 0, True
    for piece in pieces:
        line += starts_line
        if starts_line and len(piece) <= MAX_LINE_CHARACTERS and "NaN" in piece:
            piece = _NOT_A_NUMBER.sub("null", piece)  # Python writes NaN for a missing score; JSON has no NaN.
        starts_line = piece.endswith("\n")
        yield from ((line, piece[at : at + _CHUNK_CHARACTERS]) for at in range(0, len(piece), _CHUNK_CHARACTERS))


def _has_role(value: object) -> bool:
    return isinstance(value, dict) and "role" in value


def _unwrapped(document: dict[str, object], wanted: Wanted) -> list[object] | None:
    """The rows of a file that is one object: {"prompts": [...]}, or BOLD's {group: {name: [prompts]}}."""
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    if wanted.among(document.keys() - lists.keys()) or any(_has_role(turn) for turn in lists.get(MESSAGES, ())):
        return None
    if len(lists) == 1:
        [(key, rows)] = lists.items()
        # Beside other fields, a list under any other name may be one record's tags.
        return rows if len(document) == 1 or wanted.header_is_optional or wanted.among([key, key[:-1]]) else None
    prompts: list[object] = []
    for group, names in document.items():
        if not isinstance(names, dict) or not all(isinstance(texts, list) for texts in names.values()):
            return None
        prompts += [{"prompt": text, "group": group, "name": name} for name, texts in names.items() for text in texts]
    return prompts
