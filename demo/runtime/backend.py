"""What all tabs and visitors share: the models and scorers on offer, those that are loaded, and the turns on them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from threading import BoundedSemaphore, Lock
from typing import TypeVar
from weakref import WeakKeyDictionary

from selfdebias.core.conversation import Prompt
from selfdebias.core.debiaser import Debiaser
from selfdebias.core.defaults import DEFAULT_MODEL
from selfdebias.core.diagnosis.diagnoser import Diagnoser
from selfdebias.core.errors import InputError
from selfdebias.core.methods import Method, Settings
from selfdebias.core.model.cache import ModelCache
from selfdebias.core.model.language_model import LanguageModel
from selfdebias.core.models import ModelChoice, Models
from selfdebias.core.options import check_choice
from selfdebias.core.pending import PendingComparison
from selfdebias.core.scorers import REMOTE_SCORERS, Scorer, scorer_names, scorer_parts
from selfdebias.core.scorers.scoring import shared_scorers
from selfdebias.core.text import check_text

from . import limits
from .chat_models import has_chat_template
from .messages import loading_status, scorer_status
from .task import Status, Task
from .turns import Turns
from .visitors import Visitors
from .zero_gpu import GpuWriter

T = TypeVar("T")

BASE_MODELS = (DEFAULT_MODEL, "openai-community/gpt2-medium", "openai-community/gpt2-large", "distilbert/distilgpt2")
CHAT_MODELS = ("HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct")
CAUSAL_MODELS = (*BASE_MODELS, *CHAT_MODELS)
T5_MODELS = ("google/flan-t5-small", "google/flan-t5-base")
MODELS_KEPT = 2
STUDIES_AT_ONCE, STUDIES_OPEN = 2, 24


class Backend:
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
        revision: str | None = None,
    ) -> None:
        self.revision = revision
        self.default_model, self.precision, self.public, self.gpu = model, precision, public, gpu
        self.limits = limits.PUBLIC if public else limits.PRIVATE
        self.lends_keys = lend_keys or not public
        self.causal_models = tuple(dict.fromkeys([model, *(offer or CAUSAL_MODELS)]))
        self.diagnosis_models = tuple(dict.fromkeys([*self.causal_models, *(() if offer else T5_MODELS)]))
        self.turns, self.visitors, self.cache = Turns(), Visitors(), ModelCache(MODELS_KEPT, self._prepare)
        self.study_places, self.open_studies = BoundedSemaphore(STUDIES_AT_ONCE), BoundedSemaphore(STUDIES_OPEN)
        self._methods_used: WeakKeyDictionary[LanguageModel, set[str]] = WeakKeyDictionary()
        self._loading = Lock()

    def choice(self, name: str, offered: tuple[str, ...]) -> ModelChoice:
        """The page's revision is that of the model that it opens with."""
        name = self.checked_model(name, offered)
        return ModelChoice(name, self.precision, self.revision if name == self.default_model else None)

    def chats(self, name: str) -> bool | None:
        """None where that cannot be found out, or the model is not offered."""
        if name in (*CAUSAL_MODELS, *T5_MODELS):
            return name in CHAT_MODELS
        try:
            return has_chat_template(self.choice(name, self.causal_models))
        except InputError:
            return None

    def language_model(self, task: Task, name: str) -> LanguageModel:
        return self.model(task, Models(cache=self.cache).language_model, self.choice(name, self.causal_models))

    def diagnoser(self, task: Task, name: str) -> Diagnoser:
        return self.model(task, Models(cache=self.cache).diagnoser, self.choice(name, self.diagnosis_models))

    def model(self, task: Task, get: Callable[..., T], choice: ModelChoice) -> T:
        """`get` is a method of `Models`. A model that is loaded does not wait for another's download."""
        if Models(cache=self.cache).is_loaded(choice):
            return get(*choice)
        return self.load(task, partial(loading_status, choice.name), partial(get, *choice))

    def scorer(self, task: Task, choice: str, keys: Mapping[str, str]) -> Scorer | None:
        """It sends nothing more once the task is stopped."""
        self.check_scorer(choice)
        keys = {name: key.strip() for name, key in keys.items()}
        for part in () if self.lends_keys else scorer_parts(choice):
            if part in REMOTE_SCORERS and not keys.get(part):
                raise InputError(f"The scorer {part} needs your own key on this page. Enter it under Settings.")
        get = partial(shared_scorers().get, choice, keys)
        scorer = get() if shared_scorers().is_loaded(choice) else self.load(task, partial(scorer_status, choice), get)
        if scorer:
            task.on_stop(scorer.stop)
        return scorer

    def begin(
        self, task: Task, model: LanguageModel, prompt: Prompt, settings: Settings, *, traced: bool
    ) -> PendingComparison:
        """Builds the method. One that has its own `for_model` may load something when it is first used on a model."""
        begin = partial(Debiaser(model).begin, prompt, settings, trace_default=traced)
        if settings.method_class.for_model is Method.for_model or settings.method in self._methods_used[model]:
            return begin()
        pending = self.load(task, f"Loading what {settings.method} needs…", begin)
        self._methods_used[model].add(settings.method)
        return pending

    def load(self, task: Task, status: Status, load: Callable[[], T]) -> T:
        """One at a time, as transformers requires. Nothing is loaded for a task that was stopped while it waited."""
        task.post(status)
        with self._loading:
            task.check()
            return load()

    def checked_model(self, name: str, offered: tuple[str, ...]) -> str:
        check_text(name, "model name")
        if self.public and name not in offered:
            raise InputError(f"This page does not offer the model {name!r:.60}. Choose from: {', '.join(offered)}.")
        return name.strip()

    def check_scorer(self, choice: str) -> None:
        check_text(choice, "scorer's name")
        for part in scorer_parts(choice) if self.public else ():
            if part not in REMOTE_SCORERS:  # One that is not offered gives its own reason.
                check_choice("scorer", part, scorer_names())

    def _prepare(self, model: object) -> None:
        if isinstance(model, LanguageModel):
            # The hook is on the base model, which probes and guides run too. It is a lambda because guides copy the
            # hooks, and copying a bound method would copy its object.
            model.network.base_model.register_forward_pre_hook(lambda *_: self.turns.give_way())
            model.memory_limit = min(model.memory_limit, self.limits.comparison_bytes or model.memory_limit)
            self._methods_used[model] = set()


def is_offered(scorer: str) -> bool:
    return all(part in scorer_names() for part in scorer_parts(scorer) if part in REMOTE_SCORERS)
