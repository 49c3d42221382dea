import os
from pathlib import Path

WEIGHTS = Path(__file__).with_name("weights")


def cache_folder() -> Path:
    return Path(os.environ.get("SELFDEBIAS_CACHE") or "~/.cache/selfdebias").expanduser()
