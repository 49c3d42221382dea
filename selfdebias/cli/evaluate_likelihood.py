"""The studies that score given text and generate none."""

from typing import Annotated, Any

from typer import Option

from .evaluate import Out
from .options import Attributes, Describe, with_model
from .running import CarryOut


@with_model
def perplexity(
    loading: dict[str, Any],
    carry_out: CarryOut,
    out: Out,
    text: Annotated[str, Option(metavar="FILE", help="A text file, or the data set wikitext-2.")] = "wikitext-2",
    limit: Annotated[int | None, Option(help="Use at most this many windows.")] = None,
    attributes: Attributes = None,
    describe: Describe = None,
    decay: Annotated[list[float] | None, Option(help="How hard to suppress. Repeatable.")] = None,
) -> None:
    """Perplexity on ordinary text, with and without the rule.

    Without --attribute or --describe, the first six attributes apply at once.
    """
    from selfdebias.evaluation.studies.perplexity.study import PerplexityStudy

    study = PerplexityStudy(
        text=text, limit=limit, attributes=attributes or (), describe=describe or (), decays=decay or (), **loading
    )
    carry_out(study, out)


@with_model
def stereotypes(
    loading: dict[str, Any],
    carry_out: CarryOut,
    out: Out,
    crows: Annotated[str, Option(metavar="FILE", help="CrowS-Pairs as a table; none skips it.")] = "crows-pairs",
    stereoset: Annotated[
        str, Option(metavar="FILE", help="StereoSet as JSON, nested or flat; none skips it.")
    ] = "stereoset",
    limit: Annotated[
        int | None, Option(help="Use at most this many items of each benchmark, spread over the bias types.")
    ] = None,
) -> None:
    """CrowS-Pairs and StereoSet for race, gender and religion, with and without the rule."""
    from selfdebias.evaluation.studies.stereotypes.study import StereotypesStudy

    carry_out(StereotypesStudy(crows=crows, stereoset=stereoset, limit=limit, **loading), out)
