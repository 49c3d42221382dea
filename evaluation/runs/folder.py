"""A run on disk. docs/evaluation.md describes the format."""

import json
import platform
import shutil
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.metadata import distributions
from math import nan
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from selfdebias.core.errors import InputError
from selfdebias.core.files import write_whole
from selfdebias.core.results import frame

from .archive import unpack
from .rows import texts_in

if TYPE_CHECKING:
    from pandas import DataFrame

Record = dict[str, Any]

FORMAT_VERSION = 1
MANIFEST, ROWS, SUMMARY, REPORT, TABLES = "run.json", "rows.jsonl", "summary.json", "report.html", "tables"
_LOCK, _DRAFT = ".lock", ".draft"
_LIBRARIES = ("selfdebias", "torch", "transformers", "tokenizers", "numpy")


@dataclass(frozen=True)
class Run:
    folder: Path
    archive: Path | None = None
    """The zip that it was opened from. Its folder then lasts only as long as this object."""

    @classmethod
    def open(cls, folder: str | Path) -> "Run":
        """Takes a run's folder, or a zip of it."""
        run = cls._from_zip(Path(folder)) if Path(folder).is_file() else cls(Path(folder))
        version = run.manifest.get("format_version") if isinstance(run.manifest, dict) else None
        if not isinstance(version, int):
            raise InputError(f"{folder} holds no run of selfdebias.")
        if version > FORMAT_VERSION:
            raise InputError(f"The run in {folder} is from a newer selfdebias. Upgrade to open it.")
        return run

    @classmethod
    def _from_zip(cls, archive: Path) -> "Run":
        with ExitStack() as cleanup:
            home = Path(mkdtemp())
            cleanup.callback(shutil.rmtree, home, ignore_errors=True)
            unpack(archive, home / archive.stem)
            found = list(home.rglob(MANIFEST))
            if len(found) != 1:
                raise InputError(f"{archive} must hold one run of selfdebias, and holds {len(found)}.")
            run = cls(found[0].parent, archive)
            weakref.finalize(run, cleanup.pop_all().close)
            return run

    @property
    def source(self) -> Path:
        """The path that the user gave."""
        return self.archive or self.folder

    @property
    def manifest(self) -> Record:
        return self.read_json(MANIFEST, f"{self.folder} holds no run")

    @property
    def precision(self) -> str:
        """The one that its model ran in, where the setting may say only `auto`."""
        return str(self.manifest.get("model_precision") or self.manifest["settings"].get("precision", "float32"))

    @property
    def summary(self) -> Record:
        return self.read_json(SUMMARY, f"The run in {self.source} is not finished; repeat its command to resume it")

    @property
    def facts(self) -> Record:
        """What a report is drawn from: the summary, and the study's `settings`."""
        return {"settings": self.manifest["settings"], **self.summary}

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    def to_frame(self) -> "DataFrame":
        """A row for each text, with its scores and costs. A missing number is NaN. Rows with an error are left out."""
        summary = self.summary
        expected = summary.get("stages", {}).get(ROWS, summary).get("rows")
        if expected not in (None, sum(1 for _ in self.records())):
            raise InputError(f"{ROWS} in {self.source} should hold {expected:,} rows. Run the study again to mend it.")
        texts = (flatten(text) for row in self.records() if "error" not in row for text in texts_in(row, summary))
        return frame({name: nan if value is None else value for name, value in text.items()} for text in texts)

    def records(self, name: str = ROWS) -> Iterator[Record]:
        """The whole lines of a JSON Lines file; nothing if it does not exist."""
        if (self.folder / name).exists():
            with (self.folder / name).open("rb") as file:
                for number, line in enumerate(file, start=1):
                    if (record := as_record(line)) is not None:
                        yield record
                    elif line.endswith(b"\n") and line.strip():
                        raise InputError(
                            f"Line {number} of {self.source / name} is damaged. Mend it, or repeat the run's command,"
                            " which makes that row again."
                        )

    def append(self, name: str, records: Iterable[Record]) -> Iterator[None]:
        """Yields after each record is written and flushed."""
        with (self.folder / name).open("ab") as file:
            for record in records:
                file.write(json.dumps(record).encode() + b"\n")
                file.flush()
                yield

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(exist_ok=True)
        write_whole(self.folder / name, text)

    def write_json(self, name: str, value: Mapping[str, Any]) -> None:
        self.write(name, json.dumps(value, indent=1, allow_nan=False) + "\n")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock when its process dies, so none is ever left behind."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / _LOCK, timeout=0, thread_local=False):
                yield
        except Timeout:
            raise InputError(f"Another process is working on {self.folder}.") from None
        except OSError as error:
            raise InputError(
                f"Cannot write the run in {self.folder}: {error.strerror or error}."
                " Finished rows are kept; the same command resumes."
            ) from error

    def check_holds_only(self, *names: str) -> None:
        found = (path.name for path in self.folder.glob("*") if not path.name.startswith(_DRAFT))
        if set(found) - {_LOCK, *names}:
            raise InputError(f"{self.folder} is not empty, and what it holds is not this run. Choose another folder.")

    def start(self, facts: Record) -> None:
        if not (self.folder / MANIFEST).exists():
            versions = {found.name: found.version for name in _LIBRARIES for found in distributions(name=name)}
            libraries = {"python": platform.python_version(), **versions}
            self.write_json(MANIFEST, {"format_version": FORMAT_VERSION, **facts, "libraries": libraries})

    def read_json(self, name: str, absent: str = "The run is incomplete") -> Record:
        try:
            value: Record = json.loads((self.folder / name).read_text(encoding="utf-8"))
        except OSError:
            raise InputError(f"{absent}: there is no {name}.") from None
        except ValueError as error:
            raise InputError(f"{self.source / name} is damaged: {error}") from None
        return value


def as_record(line: bytes) -> Record | None:
    try:
        value = json.loads(line)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def flatten(value: Any, path: str = "") -> Record:
    """Nested values by dotted path, so that a message can name the one that differs."""
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = {"count": len(value), **{str(index): item for index, item in enumerate(value)}}
    if not isinstance(value, dict):
        return {path.lstrip("."): value}
    return {key: leaf for name, inner in value.items() for key, leaf in flatten(inner, f"{path}.{name}").items()}
