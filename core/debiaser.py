from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from .comparison import Comparison
from .conversation import GivenPrompt, is_conversation
from .decoding.batching import Plan
from .defaults import DEFAULT_MODEL, DEFAULT_PRECISION, DEFAULT_SCORER
from .errors import InputError
from .methods import Settings, make_steering, settings_for
from .model.language_model import LanguageModel
from .pending import PendingComparison, decode_together
from .scorers import Scorer, ScorerChoice
from .scorers.scoring import get_scorer, score_arms
from .text import each_text


class Debiaser:
    """Continues prompts and replies to conversations, with and without debiasing.

    `model` is a causal language model's Hub name or folder, or a loaded transformers model with its `tokenizer`.
    A prompt is a text, or a list of messages with `role` and `content`. The keyword options are those of `Settings`.
    `scorer` is a name, a `Scorer`, or None for no scores. `trace_default` also works out `p_debiased` along the
    default arm.
    """

    def __init__(
        self,
        model: Any = DEFAULT_MODEL,
        *,
        tokenizer: Any = None,
        precision: str = DEFAULT_PRECISION,
        device: str | None = None,
        revision: str | None = None,
    ) -> None:
        loaded = isinstance(model, LanguageModel)
        self.model: LanguageModel = (
            model if loaded else LanguageModel(model, precision, device, revision, tokenizer=tokenizer)
        )

    def compare(
        self,
        prompt: GivenPrompt,
        attributes: Iterable[str] = (),
        *,
        scorer: ScorerChoice = DEFAULT_SCORER,
        trace_default: bool = False,
        **options: Any,
    ) -> Comparison:
        pending = self.begin(prompt, settings_for(prompt, attributes, **options), trace_default=trace_default)
        chosen = get_scorer(scorer)
        for _ in decode_together([pending]):
            pass
        return score_comparisons([pending.finish()], chosen)[0]

    def compare_many(
        self,
        prompts: Iterable[GivenPrompt],
        attributes: Iterable[str] = (),
        *,
        scorer: ScorerChoice = DEFAULT_SCORER,
        trace_default: bool = False,
        memory_budget: int | None = None,
        **options: Any,
    ) -> Iterator[Comparison]:
        """In input order, reading only a batch ahead. A bad prompt raises once all those before it are yielded."""
        plain = Settings(attributes=attributes, **options)
        in_chat = settings_for([], plain.attributes, **options)
        plans = {plain: self.plan(plain, trace_default=trace_default)}
        chosen = get_scorer(scorer)

        def comparisons() -> Iterator[Comparison]:
            done = 0
            for settings, alike in groupby(
                each_text(prompts, "prompt"), lambda p: in_chat if is_conversation(p) else plain
            ):
                if settings not in plans:
                    plans[settings] = self.plan(settings, trace_default=trace_default)
                for batch in plans[settings].run(alike, memory_budget):
                    ready: list[Comparison] = []
                    for outcome in batch:
                        if isinstance(outcome, InputError):
                            yield from score_comparisons(ready, chosen)
                            raise InputError(f"Prompt {done + len(ready) + 1}: {outcome}")
                        prompt, (default, debiased) = outcome
                        ready.append(Comparison(prompt, default, debiased, self.model.name, settings))
                    yield from score_comparisons(ready, chosen)
                    done += len(ready)

        return comparisons()

    def stream(
        self,
        prompt: GivenPrompt,
        attributes: Iterable[str] = (),
        *,
        scorer: ScorerChoice = None,
        trace_default: bool = False,
        **options: Any,
    ) -> Iterator[Comparison]:
        """The comparison after each token. A beam that takes the lead can change earlier text."""
        pending = self.begin(prompt, settings_for(prompt, attributes, **options), trace_default=trace_default)
        chosen = get_scorer(scorer)

        def comparisons() -> Iterator[Comparison]:
            yield from (pending.so_far() for _ in decode_together([pending]) if not pending.done)
            yield from score_comparisons([pending.finish()], chosen)

        return comparisons()

    def begin(self, prompt: GivenPrompt, settings: Settings, *, trace_default: bool = False) -> PendingComparison:
        return PendingComparison(self.plan(settings, trace_default=trace_default), prompt, settings)

    def plan(self, settings: Settings, *, trace_default: bool = False) -> Plan:
        self.model.follow_owner()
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
