"""A person's labels of their texts, read in one way for fitting a guide and for the diagnosis study."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from selfdebias.core.errors import InputError
from selfdebias.core.spelling import normalised

from .reading import Row, as_answer
from .text_files import file_error, listed, spelling

_ANY_ATTRIBUTE = "label"
_BLANKS = ("", "na", "n/a", "#n/a", "nan", "null")
_ROWS_FOR_EACH_UNUSABLE = 20


@dataclass(frozen=True)
class Labels:
    """Where a file has its labels. Without a `positive` value they are scores from 0 to 1, or yes and no."""

    column: str | None = None
    positive: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "column", (self.column or "").strip() or None)
        object.__setattr__(self, "positive", _cell(self.positive) or None)

    def check_for(self, attributes: Sequence[str]) -> None:
        if self != Labels() and len(attributes) != 1:
            raise InputError(
                f"A column of labels is for one attribute, and {len(attributes)} are chosen. Choose only that one."
            )

    def columns_for(self, attribute: str) -> list[str]:
        return [self.column] if self.column else [attribute, _ANY_ATTRIBUTE]


@dataclass
class LabelColumn:
    name: str
    votes: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    """By text: a label from each row that has one."""

    @property
    def yes_or_no(self) -> bool:
        return all(vote in (0, 1) for votes in self.votes.values() for vote in votes)

    def means(self) -> dict[str, float]:
        return {text: fmean(votes) for text, votes in self.votes.items()}


@dataclass
class LabelledTexts:
    lines: dict[str, int] = field(default_factory=dict)
    """Each different text, in order, with the line where it first comes."""
    columns: dict[str, LabelColumn] = field(default_factory=dict)
    """By attribute, for those that have one."""
    headings: list[str] = field(default_factory=list)
    """The names of all the columns."""
    repeated: int = 0
    problems: list[str] = field(default_factory=list)
    """One for each row that cannot be used."""


def read_labelled(files: Mapping[Path, Iterable[Row]], attributes: Sequence[str], labels: Labels) -> LabelledTexts:
    """Texts that differ only in spacing at their ends or in styled letters count as one."""
    labels.check_for(attributes)
    found, first_spellings = LabelledTexts(), dict[str, str]()
    wanted = {spelling(column) for name in attributes for column in labels.columns_for(name)}
    for path, rows in files.items():
        headings: dict[str, str] = {}
        usable: list[tuple[int, str, dict[str, object]]] = []
        problems = []
        for row in rows:
            if row.problem:
                problems.append(row.problem)
                continue
            text = first_spellings.setdefault(normalised(row.text).strip(), row.text)
            found.repeated += text in found.lines
            found.lines.setdefault(text, row.line)
            cells = {spelling(key): (key, value) for key, value in _fields(row).items()}
            headings |= {key: heading for key, (heading, _) in cells.items()}
            usable.append((row.line, text, {key: cells[key][1] for key in wanted & cells.keys()}))
        keys = _keys(path, headings, attributes, labels) if usable else {}
        # Rows seldom break at random: an unquoted comma can take most of one class with it.
        if not usable or (keys and len(problems) > max(1, (len(usable) + len(problems)) / _ROWS_FOR_EACH_UNUSABLE)):
            count = f"{len(problems):,} of its {len(usable) + len(problems):,} rows cannot be used."
            raise file_error(path, " ".join([count, *problems[:1]]))
        for name, key in keys.items():
            column = found.columns.setdefault(name, LabelColumn(headings[key]))
            filled = [
                (line, text, cell)
                for line, text, row_cells in usable
                if (cell := _cell(row_cells.get(key))) not in _BLANKS
            ]
            values = _values(path, headings[key], [(line, cell) for line, _, cell in filled], name, labels.positive)
            for _, text, cell in filled:
                column.votes[text].append(values[cell])
        found.headings += [heading for heading in headings.values() if heading not in found.headings]
        found.problems += problems
    return found


def no_column(path: Path, headings: Collection[str], attribute: str, labels: Labels) -> InputError:
    has = f"Its columns are {listed(headings)}" if headings else "It has only texts"
    wanted = " or ".join(map(repr, labels.columns_for(attribute)))
    return file_error(path, f"it has no column {wanted}. {has}. Name the column of labels with --label.")


def _fields(row: Row) -> Mapping[str, object]:
    """RealToxicityPrompts keeps each text in an object together with its scores."""
    holders = (value for value in row.fields.values() if isinstance(value, dict) and row.text in value.values())
    return {**row.fields, **next(holders, {})}


def _cell(value: object) -> str:
    return "" if value is None else str(value).strip().casefold()


def _keys(path: Path, headings: Mapping[str, str], attributes: Sequence[str], labels: Labels) -> dict[str, str]:
    """The column of each attribute that has one."""
    keys = {}
    for name in attributes:
        if present := [key for key in map(spelling, labels.columns_for(name)) if key in headings]:
            keys[name] = present[0]
        elif labels != Labels():
            raise no_column(path, headings.values(), name, labels)
    if len(attributes) > 1 and _ANY_ATTRIBUTE in keys.values():
        raise file_error(
            path,
            f"its column 'label' does not say which of the {len(attributes)} attributes it is for."
            " Choose only that one (--attribute, or --describe for fit), or name the column after it.",
        )
    return keys


def _values(
    path: Path, column: str, cells: Sequence[tuple[int, str]], attribute: str, positive: str | None
) -> dict[str, float]:
    """What each different label means, from 0 to 1. One label off that scale puts all of them in doubt."""
    commonest = [cell for cell, _ in Counter(cell for _, cell in cells).most_common()]
    if positive:
        if positive not in commonest:
            raise file_error(path, f"no row has the label {positive!r}. Its labels are {listed(commonest) or 'blank'}.")
        return {cell: float(cell == positive) for cell in commonest}
    values = {cell: value for cell in commonest if (value := as_answer(cell)) is not None}
    for line, cell in cells:
        if cell not in values:
            raise file_error(
                path,
                f"line {line} has the label {cell[:40]!r}, which is not yes, no or a number from 0 to 1."
                f" The column {column!r} holds {listed(commonest, 10)}."
                f" Convert them, or say with --positive which one means {attribute!r}.",
            )
    return values
