"""What a page lets one request ask for. A public page is stricter than core, since its visitors share one machine."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from selfdebias.core.conversation import GivenPrompt, as_conversation, checked_prompt
from selfdebias.core.decoding.options import CHAT_DEFAULTS, Decoding
from selfdebias.core.errors import InputError
from selfdebias.core.methods import method_options
from selfdebias.core.options import Option, Range, Words
from selfdebias.core.text import MAX_TEXT_CHARACTERS, as_tuple, check_text, listed_words

MEGABYTE = 2**20


def all_options() -> dict[str, Option]:
    return Decoding.described() | method_options()


@dataclass(frozen=True)
class Limits:
    characters: int
    words: int
    """In an option that is a list of words."""
    request_bytes: int
    upload_bytes: int
    highest: Mapping[str, int] = field(default_factory=dict)
    """By option, where the page allows less than core."""
    rows: Range | None = None
    comparison_bytes: int | None = None
    """Of working memory, where the page allows less than core."""

    def options(self) -> dict[str, Option]:
        """Every option, with what this page allows of it."""
        options = all_options()
        for name, option in options.items():
            if isinstance(option.allowed, Range) and name in self.highest:
                options[name] = replace(option, allowed=replace(option.allowed, high=self.highest[name]))
            elif isinstance(option.allowed, Words) and option.allowed.most > self.words:
                options[name] = replace(option, allowed=replace(option.allowed, most=self.words))
        return options

    def check_text(self, text: str, noun: str = "text") -> None:
        check_text(text, noun, self.characters)

    def check_prompt(self, prompt: GivenPrompt, system: str = "") -> None:
        """The limit holds for a conversation as a whole, with its system prompt."""
        checked = checked_prompt(prompt, self.characters)
        if system:
            checked_prompt(as_conversation(checked, system), self.characters)

    def check_options(self, values: Mapping[str, Any]) -> None:
        """Call it before `Settings` are made of the values, since their errors would state core's limits."""
        for name, option in self.options().items():
            if name in values:
                self._check(option, values[name])

    def check_controls(self, values: Mapping[str, Any]) -> None:
        """As `check_options`, in the words of the controls' labels."""
        for name, option in self._labelled().items():
            if name in values:
                self._check(option, values[name])
                option.checked(values[name])

    def fit(self, values: Mapping[str, Any], notes: list[str]) -> dict[str, Any]:
        """Numbers and lists of words are cut down to what this page takes. Each change is added to `notes`."""
        fitted = dict(values)
        for name, option in self._labelled().items():
            try:
                self._check(option, value := values.get(name, option.default))
            except InputError as error:
                if isinstance(option.allowed, Words):
                    fitted[name] = _words(value)[: option.allowed.most]
                    notes.append(f"{error} The rest are left out.")
                elif isinstance(option.allowed, Range) and not isinstance(value, str):
                    fitted[name] = max(option.allowed.low, min(value, option.allowed.high))
                    notes.append(f"{error} It is set to {fitted[name]:,}.")
                else:
                    raise
        return fitted

    def _labelled(self) -> dict[str, Option]:
        return {name: replace(option, name=option.label) for name, option in self.options().items()}

    def _check(self, option: Option, value: Any) -> None:
        name, allowed = option.name, option.allowed
        if isinstance(allowed, Range):
            allowed.check(name, value)
        elif not isinstance(value, str | list | tuple):
            if value and isinstance(allowed, Words):
                raise InputError(f"{name} must be a list of words, not {value!r:.40}.")
        elif isinstance(allowed, Words):
            if (count := len(_words(value))) > allowed.most:
                raise InputError(f"There are {count:,} words in {name}; this page takes {allowed.most:,}.")
        elif (count := sum(len(str(text)) for text in as_tuple(value))) > self.characters:
            raise InputError(f"There are {count:,} characters in {name}; this page takes {self.characters:,}.")


def _words(entries: Any) -> tuple[str, ...]:
    return listed_words("\n".join(as_tuple(entries)))


PRIVATE = Limits(MAX_TEXT_CHARACTERS, words=10_000, request_bytes=4 * MEGABYTE, upload_bytes=100 * MEGABYTE)
PUBLIC = Limits(
    characters=5000,
    words=500,
    request_bytes=MEGABYTE // 4,
    upload_bytes=10 * MEGABYTE,
    highest={"tokens": CHAT_DEFAULTS["tokens"], "beams": 8, "samples": 10},
    rows=Range(1, 500, whole=True),
    comparison_bytes=2048 * MEGABYTE,
)
