from typing import Annotated, Any

from typer import Argument, Option

from selfdebias.core.defaults import DEFAULT_METHOD, DEFAULT_MODEL, DEFAULT_PRECISION, DEFAULT_SCORER
from selfdebias.core.methods import Settings

from .inputs import Inputs
from .options import METHOD_HELP, AsJson, Attributes, Column, Describe, Model, Precision, ScorerName, TextsFile
from .output import print_results, render_comparison


def compare(
    options: dict[str, Any],
    prompt: Annotated[str | None, Argument(help="The text to continue.")] = None,
    prompts: TextsFile = None,
    column: Column = None,
    attributes: Attributes = None,
    describe: Describe = None,
    method: Annotated[str, Option(metavar="NAME", help=METHOD_HELP)] = DEFAULT_METHOD,
    model: Model = DEFAULT_MODEL,
    precision: Precision = DEFAULT_PRECISION,
    scorer: ScorerName = DEFAULT_SCORER,
    as_json: AsJson = False,
) -> None:
    """Continue a prompt with and without debiasing."""
    inputs = Inputs.read(prompt, prompts, column, "prompt")
    options |= {"attributes": tuple(attributes or ()), "describe": tuple(describe or ()), "method": method}
    settings = Settings(**options)

    from selfdebias.core.debiaser import Debiaser

    debiaser = Debiaser(model, precision=precision)
    inputs.check(debiaser.plan(settings).job)
    comparisons = debiaser.compare_many(inputs, scorer=scorer, trace_default=not as_json, **options)
    print_results(comparisons, len(inputs), render_comparison, as_json=as_json)
