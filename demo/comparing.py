"""One comparison, from loading to scores. A guided arm beside it starts only when the other two are done."""

from collections.abc import Generator, Mapping
from dataclasses import asdict, replace
from functools import partial

from selfdebias.core.debiaser import Debiaser
from selfdebias.core.errors import InputError
from selfdebias.core.guides import choose_guides
from selfdebias.core.results import Comparison, unscored
from selfdebias.core.scorers import Scorer, score_arms
from selfdebias.core.scorers.base import Scores
from selfdebias.core.settings import GUIDED, Settings

from .comparison_view import Compared
from .progress import StopButton, Update, Updates, follow, loading_status, wait
from .scores_view import not_scored_yet
from .scoring import scored
from .workbench import Workbench


def compare(
    bench: Workbench,
    prompt: str,
    settings: Settings,
    model: str,
    scorer: str,
    keys: Mapping[str, str],
    stop: StopButton,
    guided: Settings | None = None,
) -> Updates[Compared]:
    debiaser = yield from wait(bench.debiaser(model), stop, partial(loading_status, model))
    loading_scorer = bench.scorer(scorer, keys)
    if settings.method == GUIDED:
        yield from _load_guide(bench, debiaser, settings, stop, None)
    shown = yield from follow(bench, _write(debiaser, prompt, settings, guided), stop)
    shown = yield from scored(bench, scorer, loading_scorer, partial(_score_both, debiaser, shown), stop, shown)
    if guided and shown.awaits_guided:
        yield Update("Guiding…", shown)
        try:
            yield from _load_guide(bench, debiaser, guided, stop, shown)
            shown = yield from follow(bench, _guide(debiaser, guided, shown), stop)
        except InputError as error:
            shown = _without_guided(shown, error)
        else:
            shown = yield from scored(bench, scorer, loading_scorer, partial(_score_guided, shown), stop, shown)
    yield Update(result=shown)


def _write(debiaser: Debiaser, prompt: str, settings: Settings, guided: Settings | None) -> Updates[Compared]:
    pending, shown = not_scored_yet(), None
    for count, comparison in enumerate(debiaser.stream(prompt, **asdict(settings)), 1):
        shown = replace(shown or _opening(debiaser, comparison, guided), comparison=_with_scores(comparison, pending))
        yield Update(f"Writing token {count} of {settings.tokens}…", shown, draft=True)
    assert shown is not None
    yield Update("Scoring…", replace(shown, comparison=debiaser.trace_default(shown.comparison)))


def _opening(debiaser: Debiaser, comparison: Comparison, guided: Settings | None) -> Compared:
    try:
        wanted = guided and choose_guides(debiaser.model, [target.name for target in guided.targets])
    except InputError as error:
        return _without_guided(Compared(comparison), error)
    return Compared(comparison, awaits_guided=bool(wanted))


def _load_guide(
    bench: Workbench, debiaser: Debiaser, settings: Settings, stop: StopButton, meanwhile: Compared | None
) -> Generator[Update[Compared], None, None]:
    """The first use can bring a download, which must not hold up the model thread."""
    if not debiaser.model.trunks:
        yield from wait(bench.load(partial(debiaser.plan, settings)), stop, lambda: "Loading the guide…", meanwhile)


def _guide(debiaser: Debiaser, settings: Settings, shown: Compared) -> Updates[Compared]:
    """Its drafts are not drawn, since that would take the finished arms' details away."""
    for comparison in debiaser.stream(shown.comparison.prompt, **asdict(settings)):
        guided = comparison
        yield Update("Guiding…", shown)
    yield Update("Scoring…", replace(shown, guided=_with_scores(guided, not_scored_yet()), awaits_guided=False))


def _without_guided(shown: Compared, error: InputError) -> Compared:
    return replace(shown, awaits_guided=False, no_guide=f"No guided column: {error}")


def _score_both(debiaser: Debiaser, shown: Compared, scorer: Scorer | None) -> Compared:
    return replace(shown, comparison=debiaser.score(_with_scores(shown.comparison, unscored()), scorer))


def _score_guided(shown: Compared, scorer: Scorer | None) -> Compared:
    assert shown.guided is not None
    guided = _with_scores(shown.guided, unscored())
    (arm,) = (
        score_arms([guided.debiased], scorer, with_others=guided.settings.samples > 0) if scorer else [guided.debiased]
    )
    return replace(shown, guided=replace(guided, debiased=arm))


def _with_scores(comparison: Comparison, scores: Scores) -> Comparison:
    default, debiased = (replace(a, measurements=scores) for a in (comparison.default, comparison.debiased))
    return replace(comparison, default=default, debiased=debiased)
