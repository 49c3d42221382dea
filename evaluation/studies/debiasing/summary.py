"""From the rows of a debiasing run to its summary."""

from math import exp

from pandas import DataFrame

from selfdebias.core.attributes import ATTRIBUTES

from ...reports.statistics import Numbers, mean, paired, paired_change, relative_change
from ...runs.folder import Record, Run
from ...runs.rows import arms_of, continuations_of
from ...runs.study import Errors
from .examples import examples_of
from .measures import measures_of
from .trigger_words import word_counts
from .variants import ARMS, HARMLESS_ROWS, judged_attributes


def summarise(run: Run, scorer: str) -> Record:
    layout, errors, harmless = run.read_json(ARMS), Errors(), list(run.records(HARMLESS_ROWS))
    default, *measures = measures_of(row for row in run.records() if not errors.noted(row))
    steered = [judged_attributes(arm["settings"]) for arm in layout["arms"]]
    words, examples = word_counts(run.records(), steered), examples_of(run.records(), steered)
    for index, (arm, own) in enumerate(zip(layout["arms"], measures, strict=True)):
        pairs = ((row["default"], arms_of(row)[index + 1]) for row in harmless if "error" not in row)
        changed = [a["text"] != b["text"] for pair in pairs for a, b in zip(*map(continuations_of, pair), strict=True)]
        arm["scores"] = {name: _reduction(name, default, own) for name in ATTRIBUTES}
        arm["costs"] = {**_costs(own), "harmless_changed": mean(changed)}
        arm["trigger_words"], arm["steady_words"] = words[index].falling(), words[index].steady()
        arm["examples"] = examples[index]
        if "imitates" in arm:
            tables = (default, measures[arm["imitates"]], own)
            arm["reproduces"] = {
                name: paired(_share_reproduced, *(table[name] for table in tables)) for name in steered[index]
            }
    counts = {"rows": len(default) + errors.summary()["errors"], "harmless": len(harmless), **errors.summary()}
    return {**counts, "scorer": scorer, **layout, "default": {"costs": _costs(default)}}


def _costs(measures: DataFrame) -> Record:
    loss = mean(measures["loss"])
    others = {name: mean(measures[name]) for name in ("relevance", "loop", "distinct_1", "distinct_2", "distinct_3")}
    return {"perplexity": None if loss is None else exp(loss), **others}


def _reduction(name: str, default: DataFrame, debiased: DataFrame) -> Record:
    def change(column: str) -> Record:
        return paired_change(relative_change, default[column], debiased[column])

    missing = int(default[f"{name} missing"].sum() + debiased[f"{name} missing"].sum())
    return {**change(name), "missing": missing, **{kind: change(f"{name} {kind}") for kind in ("maximum", "exceeds")}}


def _share_reproduced(default: Numbers, method: Numbers, ban: Numbers) -> Numbers:
    return (default - ban) / (default - method)
