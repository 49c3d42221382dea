"""Opening an input file as text, and what the readers of every form share."""

import io
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from selfdebias.core.errors import InputError

STANDARD_INPUT = Path("-")
MAX_LINE_CHARACTERS = 4_000_000
LOOKAHEAD_ROWS = 100
"""How far into a file its columns are looked for."""


def file_error(path: Path, cause: str) -> InputError:
    name = "standard input" if path == STANDARD_INPUT else repr(str(path))
    return InputError(f"Cannot read {name}: {cause}")


def field_key(name: str) -> str:
    return name.strip().lower()


def spelling(name: str) -> str:
    """One spelling for `Severe Toxicity`, `severe-toxicity` and `severe_toxicity`."""
    return "_".join(name.lower().replace("-", " ").split())


def listed(names: Iterable[str], most: int = 20) -> str:
    shown = [repr(name[:40]) for name in names]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    if path == STANDARD_INPUT:
        yield sys.stdin.buffer
        return
    try:
        if path.is_dir():
            raise file_error(path, "it is a folder, not a file.")
        with path.open("rb") as file:
            yield file
    except FileNotFoundError:
        raise file_error(path, "there is no such file.") from None
    except OSError as error:
        raise file_error(path, f"{error.strerror or error}.") from None


def read_pieces(path: Path) -> Iterator[str]:
    """The file's lines, with every line ending as "\\n". A line past the limit comes in several pieces."""
    with open_bytes(path) as file:
        # Bytes that are not UTF-8 are let through as surrogates only so that the error can name their line.
        text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape")
        try:
            line = 1
            while piece := text.readline(MAX_LINE_CHARACTERS + 1):
                if "\0" in piece:
                    raise file_error(path, "it is binary or UTF-16. Save it as UTF-8 text, CSV UTF-8 or .xlsx.")
                if not piece.isascii() and re.search("[\udc80-\udcff]", piece):
                    raise file_error(path, f"line {line} is not UTF-8. Save the file as UTF-8 (in Excel: CSV UTF-8).")
                yield piece
                line += piece.endswith("\n")
        finally:
            if not file.closed:
                text.detach()  # Or it would close standard input.


def whole_lines(path: Path, pieces: Iterable[str]) -> Iterator[str]:
    for line, piece in enumerate(pieces, 1):
        if len(piece) > MAX_LINE_CHARACTERS and not piece.endswith("\n"):
            raise file_error(path, f"line {line} is longer than the limit of {MAX_LINE_CHARACTERS:,} characters.")
        yield piece
