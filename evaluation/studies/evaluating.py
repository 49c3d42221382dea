"""A study from start to end: its run, and then its report."""

from collections.abc import Generator
from contextlib import closing
from functools import partial
from itertools import groupby
from pathlib import Path

from tqdm import tqdm

from selfdebias.core.models import Models

from ..runs.folder import Run
from ..runs.runner import Executor, Progress, carry_out
from ..runs.study import Study
from .failures import check_measured
from .reporting import write_report


def advance(
    study: Study,
    folder: str | Path,
    models: Models | None = None,
    executor: Executor | None = None,
    *,
    published: bool = False,
) -> Generator[Progress, None, None]:
    """Yields at the start of each stage and after each record. Closing it stops the run, which can be resumed."""
    run = Run(Path(folder))
    yield from carry_out(study, run, models, executor, partial(write_report, published=published))
    check_measured(run)


def evaluate(
    study: Study,
    out: str | Path,
    *,
    models: Models | None = None,
    executor: Executor | None = None,
    published: bool = False,
) -> Run:
    """Runs or resumes the study in the folder `out`, with a progress bar on stderr.

    With `published`, the report has the figures of the papers beside its own.
    """
    with closing(advance(study, out, models, executor, published=published)) as steps:
        for label, stage in groupby(steps, key=lambda progress: progress.label):
            start = next(stage)
            with tqdm(desc=label, initial=start.done, total=start.total, smoothing=0, mininterval=1) as bar:
                for _ in stage:  # noqa: B031 (it goes on from `start`)
                    bar.update()
    return Run.open(out)
