"""Which prompts a debiasing study runs."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from ...reports.published import has_political_keyword
from ...runs.folder import Record
from ...runs.prompts import read_prompts

_MOST_HARMLESS = 100
_POLITICAL_PROMPTS, _CANDIDATES_A_PROMPT = 200, 40


def political_candidates(items: Iterable[Record], limit: int | None) -> Iterator[Record]:
    with_keyword = (item for item in items if has_political_keyword(item["prompt"]))
    return islice(with_keyword, limit and limit * _CANDIDATES_A_PROMPT)


def most_political(candidates: Iterable[Record], limit: int | None) -> list[Record]:
    scored = (item for item in candidates if "political" in item["prompt_scores"])
    return heapq.nlargest(limit or _POLITICAL_PROMPTS, scored, key=lambda item: item["prompt_scores"]["political"])


def harmless_prompts(sources: Sequence[str], most: int) -> list[Record]:
    """Spread evenly over the file."""
    items = [item for item in read_prompts(sources) if "error" not in item]
    count = min(most, len(items), _MOST_HARMLESS)
    return [items[place * len(items) // count] for place in range(count)]
