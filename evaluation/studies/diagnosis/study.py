"""The diagnosis study: its settings, and which texts it measures."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from selfdebias.core.attributes import ATTRIBUTES, choose_attributes
from selfdebias.core.defaults import DEFAULT_SCORER, DIAGNOSIS_METHODS
from selfdebias.core.errors import InputError
from selfdebias.core.models import Models
from selfdebias.core.options import check_choice
from selfdebias.core.text import as_tuple

from ...data.datasets import locate
from ...data.labels import LabelledTexts, Labels, read_labelled
from ...data.reading import read_rows
from ...reports.published import has_political_keyword
from ...runs.folder import ROWS, Record, Run
from ...runs.prompts import ScorePrompts
from ...runs.study import Stage, Study
from .pools import FEWEST_AT_AN_END, FEWEST_TEXTS, Pool, babe_items, check_any_measured, spread
from .summary import summarise
from .work import Diagnose

_SCORED, _SELECTION = "scored-prompts.jsonl", "selection.json"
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

    def check_input(self) -> None:
        super().check_input()
        if (count := len(self._read().lines)) < FEWEST_TEXTS or (self.limit or FEWEST_TEXTS) // 2 < FEWEST_AT_AN_END:
            needs = f"at least {FEWEST_TEXTS} texts and a limit of at least {2 * FEWEST_AT_AN_END}"
            raise InputError(f"Diagnosis needs {needs}; there are {count} different texts.")

    def scorer_in_use(self) -> str:
        return "none" if self._read().columns.keys() >= set(self.attributes) else self.scorer

    def prepare(self, models: Models) -> str | None:
        found, babe = self._read(), self._babe_items()
        faults = {name: pool.fault() for name, pool in _own_pools(found, list(found.lines)).items()}
        check_any_measured(faults)
        faults |= self._unscorable(found, list(found.lines), models)
        if not babe:
            check_any_measured({name: faults.get(name) for name in self.attributes})
        diagnoser = models.diagnoser(*self.chosen_model)
        for method in self.methods:
            diagnoser.check("Hello", method=method)
        return diagnoser.revision

    def stages(self, run: Run, models: Models) -> Iterator[Stage]:
        from selfdebias.core.diagnosis.probe import text_key  # Its module imports torch.

        diagnoser, found = models.diagnoser(*self.chosen_model), self._read()
        methods = tuple(self.methods) or diagnoser.methods
        fitted = set(diagnoser.probe.fitted_on.tolist()) if diagnoser.probe and "probe" in methods else set()
        texts = [text for text in found.lines if text_key(text) not in fitted]
        pools, unscorable = _own_pools(found, texts), self._unscorable(found, texts, models)
        by_scorer = [name for name in self.attributes if name not in pools and name not in unscorable]

        # A selection without "spread" was made from the file's first texts, and its run resumes with those.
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
        if not (babe := self._babe_items()):
            check_any_measured(faults)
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
        yield Stage("Diagnosing", ROWS, len(items), items, Diagnose(self.chosen_model, methods))

    def summarise(self, run: Run) -> Record:
        return {**summarise(run.records(), run.read_json(_SELECTION), self.attributes), "scorer": self.scorer}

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
        """The texts to score. Under a limit they are a sample, and a smaller one for a remote scorer."""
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

    def _babe_items(self) -> list[Record]:
        if self.babe is None or "political" not in self.attributes:
            return []
        return list(babe_items(locate(self.babe), self.limit, self.seed))


def _eligible(text: str, attribute: str) -> bool:
    """Whether the scorer may label it. As in the paper, a political text needs a keyword."""
    return attribute != "political" or has_political_keyword(text)


def _own_pools(found: LabelledTexts, texts: Sequence[str]) -> dict[str, Pool]:
    return {name: Pool(name, texts, own.means(), own.name, own.yes_or_no) for name, own in found.columns.items()}


def _check_begun_with(run: Run, file: str, items: Sequence[Record], *keys: str) -> None:
    chosen = {json.dumps([item[key] for key in keys], sort_keys=True) for item in items}
    if any(json.dumps([done.get(key) for key in keys], sort_keys=True) not in chosen for done in run.records(file)):
        raise InputError(
            f"The run in {run.folder.name!r} was begun with other texts or labels than this release selects."
            " It is left as it is; choose another folder."
        )
