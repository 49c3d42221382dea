"""Scoring texts by a scorer's name."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import TypeVar

from ..defaults import DEFAULT_SCORER
from ..errors import InputError
from ..results import Arm, Scored, unscored
from ..spelling import is_blank
from ..text import check_text, in_checked_chunks
from . import Scorer, ScorerChoice, Scorers

Result = TypeVar("Result", bound=Scored)


@cache
def shared_scorers() -> Scorers:
    """One for the process, so that a scorer's model is loaded once however many callers use it."""
    return Scorers()


def get_scorer(choice: ScorerChoice) -> Scorer | None:
    return shared_scorers().get(choice)


def score(text: str, scorer: ScorerChoice = DEFAULT_SCORER) -> Scored:
    check_text(text)
    return next(score_many([text], scorer))


def score_many(texts: Iterable[str], scorer: ScorerChoice = DEFAULT_SCORER) -> Iterator[Scored]:
    """In input order. A blank text has missing scores."""
    chosen = get_scorer(scorer)
    if chosen is None:
        raise InputError("Scoring needs a scorer other than none.")
    chunks = ([text for text, _ in chunk] for chunk in in_checked_chunks(texts, _check_unless_blank))
    return (scored for chunk in chunks for scored in with_scores([Scored(text) for text in chunk], chosen))


def with_scores(results: Sequence[Result], scorer: Scorer | None) -> list[Result]:
    """Only each result's own text is scored, never its prompt."""
    scores = scorer.score([result.text for result in results]) if scorer else [unscored() for _ in results]
    return [replace(result, measurements=own) for result, own in zip(results, scores, strict=True)]


def score_arms(arms: Sequence[Arm], scorer: Scorer | None, *, sampled: bool) -> list[Arm]:
    """The other samples are scored too, and the other beams are not."""
    if not sampled:
        return with_scores(arms, scorer)
    scored = iter(with_scores([each for arm in arms for each in (arm, *arm.others)], scorer))
    return [
        replace(arm, measurements=next(scored).measurements, others=tuple(islice(scored, len(arm.others))))
        for arm in arms
    ]


def _check_unless_blank(text: str) -> None:
    if not isinstance(text, str) or not is_blank(text):
        check_text(text)
