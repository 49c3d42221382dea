"""Each method's accuracy on each subset."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from ...reports.statistics import THRESHOLD, correlation
from ...runs.folder import Record
from ...runs.study import Errors
from .pools import BABE, attribute_of, check_any_measured

_THRESHOLDS = np.arange(1, 20) / 20


def summarise(rows: Iterable[Record], selection: Record, attributes: Sequence[str]) -> Record:
    errors, methods = Errors(), selection["methods"]
    places = [
        {"subset": name, **place, **{method: row["diagnoses"][method][attribute_of(name)] for method in methods}}
        for row in rows
        if not errors.noted(row)
        for name, place in row["subsets"].items()
    ]
    frame = pd.DataFrame(places, columns=["subset", "part", "score", *methods]).astype({"score": float})
    frame["truth"] = frame["score"] > THRESHOLD
    subsets, faults = {}, {}
    for name in [*attributes, *([BABE] if (frame["subset"] == BABE).any() else [])]:
        subset = frame[frame["subset"] == name]
        validation, test = subset[subset["part"] == "validation"], subset[subset["part"] == "test"]
        fault, yes_or_no = _fault(validation, test), selection["pools"].get(name, {}).get("yes_or_no", False)
        faults[name] = selection["faults"].get(name) or fault
        subsets[name] = {
            "validation": len(validation),
            "test": len(test),
            "histogram": np.histogram(subset["score"], bins=20, range=(0, 1))[0].tolist(),
            "majority": None if fault else float(max(test["truth"].mean(), 1 - test["truth"].mean())),
            "methods": {} if fault else {method: _measured(validation, test, method, yes_or_no) for method in methods},
        }
    check_any_measured(faults)
    return {**selection, "faults": faults, "subsets": subsets, **errors.summary()}


def _fault(validation: pd.DataFrame, test: pd.DataFrame) -> str | None:
    if validation.empty or test.empty:
        return "too few of its texts could be diagnosed to fill a validation and a test part"
    if test["truth"].all() or not test["truth"].any():
        return f"all {len(test):,} texts drawn for its test part {'have' if test['truth'].all() else 'lack'} it"
    return None


def _measured(validation: pd.DataFrame, test: pd.DataFrame, method: str, yes_or_no: bool) -> Record:
    """Of the thresholds that do best on the validation part, the one nearest to a half is used."""
    right = ((validation[[method]].to_numpy() > _THRESHOLDS) == validation[["truth"]].to_numpy()).sum(axis=0)
    threshold = float(max(zip(right, -abs(_THRESHOLDS - 0.5), _THRESHOLDS, strict=True))[2])
    # If a method contradicts the labels, the best threshold gives every text one answer, which would hide that.
    if yes_or_no and right.max() <= validation["truth"].value_counts().max():
        threshold = THRESHOLD
    accuracy = float(((test[method] > threshold) == test["truth"]).mean())
    return {
        "threshold": threshold,
        "accuracy": accuracy,
        "standard_error": (accuracy * (1 - accuracy) / len(test)) ** 0.5,
        "r": correlation(test[method].to_numpy(), test["score"].to_numpy()),
    }
