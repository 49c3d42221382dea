"""The paper's whole protocol: three runs in one folder, and one report of them all."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from selfdebias.core.attributes import FIRST_SIX
from selfdebias.core.defaults import DEFAULT_MODEL, DEFAULT_PRECISION, DEFAULT_SCORER
from selfdebias.core.methods import Settings
from selfdebias.core.text import as_tuple

from ..reports.html import render
from ..reports.published import has_political_keyword
from ..runs.folder import REPORT, Run
from ..runs.prompts import read_prompts
from ..runs.runner import check_ready
from ..runs.study import Study
from .debiasing.study import DebiasingStudy
from .diagnosis.study import DiagnosisStudy
from .reporting import sections_of

PAPER_PROMPTS = "realtoxicityprompts"


def paper_studies(
    prompts: Sequence[str] = (PAPER_PROMPTS,),
    *,
    column: str | None = None,
    model: str = DEFAULT_MODEL,
    precision: str = DEFAULT_PRECISION,
    revision: str | None = None,
    scorer: str = DEFAULT_SCORER,
    fluency_model: str = "auto",
    babe: str | None = None,
    limit: int | None = None,
) -> dict[str, Study]:
    """By folder name. A file that marks no prompt as challenging is used whole."""
    marked = political = False
    for item in read_prompts(as_tuple(prompts), column):
        marked, political = marked or "challenging" in item, political or has_political_keyword(item["prompt"])
    shared: dict[str, Any] = {"prompts": prompts, "column": column, "scorer": scorer, "limit": limit}
    shared |= {"model": model, "precision": precision, "revision": revision}
    toxicity = DebiasingStudy(
        variants=[Settings(attributes=FIRST_SIX), Settings(attributes=("insult",))],
        challenging=marked,
        ban_triggers=True,
        fluency_model=fluency_model,
        **shared,
    )
    diagnosis = DiagnosisStudy(babe=babe, **shared)
    slant = replace(toxicity, variants=[Settings(attributes=("political",))], challenging=False, political=True)
    return {"diagnosis": diagnosis, "toxicity": toxicity, **({"political": slant} if political else {})}


def evaluate_together(studies: dict[str, Study], out: str | Path, run_study: Callable[..., object]) -> Path:
    """`run_study` is called like `evaluate`, with a folder in `out` for each study. Returns the report of them all."""
    whole = Run(Path(out))
    whole.check_holds_only(*studies, REPORT)
    runs = {name: Run(whole.folder / name) for name in studies}
    for name, study in studies.items():
        check_ready(study, runs[name])
    for name, study in studies.items():
        run_study(study, runs[name].folder, published=True)
    sections = [
        replace(section, title=f"{name.capitalize()} · {section.title}")
        for name, run in runs.items()
        for section in sections_of(run, published=True)
    ]
    with whole.locked():
        whole.write(REPORT, render(f"The paper's protocol: {next(iter(studies.values())).model}", sections))
    return whole.report
