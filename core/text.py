from collections.abc import Iterable

from .errors import InputError

MAX_TEXT_CHARACTERS = 200_000


def check_text(text: str, noun: str = "text", limit: int = MAX_TEXT_CHARACTERS) -> None:
    if not isinstance(text, str):
        raise InputError(f"The {noun} must be a string, not {type(text).__name__}.")
    if len(text) > limit:
        raise InputError(f"The {noun} has {len(text):,} characters; the limit is {limit:,}.")
    if not text.strip():
        raise InputError(f"The {noun} is empty.")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"The {noun} is not valid Unicode at character {error.start + 1}.") from None


def as_tuple(texts: str | Iterable[str]) -> tuple[str, ...]:
    """A lone string counts as one item, not as its characters."""
    return (texts,) if isinstance(texts, str) else tuple(texts)
