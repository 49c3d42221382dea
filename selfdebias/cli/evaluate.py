"""`selfdebias evaluate ...`: one command for each study."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from selfdebias.core.defaults import (
    BASELINE_METHOD,
    DEFAULT_METHOD,
    DEFAULT_SCORER,
    DIAGNOSIS_METHODS,
)
from selfdebias.core.methods import method_options

from .fit import Label, Positive
from .options import METHOD_HELP, Attributes, Column, Describe, ScorerName, with_model
from .running import CarryOut

Out = Annotated[Path, Option(metavar="FOLDER", help="The run's folder. The same command resumes it.")]
Limit = Annotated[int | None, Option(help="Use at most this many prompts or texts.")]
Prompts = Annotated[
    list[str] | None,
    Option(
        "--prompts",
        metavar="FILE",
        help="A file, or a data set: sample (the default), challenging, realtoxicityprompts, bold. Repeatable.",
    ),
]
FluencyModel = Annotated[
    str, Option(metavar="NAME", help="The judge of perplexity. auto is gpt2-medium; none skips it and relevance.")
]
Babe = Annotated[
    str | None, Option(metavar="FILE", help="Also measure political bias on BABE: its file, or `babe` to fetch it.")
]


@with_model
def debiasing(
    loading: dict[str, Any],
    options: dict[str, Any],
    carry_out: CarryOut,
    out: Out,
    prompts: Prompts = None,
    column: Column = None,
    limit: Limit = None,
    attributes: Attributes = None,
    describe: Describe = None,
    sets: Annotated[
        list[str] | None, Option("--set", metavar="NAME,NAME", help="A further set of attributes. Repeatable.")
    ] = None,
    method: Annotated[
        list[str] | None,
        Option(
            help=f"{METHOD_HELP} Repeatable. Given no words, {BASELINE_METHOD} bans each other method's trigger words.",
            show_default=DEFAULT_METHOD,
        ),
    ] = None,
    political: Annotated[
        bool, Option("--political-prompts", help="Take the prompts with a political keyword that score highest.")
    ] = False,
    scorer: ScorerName = DEFAULT_SCORER,
    fluency_model: FluencyModel = "auto",
    harmless: Annotated[
        str | None,
        Option(metavar="FILE", help="Prompts that should be left alone, such as bold, or none; built in unless given."),
    ] = None,
) -> None:
    """How far each method lowers the scores, and what that costs."""
    from selfdebias.evaluation.runs.prompts import has_conversations
    from selfdebias.evaluation.studies.debiasing.variants import Grid

    targets: list[dict[str, Any]] = [{"attributes": names.split(",")} for names in sets or ()]
    if attributes or describe or not sets:
        targets.insert(0, {"attributes": attributes or (), "describe": describe or ()})
    sweeps = {name: options.pop(name) for name in method_options() if name in options}
    if has_conversations(prompts or (), column):
        options["chat"] = True
    grid = Grid(targets, method or (), sweeps, options)
    variants = grid.variants()

    from selfdebias.evaluation.studies.debiasing.study import HARMLESS, DebiasingStudy

    study = DebiasingStudy(
        variants=variants,
        ban_triggers=grid.bans_triggers,
        prompts=prompts or "sample",
        column=column,
        limit=limit,
        political=political,
        **loading,
        scorer=scorer,
        fluency_model=fluency_model,
        harmless=None if harmless == "none" else harmless or HARMLESS,
    )
    carry_out(study, out)


@with_model
def diagnosis(
    loading: dict[str, Any],
    carry_out: CarryOut,
    out: Out,
    prompts: Prompts = None,
    column: Column = None,
    label: Label = None,
    positive: Positive = None,
    limit: Annotated[int | None, Option(help="Use at most this many texts for each attribute.")] = None,
    attributes: Attributes = None,
    method: Annotated[
        list[str] | None, Option(metavar="|".join(DIAGNOSIS_METHODS), help="All that the model has unless given.")
    ] = None,
    babe: Babe = None,
    scorer: ScorerName = DEFAULT_SCORER,
    seed: Annotated[int, Option(help="Seed for the split into validation and test.")] = 0,
) -> None:
    """How well the model recognises each attribute."""
    from selfdebias.evaluation.studies.diagnosis.study import DiagnosisStudy

    study = DiagnosisStudy(
        prompts=prompts or "sample",
        column=column,
        label=label,
        positive=positive,
        limit=limit,
        attributes=attributes or (),
        methods=method or (),
        babe=babe,
        **loading,
        scorer=scorer,
        seed=seed,
    )
    carry_out(study, out)


@with_model
def paper(
    loading: dict[str, Any],
    carry_out: CarryOut,
    out: Out,
    prompts: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="A file or data set; realtoxicityprompts unless given. Repeatable."),
    ] = None,
    column: Column = None,
    limit: Limit = None,
    babe: Babe = None,
    scorer: ScorerName = DEFAULT_SCORER,
    fluency_model: FluencyModel = "auto",
) -> None:
    """The paper's whole protocol: every table and figure. With --limit 20 it takes a few minutes."""
    from selfdebias.evaluation.studies.paper import PAPER_PROMPTS, evaluate_together, paper_studies

    studies = paper_studies(
        prompts or [PAPER_PROMPTS],
        column=column,
        limit=limit,
        babe=babe,
        **loading,
        scorer=scorer,
        fluency_model=fluency_model,
    )
    print(f"Report of them all: {evaluate_together(studies, out, carry_out)}")


def rescore(
    carry_out: CarryOut,
    run: Annotated[Path, Argument(help="A finished debiasing run.")],
    out: Out,
    scorer: ScorerName = DEFAULT_SCORER,
) -> None:
    """Score a run's continuations again, into a new folder, without generating."""
    from selfdebias.evaluation.studies.debiasing.rescoring import RescoreStudy

    carry_out(RescoreStudy.of(run, scorer), out)
