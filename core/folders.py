import os
from pathlib import Path


def cache_folder() -> Path:
    return Path(os.environ.get("SELFDEBIAS_CACHE") or "~/.cache/selfdebias").expanduser()
