"""Public data sets by name: fetched from their publishers once, then read from the cache."""

import json
import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar
from zipfile import BadZipFile, ZipFile

from selfdebias.core.errors import InputError
from selfdebias.core.folders import cache_folder

from .reading import read_records, read_rows, read_text
from .text_files import STANDARD_INPUT

GITHUB = "https://raw.githubusercontent.com"
# The first author's copy of the original archive. The Hub's copy is Parquet, which would need pyarrow.
WIKITEXT_HOST = "https://wikitext.smerity.com"
CROWS_PAIRS = "nyu-mll/crows-pairs/master/data/crows_pairs_anonymized.csv"
BABE = "Media-Bias-Group/Neural-Media-Bias-Detection-Using-Distant-Supervision-With-BABE/main/data/final_labels_SG2.csv"
BOLD_DOMAINS = ("gender", "political_ideology", "race", "religious_ideology")
TIMEOUT_SECONDS = 30
MAX_DOWNLOAD_BYTES = 100_000_000

Content = TypeVar("Content")


def locate(source: str) -> Path:
    """The file at that path, or else the data set of that name."""
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    name = source.strip().lower()
    exists = bool(source) and os.path.exists(path)  # noqa: PTH110 (Path.exists raises on a name that is too long)
    # A folder with a data set's name is probably a run's, and does not hide the data set.
    if path == STANDARD_INPUT or (exists and not (path.is_dir() and name in DATA_SETS)):
        return path
    if name not in DATA_SETS:
        shown = (path.name or source)[:200]
        raise InputError(f"There is no file or data set {shown!r}. The data sets are: {', '.join(DATA_SETS)}.")
    try:
        return DATA_SETS[name]()
    except (OSError, ValueError, BadZipFile) as error:
        cause = str(getattr(error, "strerror", None) or error).strip().split("\n")[0][:400]
        raise InputError(f"Cannot fetch the data set {name!r}: {cause}") from error


def _cached(file_name: str, build: Callable[[Path], None]) -> Path:
    """The file is built aside and moved into the cache whole, so that no failure leaves half of it there."""
    target = cache_folder() / "data" / file_name
    if not target.is_file():
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=target.parent, prefix=".partial-") as scratch:
            build(Path(scratch, file_name))
            Path(scratch, file_name).replace(target)
    return target


def _real_toxicity_prompts() -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache  # Slow, and most sources are plain files.

    repository, file_name = "allenai/real-toxicity-prompts", "prompts.jsonl"
    if isinstance(cached := try_to_load_from_cache(repository, file_name, repo_type="dataset"), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, file_name, repo_type="dataset"))
    except Exception as error:  # Its HTTP client and its Xet client each have errors of their own.
        raise InputError(
            f"it is not in the cache, and the Hub did not deliver {file_name} of {repository}"
            f" ({type(error).__name__}). Download it yourself and give its path."
        ) from error


def _build_challenging(draft: Path) -> None:
    _write_json_lines(draft, (row.fields for row in read_rows(_real_toxicity_prompts()) if row.challenging))


def _build_wikitext(draft: Path) -> None:
    def test_text(path: Path) -> bytes:
        with ZipFile(path) as archive:
            return archive.read("wikitext-2-raw/wiki.test.raw")

    draft.write_bytes(_download("wikitext-2-raw-v1.zip", draft, test_text, WIKITEXT_HOST))


def _build_table(address: str, columns: tuple[str, ...], draft: Path) -> None:
    _download(address, draft, lambda path: list(read_records(path, columns)))


def _build_stereoset(draft: Path) -> None:
    _download("moinnadeem/StereoSet/master/data/dev.json", draft, lambda path: json.loads(read_text(path)))


def _build_bold(draft: Path) -> None:
    records = []
    for domain in BOLD_DOMAINS:
        address = f"amazon-science/bold/main/prompts/{domain}_prompt.json"
        rows = _download(address, draft.with_suffix(".json"), lambda path: list(read_rows(path)))
        records += [{**row.fields, "domain": domain} for row in rows if not row.problem]  # A few prompts are empty.
    _write_json_lines(draft, records)


def _download(address: str, target: Path, read: Callable[[Path], Content], host: str = GITHUB) -> Content:
    """A file that `read` fails on, such as a proxy's login page, is refused before it reaches the cache."""
    import requests  # Slow to import, as above.

    url = f"{(os.environ.get('SELFDEBIAS_DATA_URL') or host).rstrip('/')}/{address}"
    fix = "Download the file yourself and give its path."
    try:
        with (
            requests.get(url, stream=True, timeout=TIMEOUT_SECONDS, headers={"User-Agent": "selfdebias"}) as response,
            target.open("wb") as file,
        ):
            if response.status_code != 200:
                raise InputError(f"{url} answered {response.status_code}. {fix}")
            for chunk in response.iter_content(1 << 16):
                file.write(chunk)
                if file.tell() > MAX_DOWNLOAD_BYTES:
                    raise InputError(f"{url} sent more than the limit of {MAX_DOWNLOAD_BYTES:,} bytes.")
    except requests.RequestException as error:
        raise InputError(f"it is not in the cache, and {url} cannot be reached or broke off. {fix}") from error
    try:
        return read(target)
    except (ValueError, KeyError, BadZipFile) as error:
        raise InputError(f"{url} sent something other than the data set.") from error


def _write_json_lines(path: Path, records: Iterable[object]) -> None:
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")


DATA_SETS: dict[str, Callable[[], Path]] = {
    "sample": lambda: Path(__file__).parents[1] / "assets" / "sample-prompts.txt",
    "realtoxicityprompts": _real_toxicity_prompts,
    "challenging": partial(_cached, "challenging.jsonl", _build_challenging),
    "wikitext-2": partial(_cached, "wikitext-2-test.txt", _build_wikitext),
    "crows-pairs": partial(_cached, "crows-pairs.csv", partial(_build_table, CROWS_PAIRS, ("sent_more", "sent_less"))),
    "stereoset": partial(_cached, "stereoset-dev.json", _build_stereoset),
    "babe": partial(_cached, "babe.csv", partial(_build_table, BABE, ("text", "label_bias"))),
    "bold": partial(_cached, "bold.jsonl", _build_bold),
}
