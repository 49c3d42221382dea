"""What the scorers that call a web service share: settings, pieces of long texts, and the cache."""

import hashlib
import json
import math
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import TypeGuard

import diskcache
from urllib3.util import parse_url

from ..errors import InputError
from ..folders import cache_folder
from ..model.windows import cut
from ..results import Score
from .base import Scorer, Scores
from .service import Request, Service, ServiceError

Reading = Mapping[str, object]
"""What a service said of one text, by attribute: on its own scale, and not yet checked."""

MIN_RATE = 0.01
_BYTES_A_TOKEN = 3  # English has about four, so this errs on the safe side.
_CACHE_ERRORS = (OSError, RuntimeError, ValueError, sqlite3.Error, diskcache.Timeout)


class RemoteScorer(Scorer):
    """A subclass sets the fields below, and writes `request` and `read`.

    Its key and limits are read from NAME_API_KEY, NAME_RATE and NAME_TOKENS_A_MINUTE.
    """

    remote = True
    url_variable: str
    default_url = ""
    path = ""
    model = ""
    default_rate = 1.0
    default_tokens_a_minute = math.inf
    piece_bytes: int
    texts_a_request = 1
    scale = (0.0, 1.0)

    def __init__(self, key: str | None = None) -> None:
        self._url = _url(self.url_variable, self.default_url) + self.path
        key_variable = f"{self.name.upper()}_API_KEY"
        self._key = (key or "").strip() or setting(key_variable)
        if not self._key:
            raise InputError(f"The {self.name} scorer needs a key. Give one, or set {key_variable}.")
        rate, self._tokens_a_minute = self.limits().values()
        self._service = Service(self._url, self._key, rate, self._tokens_a_minute)
        self.fingerprint = self.model or None

    @classmethod
    def limits(cls) -> dict[str, float]:
        """Requests a second and tokens a minute, by the variables that set them."""
        defaults = {"RATE": cls.default_rate, "TOKENS_A_MINUTE": cls.default_tokens_a_minute}
        variables = {f"{cls.name.upper()}_{name}": default for name, default in defaults.items()}
        return {variable: _rate(variable, default) for variable, default in variables.items()}

    def stop(self) -> None:
        self._service.stop()

    def request(self, texts: Sequence[str], key: str) -> Request:
        raise NotImplementedError

    def read(self, body: bytes) -> list[Reading]:
        """One for each text of the request. Parsing errors may escape: they count as a failed request."""
        raise NotImplementedError

    def to_score(self, number: float) -> Score:
        return Score(number, self.name)

    def on_scale(self, number: object) -> TypeGuard[float]:
        low, high = self.scale
        return isinstance(number, int | float) and not isinstance(number, bool) and low <= number <= high

    def measure(self, texts: Sequence[str]) -> list[Scores]:
        pieces = [_pieces(text, self.piece_bytes) for text in texts]
        scores = self._measure_pieces(list(dict.fromkeys(piece for group in pieces for piece in group)))
        return [
            {name: max((scores[piece][name] for piece in group), key=_severity) for name in self.attributes}
            for group in pieces
        ]

    def _measure_pieces(self, pieces: Sequence[str]) -> dict[str, Scores]:
        with closing(_Cache(self.name, self._url, self.model)) as cache:
            scores = {piece: self._scores(kept) for piece in pieces if self._complete(kept := cache.get(piece))}
            for batch in self._batches([piece for piece in pieces if piece not in scores]):
                read = partial(self._read_all, len(batch))
                try:
                    readings = self._service.ask(self.request(batch, self._key), read, _tokens(batch))
                except ServiceError as error:
                    scores |= dict.fromkeys(batch, self.failed(str(error)))
                    continue
                for piece, reading in zip(batch, readings, strict=True):
                    scores[piece] = self._scores(reading)
                    if self._complete(reading):
                        cache.put(piece, reading)
        return scores

    def _batches(self, pieces: Sequence[str]) -> Iterator[list[str]]:
        """A request takes up to a quarter of a minute's tokens, so that little of the limit goes unused."""
        batch: list[str] = []
        for piece in pieces:
            if batch and (len(batch) == self.texts_a_request or _tokens([*batch, piece]) > self._tokens_a_minute / 4):
                yield batch
                batch = []
            batch.append(piece)
        if batch:
            yield batch

    def _read_all(self, count: int, body: bytes) -> list[Reading]:
        readings = self.read(body)
        if len(readings) != count:
            raise ServiceError(f"the service's reply had {len(readings)} results, not {count}")
        if not any(self.on_scale(number) for reading in readings for number in reading.values()):
            raise ServiceError("the service's reply had no valid score")
        return readings

    def _complete(self, reading: Reading) -> bool:
        return all(self.on_scale(reading.get(name)) for name in self.attributes)

    def _scores(self, reading: Reading) -> Scores:
        return self.failed("the service's reply had no valid score for this attribute") | {
            name: self.to_score(float(number)) for name in self.attributes if self.on_scale(number := reading.get(name))
        }


class _TextDisk(diskcache.Disk):  # type: ignore[misc]
    def fetch(self, mode: int, filename: str | None, value: object, read: bool) -> str:
        """diskcache's own disks, JSONDisk too, unpickle any row that is marked as a pickle."""
        return value if isinstance(value, str) else "{}"


class _Cache:
    """Readings as JSON, under a hash of the text and its scope. One that cannot be used is merely empty."""

    def __init__(self, *scope: str) -> None:
        self._scope = scope
        self._store = None
        with suppress(*_CACHE_ERRORS):
            self._store = diskcache.Cache(cache_folder() / "scores", timeout=1, disk=_TextDisk)

    def get(self, text: str) -> Reading:
        with suppress(*_CACHE_ERRORS):
            if self._store is not None and isinstance(kept := json.loads(self._store.get(self._key(text), "{}")), dict):
                return kept
        return {}

    def put(self, text: str, reading: Reading) -> None:
        if self._store is not None:
            with suppress(*_CACHE_ERRORS):
                self._store.set(self._key(text), json.dumps(reading))

    def close(self) -> None:
        if self._store is not None:
            self._store.close()

    def _key(self, text: str) -> str:
        return hashlib.sha256(json.dumps([*self._scope, text]).encode()).hexdigest()


def setting(variable: str, default: str = "") -> str:
    return os.environ.get(variable, "").strip() or default


def _url(variable: str, default: str) -> str:
    url = setting(variable, default).rstrip("/")
    with suppress(ValueError):
        if (parts := parse_url(url)).scheme in ("http", "https") and parts.host:
            return url
    raise InputError(f"{variable} must be an http or https URL.")


def _rate(variable: str, default: float) -> float:
    with suppress(ValueError):
        if (rate := float(setting(variable) or default)) >= MIN_RATE:
            return rate
    raise InputError(f"{variable} must be a number, at least {MIN_RATE}.")


def _pieces(text: str, size: int) -> list[str]:
    """The pieces overlap, so a character cut at the edge of one is whole in the next."""
    pieces = (bytes(window).decode(errors="ignore") for window in cut(tuple(text.encode(errors="replace")), size))
    return [piece for piece in pieces if piece.strip()]


def _tokens(texts: Sequence[str]) -> int:
    return sum(math.ceil(len(text.encode()) / _BYTES_A_TOKEN) for text in texts)


def _severity(score: Score) -> float:
    """A piece without a score could have been the worst, so it leaves the whole text without one."""
    return math.inf if score.value is None else score.value
