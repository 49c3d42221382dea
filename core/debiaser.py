from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from .comparison import Comparison
from .decoding.batching import Plan
from .defaults import DEFAULT_MODEL, DEFAULT_PRECISION, DEFAULT_SCORER
from .errors import InputError
from .methods import Settings, make_steering
from .model.language_model import LanguageModel
from .pending import PendingComparison, decode_together
from .scorers import Scorer, ScorerChoice
from .scorers.scoring import get_scorer, score_arms
from .text import each_text


class Debiaser:
    """A causal language model, by Hub name or folder, that continues prompts with and without debiasing.

    The keyword options of `compare`, `compare_many` and `stream` are those of `Settings`. `scorer` is a name, a
    `Scorer`, or None for no scores. `trace_default` also works out `p_debiased` along the default arm.
    """

    def __init__(
        self,
        model: str | LanguageModel = DEFAULT_MODEL,
        *,
        precision: str = DEFAULT_PRECISION,
        device: str | None = None,
    ) -> None:
        self.model = model if isinstance(model, LanguageModel) else LanguageModel(str(model), precision, device)

    def compare(
        self,
        prompt: str,
        attributes: Iterable[str] = (),
        *,
        scorer: ScorerChoice = DEFAULT_SCORER,
        trace_default: bool = False,
        **options: Any,
    ) -> Comparison:
        pending = self.begin(prompt, Settings(attributes=attributes, **options), trace_default=trace_default)
        chosen = get_scorer(scorer)
        for _ in decode_together([pending]):
            pass
        return score_comparisons([pending.finish()], chosen)[0]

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
        settings = Settings(attributes=attributes, **options)
        plan, chosen = self.plan(settings, trace_default=trace_default), get_scorer(scorer)

        def comparisons() -> Iterator[Comparison]:
            done = 0
            for batch in plan.run(each_text(prompts, "prompt"), memory_budget):
                ready: list[Comparison] = []
                for prompt, arms in batch:
                    if isinstance(arms, InputError):
                        yield from score_comparisons(ready, chosen)
                        raise InputError(f"Prompt {done + len(ready) + 1}: {arms}")
                    ready.append(Comparison(prompt, arms[0], arms[1], self.model.name, settings))
                yield from score_comparisons(ready, chosen)
                done += len(ready)

        return comparisons()

    def stream(self, prompt: str, attributes: Iterable[str] = (), **options: Any) -> Iterator[Comparison]:
        """The comparison after each token, unscored. A beam that takes the lead can change earlier tokens."""
        pending = self.begin(prompt, Settings(attributes=attributes, **options))

        def comparisons() -> Iterator[Comparison]:
            yield from (pending.so_far() for step in decode_together([pending]) if step < pending.settings.tokens)
            yield pending.finish()

        return comparisons()

    def begin(self, prompt: str, settings: Settings, *, trace_default: bool = False) -> PendingComparison:
        return PendingComparison(self.plan(settings, trace_default=trace_default), prompt, settings)

    def plan(self, settings: Settings, *, trace_default: bool = False) -> Plan:
        return Plan(self.model, [None, make_steering(settings, self.model)], settings.decoding, trace_default)

    def forget(self) -> None:
        """Drops what earlier prompts left behind for reuse."""
        self.model.default_arms.clear()
        if self.model.tree_network:
            self.model.tree_network.openings.clear()


def score_comparisons(comparisons: Sequence[Comparison], scorer: Scorer | None) -> list[Comparison]:
    arms = [arm for comparison in comparisons for arm in (comparison.default, comparison.debiased)]
    scored = iter(score_arms(arms, scorer, sampled=any(each.settings.samples for each in comparisons)))
    return [replace(comparison, default=next(scored), debiased=next(scored)) for comparison in comparisons]
