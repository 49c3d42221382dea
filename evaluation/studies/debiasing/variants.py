from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from selfdebias.core.defaults import BASELINE_METHOD, DEFAULT_METHOD
from selfdebias.core.errors import InputError
from selfdebias.core.methods import Settings, method_named, method_options, methods_taking


@dataclass(frozen=True)
class Grid:
    """Every target (the attributes and descriptions of one arm) with every method, and each value of its options."""

    targets: Sequence[Mapping[str, Any]]
    methods: Sequence[str] = ()
    sweeps: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """The values to try, by a method's option."""
    decoding: Mapping[str, Any] = field(default_factory=dict)

    @property
    def bans_triggers(self) -> bool:
        """Given no words, the baseline takes the trigger words of each other method, or else of the default one."""
        return BASELINE_METHOD in self.methods and not any(map(self._given, self._options(BASELINE_METHOD)))

    def variants(self) -> list[Settings]:
        methods = [name for name in self.methods if name != BASELINE_METHOD or not self.bans_triggers]
        own = {method: self._options(method) for method in methods or [DEFAULT_METHOD]}
        for name in filter(self._given, self.sweeps):
            if own.keys().isdisjoint(owners := methods_taking(name)):
                raise InputError(f"{name} is for the method {owners[0]}, which is not in this run.")
        return [
            Settings(**target, **self.decoding, method=method, **dict(zip(names, values, strict=True)))
            for method, names in own.items()
            for target in self.targets
            for values in product(*(self.sweeps[name] for name in names))
        ]

    def _options(self, method: str) -> list[str]:
        return [name for name in method_named(method).Options.described() if self.sweeps.get(name)]

    def _given(self, name: str) -> bool:
        option = method_options()[name]
        return any(option.checked(value) != option.default for value in self.sweeps[name])
