"""The values in JSON Lines, in a JSON array or in indented JSON, one at a time."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from selfdebias.core.errors import InputError

from .input_text import MAX_LINE_CHARACTERS, file_error, whole_lines

MAX_JSON_DEPTH = 50
_TOO_DEEP = f"it is nested deeper than the limit of {MAX_JSON_DEPTH} levels"


@dataclass(frozen=True)
class Item:
    line: int
    value: object
    problem: str | None = None


def json_lines(path: Path, pieces: Iterable[str]) -> Iterator[Item]:
    for line, text in enumerate(whole_lines(path, pieces), 1):
        if text.strip():
            try:
                item = Item(line, _shallow(json.loads(text), text))
            except (ValueError, RecursionError) as error:
                item = Item(line, None, f"Line {line} is not valid JSON: {_cause(error)}.")
            yield item


def json_document(path: Path, pieces: Iterable[str]) -> Iterator[Item]:
    """The items of one array, or a series of indented values. They may share a line, so they go by position."""
    scanner = _Scanner(path, iter(pieces))
    in_array = scanner.take("[")
    position = 0
    while scanner.next_character() != ("]" if in_array else ""):
        position += 1
        yield Item(position, scanner.value())
        if in_array and not scanner.take(",") and scanner.next_character() != "]":
            raise scanner.error("a ',' or the closing ']' is missing")
    if scanner.take("]") and scanner.next_character():
        raise scanner.error("there is more after the array's closing ']'")


def is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


class _Scanner:
    """A window on the text that always reaches as far ahead as one value may be long."""

    def __init__(self, path: Path, pieces: Iterator[str]) -> None:
        self._path = path
        self._pieces = pieces
        self._decoder = json.JSONDecoder()
        self._visible = re.compile(r"\S")
        self._window = ""
        self._at = 0
        self._lines_passed = 0
        self._ended = False

    def next_character(self) -> str:
        """Moves over white space. Gives "" at the end."""
        while True:
            self._refill()
            found = self._visible.search(self._window, self._at)
            self._at = found.start() if found else len(self._window)
            if found or self._ended:
                return self._window[self._at : self._at + 1]

    def take(self, character: str) -> bool:
        found = self.next_character() == character
        self._at += found
        return found

    def value(self) -> object:
        self._refill()
        try:
            value, end = self._decoder.raw_decode(self._window, self._at)
            value = _shallow(value, self._window[self._at : end])
        except (ValueError, RecursionError) as error:
            cause = _cause(error)
            if isinstance(error, json.JSONDecodeError):
                cut_off = error.pos - self._at >= MAX_LINE_CHARACTERS or error.msg.startswith("Unterminated")
                if cut_off and not self._ended:
                    cause = f"one value is longer than the limit of {MAX_LINE_CHARACTERS:,} characters"
                else:
                    self._at = error.pos
            raise self.error(cause) from None
        self._at = end
        return value

    def error(self, cause: str) -> InputError:
        line = self._lines_passed + self._window.count("\n", 0, self._at) + 1
        return file_error(self._path, f"line {line} is not valid JSON: {cause}.")

    def _refill(self) -> None:
        ahead = len(self._window) - self._at
        if self._ended or ahead > MAX_LINE_CHARACTERS:
            return
        self._lines_passed += self._window.count("\n", 0, self._at)
        parts = [self._window[self._at :]]
        # Reading a little more than is needed keeps the window from being copied for every value.
        while ahead < 1.1 * MAX_LINE_CHARACTERS and not self._ended:
            parts.append(next(self._pieces, ""))
            ahead += len(parts[-1])
            self._ended = not parts[-1]
        self._window, self._at = "".join(parts), 0


def _shallow(value: object, source: str) -> object:
    if source.count("[") + source.count("{") <= MAX_JSON_DEPTH:
        return value
    level = [value]
    for _ in range(MAX_JSON_DEPTH):
        level = [inner for outer in level for inner in _children(outer) if isinstance(inner, dict | list)]
    if level:
        raise RecursionError
    return value


def _children(value: object) -> Iterable[object]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg[0].lower()}{error.msg[1:].removesuffix(' at')} at character {error.colno}"
    return _TOO_DEEP if isinstance(error, RecursionError) else "a number has too many digits"
