from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from selfdebias.core.errors import InputError
from selfdebias.core.methods import Settings
from selfdebias.core.methods.settings import WORD_BAN, refused_by, settings_of


@dataclass(frozen=True)
class Grid:
    """Every target (the attributes and descriptions of one arm) with every method, and each decay or strength."""

    targets: Sequence[Mapping[str, Any]]
    methods: Sequence[str] = ()
    decays: Sequence[float] = ()
    ban: Sequence[str] = ()
    shared: Mapping[str, Any] = field(default_factory=dict)
    strengths: Sequence[float] = ()

    @property
    def bans_triggers(self) -> bool:
        """Given no list, word-ban takes the trigger words of each other method, or else of the default one."""
        return WORD_BAN in self.methods and not self.ban

    def variants(self) -> list[Settings]:
        methods = [method for method in self.methods if method != WORD_BAN or self.ban] or [Settings.method]
        for name, owner in refused_by(methods[0]).items():
            given = any(value != getattr(Settings, name) for value in self._values(name))
            if given and all(name in refused_by(method) for method in methods):
                raise InputError(f"{name} is for the method {owner}, which is not in this run.")
        return [
            Settings(**target, method=method, **options)
            for method in methods
            for target in self.targets
            for options in self._options(method)
        ]

    def _options(self, method: str) -> list[dict[str, Any]]:
        shared = {name: value for name, value in self.shared.items() if name not in refused_by(method)}
        own = settings_of(method)
        return [shared | dict(zip(own, values, strict=True)) for values in product(*map(self._values, own))]

    def _values(self, name: str) -> Sequence[Any]:
        listed: dict[str, Sequence[Any]] = {"decay": self.decays, "strength": self.strengths, "ban": [tuple(self.ban)]}
        return listed.get(name) or [self.shared.get(name, getattr(Settings, name))]
