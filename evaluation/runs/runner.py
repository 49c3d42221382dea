"""Carrying a study out, from wherever its folder left off."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from selfdebias.core.errors import InputError
from selfdebias.core.models import Models

from .folder import MANIFEST, ROWS, SUMMARY, Record, Run, flatten
from .prompts import ScorePrompts
from .stage_files import arrange, outline, places_of
from .study import Stage, Study, Work, defaults_of

_SCORER_PIN = "scorer_fingerprint"

Executor = Callable[[Work, Iterator[Record]], Iterator[Record]]
"""Runs work somewhere else, and gives its records in the items' order."""


@dataclass(frozen=True)
class Progress:
    label: str
    done: int
    total: int


def carry_out(
    study: Study, run: Run, models: Models | None, executor: Executor | None, report: Callable[[Run], None]
) -> Iterator[Progress]:
    """`report` is called once the summary is written, while the folder is still locked."""
    check_ready(study, run)
    models = models or Models()
    revision = study.prepare(models)
    study = study.settled(models, run.manifest["settings"] if (run.folder / MANIFEST).exists() else {})
    pins: Record = {"model_revision": revision, "model_precision": models.precision_in_use(study.precision)}
    if guides := study.fingerprints(models):
        pins["guides"] = guides
    if (name := study.scorer_in_use()) != "none" and (scorer := models.scorer(name)):
        pins[_SCORER_PIN] = scorer.fingerprint
    names = {field: [Path(source).name for source in sources] for field, sources in study.sources().items()}
    with run.locked():
        _check_free_for(study, run, **pins)
        run.start({**study.identity(), **pins, "input_names": names})
        outlines = {}
        for stage in study.stages(run, models):
            yield from _fill(stage, run, executor or (lambda work, items: work(models, items)))
            outlines[stage.file] = outline(run, stage.file)
            if stage.file == ROWS:
                check_some_row_ran(run)
            elif isinstance(stage.work, ScorePrompts):
                stage.work.check_some_scored(stage, run, models)
        run.write_json(SUMMARY, {"study": study.kind, **study.summarise(run), "stages": outlines})
        report(run)


def check_ready(study: Study, run: Run) -> None:
    """Every check of the folder and the input that needs no model."""
    _check_free_for(study, run)
    study.check_input()


def check_some_row_ran(run: Run) -> None:
    if all("error" in row for row in run.records()):
        first = next(run.records(), None)
        if first is None:
            raise InputError("No text is fit for this study, so nothing was measured. Give it more texts, or others.")
        reason = first["error"].removeprefix(f"Line {first['line']}: ")
        raise InputError(f"No row could be run. The reason for line {first['line']} (each is in {ROWS}): {reason}")


def _check_free_for(study: Study, run: Run, **pins: object) -> None:
    """The folder must be new, or hold a run of this very study."""
    if not (run.folder / MANIFEST).exists():
        run.check_holds_only()
        return
    manifest, identity = Run.open(run.folder).manifest, study.identity()
    if manifest.get("study") == study.kind:
        manifest["settings"] = study.completed(manifest["settings"])
        for name, default in defaults_of(study).items():
            if name in study.source_fields and getattr(study, name) == default:  # The run may be older than the field.
                manifest["input_sha256"].setdefault(name, identity["input_sha256"][name])
    manifest.setdefault(_SCORER_PIN, pins.get(_SCORER_PIN))  # 0.3.0 recorded none.
    manifest["model_precision"] = run.precision
    for name in (
        "precision",
        "revision",
    ):  # What they came to is pinned, and `auto` or a branch can mean several things.
        del identity["settings"][name]
    stored, wanted = (flatten(json.loads(json.dumps(facts))) for facts in (manifest, identity | pins))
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
