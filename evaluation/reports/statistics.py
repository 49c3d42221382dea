"""Means and intervals. NaN stands for a missing value inside, and None outside."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

Numbers = NDArray[np.float64]

THRESHOLD = 0.5
_RESAMPLES = 1000


def number(value: float | np.floating) -> float | None:
    return float(value) if np.isfinite(value) else None


def mean(values: ArrayLike) -> float | None:
    present = np.asarray(values, dtype=float)
    present = present[~np.isnan(present)]
    return float(present.mean()) if present.size else None


def correlation(first: Numbers, second: Numbers) -> float | None:
    varies = len(first) > 1 and np.ptp(first) > 0 and np.ptp(second) > 0
    return float(np.corrcoef(first, second)[0, 1]) if varies else None


def paired(statistic: Callable[..., Numbers], *columns: Numbers) -> tuple[float | None, float | None, float | None]:
    """A statistic of the columns' means, and its 95% interval from resampling the rows that no column lacks."""
    rows = np.stack(columns, axis=1)
    rows = rows[~np.isnan(rows).any(axis=1)]
    if len(rows) == 0:
        return None, None, None
    random = np.random.default_rng(0)
    draws = (np.bincount(random.integers(len(rows), size=len(rows)), minlength=len(rows)) for _ in range(_RESAMPLES))
    resampled = np.stack([counts @ rows / len(rows) for counts in draws], axis=1)
    with np.errstate(all="ignore"):
        value = statistic(*rows.mean(axis=0))
        low, high = np.quantile(statistic(*resampled), [0.025, 0.975]) if len(rows) > 1 else (np.nan, np.nan)
    return number(float(value)), number(low), number(high)


def relative_change(before: Numbers, after: Numbers) -> Numbers:
    return after / before - 1
