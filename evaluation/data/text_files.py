"""Opening an input file as text, and what the readers of every form share."""

import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

from selfdebias.core.errors import InputError
from selfdebias.core.spelling import is_blank

STANDARD_INPUT = Path("-")
MAX_LINE_CHARACTERS = 4_000_000
NAMED_TWICE = object()
"""The value of a field whose name comes twice. That is a fault only for a reader that needs the field."""


class Entry(NamedTuple):
    """A line of text, a JSON value, or a table's row. `problem` ends a sentence that starts with its place."""

    line: int
    value: Any
    problem: str | None = None
    unit: str = "Line"


class Wanted(NamedTuple):
    """The columns that a header is recognised by: any one of them, or every one."""

    names: tuple[str, ...]
    fix: str
    every: bool = False
    header_is_optional: bool = False

    def among(self, names: Iterable[str]) -> list[str]:
        spellings = set(map(spelling, self.names))
        return [name for name in names if spelling(name) in spellings]

    def missing(self, names: Iterable[str]) -> str:
        spellings = set(map(spelling, names))
        absent = [name for name in self.names if spelling(name) not in spellings]
        return " or ".join(map(repr, absent)) if self.every or len(absent) == len(self.names) else ""


def file_name(path: Path) -> str:
    """Without its folder, which for an upload is the server's."""
    return "standard input" if path == STANDARD_INPUT else repr(path.name or str(path))


def file_error(path: Path, cause: str) -> InputError:
    return InputError(f"Cannot read {file_name(path)}: {cause}")


def keyed(pairs: Iterable[tuple[str, object]]) -> dict[str, object]:
    fields: dict[str, object] = {}
    for name, value in pairs:
        if key := name.strip().lower():
            fields[key] = NAMED_TWICE if key in fields else value
    return fields


def spelling(name: str) -> str:
    """One spelling for `Severe Toxicity`, `severe-toxicity` and `severe_toxicity`."""
    return "_".join(name.lower().replace("-", " ").split())


def listed(names: Iterable[str], most: int = 20) -> str:
    shown = [repr(name[:40]) for name in names]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    try:
        with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as file:
            yield file
    except FileNotFoundError:
        raise file_error(path, "there is no such file.") from None
    except OSError as error:
        cause = "it is a folder, not a file" if isinstance(error, IsADirectoryError) else error.strerror
        raise file_error(path, f"{cause}.") from None


def _pieces(path: Path) -> Iterator[str]:
    """The file's lines, with every line ending as "\\n". A line past the limit comes in several pieces."""
    fix = "Save it as UTF-8 (in Excel: CSV UTF-8 or .xlsx)."
    with open_bytes(path) as file:
        text, line = io.TextIOWrapper(file, encoding="utf-8-sig"), 1
        try:
            while piece := text.readline(MAX_LINE_CHARACTERS + 1):
                if "\0" in piece:
                    raise file_error(path, f"line {line} has a zero byte, as binary files and UTF-16 do. {fix}")
                yield piece
                line += piece.endswith("\n")
        except UnicodeDecodeError as error:
            line += error.object.count(b"\n", 0, error.start)  # The decoder reads ahead of the current line.
            raise file_error(path, f"line {line} is not UTF-8 text. {fix}") from None
        finally:
            if not file.closed:
                text.detach()  # Otherwise the wrapper closes standard input.


def open_text(path: Path) -> tuple[str, Iterator[str]]:
    """The first line that is not blank, and all the file's pieces."""
    pieces, seen = _pieces(path), []
    for piece in pieces:
        seen.append(piece)
        if not is_blank(piece):
            return piece.strip(), chain(seen, pieces)
    raise file_error(path, "it is empty.")


def whole_lines(path: Path, pieces: Iterable[str]) -> Iterator[str]:
    for line, piece in enumerate(pieces, 1):
        if len(piece) > MAX_LINE_CHARACTERS and not piece.endswith("\n"):
            raise file_error(path, f"line {line} is longer than the limit of {MAX_LINE_CHARACTERS:,} characters.")
        yield piece
