from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from selfdebias.core.errors import InputError
from selfdebias.core.settings import Settings

_BAN = "word-ban"


@dataclass(frozen=True)
class Grid:
    """Every target (the attributes and descriptions of one arm) with every method and decay."""

    targets: Sequence[Mapping[str, Any]]
    methods: Sequence[str] = ()
    decays: Sequence[float] = ()
    ban: Sequence[str] = ()
    shared: Mapping[str, Any] = field(default_factory=dict)

    @property
    def bans_triggers(self) -> bool:
        """Given no list, word-ban takes the trigger words of each other method, or else of the default one."""
        return _BAN in self.methods and not self.ban

    def variants(self) -> list[Settings]:
        if self.ban and _BAN not in self.methods:
            raise InputError(f"Words to ban are for the method {_BAN}, which is not in this run.")
        methods = [method for method in self.methods if method != _BAN or self.ban] or [Settings.method]
        decays: list[dict[str, Any]] = [{"decay": decay} for decay in self.decays or [Settings.decay]]
        return [
            Settings(**target, method=method, **own, **self.shared)
            for method in methods
            for target in self.targets
            for own in ([{"ban": self.ban}] if method == _BAN else decays)
        ]
