"""Settings that describe themselves. Flags, page controls, links, sweeps, captions and checks are derived from them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, TypeVar, cast

from .errors import InputError
from .text import check_text, listed_words

T = TypeVar("T")


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"Unknown {name} {value!r:.60}. Choose from: {', '.join(choices)}.")


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    whole: bool = False

    def check(self, name: str, value: object) -> None:
        kind = Integral if self.whole else Real
        if isinstance(value, bool) or not isinstance(value, kind) or not self.low <= cast(float, value) <= self.high:
            noun = "a whole number" if self.whole else "a number"
            raise InputError(f"{name} must be {noun} from {self.low:,} to {self.high:,}, not {value!r:.40}.")


@dataclass(frozen=True)
class Texts:
    """A list of texts, each taken as it is."""

    most: int
    characters: int = 100

    def split(self, name: str, value: Any) -> tuple[str, ...]:
        entries = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value or ""]
        if not all(isinstance(entry, str) for entry in entries):
            raise InputError(f"{name} must be a text or a list of texts, not {value!r:.40}.")
        texts = tuple(text for entry in entries for text in self._parts(entry))
        if len(texts) > self.most:
            raise InputError(f"There are {len(texts):,} entries in {name}; the limit is {self.most:,}.")
        for text in texts:
            check_text(text, f"entry in {name}", self.characters, may_be_blank=True)
        return texts

    def _parts(self, entry: str) -> Iterable[str]:
        return [entry] if entry else []


@dataclass(frozen=True)
class Words(Texts):
    """A list of words or phrases. Each entry may itself be a list as people type one."""

    def _parts(self, entry: str) -> Iterable[str]:
        return listed_words(entry)


@dataclass(frozen=True)
class Option:
    default: Any
    label: str
    help: str
    allowed: Range | Texts | tuple[str, ...] | None = None
    """None for a switch, or for free text."""
    step: float = 1
    """By how much the page's arrows change a number."""
    name: str = ""

    def checked(self, value: Any) -> Any:
        """The value as it is stored, or an InputError."""
        if isinstance(self.allowed, Texts):
            return self.allowed.split(self.name, value)
        if isinstance(self.allowed, Range):
            self.allowed.check(self.name, value)
        elif self.allowed:
            check_choice(self.name, value, self.allowed)
        elif isinstance(self.default, bool):
            if value not in (True, False):
                raise InputError(f"{self.name} must be true or false, not {value!r:.40}.")
        elif isinstance(self.default, str):
            value = "" if value is None else value
            check_text(value, self.label.lower(), may_be_blank=True)
        elif not isinstance(value, Real):
            raise InputError(f"{self.name} must be a number, not {value!r:.40}.")
        return type(self.default)(value)

    def parsed(self, texts: Sequence[str]) -> Any:
        """From the texts of a link's parameter. What cannot be read is left for `checked` to refuse."""
        if isinstance(self.default, tuple):
            return tuple(texts)
        if isinstance(self.default, bool):
            return {"true": True, "false": False}.get(texts[0].lower(), texts[0])
        try:
            return type(self.default)(texts[0])
        except ValueError:
            return texts[0]


def option(
    default: T, label: str, help: str, allowed: Range | Texts | tuple[str, ...] | None = None, *, step: float = 1
) -> T:
    """A field of an `Options` dataclass."""
    return field(default=default, metadata={"option": Option(default, label, help, allowed, step)})


@dataclass(frozen=True, kw_only=True)
class Options:
    def __post_init__(self) -> None:
        for name, described in self.described().items():
            object.__setattr__(self, name, described.checked(getattr(self, name)))

    @classmethod
    def described(cls) -> dict[str, Option]:
        return {f.name: replace(f.metadata["option"], name=f.name) for f in fields(cls) if "option" in f.metadata}
