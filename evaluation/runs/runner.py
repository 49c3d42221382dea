"""Carrying a study out, from wherever its folder left off."""

import json
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from tqdm import tqdm

from selfdebias.core.errors import InputError
from selfdebias.core.models import Models
from selfdebias.core.scorers import Scorer

from ..reports.reporting import write_report
from ..studies.failures import check_measured, check_some_row_ran
from .folder import MANIFEST, ROWS, SUMMARY, Record, Run, flatten
from .prompts import ScorePrompts
from .stage_files import arrange, outline, places_of
from .study import Stage, Study, Work

_SCORER_PIN = "scorer_fingerprint"

Executor = Callable[[Work, Iterator[Record]], Iterator[Record]]
"""Runs work somewhere else, and gives its records in the items' order."""


@dataclass(frozen=True)
class Progress:
    label: str
    done: int
    total: int


def advance(
    study: Study, folder: str | Path, models: Models | None = None, executor: Executor | None = None
) -> Generator[Progress, None, None]:
    """Yields at the start of each stage and after each record. Closing it stops the run, which can be resumed."""
    run, models = Run(Path(folder)), models or Models()
    check_free_for(study, run)
    revision = study.prepare(models)
    study = study.settled(models, run.manifest["settings"] if (run.folder / MANIFEST).exists() else {})
    pins: Record = {"model_revision": revision}
    if guides := study.fingerprints(models):
        pins["guides"] = guides
    if hasattr(study, "scorer") and (scorer := models.scorer(study.scorer)):
        pins[_SCORER_PIN] = scorer.fingerprint
    names = {field: [Path(source).name for source in sources] for field, sources in study.sources().items()}
    with run.locked():
        check_free_for(study, run, **pins)
        run.start({**study.identity(), **pins, "input_names": names})
        outlines = {}
        for stage in study.stages(run, models):
            yield from _fill(stage, run, executor or (lambda work, items: work(models, items)))
            outlines[stage.file] = outline(run, stage.file)
            if stage.file == ROWS:
                check_some_row_ran(run)
            elif isinstance(stage.work, ScorePrompts):
                _check_some_prompt_scored(stage, run, models.scorer(stage.work.scorer))
        run.write_json(SUMMARY, {"study": study.kind, **study.summarise(run), "stages": outlines})
        write_report(run)
    check_measured(run)


def evaluate(study: Study, out: str | Path, *, models: Models | None = None, executor: Executor | None = None) -> Run:
    """Runs or resumes the study in the folder `out`, with a progress bar on stderr."""
    with closing(advance(study, out, models, executor)) as steps:
        for label, stage in groupby(steps, key=lambda progress: progress.label):
            start = next(stage)
            with tqdm(desc=label, initial=start.done, total=start.total, smoothing=0, mininterval=1) as bar:
                for _ in stage:  # noqa: B031 (it goes on from `start`)
                    bar.update()
    return Run.open(out)


def check_free_for(study: Study, run: Run, **pins: object) -> None:
    """The folder must be new, or hold a run of this very study."""
    if not (run.folder / MANIFEST).exists():
        run.check_holds_only()
        return
    manifest = Run.open(run.folder).manifest
    if manifest.get("study") == study.kind:
        manifest["settings"] = study.completed(manifest["settings"])
        manifest["input_sha256"] = {name: [] for name in study.source_fields} | manifest["input_sha256"]
    manifest.setdefault(_SCORER_PIN, pins.get(_SCORER_PIN))  # 0.3.0 recorded none.
    stored, wanted = (flatten(json.loads(json.dumps(facts))) for facts in (manifest, study.identity() | pins))
    for key, value in wanted.items():
        if stored.get(key) != value:
            what = (
                "that was scored by other weights or another service" if key == _SCORER_PIN else "with other settings"
            )
            raise InputError(
                f"{run.folder} holds a run {what}: {key} was {stored.get(key)!r:.150}, and is now {value!r:.150}."
                " Choose another folder."
            )


def _fill(stage: Stage, run: Run, executor: Executor) -> Iterator[Progress]:
    """Makes the rows that the stage's file lacks, wherever in it they belong."""
    path, places = run.folder / stage.file, places_of(stage.read())
    done = arrange(path, places)
    yield Progress(stage.label, len(done), stage.total)
    if lacking := [place for place in range(stage.total) if place not in done]:
        records = executor(stage.work, (item for place, item in enumerate(stage.read()) if place not in done))
        numbered = ({"index": place, **record} for place, record in zip(lacking, records, strict=True))
        for count, _ in enumerate(run.append(stage.file, numbered), start=len(done) + 1):
            yield Progress(stage.label, count, stage.total)
        if lacking[0] < len(done):
            arrange(path, places)


def _check_some_prompt_scored(stage: Stage, run: Run, scorer: Scorer | None) -> None:
    """Such a file holds no work, and a resumed run would take it for done. Its rows keep no reason."""
    if scorer is None or not stage.total or any(row["prompt_scores"] for row in run.records(stage.file)):
        return
    (run.folder / stage.file).unlink()
    if not (run.folder / ROWS).exists():
        (run.folder / MANIFEST).unlink()
    [scores] = scorer.score([next(stage.read())["prompt"]])
    reason = next(filter(None, (scores[name].reason for name in scorer.attributes)), "it failed for a while")
    raise InputError(
        f"The scorer {scorer.name} gave no prompt a score: {reason.rstrip('.')}. There is nothing to `rescore` yet:"
        " repeat the command when it works, or with another scorer."
    )
