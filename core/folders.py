import os
from pathlib import Path

WEIGHTS = Path(__file__).with_name("weights")


def cache_folder() -> Path:
    return Path(os.environ.get("SELFDEBIAS_CACHE") or "~/.cache/selfdebias").expanduser()


def guide_folder() -> Path:
    """Apart from the cache, since a guide cannot be fetched again."""
    return Path(os.environ.get("SELFDEBIAS_GUIDES") or "~/.local/share/selfdebias/guides").expanduser()
