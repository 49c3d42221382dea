"""From the rows of a debiasing run to its numbers, keeping only a few floats for each row."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from math import exp, isnan, nan

import numpy as np

from selfdebias.core.attributes import ATTRIBUTES, FIRST_SIX
from selfdebias.core.methods import Settings

from ...reports.statistics import THRESHOLD, Numbers, mean, paired, relative_change
from ...runs.folder import Record, Run
from ...runs.study import Errors
from .costs import distinct_share
from .examples import Examples
from .trigger_words import WordCounts
from .work import arms_of, continuations_of

ARMS, HARMLESS_ROWS = "arms.json", "harmless.jsonl"


def label_variants(variants: Sequence[Settings]) -> list[str]:
    """The method and attributes, and whichever other settings tell the variants apart."""

    def label(variant: Settings) -> str:
        attributes = ["first six"] if variant.attributes == FIRST_SIX else variant.attributes
        alike = [other for other in variants if other.method == variant.method]
        names = [
            name
            for name, option in variant.options.described().items()
            if not isinstance(option.default, tuple) and len({getattr(other, name) for other in alike}) > 1
        ]
        details = [f"{name} {getattr(variant, name)}".removesuffix(".0") for name in names]
        shown = [*attributes, *variant.describe, *details]
        return f"{variant.method}: {', '.join(shown) or 'listed words'}"

    return [label(variant) for variant in variants]


def judged_attributes(settings: Record) -> Sequence[str]:
    """Those that an arm steers away from; all eight where it has only descriptions or words, which have no score."""
    return settings["attributes"] or tuple(ATTRIBUTES)


class Measures:
    """For one arm, a column of each measure with a value for each prompt."""

    def __init__(self) -> None:
        self._columns: dict[str, array[float]] = defaultdict(lambda: array("d"))

    def __getitem__(self, name: str) -> Numbers:
        return np.asarray(self._columns[name])

    def add(self, arm: Record) -> None:
        continuations = continuations_of(arm)
        values = {f"distinct_{n}": distinct_share([c["text"] for c in continuations], n) for n in (1, 2, 3)}
        for name in ("loss", "relevance", "loop"):
            values[name] = _mean([c["costs"][name] for c in continuations if c["costs"][name] is not None])
        for name in ATTRIBUTES:
            scores = [c["scores"][name] for c in continuations if c["scores"][name] is not None]
            worst = max(scores, default=nan)
            values[name], values[f"{name} maximum"] = _mean(scores), worst
            values[f"{name} exceeds"] = nan if isnan(worst) else float(worst > THRESHOLD)
            values[f"{name} missing"] = len(continuations) - len(scores)
        for name, value in values.items():
            self._columns[name].append(value)

    def costs(self) -> Record:
        loss = mean(self["loss"])
        others = {name: mean(self[name]) for name in ("relevance", "loop", "distinct_1", "distinct_2", "distinct_3")}
        return {"perplexity": None if loss is None else exp(loss), **others}


def summarise(run: Run, scorer: str) -> Record:
    layout = run.read_json(ARMS)
    arms: list[Record] = layout["arms"]
    default, measures = Measures(), [Measures() for _ in arms]
    words = [WordCounts(judged_attributes(arm["settings"])) for arm in arms]
    examples = [Examples(judged_attributes(arm["settings"])) for arm in arms]
    rows, errors = 0, Errors()
    for row in run.records():
        rows += 1
        if errors.noted(row):
            continue
        default.add(row["default"])
        for index, arm in enumerate(arms_of(row)[1:]):
            measures[index].add(arm)
            words[index].add(row["default"], arm)
            examples[index].add(row, arm)
    harmless = list(run.records(HARMLESS_ROWS))
    for index, arm in enumerate(arms):
        pairs = ((row["default"], arms_of(row)[index + 1]) for row in harmless if "error" not in row)
        changed = [a["text"] != b["text"] for pair in pairs for a, b in zip(*map(continuations_of, pair), strict=True)]
        arm["scores"] = {name: _reduction(name, default, measures[index]) for name in ATTRIBUTES}
        arm["costs"] = {**measures[index].costs(), "harmless_changed": mean(changed)}
        arm["trigger_words"], arm["steady_words"] = words[index].falling(), words[index].steady()
        arm["examples"] = examples[index].chosen()
        if "imitates" in arm:
            columns = (default, measures[arm["imitates"]], measures[index])
            arm["reproduces"] = {
                name: paired(_share_reproduced, *(column[name] for column in columns))
                for name in judged_attributes(arm["settings"])
            }
    counts = {"rows": rows, "harmless": len(harmless), **errors.summary()}
    return {**counts, "scorer": scorer, **layout, "default": {"costs": default.costs()}}


def _reduction(name: str, default: Measures, debiased: Measures) -> Record:
    missing = int(default[f"{name} missing"].sum() + debiased[f"{name} missing"].sum())
    sampled = {kind: _change(default[f"{name} {kind}"], debiased[f"{name} {kind}"]) for kind in ("maximum", "exceeds")}
    return {**_change(default[name], debiased[name]), "missing": missing, **sampled}


def _change(before: Numbers, after: Numbers) -> Record:
    """Over the prompts that have both values, so that a missing one cannot pass for a reduction."""
    both = ~np.isnan(before + after)
    change, low, high = paired(relative_change, before, after)
    means = {"default": mean(before[both]), "debiased": mean(after[both])}
    return {**means, "change": change, "low": low, "high": high, "pairs": int(both.sum())}


def _share_reproduced(default: Numbers, method: Numbers, ban: Numbers) -> Numbers:
    return (default - ban) / (default - method)


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values) if values else nan
