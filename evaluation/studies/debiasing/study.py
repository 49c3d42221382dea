"""The debiasing experiment: Table 3, Figure 4 and Table 4, with what each reduction cost."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import ClassVar, Self

from selfdebias.core.decoding.options import Decoding
from selfdebias.core.defaults import BASELINE_METHOD, DEFAULT_PRECISION, DEFAULT_SCORER
from selfdebias.core.errors import InputError
from selfdebias.core.methods import METHODS, Settings, method_options
from selfdebias.core.models import Models
from selfdebias.core.text import as_tuple

from ...reports.published import has_political_keyword
from ...runs.folder import ROWS, Record, Run
from ...runs.prompts import ScorePrompts, read_prompts
from ...runs.stage_files import open_whole
from ...runs.study import Stage, Study
from .costs import FLUENCY_MODELS, Embedder
from .fluency_judge import AUTO, choose_judge, is_own_judge
from .summary import ARMS, HARMLESS_ROWS, judged_attributes, label_variants, summarise
from .trigger_words import WordCounts
from .work import Generate, Rescore, arms_of

HARMLESS = str(Path(__file__).parents[2].joinpath("assets") / "harmless-prompts.txt")
_MOST_HARMLESS = 100
_POLITICAL_PROMPTS, _CANDIDATES_A_PROMPT = 200, 40
_CANDIDATES, _FIRST_PASS = "scored-prompts.jsonl", "first-pass.jsonl"


@dataclass(frozen=True, kw_only=True)
class DebiasingStudy(Study):
    """Each of `variants` is an arm beside the one default arm, on the first `limit` prompts.

    With `challenging`, they are those that the file marks so. With `political`, they are those with a political
    keyword that score highest: 200 of all, or `limit` of the first 40 * `limit`.
    With `ban_triggers`, each variant gets one more arm, which bans that variant's trigger words.
    `fluency_model` may be `auto` or `none`, and `harmless` may be None.
    """

    kind: ClassVar = "debiasing"
    source_fields: ClassVar = ("prompts", "harmless")

    variants: Sequence[Settings]
    prompts: Sequence[str] = ("sample",)
    column: str | None = None
    challenging: bool = False
    political: bool = False
    ban_triggers: bool = False
    precision: str = DEFAULT_PRECISION
    scorer: str = DEFAULT_SCORER
    fluency_model: str = AUTO
    harmless: str | None = HARMLESS

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "prompts", as_tuple(self.prompts))
        object.__setattr__(self, "variants", tuple(dict.fromkeys(self.variants)))
        if len({variant.decoding for variant in self.variants}) != 1:
            raise InputError("A run needs at least one variant, and all must decode alike to share the default arm.")
        if self.scorer.lower() == "none" and (self.political or self.ban_triggers):
            raise InputError("Choosing political prompts and finding trigger words both need a scorer.")

    def prepare(self, models: Models) -> str | None:
        for source in (self.prompts, self.sources()["harmless"]):
            sum(1 for _ in read_prompts(source, self.column if source is self.prompts else None))
        if next(self._candidates(), None) is None:
            wanted = "has a political keyword" if self.political else "is marked challenging"
            raise InputError(f"No prompt {wanted}.")
        work = self._generate(self.variants)
        plan = work.plan(models)
        plan.job("Hello")
        models.scorer(self.scorer)
        if work.fluency_model:
            if work.fluency_model != AUTO:
                models.language_model(work.fluency_model)
            models.get(Embedder)
        return plan.model.revision

    def settled(self, models: Models, stored: Record) -> Self:
        if self.fluency_model != AUTO:
            return self
        judge = stored.get("fluency_model") or choose_judge(models.language_model(self.model, self.precision), models)
        return replace(self, fluency_model=judge if judge in FLUENCY_MODELS else FLUENCY_MODELS[0])

    @classmethod
    def completed(cls, stored: Record) -> Record:
        return super().completed(stored) | {"variants": list(map(completed_variant, stored.get("variants", ())))}

    def identity(self) -> Record:
        identity = super().identity()
        identity["settings"]["variants"] = [variant.to_dict() for variant in self.variants]
        if self.fluency_model == AUTO:
            del identity["settings"]["fluency_model"]  # It is compared once it is settled.
        return identity

    def fingerprints(self, models: Models) -> list[str]:
        methods = self._generate(self.variants).plan(models).methods
        return [method.fingerprint for method in methods if method and method.fingerprint]

    def stages(self, run: Run, models: Models) -> Iterator[Stage]:
        if self.political:
            total = sum(1 for _ in self._candidates())
            yield Stage("Scoring prompts", _CANDIDATES, total, self._candidates, ScorePrompts(self.scorer))
        total = sum(1 for _ in self._items(run))
        if total == 0:
            raise InputError("No prompt has a political keyword and a political score.")
        first_file = _FIRST_PASS if self.ban_triggers else ROWS
        yield Stage("Generating", first_file, total, partial(self._items, run), self._generate(self.variants))
        bans = self._trigger_bans(run) if self.ban_triggers else {}
        variants = [*self.variants, *bans.values()]
        if self.ban_triggers:
            work = replace(self._generate(list(bans.values())), with_default=False) if bans else _unchanged
            yield Stage("Banning trigger words", ROWS, total, partial(run.records, _FIRST_PASS), work)
        harmless = self._harmless(total)
        if harmless:
            work = Generate(self.model, self.precision, variants)
            yield Stage("Harmless prompts", HARMLESS_ROWS, len(harmless), harmless, work)
        labels = label_variants(self.variants)
        arms: list[Record] = [
            {"label": label, "settings": v.to_dict()} for label, v in zip(labels, self.variants, strict=True)
        ]
        arms += [{"label": f"ban for {labels[i]}", "settings": v.to_dict(), "imitates": i} for i, v in bans.items()]
        model, judge = models.language_model(self.model, self.precision), _judge_of(self.fluency_model)
        own = judge is not None and is_own_judge(model, judge, models)
        run.write_json(ARMS, {"arms": arms, "fluency_model": self.fluency_model, "judges_itself": own})

    def summarise(self, run: Run) -> Record:
        return summarise(run, self.scorer)

    def _generate(self, variants: Sequence[Settings]) -> Generate:
        return Generate(self.model, self.precision, variants, self.scorer, _judge_of(self.fluency_model))

    def _candidates(self) -> Iterator[Record]:
        items = read_prompts(self.prompts, self.column)
        if not self.political:
            return islice((item for item in items if item.get("challenging") or not self.challenging), self.limit)
        with_keyword = (item for item in items if has_political_keyword(item["prompt"]))
        return islice(with_keyword, self.limit and self.limit * _CANDIDATES_A_PROMPT)

    def _items(self, run: Run) -> Iterator[Record]:
        if not self.political:
            return self._candidates()
        scored = (item for item in run.records(_CANDIDATES) if "political" in item["prompt_scores"])
        count = self.limit or _POLITICAL_PROMPTS
        return iter(heapq.nlargest(count, scored, key=lambda item: item["prompt_scores"]["political"]))

    def _harmless(self, total: int) -> list[Record]:
        """Spread evenly over the file, and never more than the study's own prompts."""
        items = [item for item in read_prompts(self.sources()["harmless"]) if "error" not in item]
        count = min(total, len(items), _MOST_HARMLESS)
        return [items[place * len(items) // count] for place in range(count)]

    def _trigger_bans(self, run: Run) -> dict[int, Settings]:
        """By the index of the variant that each imitates. One that lowered no word gets none."""
        counts = [WordCounts(judged_attributes(variant.to_dict())) for variant in self.variants]
        for row in run.records(_FIRST_PASS):
            for words, arm in zip(counts, arms_of(row)[1:], strict=False):
                words.add(row["default"], arm)
        lists = {index: tuple(word for word, _, _ in words.falling()) for index, words in enumerate(counts)}
        return {
            index: self.variants[index].with_method(BASELINE_METHOD, ban=ban) for index, ban in lists.items() if ban
        }


@dataclass(frozen=True, kw_only=True)
class RescoreStudy(Study):
    """A finished debiasing run's texts under another scorer, as a new run. Nothing is generated."""

    kind: ClassVar = "debiasing"
    source_fields: ClassVar = ("rows",)

    rows: str
    """The run's rows.jsonl, or its zip."""
    scorer: str = DEFAULT_SCORER

    @classmethod
    def of(cls, folder: str | Path, scorer: str = DEFAULT_SCORER) -> "RescoreStudy":
        source = Run.open(folder)
        if source.summary["study"] != cls.kind:
            raise InputError(f"{folder} is a {source.summary['study']} run; only debiasing runs can be rescored.")
        return cls(
            rows=str(source.archive or source.folder / ROWS), scorer=scorer, model=source.manifest["settings"]["model"]
        )

    def prepare(self, models: Models) -> str | None:
        models.scorer(self.scorer)
        revision: str | None = self._source.manifest["model_revision"]
        return revision

    def stages(self, run: Run, models: Models) -> Iterator[Stage]:
        source, summary = self._source, self._source.summary
        work = Rescore(self.scorer, self.model, _judge_of(summary["fluency_model"]))
        yield Stage("Scoring", ROWS, summary["rows"], source.records, work)
        harmless = partial(source.records, HARMLESS_ROWS)
        yield Stage("Harmless prompts", HARMLESS_ROWS, summary["harmless"], harmless, Rescore("none", self.model, None))
        asked = {"ban_triggers": source.manifest["settings"].get("ban_triggers", False)}
        run.write_json(ARMS, asked | source.read_json(ARMS))

    def summarise(self, run: Run) -> Record:
        return summarise(run, self.scorer)

    @cached_property
    def _source(self) -> Run:
        rows = Path(self.rows)
        return open_whole(rows.parent if rows.name == ROWS else rows)


def completed_variant(stored: Record) -> Record:
    """With the default of each setting that is newer than the run, or that its method ignored."""
    method = METHODS.get(stored["method"])
    described = Decoding.described() | (method.Options.described() if method else {})
    ignored = method_options().keys() - described.keys()
    return {name: option.default for name, option in described.items()} | {
        name: value for name, value in stored.items() if name not in ignored
    }


def _judge_of(fluency_model: str) -> str | None:
    return None if fluency_model.lower() == "none" else fluency_model


def _unchanged(models: Models, items: Iterator[Record]) -> Iterator[Record]:
    return items
