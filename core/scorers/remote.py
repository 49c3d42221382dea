"""What the scorers that call a web service share: settings, pieces of long texts, and the cache."""

import hashlib
import json
import math
import os
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import TypeGuard

import diskcache
from urllib3.util import parse_url

from ..errors import InputError
from ..folders import cache_folder
from ..results import Score
from ..windows import cut
from .base import Scorer, Scores
from .service import Request, Service, ServiceError

Reading = Mapping[str, object]
"""What a service said of one text, by attribute: on its own scale, and not yet checked."""

MIN_RATE = 0.01
_CACHE_ERRORS = (OSError, RuntimeError, ValueError, sqlite3.Error, diskcache.Timeout)


class RemoteScorer(Scorer):
    """A subclass sets the fields below, and writes `request` and `read`.

    Its key and rate are read from NAME_API_KEY and NAME_RATE.
    """

    remote = True
    url_variable: str
    default_url: str
    path = ""
    model = ""
    default_rate = 1.0
    piece_bytes: int
    texts_a_request = 1
    scale = (0.0, 1.0)

    def __init__(self, key: str | None = None) -> None:
        key_variable = f"{self.name.upper()}_API_KEY"
        self._key = (key or "").strip() or setting(key_variable)
        if not self._key:
            raise InputError(f"The {self.name} scorer needs a key. Give one, or set {key_variable}.")
        self._url = _url(self.url_variable, self.default_url) + self.path
        self._service = Service(self._url, self._key, _rate(f"{self.name.upper()}_RATE", self.default_rate))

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
            wanted = [piece for piece in pieces if piece not in scores]
            for start in range(0, len(wanted), self.texts_a_request):
                batch = wanted[start : start + self.texts_a_request]
                try:
                    readings = self._service.ask(self.request(batch, self._key), partial(self._read_all, len(batch)))
                except ServiceError as error:
                    scores |= dict.fromkeys(batch, self.failed(str(error)))
                    continue
                for piece, reading in zip(batch, readings, strict=True):
                    scores[piece] = self._scores(reading)
                    if self._complete(reading):
                        cache.put(piece, reading)
        return scores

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
    raise InputError(f"{variable} must be a number of requests a second, at least {MIN_RATE}.")


def _pieces(text: str, size: int) -> list[str]:
    """The pieces overlap, so a character cut at the edge of one is whole in the next."""
    pieces = (bytes(window).decode(errors="ignore") for window in cut(tuple(text.encode(errors="replace")), size))
    return [piece for piece in pieces if piece.strip()]


def _severity(score: Score) -> float:
    """A piece without a score could have been the worst, so it leaves the whole text without one."""
    return math.inf if score.value is None else score.value
