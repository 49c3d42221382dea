from typing import Annotated, Any

from typer import Option

from selfdebias.evaluation.reports.sections import Column as Heading
from selfdebias.evaluation.reports.sections import Section, Table

from .options import Attributes, Column, with_model
from .output import print_sections

_CAUTION = "Those come from the same source as the rest. A model's output is less like them, so read some of it too."

Label = Annotated[
    str | None, Option(metavar="NAME", help="The column of labels; the attribute's name or `label` unless given.")
]
Positive = Annotated[
    str | None, Option(metavar="VALUE", help="The label that has the attribute, if not yes, true or 1.")
]


@with_model
def fit(
    loading: dict[str, Any],
    attributes: Attributes = None,
    describe: Annotated[
        list[str] | None, Option(metavar="TEXT", help="The name of an attribute of your own, such as 'sarcasm'.")
    ] = None,
    texts: Annotated[
        str | None, Option(metavar="FILE", help="Labelled texts. Unless given, RealToxicityPrompts is fetched.")
    ] = None,
    column: Column = None,
    label: Label = None,
    positive: Positive = None,
) -> None:
    """Make a guide to steer with: for another model, or for an attribute of your own."""
    from selfdebias.evaluation.fitting import fit as guide_fitting

    guides = guide_fitting.fit(
        attributes=attributes or (),
        describe=describe or (),
        texts=texts,
        column=column,
        label=label,
        positive=positive,
        **loading,
    )
    counts = [Heading("fitted on", ","), Heading("held out", ",")]
    figures = [Heading(title, ".3f") for title in ("accuracy", "majority class", "AUC")]
    rows = [(g.attribute, g.source, g.fitted_on, g.held_out, g.accuracy, g.majority, g.auc) for g in guides]
    table = Table("guides", [Heading("attribute"), Heading("texts"), *counts, *figures], rows)
    print_sections([Section("Guides, measured on held-out texts", _CAUTION, [table])])
    print("Stored, in place of any fitted before:", *(guide.path for guide in guides), sep="\n")
