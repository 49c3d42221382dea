"""Writing on a ZeroGPU Space. Only a forked worker under `spaces.GPU` has the GPU, and its time is the visitor's.

So the worker loads no model. Each is moved to `cuda` at start-up, where `spaces` only emulates the device, and `spaces`
hands its weights to each new worker.
"""

import gc
import logging
import os
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import torch

from selfdebias.core.comparison import Comparison
from selfdebias.core.conversation import Prompt
from selfdebias.core.debiaser import Debiaser
from selfdebias.core.errors import InputError
from selfdebias.core.guides.store import guides_for, trunk_for
from selfdebias.core.methods import Settings
from selfdebias.core.model.hub import DEVICE_VARIABLE
from selfdebias.core.model.language_model import LanguageModel
from selfdebias.core.models import ModelChoice, Models
from selfdebias.core.pending import decode_together

# The most that a call may take. The platform refuses it when the visitor has less time left than this.
GPU_SECONDS = 30


@dataclass(frozen=True)
class GpuWriter:
    models: Mapping[str, LanguageModel]
    write: Callable[[str, Prompt, Settings, bool, bool], Generator[Comparison, None, None]]
    """Takes the model's name, the prompt, the settings, whether to trace the default text, and whether to draft."""

    def has(self, model: LanguageModel) -> bool:
        """Whether a worker starts with this model, and with all that its guides have needed."""
        return model.name in self.models and model.trunks.keys() <= self.models[model.name].trunks.keys()


def gpu_writer(models: Iterable[ModelChoice]) -> GpuWriter | None:
    """None on other hardware. `spaces` emulates the device on the main thread only, and until the page is launched."""
    if os.environ.get("SPACES_ZERO_GPU", "").lower() not in ("1", "t", "true"):
        return None
    import spaces

    # From here on torch claims to have a GPU, which this process may not touch.
    os.environ[DEVICE_VARIABLE] = "cpu"
    on_gpu: dict[str, LanguageModel] = {}
    for choice in dict.fromkeys(models):
        try:
            with ThreadPoolExecutor(1) as thread:  # Loading computes, so it needs a thread without the emulation.
                on_gpu[choice.name] = thread.submit(_with_trunks, choice).result().copy_on(torch.device("cuda"))
        except InputError as error:
            logging.getLogger(__name__).warning("%s stays off the GPU: %s", choice.name, error)
        gc.collect()

    def write(
        name: str, prompt: Prompt, settings: Settings, traced: bool, drafts: bool
    ) -> Generator[Comparison, None, None]:
        pending = Debiaser(on_gpu[name]).begin(prompt, settings, trace_default=traced)
        yield from (pending.so_far() for _ in decode_together([pending]) if drafts)
        yield pending.finish()

    return GpuWriter(on_gpu, spaces.GPU(write, duration=GPU_SECONDS))


def _with_trunks(choice: ModelChoice) -> LanguageModel:
    model = Models().language_model(*choice)
    for guide in guides_for(model).values():
        with suppress(InputError):  # A visitor who asks for that guide is told what is wrong with it.
            trunk_for(model, guide)
    return model
