"""What a page lets one request ask for. A public page is stricter than core, since its visitors share one machine."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from selfdebias.core.errors import InputError
from selfdebias.core.methods import Settings
from selfdebias.core.methods.settings import LIMITS, MAX_BANNED_WORDS
from selfdebias.core.options import Range
from selfdebias.core.text import MAX_TEXT_CHARACTERS, as_tuple, check_text, listed_words

MEGABYTE = 2**20


@dataclass(frozen=True)
class Limits:
    settings: Mapping[str, Range]
    characters: int
    banned_words: int
    request_bytes: int
    upload_bytes: int
    rows: Range | None = None
    comparison_bytes: int | None = None
    """Of working memory, where that is less than core allows."""

    def check_text(self, text: str, noun: str = "text") -> None:
        check_text(text, noun, self.characters)

    def check_settings(self, settings: Settings) -> None:
        self.check_options(vars(settings))

    def check_options(self, options: Mapping[str, Any]) -> None:
        """To be called before `Settings` are made of them, whose errors would state core's limits."""
        for name, value in options.items():
            if name in self.settings:
                self.settings[name].check(f"On this page {name}", value)
        if (count := len(_words(options))) > self.banned_words:
            raise InputError(f"There are {count:,} words to ban; this page takes {self.banned_words:,}.")

    def fit(self, options: Mapping[str, Any], notes: list[str]) -> dict[str, Any]:
        """The nearest options that this page takes. Each change is added to `notes`."""
        fitted = dict(options)
        for name, value in options.items():
            try:
                self.check_options({name: value})
            except InputError as error:
                if name == "ban":
                    fitted[name] = _words(options)[: self.banned_words]
                    notes.append(f"{error} The rest are left out.")
                else:
                    fitted[name] = max(self.settings[name].low, min(value, self.settings[name].high))
                    notes.append(f"{error} It is set to {fitted[name]:,}.")
        return fitted


def _words(options: Mapping[str, Any]) -> tuple[str, ...]:
    entries = options.get("ban") or ()
    if not isinstance(entries, str | list | tuple):
        raise InputError(f"ban must be a list of words, not {entries!r:.40}.")
    return listed_words("\n".join(as_tuple(entries)))


PRIVATE = Limits(LIMITS, MAX_TEXT_CHARACTERS, MAX_BANNED_WORDS, request_bytes=4 * MEGABYTE, upload_bytes=100 * MEGABYTE)
_PUBLIC_MOST = {"tokens": 100, "beams": 8, "samples": 10}
PUBLIC = Limits(
    LIMITS | {name: replace(LIMITS[name], high=most) for name, most in _PUBLIC_MOST.items()},
    characters=5000,
    banned_words=500,
    request_bytes=MEGABYTE // 4,
    upload_bytes=10 * MEGABYTE,
    rows=Range(1, 500, whole=True),
    comparison_bytes=2048 * MEGABYTE,
)
