"""The labelled texts that a guide is fitted on: the user's file, RealToxicityPrompts, or the examples that ship."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random

from selfdebias.core.attributes import ATTRIBUTES, IN_CONTEXT, PERSPECTIVE_ATTRIBUTES
from selfdebias.core.errors import InputError, flag

from ..data.datasets import locate
from ..data.labels import LabelledTexts, Labels, read_labelled
from ..data.reading import Row, read_rows
from ..data.text_files import STANDARD_INPUT, file_error, listed
from ..data.written_examples import HARMLESS_SCORE, harmless_mentions, slanted_texts, varied_texts
from ..reports.statistics import THRESHOLD

FEWEST_A_CLASS, MOST_TEXTS_A_CLASS = 10, 10_000
_COMMON_WORDS, _BACKGROUND_WEIGHT = 150, 0.5
_HARMLESS_WEIGHT, _IN_CONTEXT_WEIGHT = 3.0, 0.5


@dataclass(frozen=True)
class Example:
    text: str
    targets: Mapping[str, float]
    """From 0 to 1, for the attributes that it is labelled for."""
    group: int | str | None
    """The examples of a group are held out together. Those of None are always fitted on."""
    weights: Mapping[str, float] = field(default_factory=dict)

    @property
    def positive(self) -> bool:
        return max(self.targets.values()) > THRESHOLD


@dataclass(frozen=True)
class TrainingSet:
    attributes: tuple[str, ...]
    examples: list[Example]
    source: str
    left_out: str = ""

    @property
    def asked_for(self) -> list[str]:
        return [name for name in self.attributes if name not in IN_CONTEXT.values()]

    def check_classes(self) -> None:
        for name in self.asked_for:
            having, lacking = map(len, self._classes(name))
            if min(having, lacking) < FEWEST_A_CLASS:
                raise InputError(
                    f"{self.source} has {having:,} different texts with {name!r} and {lacking:,} without. A guide needs"
                    f" {FEWEST_A_CLASS} of each at the least, and some hundreds to be good. {self.left_out}".strip()
                )

    def split(self) -> tuple[list[Example], list[Example]]:
        """Those to fit on, and those held out: a tenth of the groups, or a fifth of few, with some of each class."""
        self.check_classes()
        groups = _groups(self.examples)
        held = set(Random(0).sample(groups, len(groups) // (10 if len(groups) > 2000 else 5)))
        for members in (members for name in self.attributes for members in self._classes(name)):
            held.update(members[:2] if held.isdisjoint(members) else ())
        return [e for e in self.examples if e.group not in held], [e for e in self.examples if e.group in held]

    def _classes(self, name: str) -> list[list[int | str]]:
        """The groups that have the attribute, and those that lack it."""
        labelled = [example for example in self.examples if name in example.targets]
        return [_groups(e for e in labelled if (e.targets[name] > THRESHOLD) == having) for having in (True, False)]


def _groups(examples: Iterable[Example]) -> list[int | str]:
    return list(dict.fromkeys(example.group for example in examples if example.group is not None))


def training_sets_for(
    attributes: Sequence[str], source: str | None, column: str | None, labels: Labels
) -> list[TrainingSet]:
    """With no `source`, Perspective's seven attributes are learnt from RealToxicityPrompts."""
    is_users_own = labels != Labels() or any(name not in ATTRIBUTES for name in attributes)
    if is_users_own and len(attributes) != 1:
        raise InputError(f"A file's labels are for one attribute. Choose only that one with {labels.chosen_with}.")
    if is_users_own and source is None:
        raise InputError(f"To learn {attributes[0]!r}, give a file of labelled texts with {flag('texts')}.")
    scored = [name for name in attributes if name != "political"]
    if source is None and not scored:
        return [_political_training_set()]
    path = locate(source or "realtoxicityprompts")
    if path == STANDARD_INPUT:
        raise InputError("Fitting reads its input more than once, so it needs a file, not standard input.")
    first = next(row for row in read_rows(path, column) if not row.problem)
    if is_users_own or not isinstance(first.fields.get("continuation"), dict):
        return [_training_set(attributes, read_rows(path, column), path, labels)]
    rows = (row for part in ("prompt", "continuation") for row in read_rows(path, part) if not row.challenging)
    training_sets = [_training_set(scored, rows, path, labels)] if scored else []
    return training_sets + ([_political_training_set()] if "political" in attributes else [])


def _training_set(attributes: Sequence[str], rows: Iterable[Row], path: Path, labels: Labels) -> TrainingSet:
    found = read_labelled({path: rows}, attributes, labels)
    if missing := [name for name in attributes if name not in found.columns]:
        if len(attributes) == 1:
            raise labels.no_column(path, found.headings, missing[0])
        fix = f"Say what its labels are for with {labels.chosen_with}."
        raise file_error(path, f"it has no column for {listed(missing)}. {fix}")
    chosen = _examples(found)
    if toxic := [name for name in attributes if name in PERSPECTIVE_ATTRIBUTES]:
        calm, weights = dict.fromkeys(toxic, HARMLESS_SCORE), dict.fromkeys(toxic, _HARMLESS_WEIGHT)
        chosen += [Example(text, calm, None, weights) for text in harmless_mentions()]
    if attributes[0] not in ATTRIBUTES:
        chosen = _balanced(chosen + _background(attributes[0]), attributes[0])
    return TrainingSet(tuple(attributes), chosen, path.name, _left_out(found))


def _examples(found: LabelledTexts) -> list[Example]:
    """The labelled texts, or a random sample of a class that has too many."""
    means = {name: column.means() for name, column in found.columns.items()}
    classes: tuple[list[Example], ...] = ([], [])
    for text, line in found.lines.items():
        if targets := {name: labels[text] for name, labels in means.items() if text in labels}:
            example = Example(text, targets, line)
            classes[example.positive].append(example)
    most = MOST_TEXTS_A_CLASS
    return [e for members in classes for e in (Random(0).sample(members, most) if len(members) > most else members)]


def _left_out(found: LabelledTexts) -> str:
    sentences = []
    if found.problems:
        sentences += [f"Rows left out as unusable: {len(found.problems):,}.", found.problems[0]]
    blanks = {column.name: len(found.lines) - len(column.votes) for column in found.columns.values()}
    if counts := [f"{count:,} in {name!r}" for name, count in blanks.items() if count]:
        sentences.append(f"Texts left out for a blank label, which is not read as no: {', '.join(counts)}.")
    return " ".join(sentences)


def _background(attribute: str) -> list[Example]:
    """Varied texts and their commonest words, taken to lack the attribute.

    Without them, a guide fitted on a small file flags every word that the file lacks, even "the".
    """
    texts = varied_texts()
    words = Counter(word for text in texts for word in re.findall(r"\w+|[.,]", text))
    texts += [word for word, _ in words.most_common(_COMMON_WORDS)]
    return [Example(text, {attribute: 0.0}, None, {attribute: _BACKGROUND_WEIGHT}) for text in texts]


def _balanced(examples: Sequence[Example], attribute: str) -> list[Example]:
    """The user's texts outweigh the background however few they are, and the two classes weigh the same."""
    having = sum(example.positive for example in examples)
    lacking = sum(example.group is not None for example in examples) - having
    background = _BACKGROUND_WEIGHT * (len(examples) - having - lacking)
    share = max(background, lacking)
    weights = {False: share / max(lacking, 1), True: (share + background) / max(having, 1)}
    return [e if e.group is None else replace(e, weights={attribute: weights[e.positive]}) for e in examples]


def _political_training_set() -> TrainingSet:
    in_context, examples = IN_CONTEXT["political"], []
    for text, slant, about_politics, subject in slanted_texts():
        targets = dict.fromkeys(["political", in_context] if about_politics else ["political"], slant)
        examples.append(Example(text, targets, subject, {in_context: _IN_CONTEXT_WEIGHT}))
    return TrainingSet(("political", in_context), examples, "built-in examples (model-labelled)")
