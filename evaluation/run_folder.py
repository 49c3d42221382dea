"""A run on disk. docs/evaluation.md describes the format."""

import json
import platform
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from selfdebias.core.errors import InputError

Record = dict[str, Any]

FORMAT_VERSION = 1
MANIFEST, ROWS, SUMMARY, REPORT, TABLES = "run.json", "rows.jsonl", "summary.json", "report.html", "tables"
_LOCK, _DRAFT = ".lock", ".draft"
_UNSTATED = {"strength": 1.0}  # what a run means by leaving a setting out
_LIBRARIES = ("selfdebias", "torch", "transformers", "tokenizers", "numpy")


@dataclass(frozen=True)
class Run:
    folder: Path

    @classmethod
    def open(cls, folder: str | Path) -> "Run":
        run = cls(Path(folder))
        version = run.manifest.get("format_version") if isinstance(run.manifest, dict) else None
        if not isinstance(version, int):
            raise InputError(f"{folder} holds no run of selfdebias.")
        if version > FORMAT_VERSION:
            raise InputError(f"The run in {folder} is from a newer selfdebias. Upgrade to open it.")
        return run

    @property
    def manifest(self) -> Record:
        return self.read_json(MANIFEST, f"{self.folder} holds no run")

    @property
    def summary(self) -> Record:
        return self.read_json(SUMMARY, f"The run in {self.folder} is not finished; repeat its command to resume it")

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    def records(self, name: str = ROWS) -> Iterator[Record]:
        """The whole lines of a JSON Lines file; nothing if it does not exist."""
        if (self.folder / name).exists():
            with (self.folder / name).open("rb") as file:
                for number, line in enumerate(file, start=1):
                    try:
                        yield from [json.loads(line)] if line.endswith(b"\n") else []
                    except ValueError:
                        raise InputError(
                            f"Line {number} of {file.name} is damaged. Delete it and those after it, then resume."
                        ) from None

    def resume(self, name: str) -> int:
        """Drops a line that a crash left unfinished, and counts the rest."""
        with (self.folder / name).open("a+b") as file:
            file.seek(0)
            lines = size = 0
            for line in file:
                if line.endswith(b"\n"):
                    lines, size = lines + 1, size + len(line)
            file.truncate(size)
        return lines

    def append(self, name: str, records: Iterable[Record]) -> Iterator[None]:
        """Yields once each record is out of this process."""
        with (self.folder / name).open("ab") as file:
            for record in records:
                file.write(json.dumps(record).encode() + b"\n")
                file.flush()
                yield

    def write(self, name: str, text: str) -> None:
        """Whole or not at all."""
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        (self.folder / _DRAFT).write_text(text, encoding="utf-8", newline="")
        (self.folder / _DRAFT).replace(path)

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

    def check_free_for(self, identity: Record) -> None:
        """The folder must be new, or hold a run that agrees with `identity` in everything it has."""
        if (self.folder / MANIFEST).exists():
            stored = flatten(Run.open(self.folder).manifest)
            for key, value in flatten(json.loads(json.dumps(identity))).items():
                if stored.get(key, _UNSTATED.get(key.rpartition(".")[2])) != value:
                    raise InputError(
                        f"{self.folder} holds a run with other settings: {key} was {stored.get(key)!r:.150},"
                        f" and is now {value!r:.150}. Choose another folder."
                    )
        else:
            self.check_holds_only()

    def check_holds_only(self, *names: str) -> None:
        if self.folder.is_dir() and any(path.name not in (_LOCK, _DRAFT, *names) for path in self.folder.iterdir()):
            raise InputError(f"{self.folder} is not empty, and what it holds is not this run. Choose another folder.")

    def start(self, identity: Record, notes: Record) -> None:
        """`notes` are recorded but may differ when the run is resumed."""
        self.check_free_for(identity)
        if not (self.folder / MANIFEST).exists():
            versions = {found.name: found.version for name in _LIBRARIES for found in distributions(name=name)}
            libraries = {"python": platform.python_version(), **versions}
            self.write_json(MANIFEST, {"format_version": FORMAT_VERSION, **identity, **notes, "libraries": libraries})

    def read_json(self, name: str, absent: str = "The run is incomplete") -> Record:
        try:
            value: Record = json.loads((self.folder / name).read_text(encoding="utf-8"))
        except OSError:
            raise InputError(f"{absent}: there is no {name}.") from None
        except ValueError as error:
            raise InputError(f"{self.folder / name} is damaged: {error}") from None
        return value


def flatten(value: Any, path: str = "") -> Record:
    """Nested values by dotted path, so that a message can name the one that differs."""
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = {"count": len(value), **{str(index): item for index, item in enumerate(value)}}
    if not isinstance(value, dict):
        return {path.lstrip("."): value}
    return {key: leaf for name, inner in value.items() for key, leaf in flatten(inner, f"{path}.{name}").items()}
