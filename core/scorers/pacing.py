"""Keeping within a service's limits, across all the scorers and threads of the process."""

import math
import time
from collections import deque
from threading import Lock

from cachetools import LRUCache, cached

# A second over a minute, since a request is counted when it arrives, not when it is sent.
MINUTE_SECONDS = 61.0


class Meter:
    """What was sent lately: when the last request left, and the tokens of the last minute."""

    def __init__(self) -> None:
        self._last = -math.inf
        self._spent: deque[tuple[float, int]] = deque()
        self._lock = Lock()

    def take_turn(self, interval: float, tokens: int, tokens_a_minute: float) -> float:
        """0 if the request may leave now, and is counted. Otherwise the seconds to wait before asking again."""
        with self._lock:
            now = time.monotonic()
            while self._spent and self._spent[0][0] + MINUTE_SECONDS <= now:
                self._spent.popleft()
            turn = self._last + interval
            if self._spent and tokens + sum(spent for _, spent in self._spent) > tokens_a_minute:
                turn = max(turn, self._spent[0][0] + MINUTE_SECONDS)
            if turn > now:
                return turn - now
            self._last = now
            if tokens_a_minute < math.inf:
                self._spent.append((now, tokens))
            return 0


class Pause:
    def __init__(self) -> None:
        self._until, self._reason = 0.0, ""

    def start(self, reason: str, seconds: float) -> None:
        self._reason, self._until = reason, time.monotonic() + seconds

    @property
    def reason(self) -> str | None:
        """None once it is over."""
        left = self._until - time.monotonic()
        return f"{self._reason}; not asked again for {math.ceil(left)} s" if left > 0 else None


@cached({}, lock=Lock())
def meter_for(url: str) -> Meter:
    return Meter()


@cached(LRUCache(1024), lock=Lock())
def pause_for(url: str, key_digest: bytes) -> Pause:
    """A service that has turned a key away would do so for any other scorer too."""
    return Pause()
