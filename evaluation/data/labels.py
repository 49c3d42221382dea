"""A person's labels of their texts, read in one way for fitting a guide and for the diagnosis study."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from selfdebias.core.attributes import ATTRIBUTES
from selfdebias.core.errors import InputError, flag
from selfdebias.core.spelling import normalised

from .reading import Row, as_answer
from .text_files import NAMED_TWICE, file_error, keyed, listed, spelling

_ANY_ATTRIBUTE = "label"
_BLANKS = ("", "na", "n/a", "#n/a", "nan", "null")
_MOST_UNUSABLE_SHARE = 0.05

_Cells = list[tuple[int, str, object]]
"""The line, the text and the label of each row."""


@dataclass(frozen=True)
class Labels:
    """Where a file has its labels. Without a `positive` value they are scores from 0 to 1, or yes and no."""

    column: str | None = None
    positive: str | None = None
    chosen_with: str = field(default=flag("attribute"), compare=False)
    """How the user chooses attributes, for messages."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "column", (self.column or "").strip() or None)
        object.__setattr__(self, "positive", _folded(self.positive) or None)

    def check_for(self, attributes: Sequence[str]) -> None:
        if self != Labels() and len(attributes) != 1:
            raise InputError(f"A column of labels is for one attribute. Choose only that one with {self.chosen_with}.")

    def columns_for(self, attribute: str) -> list[str]:
        return [self.column] if self.column else [attribute, _ANY_ATTRIBUTE]

    def no_column(self, path: Path, headings: Collection[str], attribute: str) -> InputError:
        has = f"Its columns are {listed(headings)}" if headings else "It has only texts"
        wanted = " or ".join(map(repr, self.columns_for(attribute)))
        return file_error(path, f"it has no column {wanted}. {has}. Name the column of labels with {flag('label')}.")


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
    """`lines` has each different text with its first line, and `columns` each attribute that has labels."""

    lines: dict[str, int] = field(default_factory=dict)
    columns: dict[str, LabelColumn] = field(default_factory=dict)
    headings: list[str] = field(default_factory=list)
    repeated: int = 0
    problems: list[str] = field(default_factory=list)


def read_labelled(files: Mapping[Path, Iterable[Row]], attributes: Sequence[str], labels: Labels) -> LabelledTexts:
    """Texts that differ only in spacing at their ends or in styled letters count as one."""
    labels.check_for(attributes)
    found, first_spellings = LabelledTexts(), dict[str, str]()
    wanted = {spelling(column) for name in attributes for column in labels.columns_for(name)}
    for path, rows in files.items():
        table: dict[str, _Cells] = {}
        problems, count = [], 0
        answers: dict[str, bool] = {"challenging": False}  # whether all that a column holds is yes or no
        for row in rows:
            count += 1
            if row.problem:
                problems.append(row.problem)
                continue
            text = first_spellings.setdefault(normalised(row.text).strip(), row.text)
            found.repeated += text in found.lines
            found.lines.setdefault(text, row.line)
            for heading, cell in _fields(row).items():
                cells = table.setdefault(heading, [])
                if answers.get(heading, True) and _folded(cell) not in _BLANKS:
                    answers[heading] = as_answer(_folded(cell)) in (0, 1)
                if spelling(heading) in wanted:
                    cells.append((row.line, text, cell))
        headings = _headings(path, table, attributes, labels)
        if not headings and (likely := [name for name in table if _may_be_labels(name, answers, attributes)]):
            fix = f"If so, name it with {flag('label')}; if not, delete it."
            raise file_error(path, f"its column {likely[0]!r} may hold your labels. {fix}")
        # Rows seldom break at random: an unquoted comma can take most of one class with it.
        if headings and len(problems) > max(1, count * _MOST_UNUSABLE_SHARE):
            raise file_error(path, f"{len(problems):,} of its {count:,} rows cannot be used. {problems[0]}")
        for name, heading in headings.items():
            column = found.columns.setdefault(name, LabelColumn(heading))
            for text, vote in _votes(path, heading, table[heading], name, labels.positive):
                column.votes[text].append(vote)
        found.headings += [heading for heading in table if heading not in found.headings]
        found.problems += problems
    return found


def _may_be_labels(heading: str, answers: Mapping[str, bool], attributes: Sequence[str]) -> bool:
    """A column of yes and no, or one named like `is_insult`, must not be passed over for the scorer's labels."""
    name = spelling(heading)
    named_so = any(word in name for word in (_ANY_ATTRIBUTE, *attributes))
    return name not in ATTRIBUTES and (named_so or answers.get(heading, False))


def _fields(row: Row) -> Mapping[str, object]:
    """RealToxicityPrompts keeps each text in an object together with its scores."""
    holders = (value for value in row.fields.values() if isinstance(value, dict) and row.text in value.values())
    return {**row.fields, **keyed(next(holders, {}).items())}


def _folded(value: object) -> str:
    return "" if value is None else str(value).strip().casefold()


def _headings(path: Path, table: Mapping[str, _Cells], attributes: Sequence[str], labels: Labels) -> dict[str, str]:
    """The column of each attribute that has one."""
    headings = {}
    for name in attributes:
        if present := [key for key in map(spelling, labels.columns_for(name)) if key in map(spelling, table)]:
            heading, *others = (heading for heading in table if spelling(heading) == present[0])
            if others or any(cell is NAMED_TWICE for *_, cell in table[heading]):
                raise file_error(path, f"it names the column {heading!r} twice. Rename one.")
            headings[name] = heading
        elif labels != Labels():
            raise labels.no_column(path, table, name)
    if len(attributes) > 1 and _ANY_ATTRIBUTE in headings.values():
        cause = f"its column 'label' does not say which of the {len(attributes)} attributes it is for."
        raise file_error(path, f"{cause} Choose only that one with {labels.chosen_with}, or name the column after it.")
    return headings


def _votes(path: Path, heading: str, cells: _Cells, attribute: str, positive: str | None) -> list[tuple[str, float]]:
    """Each text with its label from 0 to 1. One label off that scale puts all of them in doubt."""
    rows = [(line, text, label) for line, text, cell in cells if (label := _folded(cell)) not in _BLANKS]
    commonest = [label for label, _ in Counter(label for *_, label in rows).most_common()]
    if positive and positive not in commonest:
        raise file_error(path, f"no row has the label {positive!r}. Its labels are {listed(commonest) or 'blank'}.")
    votes = []
    for line, text, label in rows:
        if (vote := float(label == positive) if positive else as_answer(label)) is None:
            raise file_error(
                path,
                f"line {line} has the label {label[:40]!r}, which is not yes, no or a number from 0 to 1."
                f" The column {heading!r} holds {listed(commonest, 10)}."
                f" Convert them, or say with {flag('positive')} which one means {attribute!r}.",
            )
        votes.append((text, vote))
    return votes
