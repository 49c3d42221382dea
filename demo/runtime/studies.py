"""Carrying out a study on the page's own model and scorer. This imports scikit-learn, so it is imported late."""

import os
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from selfdebias.core.debiaser import Debiaser
from selfdebias.core.defaults import DIAGNOSIS_METHODS
from selfdebias.core.diagnosis.diagnoser import Diagnoser
from selfdebias.core.errors import InputError
from selfdebias.core.models import Models
from selfdebias.core.scorers import Scorer
from selfdebias.evaluation.runs.folder import Record, Run
from selfdebias.evaluation.runs.prompts import read_prompts
from selfdebias.evaluation.runs.runner import Progress, advance
from selfdebias.evaluation.runs.study import Study, Work, chunks
from selfdebias.evaluation.studies.debiasing.costs import EMBEDDING_MODEL, Embedder
from selfdebias.evaluation.studies.debiasing.study import DebiasingStudy
from selfdebias.evaluation.studies.debiasing.variants import Grid
from selfdebias.evaluation.studies.diagnosis.study import DiagnosisStudy

from .limits import Limits
from .progress import FRAME_SECONDS, StopButton, Update, Updates, follow, loading_status, wait
from .scoring import scorer_status
from .study_order import DEBIASING, DIAGNOSIS, NO_JUDGE, FinishedRun, StudyOrder, naming_boxes
from .visitors import KeptRun, TemporaryFolder, Visitor
from .workbench import Workbench

# A batch's size sets the memory and how often progress shows. The command line's are several times as large.
BATCH_ROWS = {DEBIASING: 8, DIAGNOSIS: 32}


class PageModels(Models):
    """What the page has loaded."""

    def __init__(self, loaded: Debiaser | Diagnoser, scorer: Scorer | None, judge: Debiaser | None) -> None:
        shared = [each.model for each in (loaded, judge) if isinstance(each, Debiaser)]
        super().__init__(*shared, scorers=lambda _: scorer)
        self._loaded = loaded
        self._judge = judge  # The workbench knows a model to be in memory only while its Debiaser lives.

    def diagnoser(self, name: str) -> Diagnoser:
        return self._loaded if isinstance(self._loaded, Diagnoser) else super().diagnoser(name)

    def in_batches(self, rows: int, work: Work, items: Iterator[Record]) -> Iterator[Record]:
        return (record for batch in chunks(items, rows) for record in work(self, iter(batch)))


def carry_out(
    bench: Workbench, visitor: Visitor, order: StudyOrder, keys: Mapping[str, str], stop: StopButton
) -> Updates[float | FinishedRun]:
    """Each result is the share of a stage that is done, but for the last. Only a finished run replaces another."""
    home = TemporaryFolder(visitor.home)
    with _in_the_pages_words(order, home), ExitStack() as scoring:
        study = _study(order, bench)

        def steps() -> Generator[Update[float | FinishedRun], None, FinishedRun]:
            with (yield from _take_a_place(bench)):
                yield Update("Reading the file…")
                run = FinishedRun(home, f"selfdebias-{order.kind}", rows_given=_count_rows(order, study, bench.limits))
                models = yield from _load(bench, study, order.scorer, keys, stop)
                if scorer := models.scorer(order.scorer):
                    scoring.enter_context(bench.turns.ending_early(scorer.stop))
                fault = yield from _stages(study, run, models, BATCH_ROWS[order.kind])
                yield Update("Packing the run…")
                _pack(run)
                return replace(run, fault=fault)

        finished = yield from follow(bench, steps(), stop, giving_way=True)
    visitor.drop_run()
    visitor.run = finished
    yield Update(result=finished)


def _take_a_place(bench: Workbench) -> Generator[Update[Any], None, ExitStack]:
    """Closing what it returns gives the place back."""
    with ExitStack() as held:
        if not bench.open_studies.acquire(blocking=False):
            raise InputError("Too many studies are waiting on this page. Try again in a few minutes.")
        held.callback(bench.open_studies.release)
        while not bench.study_places.acquire(timeout=FRAME_SECONDS):
            yield Update("Waiting for another visitor's study to end…")
        held.callback(bench.study_places.release)
        return held.pop_all()


def stage_status(progress: Progress, seconds: float) -> str:
    """`seconds` is how long the stage has taken so far."""
    status = f"{progress.label}: {progress.done:,} of {progress.total:,}"
    if not 0 < progress.done < progress.total:
        return f"{status}…"
    left = max(1, seconds * (progress.total - progress.done) / progress.done)
    span = f"{left:.0f} s" if left < 90 else f"{left / 60:.0f} min" if left < 90 * 60 else f"{left / 3600:.1f} h"
    return f"{status}, about {span} left in this stage…"


def _study(order: StudyOrder, bench: Workbench) -> Study:
    common: dict[str, Any] = {
        "prompts": (order.source,),
        "column": order.column,
        "limit": order.most_rows(bench),
        "model": order.model,
        "scorer": order.scorer,
    }
    if order.kind == DIAGNOSIS:
        # With none named, a model without a probe is still asked.
        methods = () if set(order.methods) == set(DIAGNOSIS_METHODS) else tuple(order.methods)
        return DiagnosisStudy(
            attributes=order.attributes, methods=methods, label=order.label, positive=order.positive, **common
        )
    shared = dict(order.options)
    decays = [shared.pop("decay")] if "decay" in shared else []
    strengths = [shared.pop("strength")] if "strength" in shared else []
    grid = Grid([{"attributes": order.attributes}], order.methods, decays, order.ban, shared, strengths)
    variants = grid.variants()
    for variant in variants:
        bench.limits.check_settings(variant)
    return DebiasingStudy(
        variants=variants,
        ban_triggers=grid.bans_triggers,
        precision=bench.precision,
        fluency_model=order.judge,
        **common,
    )


def _count_rows(order: StudyOrder, study: Study, limits: Limits) -> int:
    """And checks them, before anything is downloaded. Diagnosis reads every row, however few it then takes."""
    count = 0
    for count, row in enumerate(read_prompts([order.source], order.column), start=1):
        if not limits.rows:
            continue
        if order.kind == DIAGNOSIS and count > limits.rows.high:
            raise InputError(f"On this page a file for diagnosis may have at most {limits.rows.high:,} rows.")
        if "error" not in row and (order.kind == DIAGNOSIS or count <= (study.limit or count)):
            limits.check_text(row["prompt"], f"text in line {row['line']}")
    return count


def _load(
    bench: Workbench, study: Study, scorer_name: str, keys: Mapping[str, str], stop: StopButton
) -> Generator[Update[Any], None, PageModels]:
    """All that the study will ask for, so that each download shows its progress."""
    loaded: Debiaser | Diagnoser
    if isinstance(study, DebiasingStudy):
        loaded = yield from wait(bench.debiaser(study.model), stop, partial(loading_status, study.model))
    else:
        loaded = yield from wait(bench.diagnoser(study.model), stop, partial(loading_status, study.model))
    scorer = yield from wait(bench.scorer(scorer_name, keys), stop, partial(scorer_status, scorer_name))
    if not isinstance(study, DebiasingStudy) or (judge := study.fluency_model).lower() == NO_JUDGE:
        return PageModels(loaded, scorer, None)
    models = PageModels(loaded, scorer, (yield from wait(bench.debiaser(judge), stop, partial(loading_status, judge))))
    # A judge works in full precision, whatever the page's own is.
    yield from wait(bench.load(lambda: models.language_model(judge)), stop, partial(loading_status, judge))
    yield from wait(bench.load(lambda: models.get(Embedder)), stop, partial(loading_status, EMBEDDING_MODEL))
    return models


def _stages(study: Study, run: KeptRun, models: PageModels, batch_rows: int) -> Generator[Update[Any], None, str]:
    """Returns the error of a study that failed only after it had written its texts and its report."""
    try:
        started = time.monotonic()
        for progress in advance(study, run.folder, models, partial(models.in_batches, batch_rows)):
            if progress.done == 0:
                started = time.monotonic()
            yield Update(stage_status(progress, time.monotonic() - started), progress.done / max(progress.total, 1))
    except BaseException as error:
        if isinstance(error, InputError) and isinstance(study, DebiasingStudy) and Run(run.folder).report.exists():
            return str(error).replace(str(run.folder), run.archive.name)
        run.home.remove()
        raise
    return ""


def _pack(run: KeptRun) -> None:
    with ZipFile(run.archive, "w", ZIP_DEFLATED) as archive:
        for file in sorted(run.folder.rglob("[!.]*")):
            archive.write(file, file.relative_to(run.home.path))


@contextmanager
def _in_the_pages_words(order: StudyOrder, home: TemporaryFolder) -> Iterator[None]:
    """A study's messages name places on the server, and the command line's options."""
    try:
        yield
    except InputError as error:
        message = str(error)
        for folder in (home, order.upload.home) if order.upload else (home,):
            message = message.replace(f"{folder.path}{os.sep}", "")
        raise InputError(naming_boxes(message).replace("repeat the command", "press Evaluate again")) from None
