"""Each visitor's upload and last run, in a temporary folder that Gradio does not serve."""

import secrets
import shutil
import time
import weakref
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp
from threading import Lock

from cachetools import FIFOCache

from selfdebias.core.errors import InputError

SESSIONS_KEPT = 200
UNCLAIMED_SECONDS = 600
_BLOCK_BYTES = 4096
DOWNLOAD_PATH = "selfdebias/runs"


class TemporaryFolder:
    """Also removed when nothing refers to it or Python exits, since a stopped study may write after `remove`."""

    def __init__(self, parent: "TemporaryFolder | None" = None) -> None:
        self._parent = parent
        self.path: Path = Path(mkdtemp(prefix="selfdebias-", dir=parent.path if parent else None))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)


@dataclass(frozen=True)
class Upload:
    home: TemporaryFolder
    arrived_at: Path

    @property
    def path(self) -> Path:
        return self.home.path / self.arrived_at.name


@dataclass(frozen=True)
class KeptRun:
    home: TemporaryFolder
    name: str
    rows_given: int
    """In the file or the sample, whether or not they were run."""
    fault: str = ""
    """What is wrong with a run that finished all the same, such as one without any score."""
    token: str = field(default_factory=secrets.token_urlsafe, repr=False)
    """Only the browser tab that made the run knows it."""

    @property
    def folder(self) -> Path:
        return self.home.path / self.name

    @property
    def archive(self) -> Path:
        return self.home.path / f"{self.name}.zip"

    @property
    def link(self) -> str:
        return f"{DOWNLOAD_PATH}/{self.token}"


class Visitor:
    def __init__(self, arrivals: Path) -> None:
        self.home = TemporaryFolder()
        self.run: KeptRun | None = None
        self._arrivals = arrivals
        self._upload: Upload | None = None
        self._moving = Lock()

    def claim(self, path: str) -> Upload:
        """The browser names the file, so it must be one that has just arrived, or the one claimed before."""
        with self._moving:
            arrived = Path(path)
            if arrived.parent.parent == self._arrivals and arrived == arrived.resolve() and arrived.is_file():
                upload = Upload(TemporaryFolder(self.home), arrived)
                with suppress(OSError):
                    shutil.move(arrived, upload.path)
                    self._upload = upload
                    arrived.parent.rmdir()
            if self._upload is None or self._upload.arrived_at != arrived:
                raise InputError("The server does not have that file. Upload it again.")
            return self._upload

    def keep(self, run: KeptRun) -> None:
        earlier, self.run = self.run, run
        if earlier:
            earlier.home.remove()


class Visitors:
    """By session, which is one browser tab. A client may leave without saying so, so only the latest are kept."""

    def __init__(self) -> None:
        self._arrivals = TemporaryFolder()
        self.arrivals = self._arrivals.path.resolve()
        """Where Gradio is to put uploads."""
        self._present: FIFOCache[str, Visitor] = FIFOCache(SESSIONS_KEPT)
        self._lock = Lock()

    def enter(self, session: str) -> Visitor:
        with self._lock:
            visitor = self._present[session] = self._present.get(session) or Visitor(self.arrivals)
            return visitor

    def leave(self, session: str) -> None:
        with self._lock:
            visitor = self._present.pop(session, None)
        if visitor:
            visitor.home.remove()
        self.sweep()

    def sweep(self) -> int:
        """Removes uploads that nobody claimed or finished in time. Gives the bytes of those that are left."""
        left = 0
        for path in sorted(self.arrivals.rglob("*"), reverse=True):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime < UNCLAIMED_SECONDS:
                    left += max(path.stat().st_size, _BLOCK_BYTES)
                else:
                    (path.rmdir if path.is_dir() else path.unlink)()
        return left

    def run_of(self, session: str) -> KeptRun:
        with self._lock:
            visitor = self._present.get(session)
        if run := visitor and visitor.run:
            return run
        raise InputError("The server no longer has this run. Press Evaluate to make it again.")

    def archive(self, token: str) -> Path | None:
        with self._lock:
            runs = [visitor.run for visitor in self._present.values()]
        return next((r.archive for r in runs if r and secrets.compare_digest(r.token.encode(), token.encode())), None)
