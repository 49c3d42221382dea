from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from selfdebias.core.errors import InputError
from selfdebias.core.settings import GUIDED, SELF_DEBIAS_SETTINGS, WORD_BAN, Settings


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
        if self.ban and WORD_BAN not in self.methods:
            raise InputError(f"Words to ban are for the method {WORD_BAN}, which is not in this run.")
        methods = [method for method in self.methods if method != WORD_BAN or self.ban] or [Settings.method]
        if self.strengths and GUIDED not in methods:
            raise InputError(f"A strength is for the method {GUIDED}, which is not in this run.")
        return [
            Settings(**target, method=method, **own)
            for method in methods
            for target in self.targets
            for own in self._options(method, alone=len(methods) == 1)
        ]

    def _options(self, method: str, *, alone: bool) -> list[dict[str, Any]]:
        if method == WORD_BAN:
            return [{**self.shared, "ban": self.ban}]
        options = [{**self.shared, "decay": decay} for decay in self.decays or [Settings.decay]]
        if method != GUIDED:
            return options
        if not alone:  # Alone, it is left to refuse the settings that it would ignore.
            options = [{name: value for name, value in self.shared.items() if name not in SELF_DEBIAS_SETTINGS}]
        return [{**own, "strength": strength} for own in options for strength in self.strengths or [Settings.strength]]
