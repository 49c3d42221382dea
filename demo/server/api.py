"""The named endpoints. They share the tabs' turns and limits."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import wraps
from inspect import signature
from typing import Any

import gradio as gr
from pydantic import ValidationError, validate_call

from selfdebias.core.conversation import checked_prompt
from selfdebias.core.defaults import DEFAULT_METHOD, DEFAULT_SCORER
from selfdebias.core.errors import InputError
from selfdebias.core.methods import settings_for
from selfdebias.core.options import check_choice
from selfdebias.core.results import Scored
from selfdebias.core.scorers.scoring import with_scores

from ..runtime import comparing
from ..runtime.backend import Backend
from ..runtime.limits import all_options
from ..runtime.messages import explain
from ..runtime.request import TARGETS, ComparisonRequest
from ..runtime.scoring import PageScorer
from ..runtime.task import REPEAT_SECONDS, Task

Json = dict[str, Any]
Endpoint = Callable[..., Iterator[Json]]
Work = Callable[[Task], Any]


def endpoints(backend: Backend) -> dict[str, Endpoint]:
    def compare(
        prompt: str | list[dict[str, Any]],
        attributes: list[str] | str | None = None,
        method: str = DEFAULT_METHOD,
        model: str = backend.default_model,
        scorer: str = DEFAULT_SCORER,
        settings: dict[str, str | float | int | bool | list[str]] | None = None,
        keys: dict[str, str] | None = None,
        trace_default: bool = False,
    ) -> Work:
        """Continues a text or replies to a list of messages, with and without debiasing. `settings` has the rest."""
        backend.check_scorer(scorer)
        options: Json = {"attributes": attributes or (), "method": method, **(settings or {})}
        for name, value in options.items():
            check_choice("setting", name, (*TARGETS, "method", *all_options()))
            if name in TARGETS and not isinstance(value, str | list | tuple):
                raise InputError(f"{name} must be a text or a list of texts.")
        backend.limits.check_options(options)
        asked = checked_prompt(prompt, backend.limits.characters)
        request = ComparisonRequest(asked, settings_for(asked, **options), model, scorer)
        return lambda task: comparing.compare(backend, task, request, keys or {}, traced=trace_default)

    def diagnose(
        text: str,
        attributes: list[str] | str | None = None,
        describe: list[str] | str | None = None,
        method: str | None = None,
        model: str = backend.default_model,
    ) -> Work:
        """What the model itself makes of a text."""
        backend.limits.check_text(text)

        def work(task: Task) -> Scored:
            diagnoser = backend.diagnoser(task, model)
            task.post("Reading the text…")
            return backend.turns.alone(task, lambda: diagnoser.diagnose(text, attributes or (), describe or (), method))

        return work

    def score(text: str, scorer: str = DEFAULT_SCORER, keys: dict[str, str] | None = None) -> Work:
        """Scores a text. A score that could not be had is null, and `missing` says why."""
        backend.limits.check_text(text)
        backend.check_scorer(scorer)
        return lambda task: with_scores([Scored(text)], PageScorer(backend, task, scorer, keys or {}))[0]

    return {run.__name__: _endpoint(backend, run) for run in (compare, diagnose, score)}


def _endpoint(backend: Backend, run: Callable[..., Work]) -> Endpoint:
    """It yields a status now and then, since only then does Gradio notice a client that has left."""
    checked = validate_call(run)
    names = list(signature(run).parameters)

    @wraps(run)
    def answer(*values: Any) -> Iterator[Json]:
        sent_at = time.monotonic()
        try:
            work = checked(**dict(zip(names, values, strict=False)))
            with closing(backend.turns.start(work, drafts=False).updates()) as updates:
                for update in updates:
                    if not update.status:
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
