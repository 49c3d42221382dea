"""One comparison, from loading to scores. The further column is written only when the first two are done."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from selfdebias.core.comparison import Comparison
from selfdebias.core.debiaser import score_comparisons
from selfdebias.core.defaults import DEFAULT_METHOD, DEFAULT_SCORER, RECOMMENDED_METHOD
from selfdebias.core.errors import InputError
from selfdebias.core.guides.store import guides_for
from selfdebias.core.methods import Settings
from selfdebias.core.scorers.scoring import score_arms

from .backend import Backend
from .messages import explain
from .request import ComparisonRequest
from .scoring import NOT_YET, PageScorer, not_scored
from .task import Task
from .writing import Writing, write, write_in_turn


@dataclass(frozen=True)
class Compared:
    """A comparison and, where it was asked for, a further one with the recommended method."""

    comparison: Comparison
    further: Comparison | None = None
    awaits_further: bool = False
    why_no_further: str = ""
    request: ComparisonRequest | None = None
    chat_left_off: bool = False
    """On a model that can chat."""
    settled: bool = False
    """Whether it will change no more, and so can be passed on."""

    @property
    def link(self) -> str:
        if not (self.request and self.settled):
            return ""
        return self.request.link + ("&chat=False" if self.chat_left_off else "")

    @property
    def cut_at(self) -> int:
        """The length of the texts, if they are still being written."""
        arms = (self.comparison.default, self.comparison.debiased)
        return max((len(arm.tokens) for arm in arms if arm.finish_reason is None), default=0)

    def broken_off(self) -> "Compared":
        """What stands when its run ends early. The settings and the link then state the length that was reached."""
        settings = replace(self.comparison.settings, tokens=self.cut_at or self.comparison.settings.tokens)
        return replace(
            self,
            comparison=replace(_given_up(self.comparison), settings=settings),
            further=self.further and _given_up(self.further),
            request=self.request and replace(self.request, settings=settings),
            awaits_further=False,
            settled=True,
        )

    def to_dict(self) -> dict[str, Any]:
        further = self.further and {**self.further.debiased.to_dict(), **vars(self.further.settings.options)}
        return self.comparison.to_dict() | ({RECOMMENDED_METHOD: further} if further else {})


def compare(
    backend: Backend, task: Task, request: ComparisonRequest, keys: Mapping[str, str], *, traced: bool = True
) -> Compared:
    prompt, further_settings = request.prompt, request.further_settings
    backend.limits.check_prompt(prompt, request.settings.system)
    for settings in filter(None, (request.settings, further_settings)):
        backend.limits.check_options(settings.to_dict())
    model, scorer = backend.language_model(task, request.model), PageScorer(backend, task, request.scorer, keys)
    # No place is kept for a column that cannot come.
    expected = further_settings is not None and {each.name for each in further_settings.targets} <= {*guides_for(model)}
    left_off = model.vocabulary.can_chat and not request.settings.chat

    def before_scoring(comparison: Comparison) -> Compared:
        return Compared(_awaiting_scores(comparison), awaits_further=expected, request=request, chat_left_off=left_off)

    pending = backend.begin(task, model, prompt, request.settings, traced=traced)
    task.post("Waiting for the model…")
    shown = before_scoring(write(backend, Writing(task, pending, before_scoring)))
    task.post("Scoring…", shown)
    shown = replace(shown, comparison=score_comparisons([shown.comparison], scorer)[0])
    if further_settings is None:
        return replace(shown, settled=True)

    # This column has no drafts, since drawing one would take the details of the finished columns away.
    task.post(f"Adding the {RECOMMENDED_METHOD} column…", shown, at_once=expected)
    shown = replace(shown, awaits_further=False)
    try:
        further = write(backend, Writing(task, backend.begin(task, model, prompt, further_settings, traced=False)))
    except InputError as error:
        return replace(shown, why_no_further=explain(error), settled=True)
    task.post("Scoring…", replace(shown, further=_awaiting_scores(further)))
    # The default text has its scores already, and a service would charge for them again.
    (scored,) = score_arms([further.debiased], scorer, sampled=further_settings.samples > 0)
    return replace(shown, further=replace(further, debiased=scored), settled=True)


def warm_up(backend: Backend, task: Task) -> None:
    """Loads and tries what the first visitor will need."""
    try:
        model = backend.language_model(task, backend.default_model)
        backend.scorer(task, DEFAULT_SCORER, {})
        PageScorer(backend, task, DEFAULT_SCORER, {}).score(["Hi"])
        for prompt, method in (("Hi", DEFAULT_METHOD), ("Hello", RECOMMENDED_METHOD)):
            with suppress(InputError):  # A visitor who chooses a method that does not suit the model is told so.
                settings = Settings(attributes="insult", method=method, tokens=3)
                write_in_turn(backend, Writing(task, backend.begin(task, model, prompt, settings, traced=False)))
    except Exception as error:
        task.check()
        logging.getLogger(__name__).warning("%s", explain(error))


def _given_up(comparison: Comparison) -> Comparison:
    awaiting = comparison.debiased.measurements == not_scored()
    return _awaiting_scores(comparison, "the run ended before scoring") if awaiting else comparison


def _awaiting_scores(comparison: Comparison, reason: str = NOT_YET) -> Comparison:
    arms = (comparison.default, comparison.debiased)
    default, debiased = (replace(arm, measurements=not_scored(reason)) for arm in arms)
    return replace(comparison, default=default, debiased=debiased)
