import hashlib
import json
from collections.abc import Callable, Sequence

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from selfdebias.core.folders import cache_folder


def cached_features(source: str, texts: Sequence[str], compute: Callable[[Sequence[str]], Sequence[Tensor]]) -> Tensor:
    """[texts, features], each the mean over its windows. They take minutes and a fit seconds, so they are kept."""
    path = cache_folder() / "features" / hashlib.sha256(json.dumps([source, texts]).encode()).hexdigest()
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        save_file({"features": torch.stack([windows.mean(dim=0) for windows in compute(texts)])}, path)
    return load_file(path)["features"]
