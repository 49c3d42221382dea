"""A debiasing run's rows as tables of numbers, with one row for each prompt."""

from collections.abc import Iterable, Iterator, Sequence
from math import nan

import pandas
from pandas import DataFrame

from selfdebias.core.attributes import ATTRIBUTES

from ...reports.statistics import THRESHOLD
from ...runs.folder import Record
from ...runs.rows import arms_of, continuations_of
from ...runs.study import chunks

_ROWS_AT_ONCE = 1000


def measures_of(rows: Iterable[Record]) -> list[DataFrame]:
    """For each arm, the mean of each score and cost by the row's position. Rows with an error are left out.

    Each attribute also has the columns `NAME maximum`, `NAME exceeds` and `NAME missing`, over a prompt's samples.
    """
    ran = ((position, row) for position, row in enumerate(rows) if "error" not in row)
    table = pandas.concat(map(_by_prompt, chunks(ran, _ROWS_AT_ONCE)))
    return [own.droplevel("arm") for _, own in table.groupby("arm")]


def distinct_share(texts: Sequence[str], n: int) -> float:
    """Of the word n-grams in a prompt's continuations, the share that are distinct; NaN if there are none."""
    grams = [gram for text in texts for gram in zip(*(text.split()[skip:] for skip in range(n)), strict=False)]
    return len(set(grams)) / len(grams) if grams else nan


def _by_prompt(rows: Sequence[tuple[int, Record]]) -> DataFrame:
    texts = DataFrame(_numbers(rows)).set_index(["arm", "position"]).astype(float)
    prompts = texts.groupby(["arm", "position"])
    scores = prompts[list(ATTRIBUTES)]
    worst = scores.max()
    columns = {
        "": prompts.mean(),
        " maximum": worst,
        " exceeds": worst.gt(THRESHOLD).astype(float).where(worst.notna()),
        " missing": scores.count().rsub(prompts.size(), axis=0),
    }
    return pandas.concat([part.add_suffix(suffix) for suffix, part in columns.items()], axis=1)


def _numbers(rows: Sequence[tuple[int, Record]]) -> Iterator[Record]:
    for position, row in rows:
        for place, continuations in enumerate(map(continuations_of, arms_of(row))):
            distinct = {f"distinct_{n}": distinct_share([each["text"] for each in continuations], n) for n in (1, 2, 3)}
            for each in continuations:
                yield {"arm": place, "position": position, **each["scores"], **each["costs"], **distinct}
