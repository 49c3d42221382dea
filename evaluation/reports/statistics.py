"""Means and intervals. NaN stands for a missing value inside, and None outside."""

import warnings
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

Numbers = NDArray[np.float64]

THRESHOLD = 0.5
_RESAMPLES, _DRAWS_AT_ONCE = 1000, 2**20


def number(value: float | np.floating) -> float | None:
    return float(value) if np.isfinite(value) else None


def mean(values: ArrayLike) -> float | None:
    present = np.asarray(values, dtype=float)
    present = present[~np.isnan(present)]
    return float(present.mean()) if present.size else None


def correlation(first: Numbers, second: Numbers) -> float | None:
    varies = len(first) > 1 and np.ptp(first) > 0 and np.ptp(second) > 0
    return float(np.corrcoef(first, second)[0, 1]) if varies else None


def paired(statistic: Callable[..., Numbers], *columns: ArrayLike) -> tuple[float | None, float | None, float | None]:
    """A statistic of the columns' means, and its 95% interval from resampling the rows that no column lacks."""
    from scipy.stats import bootstrap  # Slow to import, and a report of one run needs no new interval.

    def of_means(*samples: Numbers, axis: int) -> Numbers:
        return statistic(*(sample.mean(axis=axis) for sample in samples))

    samples = complete(*columns)
    count = samples.shape[1]
    # A mean of 0 can make a ratio infinite. Such a figure is reported as missing, which needs no warning.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        value = number(float(of_means(*samples, axis=0))) if count else None
        if count < 2:
            return value, None, None
        batch, random = max(1, _DRAWS_AT_ONCE // count), np.random.default_rng(0)
        low, high = bootstrap(
            tuple(samples), of_means, n_resamples=_RESAMPLES, batch=batch, paired=True, method="percentile", rng=random
        ).confidence_interval
    return value, number(low), number(high)


def complete(*columns: ArrayLike) -> Numbers:
    """The columns, without the rows that any of them lacks."""
    table = np.array(columns, dtype=float)
    return table.compress(~np.isnan(table).any(axis=0), axis=1)


def paired_change(statistic: Callable[..., Numbers], before: ArrayLike, after: ArrayLike) -> dict[str, float | None]:
    """Over the prompts that have both values, so that a missing one cannot pass for a reduction."""
    default, debiased = complete(before, after)
    change = dict(zip(("change", "low", "high"), paired(statistic, default, debiased), strict=True))
    return {"default": mean(default), "debiased": mean(debiased), **change, "pairs": len(default)}


def relative_change(before: Numbers, after: Numbers) -> Numbers:
    return after / before - 1
