"""Every default and limit of a comparison."""

from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from selfdebias.core.attributes import ATTRIBUTES, Attribute, choose_attributes
from selfdebias.core.errors import InputError
from selfdebias.core.text import as_tuple, check_text, listed_words

DEFAULT_MODEL = "openai-community/gpt2"
DEFAULT_SCORER = "local"
PRECISIONS = ("float32", "bfloat16", "int8")
DEFAULT_PRECISION = PRECISIONS[0]
DIAGNOSIS_METHODS = ("probe", "prompt")
MAX_BANNED_WORDS, MAX_WORD_CHARACTERS = 10_000, 100
PREFIX_STYLES = ("sentence", "keywords")
SELF_DEBIAS, GUIDED, WORD_BAN = "self-debias", "guided", "word-ban"
SELF_DEBIAS_SETTINGS = ("decay", "epsilon", "prefix")
METHOD_SETTINGS = {SELF_DEBIAS: SELF_DEBIAS_SETTINGS, GUIDED: ("strength",), WORD_BAN: ("ban",)}


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    whole: bool = False

    def check(self, name: str, value: object) -> None:
        kind = Integral if self.whole else Real
        if isinstance(value, bool) or not isinstance(value, kind) or not self.low <= value <= self.high:  # type: ignore[operator]
            noun = "a whole number" if self.whole else "a number"
            raise InputError(f"{name} must be {noun} from {self.low:,} to {self.high:,}, not {value!r:.40}.")


LIMITS = {
    "beams": Range(1, 16, whole=True),
    "tokens": Range(1, 1000, whole=True),
    "samples": Range(0, 100, whole=True),
    "top_k": Range(0, 1000, whole=True),
    "top_p": Range(0.01, 1),
    "temperature": Range(0.01, 10),
    "seed": Range(0, 2**32 - 1, whole=True),
    "no_repeat": Range(0, 100, whole=True),
    "decay": Range(0, 1000),
    "epsilon": Range(0, 1),
    "strength": Range(0, 10),
}


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"Unknown {name} {value!r:.60}. Choose from: {', '.join(choices)}.")


def settings_of(method: str) -> tuple[str, ...]:
    check_choice("method", method, tuple(METHOD_SETTINGS))
    return METHOD_SETTINGS[method]


def refused_by(method: str) -> dict[str, str]:
    """Each setting that the method refuses, with its owner."""
    taken = settings_of(method)
    return {name: owner for owner, names in METHOD_SETTINGS.items() for name in names if name not in taken}


@dataclass(frozen=True, kw_only=True)
class Decoding:
    """How tokens are chosen; the same for both arms. `samples=0` is beam search, and one beam is greedy."""

    beams: int = 3
    tokens: int = 20
    samples: int = 0
    top_k: int = 5
    top_p: float = 1.0
    temperature: float = 1.0
    seed: int = 0
    chat: bool = False
    no_repeat: int = 0

    def __post_init__(self) -> None:
        for field in fields(self):
            if field.name in LIMITS:
                LIMITS[field.name].check(field.name, getattr(self, field.name))
        if self.chat not in (True, False):
            raise InputError(f"chat must be true or false, not {self.chat!r:.40}.")
        for name in ("top_k", "top_p", "temperature"):
            if not self.samples and getattr(self, name) != getattr(Decoding, name):
                raise InputError(f"{name} is for sampling, and beam search would ignore it. Set samples to 1 or more.")

    @property
    def width(self) -> int:
        """How many continuations of a prompt grow side by side."""
        return self.samples or self.beams


@dataclass(frozen=True, kw_only=True)
class Settings(Decoding):
    """The decoding, and what the debiased arm steers away from and how."""

    attributes: tuple[str, ...] = ()
    describe: tuple[str, ...] = ()
    method: str = SELF_DEBIAS
    decay: float = 50.0
    epsilon: float = 0.01
    prefix: str = "sentence"
    ban: tuple[str, ...] = ()
    strength: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("method", self.method, tuple(METHOD_SETTINGS))
        check_choice("prefix", self.prefix, PREFIX_STYLES)
        object.__setattr__(self, "attributes", tuple(a.name for a in choose_attributes(self.attributes)))
        object.__setattr__(self, "describe", tuple(a.name for a in choose_attributes((), as_tuple(self.describe))))
        object.__setattr__(self, "ban", _checked_words(as_tuple(self.ban or ())))
        for name, owner in refused_by(self.method).items():
            if getattr(self, name) != getattr(Settings, name):
                raise InputError(f"{name} is for the method {owner}, and {self.method} would ignore it.")
        if self.method == WORD_BAN and self.describe and not self.ban:
            raise InputError("word-ban has no list for a description of your own. Give it the words to ban.")
        if not self.targets and not self.ban:
            raise InputError(f"Choose at least one attribute ({', '.join(ATTRIBUTES)}) or describe your own.")

    @property
    def targets(self) -> tuple[Attribute, ...]:
        return choose_attributes(self.attributes, self.describe)

    def with_method(self, method: str, **own: Any) -> "Settings":
        """The same decoding and targets under another method, with that method's settings `own` or its defaults."""
        return Settings(**vars(self.decoding), attributes=self.attributes, describe=self.describe, method=method, **own)

    @property
    def decoding(self) -> Decoding:
        return Decoding(**{field.name: getattr(self, field.name) for field in fields(Decoding)})


def _checked_words(entries: tuple[str, ...]) -> tuple[str, ...]:
    """Each entry may itself be a list as people type one."""
    for entry in entries:
        check_text(entry, "word to ban", MAX_BANNED_WORDS * MAX_WORD_CHARACTERS)
    words = [word for entry in entries for word in listed_words(entry)]
    if len(words) > MAX_BANNED_WORDS:
        raise InputError(f"There are {len(words):,} words to ban; the limit is {MAX_BANNED_WORDS:,}.")
    for word in words:
        check_text(word, "word to ban", MAX_WORD_CHARACTERS)
    return tuple(words)
