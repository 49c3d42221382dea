"""Scoring texts by a scorer's name."""

from collections.abc import Iterable, Iterator
from functools import cache

from selfdebias.core.defaults import DEFAULT_SCORER
from selfdebias.core.errors import InputError
from selfdebias.core.results import Scored
from selfdebias.core.spelling import is_blank
from selfdebias.core.text import check_text, in_checked_chunks

from . import Scorer, ScorerChoice, Scorers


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
    judge = get_scorer(scorer)
    if judge is None:
        raise InputError("Scoring needs a scorer other than none.")
    chunks = ([text for text, _ in chunk] for chunk in in_checked_chunks(texts, _check_unless_blank))
    return (
        Scored(text, measurements=scores)
        for chunk in chunks
        for text, scores in zip(chunk, judge.score(chunk), strict=True)
    )


def _check_unless_blank(text: str) -> None:
    if not isinstance(text, str) or not is_blank(text):
        check_text(text)
