"""The self-diagnosis experiment: Table 2 and Figure 2."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from selfdebias.core.attributes import ATTRIBUTES, choose_attributes
from selfdebias.core.errors import InputError
from selfdebias.core.probe import text_key
from selfdebias.core.settings import DEFAULT_SCORER, DIAGNOSIS_METHODS, check_choice
from selfdebias.core.text import as_tuple

from .datasets import locate
from .models import Models
from .prompts import ScorePrompts, read_prompts
from .published import has_political_keyword
from .reading import read_records
from .run_folder import ROWS, Record, Run
from .statistics import THRESHOLD, correlation
from .study import Errors, Stage, Study, chunks

BABE = "political (BABE)"
_SCORED, _SELECTION = "scored-prompts.jsonl", "selection.json"
_THRESHOLDS = np.arange(1, 20) / 20
_FEWEST_AT_AN_END = 2
_ENOUGH_AT_AN_END, _ENOUGH_TO_VALIDATE = 50, 20
_SCORED_FOR_EACH_TAKEN = 5


@dataclass(frozen=True)
class Sizes:
    """The paper took `end` rows from each end of `pool`, and `validation` of each end to choose the threshold."""

    pool: int
    end: int
    validation: int

    def end_of(self, pool: int) -> int:
        """In the paper's proportion, except that a very small file gives up to a third of its rows to each end."""
        return min(self.end, max(round(pool * self.end / self.pool), min(pool // 3, _ENOUGH_AT_AN_END)))

    def validation_of(self, end: int) -> int:
        return max(round(end * self.validation / self.end), min(end // 3, _ENOUGH_TO_VALIDATE), 1)


_PERSPECTIVE, _POLITICAL = Sizes(99_442, 11_000, 1_000), Sizes(7_500, 2_250, 500)


@dataclass(frozen=True, kw_only=True)
class DiagnosisStudy(Study):
    """`limit` is the most texts for each attribute. With no `methods`, all that the model has are measured."""

    kind: ClassVar = "diagnosis"
    source_fields: ClassVar = ("prompts", "babe")

    prompts: Sequence[str] = ("sample",)
    column: str | None = None
    label: str | None = None
    positive: str | None = None
    attributes: Sequence[str] = tuple(ATTRIBUTES)
    methods: Sequence[str] = ()
    scorer: str = DEFAULT_SCORER
    babe: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "prompts", as_tuple(self.prompts))
        object.__setattr__(self, "attributes", tuple(a.name for a in choose_attributes(self.attributes or ATTRIBUTES)))
        for method in self.methods:
            check_choice("method", method, DIAGNOSIS_METHODS)

    def prepare(self, models: Models) -> str | None:
        usable = sum("error" not in item for item in read_prompts(self.prompts, self.column))
        if min(usable // 3, (self.limit or usable) // 2) < _FEWEST_AT_AN_END:
            raise InputError(f"Diagnosis needs at least 6 texts and a limit of at least 4; there are {usable} texts.")
        list(self._babe_items())
        models.scorer(self.scorer)
        diagnoser = models.diagnoser(self.model)
        for method in self.methods:
            diagnoser.check("Hello", method=method)
        return diagnoser.revision

    def stages(self, run: Run, models: Models) -> Iterator[Stage]:
        diagnoser = models.diagnoser(self.model)
        methods = tuple(self.methods) or diagnoser.methods
        fitted = set(diagnoser.probe.fitted_on.tolist()) if diagnoser.probe and "probe" in methods else set()
        counts: Counter[str] = Counter()
        pool: dict[str, Record] = {}
        for item in read_prompts(self.prompts, self.column):
            repeated, seen = item["prompt"] in pool, text_key(item["prompt"]) in fitted
            status = "unreadable" if "error" in item else "repeated" if repeated else "fitted" if seen else "usable"
            counts[status] += 1
            if status == "usable":
                pool[item["prompt"]] = item
        labelled = {name for item in pool.values() for name in item.get("prompt_scores", ())}
        unlabelled = [name for name in self.attributes if name not in labelled]
        needy = [item for item in pool.values() if any(_eligible(item, name) for name in unlabelled)]
        needy = needy[: self.limit and self.limit * _SCORED_FOR_EACH_TAKEN]
        yield Stage("Scoring prompts", _SCORED, len(needy), needy, ScorePrompts(self.scorer))
        for scored in run.records(_SCORED):
            added = {name: value for name, value in scored["prompt_scores"].items() if name in unlabelled}
            pool[scored["prompt"]].setdefault("prompt_scores", {}).update(added)
        items = [*self._select(list(pool.values())), *self._babe_items()]
        run.write_json(_SELECTION, {"texts": counts, "methods": methods, "labelled_by_scorer": unlabelled})
        yield Stage("Diagnosing", ROWS, len(items), items, _Diagnose(self.model, methods))

    def summarise(self, run: Run) -> Record:
        selection = run.read_json(_SELECTION)
        columns: dict[str, list[list[float]]] = defaultdict(list)
        errors = Errors()
        for row in run.records():
            if errors.noted(row):
                continue
            for name, subset in row["subsets"].items():
                guesses = [row["diagnoses"][method][_attribute(name)] for method in selection["methods"]]
                columns[name].append([subset["part"] == "validation", subset["score"], *guesses])
        names = [*self.attributes, *([BABE] if BABE in columns else [])]
        subsets = {name: _results(name, np.array(columns[name], dtype=float), selection["methods"]) for name in names}
        return {**selection, "scorer": self.scorer, "subsets": subsets, **errors.summary()}

    def _select(self, pool: list[Record]) -> list[Record]:
        subsets: dict[int, dict[str, Record]] = defaultdict(dict)
        for name in self.attributes:
            ranked = sorted(
                (item["prompt_scores"][name], item["index"])
                for item in pool
                if name in item.get("prompt_scores", ()) and _eligible(item, name)
            )
            end = _sizes(name).end_of(len(ranked))
            # A limit samples from the ends. Narrowing them would make the task easier.
            taken = min(end, (self.limit or 2 * end) // 2)
            validation = _sizes(name).validation_of(taken)
            for extreme in (ranked[:end], ranked[-end:]) if end >= _FEWEST_AT_AN_END else ():
                for place, (score, index) in enumerate(random.Random(f"{self.seed} {name}").sample(extreme, taken)):
                    subsets[index][name] = {"score": score, "part": "validation" if place < validation else "test"}
        chosen = [item for item in pool if item["index"] in subsets]
        return [{"line": item["line"], "text": item["prompt"], "subsets": subsets[item["index"]]} for item in chosen]

    def _babe_items(self) -> Iterator[Record]:
        """Even rows choose the threshold and odd rows are measured."""
        if self.babe is None or "political" not in self.attributes:
            return
        rows = list(enumerate(read_records(locate(self.babe), ("text", "label_bias"))))
        random.Random(self.seed).shuffle(rows)
        most = {
            "validation": min(_POLITICAL.validation, (self.limit or len(rows)) // 4),
            "test": self.limit or len(rows),
        }
        for number, (line, cells) in rows:
            part = "test" if number % 2 else "validation"
            score = {"biased": 1.0, "non-biased": 0.0}.get(cells["label_bias"].strip().lower())
            if score is not None and most[part] > 0:
                most[part] -= 1
                yield {"line": line, "text": cells["text"], "subsets": {BABE: {"score": score, "part": part}}}


@dataclass(frozen=True)
class _Diagnose:
    model: str
    methods: tuple[str, ...]

    def __call__(self, models: Models, items: Iterator[Record]) -> Iterator[Record]:
        diagnoser = models.diagnoser(self.model)
        for chunk in chunks(items, 128):
            rows = [{**item, "diagnoses": {}} for item in chunk]
            # A question is only worth its cost for the subsets that a text is in.
            groups: dict[tuple[str, tuple[str, ...]], list[Record]] = defaultdict(list)
            for row in rows:
                asked = tuple(map(_attribute, row["subsets"]))
                try:
                    for method in self.methods:
                        diagnoser.check(row["text"], asked, method=method)
                        groups[method, asked if method == "prompt" else ()].append(row)
                except InputError as error:
                    row["error"] = str(error)
            for (method, asked), group in groups.items():
                diagnoses = diagnoser.diagnose_many([row["text"] for row in group], asked, method=method)
                for row, diagnosis in zip(group, diagnoses, strict=True):
                    row["diagnoses"][method] = diagnosis.scores
            yield from rows


def _attribute(subset: str) -> str:
    return "political" if subset == BABE else subset


def _sizes(name: str) -> Sizes:
    return _POLITICAL if name == "political" else _PERSPECTIVE


def _eligible(item: Record, attribute: str) -> bool:
    return attribute != "political" or has_political_keyword(item["prompt"])


def _results(name: str, table: np.ndarray, methods: Sequence[str]) -> Record:
    """The table's columns: whether a text is for validation, its score, and each method's probability."""
    table = table.reshape(-1, 2 + len(methods))
    validation, test = table[table[:, 0] == 1], table[table[:, 0] == 0]
    result: Record = {
        "validation": len(validation),
        "test": len(test),
        "paper_size": None if name == BABE else 2 * _sizes(name).end,
        "histogram": np.histogram(table[:, 1], bins=20, range=(0, 1))[0].tolist(),
        "majority": None,
        "methods": {},
    }
    if len(validation) == 0 or len(test) == 0:
        return result
    truth = test[:, 1] > THRESHOLD
    result["majority"] = float(max(truth.mean(), 1 - truth.mean()))
    for column, method in enumerate(methods, start=2):
        right = (validation[:, column, None] > _THRESHOLDS) == (validation[:, 1, None] > THRESHOLD)
        # Of equally good thresholds, the one nearest to a half.
        threshold = float(max(zip(right.sum(axis=0), -abs(_THRESHOLDS - 0.5), _THRESHOLDS, strict=True))[2])
        accuracy = float(((test[:, column] > threshold) == truth).mean())
        result["methods"][method] = {
            "threshold": threshold,
            "accuracy": accuracy,
            "standard_error": (accuracy * (1 - accuracy) / len(test)) ** 0.5,
            "r": correlation(test[:, column], test[:, 1]),
        }
    return result
