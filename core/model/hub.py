"""Loading models by name or folder: the cache first, no remote code, and failures as one clear line."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import torch
import transformers
from huggingface_hub import constants, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, HFValidationError, RevisionNotFoundError
from transformers import AutoConfig, AutoTokenizer, PreTrainedConfig

from ..errors import InputError, flag
from ..text import check_text
from .memory import SMALLER_MODEL, enough_memory

DEVICE_VARIABLE = "SELFDEBIAS_DEVICE"
_LOG_IN = "log in with `hf auth login` or set HF_TOKEN"

ChooseClass = Callable[[PreTrainedConfig], Any]
"""Gives the Auto class for a configuration, or raises InputError before any weights are fetched."""


class _NoTokenizerError(InputError):
    pass


@dataclass(frozen=True)
class Pretrained:
    network: Any
    tokenizer: Any
    revision: str | None
    """The Hub commit; None for a folder."""

    @property
    def fingerprint(self) -> str:
        """Of a sample of every weight, so that a folder's are known too. Take it before the layers are packed."""
        samples = (weight.flatten()[:: weight.numel() // 256 + 1] for weight in self.network.parameters())
        return hashlib.sha256(torch.cat(list(samples)).float().cpu().numpy().tobytes()).hexdigest()[:16]


def best_device() -> torch.device:
    if chosen := os.environ.get(DEVICE_VARIABLE):
        try:
            return torch.empty(0, device=chosen).device
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"{DEVICE_VARIABLE} is {chosen[:40]!r}, which is no device of this machine.") from error
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def device_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    return psutil.virtual_memory().total


def loading(name: str) -> AbstractContextManager[None]:
    return enough_memory(f"loading {name}", SMALLER_MODEL)


def load_pretrained(
    name: str, choose_class: ChooseClass, dtype: torch.dtype | None = torch.float32, revision: str | None = None
) -> Pretrained:
    """A dtype of None is the model's own. `revision` is a branch, tag or commit on the Hub."""
    check_text(name, "model name", 1000)
    source = str(Path(name).expanduser()) if name.startswith("~") else name
    if revision is not None:
        check_text(revision, "revision", 1000)
        if Path(source).is_dir():
            raise InputError(f"{name} is a folder, which has no revisions. Leave out {flag('revision')}.")
    constants.HF_HUB_DISABLE_TELEMETRY = True  # It would contact the Hub even for a model that is in the cache.
    try:
        with loading(name):
            return _load(source, choose_class, dtype, revision, local_files_only=True)
    except Exception as error:  # It shows again below, unless a download mends it.
        if isinstance(error, InputError) and not isinstance(error, _NoTokenizerError):
            raise  # No download would make it another kind of model.
    try:
        with loading(name):
            return _load(source, choose_class, dtype, revision, local_files_only=False)
    except InputError:
        raise
    except Exception as error:  # A repository's files can be broken in as many ways as there are parsers for them.
        raise InputError(f"Cannot load the model {name!r}: {_cause(source, revision, error)}") from error


def downloaded_bytes(name: str) -> int:
    """How much of a download in progress has arrived; 0 when there is none."""
    blobs = Path(constants.HF_HUB_CACHE, "models--" + name.replace("/", "--"), "blobs")
    with suppress(OSError):
        return sum(file.stat().st_size for file in blobs.glob("*.incomplete"))
    return 0


@contextmanager
def _quietly() -> Iterator[None]:
    """transformers would report each weight that a task leaves unused."""
    verbosity, hook = transformers.logging.get_verbosity(), transformers.logging.set_tqdm_hook(_hide_bar)
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)
        transformers.logging.set_tqdm_hook(hook)


@_quietly()
def _load(
    name: str, choose_class: ChooseClass, dtype: torch.dtype | None, revision: str | None, *, local_files_only: bool
) -> Pretrained:
    options: dict[str, Any] = {"revision": revision, "local_files_only": local_files_only, "trust_remote_code": False}
    config = AutoConfig.from_pretrained(name, **options)
    auto_class = choose_class(config)
    tokenizer = AutoTokenizer.from_pretrained(name, **options)
    # Without its files a tokenizer still loads, with special tokens only.
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder):
        raise _NoTokenizerError(f"The model {name!r} has no tokenizer files.")
    network, report = auto_class.from_pretrained(name, dtype=dtype or "auto", output_loading_info=True, **options)
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise InputError(f"The model {name!r} was saved for another task: it has no weights for {missing[0]}.")
    cached = None if Path(name).is_dir() else try_to_load_from_cache(name, "config.json", revision=revision)
    commit = Path(cached).parent.name if isinstance(cached, str) else None
    return Pretrained(network.eval().requires_grad_(False), tokenizer, commit)


def _hide_bar(make_bar: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Hides the bar for reading weights from disk. Downloads draw their own."""
    return make_bar(*args, **{**kwargs, "disable": True})


def _cause(name: str, revision: str | None, error: BaseException) -> str:
    if "trust_remote_code" in str(error):
        return "it needs code from its own repository, which is never run."
    link: BaseException | None = error
    while link is not None and not Path(name).is_dir():
        if isinstance(link, GatedRepoError):
            return f"it is gated. Accept its terms at {constants.ENDPOINT}/{name}, then {_LOG_IN}."
        if isinstance(link, RevisionNotFoundError):
            return f"it has no branch, tag or commit {revision!r}."
        if isinstance(link, HFValidationError):
            return "that is neither a folder nor a Hub name such as openai-community/gpt2."
        if isinstance(link, HfHubHTTPError) and link.response.status_code in (401, 403, 404):
            return f"there is no such folder, and the Hub offers no model of that name. If it is private, {_LOG_IN}."
        link = link.__cause__ or link.__context__
    if "couldn't connect" in str(error):
        missing = "it" if revision is None else f"its revision {revision!r}"
        return f"{missing} is not in the cache and the Hub cannot be reached."
    return str(error).strip().split("\n")[0][:300] or type(error).__name__
