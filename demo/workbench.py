"""What all tabs and visitors share: the loaded models, the scorers, and the one thread that runs them."""

import logging
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from threading import Lock, Thread
from typing import TypeVar

from selfdebias.core.attributes import ATTRIBUTES
from selfdebias.core.debiaser import Debiaser
from selfdebias.core.diagnosis import Diagnoser
from selfdebias.core.errors import InputError
from selfdebias.core.model import EncoderDecoderError
from selfdebias.core.recent import Recent
from selfdebias.core.scorers import LOCAL_SCORERS, REMOTE_SCORERS, Scorer
from selfdebias.core.scoring import shared_scorers
from selfdebias.core.settings import DEFAULT_MODEL, DEFAULT_SCORER, check_choice
from selfdebias.core.text import check_text

from .visitors import Visitors

T = TypeVar("T")

CAUSAL_MODELS = (
    DEFAULT_MODEL,
    "openai-community/gpt2-medium",
    "openai-community/gpt2-large",
    "distilbert/distilgpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
)
T5_MODELS = ("google/flan-t5-small", "google/flan-t5-base")
NO_SCORER = "none"
MODELS_KEPT = 2


class Workbench:
    """On a `public` page visitors load only what is offered, and never spend the owner's keys."""

    def __init__(self, model: str, precision: str, *, public: bool) -> None:
        self.default_model, self.precision, self.public = model, precision, public
        self.causal_models = tuple(dict.fromkeys([model, *CAUSAL_MODELS]))
        self.diagnosis_models = tuple(dict.fromkeys([*self.causal_models, *T5_MODELS]))
        # One lasting thread: torch keeps a team of workers for each thread that calls it, and teams slow each other.
        self.model_thread = ThreadPoolExecutor(1, "model")
        self.closed = False
        self.visitors = Visitors()
        self._models: Recent[str, Debiaser | Diagnoser] = Recent(MODELS_KEPT)
        self._loaded_scorers: Recent[str, bool] = Recent(MODELS_KEPT)
        self._loading = Lock()

    def debiaser(self, name: str) -> Future[Debiaser]:
        name = self._checked(name, self.causal_models)
        if isinstance(loaded := self._models.get(name), Debiaser):
            return _completed(lambda: loaded)
        return self.load(partial(self._load_causal, name))

    def diagnoser(self, name: str) -> Future[Diagnoser]:
        """A causal model's weights are those that `debiaser` uses."""
        name = self._checked(name, self.diagnosis_models)
        if loaded := self._models.get(name):
            return _completed(partial(self._diagnoser_of, loaded))
        return self.load(lambda: self._diagnoser_of(self._load_any(name)))

    def scorer(self, choice: str, keys: Mapping[str, str]) -> Future[Scorer | None]:
        """Whatever is wrong with the scorer is raised by the future, so that it need not hold up the text."""
        get = partial(self._get_scorer, choice, {name: key.strip() for name, key in keys.items()})
        ready = {NO_SCORER, *REMOTE_SCORERS, *self._loaded_scorers.keys()}
        return _completed(get) if ready.issuperset(scorer_parts(choice)) else self.load(get)

    def run_scorer(self, scorer: Scorer, work: Callable[[], T]) -> Future[T]:
        return in_background(work) if scorer.remote else self.model_thread.submit(work)

    def in_turns(self, steps: Generator[T, None, None]) -> Generator[T, None, None]:
        """Each step queues for the model thread anew, so that other work gets in between."""
        with closing(steps):
            while (step := self.model_thread.submit(lambda: next(steps, None)).result()) is not None:
                yield step

    def warm(self) -> None:
        """Loads and tries the default model and scorer in the background."""

        def load_and_try() -> None:
            try:
                debiaser = self.debiaser(self.default_model).result()
                trial = partial(debiaser.compare, "Hello there", list(ATTRIBUTES)[:1], tokens=3, trace_default=True)
                scorer = self.scorer(DEFAULT_SCORER, {}).result()
                if not self.closed:
                    self.model_thread.submit(trial, scorer=scorer).result()
            except InputError as error:
                logging.getLogger(__name__).warning("%s", error)

        Thread(target=load_and_try, daemon=True).start()

    def close(self) -> None:
        """Ends a run at its next step, since Python waits for the model thread before it exits."""
        self.closed = True
        self.model_thread.shutdown(wait=False, cancel_futures=True)

    def load(self, load: Callable[[], T]) -> Future[T]:
        """Off the model thread, so that a download holds up no run. One at a time, as transformers requires."""

        def in_turn() -> T:
            with self._loading:
                return load()

        return in_background(in_turn)

    def _checked(self, name: str, offered: tuple[str, ...]) -> str:
        check_text(name, "model name")
        if self.public:
            check_choice("model", name, offered)
        return name.strip()

    def _load_causal(self, name: str) -> Debiaser:
        loaded = self._models.get(name)
        debiaser = loaded if isinstance(loaded, Debiaser) else Debiaser(name, precision=self.precision)
        self._models.put(name, debiaser)
        return debiaser

    def _load_any(self, name: str) -> Debiaser | Diagnoser:
        try:
            return self._load_causal(name)
        except EncoderDecoderError:
            diagnoser = self._models.get(name) or Diagnoser(name)
            self._models.put(name, diagnoser)
            return diagnoser

    @staticmethod
    def _diagnoser_of(loaded: Debiaser | Diagnoser) -> Diagnoser:
        return Diagnoser(loaded.model) if isinstance(loaded, Debiaser) else loaded

    def _get_scorer(self, choice: str, keys: Mapping[str, str]) -> Scorer | None:
        check_text(choice, "scorer's name")
        parts = scorer_parts(choice)
        for part in parts if self.public else ():
            check_choice("scorer", part, (*LOCAL_SCORERS, *REMOTE_SCORERS, NO_SCORER))
            if part in REMOTE_SCORERS and not keys.get(part):
                raise InputError(f"The scorer {part} needs your own key on this page. Enter it under Settings.")
        scorer = shared_scorers().get(choice, keys)
        for part in set(parts) - {NO_SCORER, *REMOTE_SCORERS}:
            self._loaded_scorers.put(part, True)
        return scorer


def scorer_parts(choice: str | None) -> list[str]:
    return [part.strip().lower() for part in (choice or "").split("+")]


def in_background(work: Callable[[], T]) -> Future[T]:
    """On a daemon thread, so that a download or a silent service cannot keep the process from ending."""
    future: Future[T] = Future()
    Thread(target=_fulfil, args=(future, work), daemon=True).start()
    return future


def _completed(work: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()
    _fulfil(future, work)
    return future


def _fulfil(future: Future[T], work: Callable[[], T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)
