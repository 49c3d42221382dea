import gc
from collections.abc import Callable, Hashable
from threading import Lock, RLock
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from cachetools import LRUCache

Loaded = TypeVar("Loaded")


class ModelCache:
    """Keeps the `size` most recently used models, and any other for as long as something uses it."""

    def __init__(self, size: int, on_load: Callable[[Any], None] = lambda _: None) -> None:
        self._recent: LRUCache[Hashable, Any] = LRUCache(size)
        self._in_memory: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()
        self._on_load = on_load
        self._looking, self._loading = Lock(), RLock()

    def loaded(self, load: Callable[..., Loaded], *arguments: Hashable) -> Loaded | None:
        """What `get` would give, if that needs no loading. It never waits for another model's download."""
        with self._looking:
            found: Loaded | None = self._in_memory.get((load, *arguments))
            if found is not None:
                self._recent[load, *arguments] = found
            return found

    def get(self, load: Callable[..., Loaded], *arguments: Hashable) -> Loaded:
        if (found := self.loaded(load, *arguments)) is not None:
            return found
        with self._loading:
            if (found := self.loaded(load, *arguments)) is None:
                found = load(*arguments)
                self._on_load(found)
                with self._looking:
                    self._in_memory[load, *arguments] = self._recent[load, *arguments] = found
                if len(self._in_memory) > self._recent.maxsize:
                    gc.collect()  # An old error's traceback is enough to hold a model.
            return found
