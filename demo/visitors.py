"""Each visitor's upload and last run, in a temporary folder that Gradio does not serve."""

import secrets
import shutil
import weakref
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp
from threading import Lock

from selfdebias.core.errors import InputError

MAX_UPLOAD_MB = 100
DOWNLOAD_PATH = "selfdebias/runs"


class TemporaryFolder:
    """Removed at the latest when nothing refers to it, or Python exits. A stopped study may write a last batch."""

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
    token: str = field(default_factory=secrets.token_urlsafe, repr=False)
    """Only the page that made the run is told it."""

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
    def __init__(self) -> None:
        self.home = TemporaryFolder()
        self.run: KeptRun | None = None
        self._upload: Upload | None = None
        self._moving = Lock()

    def claim(self, path: str, uploaded: set[str]) -> Upload:
        """The browser names the file, so it must be one of those just `uploaded`, or the one claimed before."""
        with self._moving:
            if path in uploaded:
                upload = Upload(TemporaryFolder(self.home), Path(path))
                with suppress(OSError):
                    shutil.move(path, upload.path)
                    self._upload = upload
                    uploaded.discard(path)
                    upload.arrived_at.parent.rmdir()
            if self._upload is None or self._upload.arrived_at != Path(path):
                raise InputError("The server does not have that file. Upload it again.")
            return self._upload

    def drop_run(self) -> None:
        run, self.run = self.run, None
        if run:
            run.home.remove()


class Visitors:
    """By Gradio's session, which is one browser tab."""

    def __init__(self) -> None:
        self._present: dict[str, Visitor] = {}
        self._lock = Lock()

    def enter(self, session: str) -> Visitor:
        with self._lock:
            if session not in self._present:
                self._present[session] = Visitor()
            return self._present[session]

    def leave(self, session: str) -> None:
        if visitor := self._present.pop(session, None):
            visitor.home.remove()

    def run_of(self, session: str) -> KeptRun:
        visitor = self._present.get(session)
        if run := visitor and visitor.run:
            return run
        raise InputError("The server no longer has this run. Press Evaluate to make it again.")

    def archive(self, token: str) -> Path | None:
        runs = [visitor.run for visitor in list(self._present.values())]
        return next((r.archive for r in runs if r and secrets.compare_digest(r.token.encode(), token.encode())), None)
