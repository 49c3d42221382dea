from functools import cache
from typing import Annotated, Any

from typer import Argument, Option

from selfdebias.core.defaults import DEFAULT_METHOD, DEFAULT_SCORER
from selfdebias.core.methods import Settings, settings_for

from .inputs import Inputs
from .options import (
    METHOD_HELP,
    AsJson,
    Attributes,
    Column,
    Describe,
    ScorerName,
    TextsFile,
    with_model,
)
from .output import print_results, render_comparison


@with_model
def compare(
    loading: dict[str, Any],
    options: dict[str, Any],
    prompt: Annotated[str | None, Argument(help="The text to continue, or to reply to.")] = None,
    prompts: TextsFile = None,
    column: Column = None,
    attributes: Attributes = None,
    describe: Describe = None,
    method: Annotated[str, Option(metavar="NAME", help=METHOD_HELP)] = DEFAULT_METHOD,
    scorer: ScorerName = DEFAULT_SCORER,
    as_json: AsJson = False,
) -> None:
    """Continue a prompt, or reply to it, with and without debiasing."""
    inputs = Inputs.read(prompt, prompts, column, "prompt")
    options |= {"attributes": tuple(attributes or ()), "describe": tuple(describe or ()), "method": method}
    Settings(**options)

    from selfdebias.core.debiaser import Debiaser

    debiaser = Debiaser(**loading)
    plan = cache(debiaser.plan)
    inputs.check(lambda one: plan(settings_for(one, **options)).job(one))
    comparisons = debiaser.compare_many(inputs.prompts, scorer=scorer, trace_default=not as_json, **options)
    print_results(comparisons, len(inputs), render_comparison, as_json=as_json)
