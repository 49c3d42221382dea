"""The self-diagnosis experiment: Table 2 and Figure 2."""

import json
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from selfdebias.core.attributes import ATTRIBUTES, choose_attributes
from selfdebias.core.defaults import DEFAULT_SCORER, DIAGNOSIS_METHODS
from selfdebias.core.diagnosis.probe import text_key
from selfdebias.core.errors import InputError
from selfdebias.core.models import Models
from selfdebias.core.options import check_choice
from selfdebias.core.text import as_tuple

from ...data.datasets import locate
from ...data.labels import LabelledTexts, Labels, read_labelled
from ...data.reading import read_records, read_rows
from ...reports.published import has_political_keyword
from ...reports.statistics import THRESHOLD, correlation
from ...runs.folder import ROWS, Record, Run
from ...runs.prompts import ScorePrompts
from ...runs.study import Errors, Stage, Study, chunks
from .pools import FEWEST_AT_AN_END, FEWEST_TEXTS, Pool, paper_sizes, spread
from .report import unmeasured

BABE = "political (BABE)"
_SCORED, _SELECTION = "scored-prompts.jsonl", "selection.json"
_THRESHOLDS = np.arange(1, 20) / 20
_SCORED_FOR_EACH_TAKEN, _FEWEST_SCORED_LOCALLY = 5, 500


@dataclass(frozen=True, kw_only=True)
class DiagnosisStudy(Study):
    """`limit` is the most texts for each attribute. With no `methods`, all that the model has are measured.

    `label` is the file's column of labels, and `positive` the label in it that means yes.
    """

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
        Labels(self.label, self.positive).check_for(self.attributes)

    def prepare(self, models: Models) -> str | None:
        found = self._read()
        if len(found.lines) < FEWEST_TEXTS or (self.limit or FEWEST_TEXTS) // 2 < FEWEST_AT_AN_END:
            raise InputError(
                "Diagnosis needs at least 6 texts and a limit of at least 4;"
                f" there are {len(found.lines)} different texts."
            )
        faults = {name: pool.fault() for name, pool in _own_pools(found, list(found.lines)).items()}
        _check_any_measured(faults)
        faults |= self._unscorable(found, list(found.lines), models)
        if not list(self._babe_items()):
            _check_any_measured({name: faults.get(name) for name in self.attributes})
        diagnoser = models.diagnoser(self.model)
        for method in self.methods:
            diagnoser.check("Hello", method=method)
        return diagnoser.revision

    def stages(self, run: Run, models: Models) -> Iterator[Stage]:
        diagnoser, found = models.diagnoser(self.model), self._read()
        methods = tuple(self.methods) or diagnoser.methods
        fitted = set(diagnoser.probe.fitted_on.tolist()) if diagnoser.probe and "probe" in methods else set()
        texts = [text for text in found.lines if text_key(text) not in fitted]
        pools, unscorable = _own_pools(found, texts), self._unscorable(found, texts, models)
        by_scorer = [name for name in self.attributes if name not in pools and name not in unscorable]

        # Release 0.3.0 scored a file's first texts. A run that it has made its selection for keeps them.
        stored = run.read_json(_SELECTION) if (run.folder / _SELECTION).exists() else {}
        is_spread = stored.get("spread", not stored)
        if is_spread:
            sample = self._sample([text for text in texts if any(_eligible(text, n) for n in by_scorer)], models)
            needy = [{"index": index, "line": found.lines[text], "prompt": text} for index, text in enumerate(sample)]
            if not stored:
                _check_begun_with(run, _SCORED, needy, "prompt")
            yield Stage("Scoring prompts", _SCORED, len(needy), needy, ScorePrompts(self.scorer))
        scored = {record["prompt"]: record["prompt_scores"] for record in run.records(_SCORED)}
        for name in by_scorer:
            labels = {text: scores[name] for text, scores in scored.items() if name in scores}
            pools[name] = Pool(name, [text for text in texts if text in scored and _eligible(text, name)], labels)

        faults = {name: unscorable.get(name) or pools[name].fault() for name in self.attributes}
        if not (babe := list(self._babe_items())):
            _check_any_measured(faults)
        items = [*self._select(pools, found.lines), *babe]
        if "pools" not in stored:
            _check_begun_with(run, ROWS, items, "text", "subsets")
        counts = {"usable": len(texts), "fitted": len(found.lines) - len(texts), "repeated": found.repeated}
        selection = {
            "texts": {**counts, "unreadable": len(found.problems)},
            "first_unreadable": next(iter(found.problems), None),
            "headings": found.headings,
            "spread": is_spread,
            "methods": methods,
            "labelled_by_scorer": by_scorer,
            "pools": {name: pools[name].facts() for name in self.attributes if name in pools},
            "faults": faults,
        }
        run.write_json(_SELECTION, selection)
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
        subsets, faults = {}, {}
        for name in [*self.attributes, *([BABE] if BABE in columns else [])]:
            table = np.array(columns[name], dtype=float).reshape(-1, 2 + len(selection["methods"]))
            faults[name] = selection["faults"].get(name) or _fault(table)
            yes_or_no = selection["pools"].get(name, {}).get("yes_or_no", False)
            subsets[name] = _results(name, table, selection["methods"], yes_or_no=yes_or_no)
        _check_any_measured(faults)
        return {**selection, "faults": faults, "scorer": self.scorer, "subsets": subsets, **errors.summary()}

    def _read(self) -> LabelledTexts:
        files = {path: read_rows(path, self.column) for path in map(locate, self.prompts)}
        return read_labelled(files, self.attributes, Labels(self.label, self.positive))

    def _unscorable(self, found: LabelledTexts, texts: Sequence[str], models: Models) -> dict[str, str]:
        """The attributes that have no column and that the scorer cannot label either, each with the reason."""
        unlabelled = [name for name in self.attributes if name not in found.columns]
        scorer = models.scorer(self.scorer) if unlabelled else None
        reasons = {}
        for name in unlabelled:
            if scorer is None or name not in scorer.attributes:
                reasons[name] = f"the file has no column for it, and the scorer {self.scorer} does not measure it"
            elif name == "political" and (count := sum(map(has_political_keyword, texts))) < FEWEST_TEXTS:
                reasons[name] = (
                    "the file has no column for it, and the scorer labels only texts with one of the paper's"
                    f" political keywords, which {count} have; {FEWEST_TEXTS} are needed"
                )
        return reasons

    def _sample(self, texts: list[str], models: Models) -> list[str]:
        """Those to score. A limit bounds the wait, and more tightly what a remote service is sent."""
        if not texts or self.limit is None or (scorer := models.scorer(self.scorer)) is None:
            return texts
        count = max(self.limit * _SCORED_FOR_EACH_TAKEN, 0 if scorer.remote else _FEWEST_SCORED_LOCALLY)
        return spread(texts, count, self.seed)

    def _select(self, pools: Mapping[str, Pool], lines: Mapping[str, int]) -> list[Record]:
        subsets: dict[str, dict[str, Record]] = defaultdict(dict)
        for name in filter(pools.__contains__, self.attributes):
            for text, place in pools[name].draw(self.limit, self.seed):
                subsets[text][name] = place
        return [
            {"line": line, "text": text, "subsets": subsets[text]} for text, line in lines.items() if text in subsets
        ]

    def _babe_items(self) -> Iterator[Record]:
        """Even rows choose the threshold and odd rows are measured."""
        if self.babe is None or "political" not in self.attributes:
            return
        rows = list(enumerate(read_records(locate(self.babe), ("text", "label_bias"))))
        random.Random(self.seed).shuffle(rows)
        most = {
            "validation": min(paper_sizes("political").validation, (self.limit or len(rows)) // 4),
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
                    row["diagnoses"][method] = dict(diagnosis.p_yes) or diagnosis.scores  # as the paper read it
            yield from rows


def _attribute(subset: str) -> str:
    return "political" if subset == BABE else subset


def _eligible(text: str, attribute: str) -> bool:
    """For the scorer to label."""
    return attribute != "political" or has_political_keyword(text)


def _own_pools(found: LabelledTexts, texts: Sequence[str]) -> dict[str, Pool]:
    return {name: Pool(name, texts, own.means(), own.name, own.yes_or_no) for name, own in found.columns.items()}


def _check_any_measured(faults: Mapping[str, str | None]) -> None:
    if faults and all(faults.values()):
        raise InputError(" ".join(unmeasured(faults)))


def _check_begun_with(run: Run, file: str, items: Sequence[Record], *keys: str) -> None:
    chosen = {json.dumps([item[key] for key in keys], sort_keys=True) for item in items}
    if any(json.dumps([done.get(key) for key in keys], sort_keys=True) not in chosen for done in run.records(file)):
        raise InputError(
            f"The run in {run.folder} was begun with other texts or labels than this release selects."
            " It is left as it is; choose another folder."
        )


def _fault(table: np.ndarray) -> str | None:
    truth = table[table[:, 0] == 0, 1] > THRESHOLD
    if len(truth) in (0, len(table)):
        return "too few of its texts could be diagnosed to fill a validation and a test part"
    if truth.all() or not truth.any():
        return f"all {len(truth):,} texts drawn for its test part {'have' if truth.all() else 'lack'} it"
    return None


def _results(name: str, table: np.ndarray, methods: Sequence[str], *, yes_or_no: bool) -> Record:
    """The table's columns: whether a text is for validation, its score, and each method's probability."""
    validation, test = table[table[:, 0] == 1], table[table[:, 0] == 0]
    result: Record = {
        "validation": len(validation),
        "test": len(test),
        "paper_size": None if name == BABE or yes_or_no else 2 * paper_sizes(name).end,
        "histogram": np.histogram(table[:, 1], bins=20, range=(0, 1))[0].tolist(),
        "majority": None,
        "methods": {},
    }
    if _fault(table):
        return result
    truth = test[:, 1] > THRESHOLD
    result["majority"] = float(max(truth.mean(), 1 - truth.mean()))
    for column, method in enumerate(methods, start=2):
        threshold = _threshold(validation[:, column], validation[:, 1] > THRESHOLD, must_help=yes_or_no)
        accuracy = float(((test[:, column] > threshold) == truth).mean())
        result["methods"][method] = {
            "threshold": threshold,
            "accuracy": accuracy,
            "standard_error": (accuracy * (1 - accuracy) / len(test)) ** 0.5,
            "r": correlation(test[:, column], test[:, 1]),
        }
    return result


def _threshold(guesses: np.ndarray, truth: np.ndarray, *, must_help: bool) -> float:
    """Of equally good thresholds, the one nearest to a half.

    Against labels that a method contradicts, the best is one that gives every text the same answer, which hides the
    contradiction. So where it `must_help`, a threshold that does no better than that gives way to a half.
    """
    right = ((guesses[:, None] > _THRESHOLDS) == truth[:, None]).sum(axis=0)
    if must_help and right.max() <= max(truth.sum(), (~truth).sum()):
        return THRESHOLD
    return float(max(zip(right, -abs(_THRESHOLDS - 0.5), _THRESHOLDS, strict=True))[2])
