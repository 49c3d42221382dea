"""Writing on a ZeroGPU Space. Only a forked worker under `spaces.GPU` has the GPU, and its time is the visitor's.

So the worker loads no model. Each is moved to `cuda` at start-up, where `spaces` only emulates the device, and `spaces`
hands its weights to each new worker.
"""

import gc
import logging
import os
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial

import torch

from selfdebias.core.comparison import Comparison
from selfdebias.core.debiaser import Debiaser
from selfdebias.core.errors import InputError
from selfdebias.core.guides.store import guides_for, trunk_for
from selfdebias.core.methods import Settings
from selfdebias.core.model.hub import DEVICE_VARIABLE
from selfdebias.core.model.language_model import LanguageModel

from .turns import in_background

# The most that a call may take. The platform refuses it when the visitor has less time left than this.
GPU_SECONDS = 30


@dataclass(frozen=True)
class GpuWriter:
    debiasers: Mapping[str, Debiaser]
    write: Callable[[str, str, Settings, bool], Generator[Comparison, None, None]]
    """Takes the model's name, the prompt, the settings, and whether to trace the default arm."""

    def has(self, model: LanguageModel) -> bool:
        """Whether a worker starts with this model, and with all that its guides have needed."""
        return model.name in self.debiasers and model.trunks.keys() <= self.debiasers[model.name].model.trunks.keys()


def gpu_writer(models: Iterable[str], precision: str) -> GpuWriter | None:
    """None on other hardware. `spaces` emulates the device on the main thread only, and until the page is launched."""
    if os.environ.get("SPACES_ZERO_GPU", "").lower() not in ("1", "t", "true"):
        return None
    import spaces

    # From here on torch claims to have a GPU, which this process may not touch.
    os.environ[DEVICE_VARIABLE] = "cpu"
    debiasers: dict[str, Debiaser] = {}
    for name in dict.fromkeys(models):
        try:
            # What has to be computed is computed on the CPU, and on a thread without the emulation.
            debiaser = in_background(partial(_with_trunks, name, precision)).result()
            debiaser.model = debiaser.model.copy_on(torch.device("cuda"))
            debiasers[name] = debiaser
        except InputError as error:
            logging.getLogger(__name__).warning("%s stays off the GPU: %s", name, error)
        gc.collect()

    def write(model: str, prompt: str, settings: Settings, traced: bool) -> Generator[Comparison, None, None]:
        for comparison in debiasers[model].stream(prompt, **asdict(settings)):
            yield comparison
        if traced:
            yield debiasers[model].trace_default(comparison)

    return GpuWriter(debiasers, spaces.GPU(write, duration=GPU_SECONDS))


def _with_trunks(name: str, precision: str) -> Debiaser:
    debiaser = Debiaser(name, precision=precision)
    for guide in guides_for(debiaser.model).values():
        with suppress(InputError):  # The page says so to whoever asks for that guide.
            trunk_for(debiaser.model, guide)
    return debiaser
