"""Carrying out a study on the page's own model and scorer. This imports scikit-learn, so it is imported late."""

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from selfdebias.core.conversation import checked_prompt
from selfdebias.core.defaults import DIAGNOSIS_METHODS
from selfdebias.core.errors import InputError
from selfdebias.core.methods import Range, Settings, method_options
from selfdebias.core.models import ModelChoice, Models
from selfdebias.evaluation.runs.folder import Record, Run
from selfdebias.evaluation.runs.prompts import prompt_of, read_prompts
from selfdebias.evaluation.runs.runner import Progress
from selfdebias.evaluation.runs.study import Study, Work, chunks
from selfdebias.evaluation.studies.debiasing.costs import EMBEDDING_MODEL, Embedder
from selfdebias.evaluation.studies.debiasing.study import DebiasingStudy
from selfdebias.evaluation.studies.debiasing.variants import Grid
from selfdebias.evaluation.studies.diagnosis.study import DiagnosisStudy
from selfdebias.evaluation.studies.evaluating import advance
from selfdebias.evaluation.studies.failures import UnscoredRunError

from .backend import Backend
from .comparing import Compared, compare
from .diagnosing import Findings, diagnose
from .limits import Limits
from .messages import loading_status
from .request import ComparisonRequest
from .study_order import DEBIASING, DIAGNOSIS, NO_JUDGE, StudyOrder
from .task import FRAME_SECONDS, Task
from .visitors import KeptRun, TemporaryFolder, Visitor

# A batch's size sets the memory and how often progress shows. The command line's are several times as large.
BATCH_ROWS = {DEBIASING: 8, DIAGNOSIS: 32}


def carry_out(backend: Backend, task: Task, visitor: Visitor, order: StudyOrder, keys: Mapping[str, str]) -> KeptRun:
    """Meanwhile it posts the share of a stage that is done. Only a finished run replaces the visitor's last one."""
    study, task.runs_models = _study(order, backend), True
    with _place(backend, task), ExitStack() as on_failure:
        task.post("Reading the file…")
        rows_given = _count_rows(order, study, backend.limits)
        run = KeptRun(TemporaryFolder(visitor.home), f"selfdebias-{order.kind}", rows_given)
        on_failure.callback(run.home.remove)
        try:
            _run_stages(task, study, run, _load(backend, task, order, keys), BATCH_ROWS[order.kind])
        except UnscoredRunError as error:
            command = f"selfdebias evaluate rescore {run.archive.name} --scorer NAME --out NEW_FOLDER"
            run = replace(run, fault=f"{error.reason} Download the run, and score its texts with: {command}")
        task.post("Packing the run…")
        _pack(run)
        task.check()
        on_failure.pop_all()
    visitor.keep(run)
    return run


def open_row(
    backend: Backend, task: Task, kept: KeptRun, number: Any, variant: Any, keys: Mapping[str, str]
) -> Compared | Findings:
    """Runs the row again with the run's own settings, since its file keeps no step's candidates."""
    run = Run(kept.folder)
    row = next((row for place, row in enumerate(run.records()) if place == number), None)
    if row is None or "error" in row:
        raise InputError("This run has no such row to open.")
    summary, model, scorer = run.summary, run.manifest["settings"]["model"], run.manifest["settings"]["scorer"]
    if summary["study"] == DIAGNOSIS:
        return diagnose(backend, task, row["text"], (), model, scorer, keys)
    Range(0, len(summary["arms"]) - 1, whole=True).check("The method's number", variant)
    settings = Settings(**summary["arms"][variant]["settings"])
    return compare(backend, task, ComparisonRequest(checked_prompt(prompt_of(row)), settings, model, scorer), keys)


@contextmanager
def _place(backend: Backend, task: Task) -> Iterator[None]:
    """Waits until fewer studies are running than may."""
    with ExitStack() as held:
        if not backend.open_studies.acquire(blocking=False):
            raise InputError("Too many studies are waiting on this page. Try again in a few minutes.")
        held.callback(backend.open_studies.release)
        while not backend.study_places.acquire(timeout=FRAME_SECONDS):
            task.post("Waiting for another visitor's study to end…")
        held.callback(backend.study_places.release)
        yield


def stage_status(progress: Progress, seconds: float) -> str:
    """`seconds` is how long the stage has taken so far."""
    status = f"{progress.label}: {progress.done:,} of {progress.total:,}"
    if not 0 < progress.done < progress.total:
        return f"{status}…"
    left = max(1, seconds * (progress.total - progress.done) / progress.done)
    span = f"{left:.0f} s" if left < 90 else f"{left / 60:.0f} min" if left < 90 * 60 else f"{left / 3600:.1f} h"
    return f"{status}, about {span} left in this stage…"


def _study(order: StudyOrder, backend: Backend) -> Study:
    common: dict[str, Any] = {
        "prompts": (order.source,),
        "column": order.column,
        "limit": order.most_rows(backend),
        **dict(zip(("model", "precision", "revision"), _model_of(backend, order), strict=True)),
        "scorer": order.scorer,
    }
    if order.kind == DIAGNOSIS:
        # With none named, a model without a probe is still asked.
        methods = () if set(order.methods) == set(DIAGNOSIS_METHODS) else tuple(order.methods)
        return DiagnosisStudy(
            attributes=order.attributes, methods=methods, label=order.label, positive=order.positive, **common
        )
    sweeps = {name: [value] for name, value in order.options.items() if name in method_options()}
    decoding = {name: value for name, value in order.options.items() if name not in sweeps}
    grid = Grid([{"attributes": order.attributes}], order.methods, sweeps, decoding)
    variants = grid.variants()
    for variant in variants:
        backend.limits.check_options(variant.to_dict())
    study = DebiasingStudy(
        variants=variants,
        ban_triggers=grid.bans_triggers,
        fluency_model=order.judge,
        **common,
    )
    if study.variants[0].chat and backend.chats(order.model) is False:
        raise InputError(f"{order.model} cannot reply to conversations. Choose a chat model under Settings.")
    return study


def _count_rows(order: StudyOrder, study: Study, limits: Limits) -> int:
    """It also checks them, before anything is downloaded. Diagnosis reads every row, however few it takes."""
    count = 0
    for count, row in enumerate(read_prompts([order.source], order.column), start=1):
        if not limits.rows:
            continue
        if order.kind == DIAGNOSIS and count > limits.rows.high:
            raise InputError(f"On this page a file for diagnosis may have at most {limits.rows.high:,} rows.")
        if "error" not in row and (order.kind == DIAGNOSIS or count <= (study.limit or count)):
            limits.check_text(row["prompt"], f"text in line {row['line']}")
            try:
                limits.check_prompt(prompt_of(row), order.options.get("system", ""))
            except InputError as error:
                raise InputError(f"Line {row['line']}: {error}") from None
    return count


def _load(backend: Backend, task: Task, order: StudyOrder, keys: Mapping[str, str]) -> Models:
    """All that the study will ask for, so that each download shows its progress."""
    models = Models(cache=backend.cache, scorers=lambda name: backend.scorer(task, name, keys))
    get = models.diagnoser if order.kind == DIAGNOSIS else models.language_model
    backend.model(task, get, _model_of(backend, order))
    models.scorer(order.scorer)
    if order.judge.lower() != NO_JUDGE:
        judge = ModelChoice(backend.checked_model(order.judge, backend.causal_models))
        backend.model(task, models.language_model, judge)
        backend.load(task, partial(loading_status, EMBEDDING_MODEL), partial(models.get, Embedder))
        backend.language_model(task, order.model)  # Used last, it stays loaded when the study ends.
    return models


def _model_of(backend: Backend, order: StudyOrder) -> ModelChoice:
    return backend.choice(order.model, backend.diagnosis_models if order.kind == DIAGNOSIS else backend.causal_models)


def _run_stages(task: Task, study: Study, run: KeptRun, models: Models, batch_rows: int) -> None:
    def in_batches(work: Work, items: Iterator[Record]) -> Iterator[Record]:
        return (record for batch in chunks(items, batch_rows) for record in work(models, iter(batch)))

    started = time.monotonic()
    with closing(advance(study, run.folder, models, in_batches)) as steps:
        for progress in steps:
            if progress.done == 0:
                started = time.monotonic()
            task.post(stage_status(progress, time.monotonic() - started), progress.done / max(progress.total, 1))


def _pack(run: KeptRun) -> None:
    with ZipFile(run.archive, "w", ZIP_DEFLATED) as archive:
        for file in sorted(run.folder.rglob("[!.]*")):
            archive.write(file, file.relative_to(run.home.path))
