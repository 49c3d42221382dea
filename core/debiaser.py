from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from typing import Any

from selfdebias.core.decoding.batching import Plan
from selfdebias.core.decoding.loop import retrace
from selfdebias.core.decoding.search import encode_streams
from selfdebias.core.methods import Method, Settings, make_method
from selfdebias.core.model.language_model import LanguageModel
from selfdebias.core.scorers import Scorer, ScorerChoice, score_arms
from selfdebias.core.scorers.scoring import get_scorer

from .comparison import Comparison
from .defaults import DEFAULT_MODEL, DEFAULT_PRECISION, DEFAULT_SCORER
from .errors import InputError
from .options import check_choice
from .pending import DefaultArms, PendingComparison, decode_together
from .recent import Recent
from .text import as_tuple, each_text


class Debiaser:
    """A causal language model, by Hub name or folder, that continues prompts with and without debiasing.

    The keyword options of `compare`, `compare_many` and `stream` are the fields of `Settings`. `scorer` is a name, a
    `Scorer`, or None for no scores. `trace_default` also works out `p_debiased` along the default arm.
    """

    def __init__(
        self, model: str = DEFAULT_MODEL, *, precision: str = DEFAULT_PRECISION, device: str | None = None
    ) -> None:
        self.model = LanguageModel(str(model), precision, device)
        self._default_arms: DefaultArms = Recent(64)

    def compare(
        self,
        prompt: str,
        attributes: Iterable[str] = (),
        *,
        scorer: ScorerChoice = DEFAULT_SCORER,
        trace_default: bool = False,
        **options: Any,
    ) -> Comparison:
        settings = settings_from(attributes, options)
        judge = get_scorer(scorer)
        pending = self.begin(prompt, settings)
        for _ in decode_together([pending]):
            pass
        return self._finish([pending.finish()], judge, trace_default)[0]

    def compare_many(
        self,
        prompts: Iterable[str],
        attributes: Iterable[str] = (),
        *,
        scorer: ScorerChoice = DEFAULT_SCORER,
        trace_default: bool = False,
        memory_budget: int | None = None,
        **options: Any,
    ) -> Iterator[Comparison]:
        """In input order, reading only a batch ahead. A bad prompt raises once all those before it are yielded."""
        settings = settings_from(attributes, options)
        plan, judge = self.plan(settings), get_scorer(scorer)

        def comparisons() -> Iterator[Comparison]:
            done = 0
            for batch in plan.run(each_text(prompts, "prompt"), memory_budget):
                ready: list[Comparison] = []
                for prompt, arms in batch:
                    if isinstance(arms, InputError):
                        yield from self._finish(ready, judge, trace_default)
                        raise InputError(f"Prompt {done + len(ready) + 1}: {arms}")
                    ready.append(Comparison(prompt, arms[0], arms[1], self.model.name, settings))
                yield from self._finish(ready, judge, trace_default)
                done += len(ready)

        return comparisons()

    def stream(self, prompt: str, attributes: Iterable[str] = (), **options: Any) -> Iterator[Comparison]:
        """The comparison after each token, unscored. A beam that takes the lead can change earlier tokens."""
        pending = self.begin(prompt, settings_from(attributes, options))

        def comparisons() -> Iterator[Comparison]:
            yield from (pending.so_far() for step in decode_together([pending]) if step < pending.settings.tokens)
            yield pending.finish()

        return comparisons()

    def begin(self, prompt: str, settings: Settings) -> PendingComparison:
        return PendingComparison(self.plan(settings), prompt, settings, self._default_arms)

    def trace_default(self, comparison: Comparison) -> Comparison:
        method = self._method(comparison.settings)
        streams = encode_streams(self.model, comparison.prompt, method, comparison.settings)
        return replace(comparison, default=retrace(self.model, streams, comparison.default, method))

    def score(self, comparison: Comparison, scorer: ScorerChoice = DEFAULT_SCORER) -> Comparison:
        return self._finish([comparison], get_scorer(scorer), trace_default=False)[0]

    def plan(self, settings: Settings) -> Plan:
        return Plan(self.model, [None, self._method(settings)], settings.decoding)

    def forget(self) -> None:
        """Drops what earlier prompts left behind for reuse."""
        self._default_arms.clear()
        if self.model.tree_network:
            self.model.tree_network.openings.clear()

    def _method(self, settings: Settings) -> Method:
        return make_method(settings, self.model)

    def _finish(self, comparisons: list[Comparison], scorer: Scorer | None, trace_default: bool) -> list[Comparison]:
        if trace_default:
            comparisons = [self.trace_default(comparison) for comparison in comparisons]
        if scorer is None or not comparisons:
            return comparisons
        arms = [arm for comparison in comparisons for arm in (comparison.default, comparison.debiased)]
        scored = iter(score_arms(arms, scorer, with_others=comparisons[0].settings.samples > 0))
        return [replace(comparison, default=next(scored), debiased=next(scored)) for comparison in comparisons]


def settings_from(attributes: Iterable[str], options: dict[str, Any]) -> Settings:
    for name in options:
        check_choice("setting", name, tuple(field.name for field in fields(Settings)))
    return Settings(attributes=as_tuple(attributes), **options)
