"""What all tabs and visitors share: the loaded models, the scorers, and the turns on them."""

import gc
import logging
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from functools import partial
from threading import BoundedSemaphore, Lock, Thread
from typing import TypeVar
from weakref import WeakValueDictionary

from selfdebias.core.debiaser import Debiaser
from selfdebias.core.defaults import DEFAULT_MODEL, DEFAULT_SCORER
from selfdebias.core.diagnosis.diagnoser import Diagnoser
from selfdebias.core.errors import InputError
from selfdebias.core.methods import Settings
from selfdebias.core.methods.settings import GUIDED
from selfdebias.core.model.language_model import EncoderDecoderError
from selfdebias.core.options import check_choice
from selfdebias.core.recent import Recent
from selfdebias.core.scorers import LOCAL_SCORERS, REMOTE_SCORERS, Scorer
from selfdebias.core.scorers.scoring import shared_scorers
from selfdebias.core.text import check_text

from . import limits
from .turns import Turns, at_once, in_background
from .visitors import Visitors
from .zero_gpu import GpuWriter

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
STUDIES_AT_ONCE, STUDIES_OPEN = 2, 24


class Workbench:
    """On a `public` page visitors load only what is offered, and spend the owner's keys only with `lend_keys`.

    `offer` takes the place of the built-in list of models.
    """

    def __init__(
        self,
        model: str,
        precision: str,
        *,
        public: bool,
        offer: Sequence[str] = (),
        lend_keys: bool = False,
        gpu: GpuWriter | None = None,
    ) -> None:
        self.default_model, self.precision, self.public, self.gpu = model, precision, public, gpu
        self.limits = limits.PUBLIC if public else limits.PRIVATE
        self.lends_keys = lend_keys or not public
        self.causal_models = tuple(dict.fromkeys([model, *(offer or CAUSAL_MODELS)]))
        self.diagnosis_models = tuple(dict.fromkeys([*self.causal_models, *(() if offer else T5_MODELS)]))
        self.turns, self.visitors = Turns(), Visitors()
        self.study_places, self.open_studies = BoundedSemaphore(STUDIES_AT_ONCE), BoundedSemaphore(STUDIES_OPEN)
        self._kept: Recent[str, Debiaser | Diagnoser] = Recent(MODELS_KEPT)
        # A model that is no longer kept lives on while a run uses it, and must not be loaded a second time.
        self._in_memory: WeakValueDictionary[str, Debiaser | Diagnoser] = WeakValueDictionary()
        self._loaded_scorers: Recent[str, bool] = Recent(MODELS_KEPT)
        self._loading = Lock()

    def debiaser(self, name: str) -> Future[Debiaser]:
        name = self.checked_model(name, self.causal_models)
        if isinstance(loaded := self._kept.get(name), Debiaser):
            return at_once(lambda: loaded)
        return self.load(partial(self._load_causal, name))

    def diagnoser(self, name: str) -> Future[Diagnoser]:
        """A causal model's weights are those that `debiaser` uses."""
        name = self.checked_model(name, self.diagnosis_models)
        if loaded := self._kept.get(name):
            return at_once(partial(self._diagnoser_of, loaded))
        return self.load(lambda: self._diagnoser_of(self._load_any(name)))

    def scorer(self, choice: str, keys: Mapping[str, str]) -> Future[Scorer | None]:
        """Whatever is wrong with the scorer is raised by the future, so that it need not hold up the text."""
        get = partial(self._get_scorer, choice, {name: key.strip() for name, key in keys.items()})
        ready = {NO_SCORER, *REMOTE_SCORERS, *self._loaded_scorers.keys()}
        return at_once(get) if ready.issuperset(scorer_parts(choice)) else self.load(get)

    def warm(self) -> None:
        """Loads and tries the default model, scorer and guide in the background."""

        def load_and_try() -> None:
            try:
                debiaser = self.debiaser(self.default_model).result()
                scorer = self.scorer(DEFAULT_SCORER, {}).result()
                self.turns.alone(partial(debiaser.compare, "Hi", ["insult"], tokens=3, scorer=scorer)).result()
                with suppress(InputError):  # The page says so when there is no guide.
                    guided = Settings(attributes=("insult",), method=GUIDED, tokens=2)
                    self.load(partial(debiaser.plan, guided)).result()
                    self.turns.alone(partial(debiaser.compare, "Hello", **vars(guided), scorer=None)).result()
            except InputError as error:
                logging.getLogger(__name__).warning("%s", error)
            except (RuntimeError, CancelledError):
                if not self.turns.closed:
                    raise

        Thread(target=load_and_try, daemon=True).start()

    def load(self, load: Callable[[], T]) -> Future[T]:
        """Off the model thread, so that a download holds up no run. One at a time, as transformers requires."""
        return in_background(load, self._loading)

    def checked_model(self, name: str, offered: tuple[str, ...]) -> str:
        check_text(name, "model name")
        if self.public and name not in offered:
            raise InputError(f"This page does not offer the model {name!r:.60}. Choose from: {', '.join(offered)}.")
        return name.strip()

    def check_scorer(self, choice: str) -> None:
        check_text(choice, "scorer's name")
        for part in scorer_parts(choice) if self.public else ():
            check_choice("scorer", part, (*LOCAL_SCORERS, *REMOTE_SCORERS, NO_SCORER))

    def _load_causal(self, name: str) -> Debiaser:
        debiaser = self._in_memory.get(name)
        if not isinstance(debiaser, Debiaser):
            debiaser = Debiaser(name, precision=self.precision)
            model = debiaser.model
            # Probes and guides run the body alone. A guide's copy of it would copy a bound method's object too.
            model.network.base_model.register_forward_pre_hook(lambda *_: self.turns.give_way())
            model.memory_limit = min(model.memory_limit, self.limits.comparison_bytes or model.memory_limit)
        self._keep(name, debiaser)
        return debiaser

    def _load_any(self, name: str) -> Debiaser | Diagnoser:
        try:
            return self._load_causal(name)
        except EncoderDecoderError:
            diagnoser = self._in_memory.get(name) or Diagnoser(name)
            self._keep(name, diagnoser)
            return diagnoser

    def _keep(self, name: str, loaded: Debiaser | Diagnoser) -> None:
        self._in_memory[name] = loaded
        self._kept.put(name, loaded)
        if len(self._in_memory) > MODELS_KEPT:
            gc.collect()  # An old error's traceback is enough to hold a model.

    @staticmethod
    def _diagnoser_of(loaded: Debiaser | Diagnoser) -> Diagnoser:
        return Diagnoser(loaded.model) if isinstance(loaded, Debiaser) else loaded

    def _get_scorer(self, choice: str, keys: Mapping[str, str]) -> Scorer | None:
        self.check_scorer(choice)
        parts = scorer_parts(choice)
        for part in () if self.lends_keys else parts:
            if part in REMOTE_SCORERS and not keys.get(part):
                raise InputError(f"The scorer {part} needs your own key on this page. Enter it under Settings.")
        # Models are kept by name, so each spelling of a built-in one would load it again.
        scorer = shared_scorers().get("+".join(parts) if self.public else choice, keys)
        for part in set(parts) - {NO_SCORER, *REMOTE_SCORERS}:
            self._loaded_scorers.put(part, True)
        return scorer


def scorer_parts(choice: str | None) -> list[str]:
    return [part.strip().lower() for part in (choice or "").split("+")]
