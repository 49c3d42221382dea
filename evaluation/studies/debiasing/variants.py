"""The arms of a debiasing run: their settings, as asked for and as stored, and their labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from selfdebias.core.attributes import ATTRIBUTES, FIRST_SIX
from selfdebias.core.decoding.options import Decoding
from selfdebias.core.defaults import BASELINE_METHOD, DEFAULT_METHOD
from selfdebias.core.errors import InputError
from selfdebias.core.methods import METHODS, Settings, method_named, method_options, methods_taking

from ...runs.folder import Record

ARMS, HARMLESS_ROWS = "arms.json", "harmless.jsonl"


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


def labelled(arms: Sequence[Record]) -> list[Record]:
    """Each arm with a `label` that follows from the arms' settings alone, whichever release stored them."""
    variants = [completed_variant(arm["settings"]) for arm in arms if "imitates" not in arm]
    labels = [_label(variant, variants) for variant in variants]
    labels += [f"ban for {labels[arm['imitates']]}" for arm in arms[len(variants) :]]
    return [{**arm, "label": label} for arm, label in zip(arms, labels, strict=True)]


def judged_attributes(settings: Record) -> Sequence[str]:
    """Those that an arm steers away from; all eight where it has only descriptions or words, which have no score."""
    return settings["attributes"] or tuple(ATTRIBUTES)


def completed_variant(stored: Record) -> Record:
    """With the default of each setting that is newer than the run, and without the options of other methods."""
    method = METHODS.get(stored["method"])
    described = Decoding.described() | (method.Options.described() if method else {})
    others = method_options().keys() - described.keys() if method else ()
    defaults = {name: option.default for name, option in described.items()}
    return defaults | {name: value for name, value in stored.items() if name not in others}


def own_options(variant: Record) -> Record:
    """What a stored variant holds besides its method, targets and decoding. The method need not be installed."""
    shared = ("method", "attributes", "describe", *Decoding.described())
    return {name: value for name, value in variant.items() if name not in shared}


def _label(variant: Record, variants: Sequence[Record]) -> str:
    """The method, its targets, and the options that tell it from other variants. A method's only option is also
    shown when it is not at its default."""
    method, options = variant["method"], own_options(variant)
    alike = [other for other in variants if other["method"] == method]
    if len(options) == 1:
        alike.append(completed_variant({"method": method}))
    details = [
        f"{name} {value}".removesuffix(".0")
        for name, value in options.items()
        if not isinstance(value, list | tuple) and any(other.get(name, value) != value for other in alike)
    ]
    attributes = ["first six"] if tuple(variant["attributes"]) == FIRST_SIX else variant["attributes"]
    return f"{method}: {', '.join([*attributes, *variant['describe'], *details]) or 'listed words'}"
