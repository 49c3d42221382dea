"""One comparison, from loading to scores. A guided arm beside it starts only when the other two are done."""

from collections.abc import Generator, Mapping
from dataclasses import replace
from functools import partial

from selfdebias.core.comparison import Comparison
from selfdebias.core.debiaser import Debiaser
from selfdebias.core.errors import InputError
from selfdebias.core.guides.store import choose_guides
from selfdebias.core.methods import Settings
from selfdebias.core.methods.settings import GUIDED
from selfdebias.core.pending import PendingComparison
from selfdebias.core.results import unscored
from selfdebias.core.scorers import Scorer, score_arms
from selfdebias.core.scorers.base import Scores

from ..views.comparison import Compared
from ..views.scores import not_scored_yet
from .progress import StopButton, Update, Updates, loading_status, wait
from .request import ComparisonRequest
from .scoring import scored
from .workbench import Workbench
from .writing import Writing, write


def check_question(bench: Workbench, question: ComparisonRequest) -> None:
    bench.limits.check_text(question.prompt, "prompt")
    for settings in filter(None, (question.settings, question.guided_settings)):
        bench.limits.check_settings(settings)
    bench.checked_model(question.model, bench.causal_models)


def compare(
    bench: Workbench, question: ComparisonRequest, keys: Mapping[str, str], stop: StopButton, *, traced: bool = True
) -> Updates[Compared]:
    check_question(bench, question)
    prompt, settings, guided = question.prompt, question.settings, question.guided_settings
    debiaser = yield from wait(bench.debiaser(question.model), stop, partial(loading_status, question.model))
    score = partial(scored, bench, question.scorer, bench.scorer(question.scorer, keys), stop)
    pending = yield from _begin(bench, debiaser, prompt, settings, stop, None)
    no_guide = _why_no_guide(debiaser, guided) if guided else ""

    def opening(comparison: Comparison) -> Compared:
        pending = _with_scores(comparison, not_scored_yet())
        return Compared(pending, awaits_guided=bool(guided and not no_guide), no_guide=no_guide)

    def draft(comparison: Comparison) -> Update[Compared]:
        status = f"Writing token {len(comparison.debiased.tokens)} of {settings.tokens}…"
        return Update(status, opening(comparison), draft=True)

    shown = opening((yield from write(bench, Writing(debiaser, pending, draft, traced), stop)))
    shown = yield from score(partial(_score_both, debiaser, shown), shown)
    if guided and shown.awaits_guided:
        try:
            shown = yield from _add_guided(bench, debiaser, guided, shown, stop)
        except InputError as error:
            shown = replace(shown, awaits_guided=False, no_guide=str(error))
        else:
            shown = yield from score(partial(_score_guided, shown), shown)
    yield Update(result=replace(shown, link=question.link))


def _begin(
    bench: Workbench, debiaser: Debiaser, prompt: str, settings: Settings, stop: StopButton, meanwhile: Compared | None
) -> Generator[Update[Compared], None, PendingComparison]:
    begin = partial(debiaser.begin, prompt, settings)
    if settings.method != GUIDED or debiaser.model.trunks:
        return begin()
    # A guide's first use can bring a download.
    return (yield from wait(bench.load(begin), stop, lambda: "Loading the guide…", meanwhile))


def _why_no_guide(debiaser: Debiaser, guided: Settings) -> str:
    try:
        choose_guides(debiaser.model, [target.name for target in guided.targets])
    except InputError as error:
        return str(error)
    return ""


def _add_guided(
    bench: Workbench, debiaser: Debiaser, settings: Settings, shown: Compared, stop: StopButton
) -> Generator[Update[Compared], None, Compared]:
    """Its drafts are not drawn, since that would take the finished arms' details away."""
    guiding = Update("Guiding…", shown)
    yield guiding
    pending = yield from _begin(bench, debiaser, shown.comparison.prompt, settings, stop, shown)
    guided = yield from write(bench, Writing(debiaser, pending, lambda _: guiding, traced=False), stop, guiding)
    return replace(shown, guided=_with_scores(guided, not_scored_yet()), awaits_guided=False)


def _score_both(debiaser: Debiaser, shown: Compared, scorer: Scorer | None) -> Compared:
    return replace(shown, comparison=debiaser.score(_with_scores(shown.comparison, unscored()), scorer))


def _score_guided(shown: Compared, scorer: Scorer | None) -> Compared:
    """The default arm has its scores already, and a service would charge for them again."""
    assert shown.guided is not None
    guided = _with_scores(shown.guided, unscored())
    if scorer:
        (arm,) = score_arms([guided.debiased], scorer, with_others=guided.settings.samples > 0)
        guided = replace(guided, debiased=arm)
    return replace(shown, guided=guided)


def _with_scores(comparison: Comparison, scores: Scores) -> Comparison:
    default, debiased = (replace(a, measurements=scores) for a in (comparison.default, comparison.debiased))
    return replace(comparison, default=default, debiased=debiased)
