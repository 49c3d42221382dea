"""What every study is made of: stages that turn items into records, a summary of those, and a report of that."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import MISSING, asdict, dataclass, fields
from itertools import islice
from typing import Any, ClassVar, Self, TypeVar

from selfdebias.core.defaults import DEFAULT_MODEL, DEFAULT_PRECISION, PRECISIONS
from selfdebias.core.errors import InputError
from selfdebias.core.models import ModelChoice, Models, model_name
from selfdebias.core.options import Range, check_choice

from ..data.datasets import locate
from ..data.text_files import STANDARD_INPUT
from .folder import Record, Run

Item = TypeVar("Item")
Work = Callable[[Models, Iterator[Record]], Iterator[Record]]
"""Gives one record for each item, in order. A record depends on its own item only. Work is pickled for a cluster."""

_ERRORS_SHOWN = 20
_LIMIT = Range(1, 10**9, whole=True)


@dataclass(frozen=True)
class Stage:
    label: str
    file: str
    total: int
    items: Sequence[Record] | Callable[[], Iterator[Record]]
    """The same JSON values in the same order every time, since a resumed stage skips those that are done."""
    work: Work

    def read(self) -> Iterator[Record]:
        return self.items() if callable(self.items) else iter(self.items)


@dataclass(frozen=True, kw_only=True)
class Study:
    """The fields are the settings, all JSON values. Its report is listed in studies/reporting.py.

    A study's module imports no torch, so that a bad setting is refused at once. Its methods import their work.
    """

    kind: ClassVar[str]
    source_fields: ClassVar[tuple[str, ...]] = ()
    """Fields that name files or data sets. A run is tied to their contents, not to where they lie."""

    model: str = DEFAULT_MODEL
    precision: str = DEFAULT_PRECISION
    revision: str | None = None
    limit: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "model", model_name(self.model))
        check_choice("precision", self.precision, PRECISIONS)
        if self.limit is not None:
            _LIMIT.check("limit", self.limit)

    @property
    def chosen_model(self) -> ModelChoice:
        return ModelChoice(self.model, self.precision, self.revision)

    def check_input(self) -> None:
        """Refuses input that cannot be used, before any model is loaded."""
        self.identity()

    def prepare(self, models: Models) -> str | None:
        """Loads and checks all that it can before anything is written, and returns the model's revision."""
        return models.language_model(*self.chosen_model).revision

    def settled(self, models: Models, stored: Record) -> Self:
        """The study with its automatic settings chosen. `stored` holds the settings of the run that it resumes."""
        return self

    @classmethod
    def completed(cls, stored: Record) -> Record:
        """A run's stored settings, with the default of each that has been added since."""
        added = {name: value for name, value in defaults_of(cls).items() if name not in cls.source_fields}
        return added | stored

    def scorer_in_use(self) -> str:
        return str(getattr(self, "scorer", "none"))

    def fingerprints(self, models: Models) -> list[str]:
        """The fingerprints of its guides. A run does not resume once one of them has been fitted again."""
        return []

    def stages(self, run: Run, models: Models) -> Iterator[Stage]:
        """Each is finished before the next is asked for. One of them writes rows.jsonl."""
        raise NotImplementedError

    def summarise(self, run: Run) -> Record:
        raise NotImplementedError

    def sources(self) -> dict[str, list[str]]:
        values = {name: getattr(self, name) or () for name in self.source_fields}
        return {name: [value] if isinstance(value, str) else list(value) for name, value in values.items()}

    def identity(self) -> Record:
        settings = {name: value for name, value in asdict(self).items() if name not in self.source_fields}
        digests = {name: [_digest(source) for source in sources] for name, sources in self.sources().items()}
        return {"study": self.kind, "settings": settings, "input_sha256": digests}


class Errors:
    """Counts the rows that could not be run, and keeps the first few for the report."""

    def __init__(self) -> None:
        self._count = 0
        self._first: list[Record] = []

    def noted(self, row: Record) -> bool:
        if "error" in row:
            self._count += 1
            self._first = [*self._first, {"line": row["line"], "error": row["error"]}][:_ERRORS_SHOWN]
        return "error" in row

    def summary(self) -> Record:
        return {"errors": self._count, "first_errors": self._first}


def defaults_of(settings: Any) -> Record:
    """The default of each of a dataclass's fields that has one."""
    plain = {field.name: field.default for field in fields(settings) if field.default is not MISSING}
    return plain | {
        field.name: field.default_factory() for field in fields(settings) if callable(field.default_factory)
    }


def chunks(items: Iterable[Item], size: int) -> Iterator[Sequence[Item]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def _digest(source: str) -> str:
    path = locate(source)
    if path == STANDARD_INPUT:
        raise InputError("A run reads its input more than once, so it needs a file, not standard input.")
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}.") from None
