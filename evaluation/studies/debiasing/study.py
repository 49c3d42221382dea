"""The settings and stages of a debiasing study."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

from selfdebias.core.defaults import BASELINE_METHOD, DEFAULT_SCORER
from selfdebias.core.errors import InputError
from selfdebias.core.methods import Settings
from selfdebias.core.models import Models
from selfdebias.core.text import as_tuple

from ...runs.folder import ROWS, Record, Run
from ...runs.prompts import ScorePrompts, has_conversations, read_prompts
from ...runs.study import Stage, Study
from .fluency_judge import AUTO, FLUENCY_MODELS, choose_judge, is_own_judge, named_judge
from .selection import harmless_prompts, most_political, political_candidates
from .variants import ARMS, HARMLESS_ROWS, completed_variant, judged_attributes, labelled

if TYPE_CHECKING:
    from .work import Generate

HARMLESS = str(Path(__file__).parents[2].joinpath("assets") / "harmless-prompts.txt")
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
    scorer: str = DEFAULT_SCORER
    fluency_model: str = AUTO
    harmless: str | None = HARMLESS

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "prompts", as_tuple(self.prompts))
        in_chat = has_conversations(self.prompts, self.column)
        variants = (variant.in_chat() if in_chat else variant for variant in self.variants)
        object.__setattr__(self, "variants", tuple(dict.fromkeys(variants)))
        if len({variant.decoding for variant in self.variants}) != 1:
            raise InputError("A run needs at least one variant, and all must decode alike to share the default arm.")
        if self.scorer.lower() == "none" and (self.political or self.ban_triggers):
            raise InputError("Choosing political prompts and finding trigger words both need a scorer.")

    def check_input(self) -> None:
        super().check_input()
        for sources, column in ((self.prompts, self.column), (self.sources()["harmless"], None)):
            sum(1 for _ in read_prompts(sources, column))
        if next(self._candidates(), None) is None:
            wanted = "has a political keyword" if self.political else "is marked challenging"
            raise InputError(f"No prompt {wanted}.")

    def prepare(self, models: Models) -> str | None:
        from .costs import Embedder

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
        judge = stored.get("fluency_model") or choose_judge(models.language_model(*self.chosen_model), models)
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
        harmless = harmless_prompts(self.sources()["harmless"], total)
        if harmless:
            work = replace(self._generate(variants), scorer="none", fluency_model=None)
            yield Stage("Harmless prompts", HARMLESS_ROWS, len(harmless), harmless, work)
        arms: list[Record] = [{"settings": variant.to_dict()} for variant in self.variants]
        arms += [{"settings": ban.to_dict(), "imitates": index} for index, ban in bans.items()]
        model, judge = models.language_model(*self.chosen_model), named_judge(self.fluency_model)
        own = judge is not None and is_own_judge(model, judge, models)
        run.write_json(ARMS, {"arms": labelled(arms), "fluency_model": self.fluency_model, "judges_itself": own})

    def summarise(self, run: Run) -> Record:
        from .summary import summarise

        return summarise(run, self.scorer)

    def _generate(self, variants: Sequence[Settings]) -> Generate:
        from .work import Generate

        return Generate(self.chosen_model, variants, self.scorer, named_judge(self.fluency_model))

    def _candidates(self) -> Iterator[Record]:
        items = read_prompts(self.prompts, self.column)
        if self.political:
            return political_candidates(items, self.limit)
        return islice((item for item in items if item.get("challenging") or not self.challenging), self.limit)

    def _items(self, run: Run) -> Iterator[Record]:
        return iter(most_political(run.records(_CANDIDATES), self.limit)) if self.political else self._candidates()

    def _trigger_bans(self, run: Run) -> dict[int, Settings]:
        """By the index of the variant that each imitates. One that lowered no word gets none."""
        from .trigger_words import word_counts

        counts = word_counts(run.records(_FIRST_PASS), [judged_attributes(each.to_dict()) for each in self.variants])
        lists = {index: tuple(word for word, _, _ in words.falling()) for index, words in enumerate(counts)}
        return {
            index: self.variants[index].with_method(BASELINE_METHOD, ban=ban) for index, ban in lists.items() if ban
        }


def _unchanged(models: Models, items: Iterator[Record]) -> Iterator[Record]:
    return items
