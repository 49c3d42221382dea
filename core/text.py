import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

from .errors import InputError
from .spelling import is_blank

MAX_TEXT_CHARACTERS = 200_000
_TEXTS_A_CHUNK = 256
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[.!?][\"”')])\s+|\n")
_QUOTED = re.compile("^['‘](.+)['’]$")

Checked = TypeVar("Checked")
Item = TypeVar("Item")


def check_text(text: str, noun: str = "text", limit: int = MAX_TEXT_CHARACTERS, *, may_be_blank: bool = False) -> None:
    if not isinstance(text, str):
        raise InputError(f"The {noun} must be a string, not {type(text).__name__}.")
    if len(text) > limit:
        raise InputError(f"The {noun} has {len(text):,} characters; the limit is {limit:,}.")
    if is_blank(text) and not may_be_blank:
        raise InputError(f"The {noun} is empty.")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"The {noun} is not valid Unicode at character {error.start + 1}.") from None


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_BREAK.split(text) if sentence.strip()]


def as_tuple(texts: str | Iterable[str]) -> tuple[str, ...]:
    """A lone string counts as one item, not as its characters."""
    return (texts,) if isinstance(texts, str) else tuple(texts)


def listed_words(text: str) -> tuple[str, ...]:
    """Words or phrases as people type a list: one a line, or with commas or semicolons between, quoted or not."""
    words = (word.strip().strip('[]"“”').strip() for word in re.split(r"[,;\t\r\n]", text))
    return tuple(_QUOTED.sub(r"\1", word) for word in words if not is_blank(word))


def each_text(texts: str | Iterable[Item], noun: str = "text") -> Iterable[str | Item]:
    """A lone string is one text. A table is refused, since going through it would give its columns' names."""
    if isinstance(texts, Mapping) or hasattr(texts, "columns") or hasattr(texts, "column_names"):
        raise InputError(f'Give one column of {noun}s, such as table["{noun}"], not a whole {type(texts).__name__}.')
    return [texts] if isinstance(texts, str) else texts


def in_checked_chunks(texts: Iterable[str], check: Callable[[str], Checked]) -> Iterator[list[tuple[str, Checked]]]:
    """Each text with what `check` returns for it. A bad text raises only after those before it have been given."""
    chunk: list[tuple[str, Checked]] = []
    for number, text in enumerate(each_text(texts), start=1):
        try:
            chunk.append((text, check(text)))
        except InputError as error:
            if chunk:
                yield chunk
            raise InputError(f"Text {number}: {error}") from None
        if len(chunk) == _TEXTS_A_CHUNK:
            yield chunk
            chunk = []
    if chunk:
        yield chunk
