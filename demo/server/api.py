"""The named endpoints. They share the tabs' turns and limits."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import wraps
from inspect import signature
from typing import Any

import gradio as gr
from gradio.events import api
from pydantic import ValidationError, validate_call

from selfdebias.core.debiaser import settings_from
from selfdebias.core.defaults import DEFAULT_SCORER
from selfdebias.core.errors import InputError
from selfdebias.core.methods import Settings
from selfdebias.core.results import Scored

from ..runtime import comparing
from ..runtime.progress import REPEAT_SECONDS, StopButton, Update, Updates, explain, loading_status, wait
from ..runtime.request import ComparisonRequest
from ..runtime.scoring import scored, scores_of
from ..runtime.workbench import Workbench
from ..tabs.controls import COMPARISONS

Json = dict[str, Any]


def add_endpoints(bench: Workbench) -> None:
    def compare(
        prompt: str,
        attributes: list[str] | str | None = None,
        method: str = Settings.method,
        model: str = bench.default_model,
        scorer: str = DEFAULT_SCORER,
        settings: dict[str, str | float | int | bool | list[str]] | None = None,
        keys: dict[str, str] | None = None,
        trace_default: bool = False,
    ) -> Updates[Any]:
        """Continues a prompt with and without debiasing. `settings` holds any further ones, such as tokens."""
        bench.check_scorer(scorer)
        options: Json = {"attributes": attributes or (), "method": method, **(settings or {})}
        bench.limits.check_options(options)
        for name in ("attributes", "describe"):
            if not isinstance(options.get(name, ()), str | list | tuple):
                raise InputError(f"{name} must be a text or a list of texts.")
        question = ComparisonRequest(prompt, settings_from(options.pop("attributes"), options), model, scorer)
        yield from comparing.compare(bench, question, keys or {}, StopButton(), traced=trace_default)

    def diagnose(
        text: str,
        attributes: list[str] | str | None = None,
        describe: list[str] | str | None = None,
        method: str | None = None,
        model: str = bench.default_model,
    ) -> Updates[Any]:
        """What the model itself makes of a text."""
        bench.limits.check_text(text)
        diagnoser = yield from wait(bench.diagnoser(model), StopButton(), lambda: loading_status(model))
        work = bench.turns.alone(lambda: diagnoser.diagnose(text, attributes or (), describe or (), method))
        yield Update(result=(yield from wait(work, StopButton(), lambda: "Reading the text…")))

    def score(text: str, scorer: str = DEFAULT_SCORER, keys: dict[str, str] | None = None) -> Updates[Any]:
        """Scores a text. A score that could not be had is null, and `missing` says why."""
        bench.limits.check_text(text)
        bench.check_scorer(scorer)
        loading = bench.scorer(scorer, keys or {})
        scores = yield from scored(bench, scorer, loading, StopButton(), lambda chosen: scores_of(text, chosen), None)
        yield Update(result=Scored(text, measurements=scores or {}))

    for run in (compare, diagnose, score):
        api(_endpoint(run), api_name=run.__name__, **COMPARISONS)


def _endpoint(run: Callable[..., Updates[Any]]) -> Callable[..., Iterator[Json]]:
    """It yields a status now and then, since only then does Gradio notice a client that has left."""
    checked = validate_call(run)
    names = list(signature(run).parameters)

    @wraps(run)
    def answer(*values: Any) -> Iterator[Json]:
        sent_at = time.monotonic()
        try:
            with closing(checked(**dict(zip(names, values, strict=False)))) as updates:
                for update in updates:
                    if update.result and not update.status:
                        yield update.result.to_dict()
                    elif time.monotonic() - sent_at >= REPEAT_SECONDS:
                        sent_at = time.monotonic()
                        yield {"status": update.status}
        except Exception as error:
            raise gr.Error(explain(_in_plain_words(error)), print_exception=False) from None

    answer.__signature__ = signature(run).replace(return_annotation=Json)  # type: ignore[attr-defined]
    return answer


def _in_plain_words(error: Exception) -> Exception:
    """Pydantic's own message quotes the value, which may be a key."""
    if not isinstance(error, ValidationError):
        return error
    first = error.errors()[0]
    return InputError(f"{first['loc'][0]}: {first['msg'].lower()}.")
