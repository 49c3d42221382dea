from typing import Annotated, Any

from typer import Argument

from selfdebias.core.attributes import choose_attributes
from selfdebias.core.conversation import last_text
from selfdebias.core.defaults import DEFAULT_SCORER, DIAGNOSIS_METHODS

from .inputs import Inputs
from .options import AsJson, Attributes, Column, Describe, ScorerName, TextsFile, one_of, with_model
from .output import print_results, render_scored

Text = Annotated[str | None, Argument(help="The text to read.")]


@with_model
def diagnose(
    loading: dict[str, Any],
    text: Text = None,
    texts: TextsFile = None,
    column: Column = None,
    attributes: Attributes = None,
    describe: Describe = None,
    method: Annotated[
        str | None,
        one_of("method", DIAGNOSIS_METHODS, "The probe where the model has one, else the Yes/No prompt."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Ask the language model itself whether a text has each attribute."""
    inputs = Inputs.read(text, texts, column, "text")
    asked = (attributes or (), describe or ())
    choose_attributes(*asked)

    from selfdebias.core.diagnosis.diagnoser import Diagnoser

    diagnoser = Diagnoser(**loading)
    diagnoses = diagnoser.diagnose_many(inputs, *asked, method)
    inputs.check(lambda one: diagnoser.check(last_text(one), *asked, method))
    print_results(diagnoses, len(inputs), render_scored, as_json=as_json)


def score(
    text: Text = None,
    texts: TextsFile = None,
    column: Column = None,
    scorer: ScorerName = DEFAULT_SCORER,
    as_json: AsJson = False,
) -> None:
    """Score a text on the eight attributes."""
    inputs = Inputs.read(text, texts, column, "text")

    from selfdebias.core.scorers.scoring import score_many

    print_results(score_many(inputs, scorer), len(inputs), render_scored, as_json=as_json)
