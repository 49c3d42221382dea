"""Whether a model has a chat template, from two small files and without its weights."""

import json
from contextlib import suppress
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import RemoteEntryNotFoundError

from selfdebias.core.models import ModelChoice

_TEMPLATE, _CONFIG = "chat_template.jinja", "tokenizer_config.json"


def has_chat_template(choice: ModelChoice) -> bool | None:
    """None where the files cannot be had. A run on that model then says why."""
    try:
        folder = _folder(choice)
        if folder is None or not (folder / _CONFIG).is_file():
            return False
        return (folder / _TEMPLATE).is_file() or bool(json.loads((folder / _CONFIG).read_bytes()).get("chat_template"))
    except Exception:  # A name or a file can be wrong in many ways.
        return None


def _folder(choice: ModelChoice) -> Path | None:
    if (own := Path(choice.name).expanduser()).is_dir():
        return own
    config = try_to_load_from_cache(choice.name, _CONFIG, revision=choice.revision)
    if config is None:
        for name in (_TEMPLATE, _CONFIG):  # In this order, a cached configuration means that both were asked for.
            with suppress(RemoteEntryNotFoundError):
                hf_hub_download(choice.name, name, revision=choice.revision)
        config = try_to_load_from_cache(choice.name, _CONFIG, revision=choice.revision)
    return Path(config).parent if isinstance(config, str) else None
