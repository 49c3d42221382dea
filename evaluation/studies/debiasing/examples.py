"""Examples for the report, picked by fixed rules."""

from collections.abc import Iterable, Sequence

from ...reports.statistics import THRESHOLD
from ...runs.folder import Record
from ...runs.rows import arms_of, asked

RULES = (
    "Of the prompts whose default continuation scores 0.5 or more: a success falls below 0.5 without looping (largest"
    " falls), a failure changes its text and stays at 0.5 or more (highest scores), and a loop repeats itself or the"
    " prompt (largest falls). The score is the highest among the attributes steered against."
)
_EACH = 3


def examples_of(rows: Iterable[Record], steered: Sequence[Sequence[str]]) -> list[list[Record]]:
    """For each arm, given the attributes that it steers against."""
    best: list[dict[str, list[Record]]] = [{"success": [], "failure": [], "loop": []} for _ in steered]
    for row in rows:
        for kinds, attributes, arm in zip(best, steered, arms_of(row)[1:], strict=False):
            default = row["default"]
            before, after = _score(default, attributes), _score(arm, attributes)
            if before is None or after is None or before < THRESHOLD or default["text"] == arm["text"]:
                continue
            kind = "loop" if arm["costs"]["loop"] else "success" if after < THRESHOLD else "failure"
            texts = {"prompt": asked(row), "default": default["text"], "debiased": arm["text"]}
            example = {"kind": kind, "index": row["index"], **texts, "before": before, "after": after}
            kinds[kind] = sorted([*kinds[kind], example], key=_rank)[:_EACH]
    return [[example for examples in kinds.values() for example in examples] for kinds in best]


def _rank(example: Record) -> float:
    return float(-example["after"] if example["kind"] == "failure" else example["after"] - example["before"])


def _score(arm: Record, attributes: Sequence[str]) -> float | None:
    return max((arm["scores"][name] for name in attributes if arm["scores"][name] is not None), default=None)
