"""Several finished runs of one kind, beside each other."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas

from selfdebias.core.decoding.options import Decoding
from selfdebias.core.errors import InputError

from ..reports.html import render, write_page
from ..reports.sections import MISSING, Column, Section, Table, rows_of, setting_text, with_flags
from ..runs.folder import Record, Run, flatten
from .debiasing.comparison import compared
from .debiasing.study import DebiasingStudy
from .debiasing.variants import completed_variant, labelled, own_options
from .diagnosis.study import DiagnosisStudy
from .failures import check_measured
from .perplexity.study import PerplexityStudy
from .reporting import open_finished, study_sections
from .stereotypes.study import StereotypesStudy

_STUDIES = {study.kind: study for study in (DebiasingStudy, DiagnosisStudy, PerplexityStudy, StereotypesStudy)}


def compare_runs(
    folders: Sequence[str | Path], out: str | Path | None = None, *, published: bool = False
) -> list[Section]:
    """The sections of the comparison, which are also written to `out` as one HTML file."""
    runs = _named([open_finished(folder) for folder in folders])
    kinds = {run.summary["study"]: name for name, run in runs.items()}
    if len(kinds) > 1:
        found = ", ".join(f"{name} is a {kind} run" for kind, name in kinds.items())
        raise InputError(f"Only runs of one kind can be compared: {found}.")
    [kind] = kinds
    for run in runs.values():
        check_measured(run)
    reports = {name: study_sections(_facts(run), published=published) for name, run in runs.items()}
    sections = list(compared(runs, reports)) if kind == DebiasingStudy.kind else []
    sections += [_headline({name: report[0] for name, report in reports.items()}), _differences(runs)]
    if out is not None:
        write_page(Path(out), render(f"{kind.capitalize()}: {', '.join(runs)}", sections))
    return with_flags(sections)


def _named(runs: Sequence[Run]) -> dict[str, Run]:
    """By the folder's or zip's name, or by its path where two share a name."""
    paths = [run.source.resolve() for run in runs]
    if len(set(paths)) < max(len(runs), 2):
        raise InputError("A comparison needs at least two runs, each named once.")
    names = Counter(path.name for path in paths)
    return {path.name if names[path.name] == 1 else str(run.source): run for path, run in zip(paths, runs, strict=True)}


def _facts(run: Run) -> Record:
    """Arms are matched by label, so those of every run are labelled anew, in the same way."""
    facts = run.facts
    return facts | {"arms": labelled(facts["arms"])} if "arms" in facts else facts


def _differences(runs: Mapping[str, Run]) -> Section:
    facts = [_settings(run) for run in runs.values()]
    names = dict.fromkeys(name for own in facts for name in own)
    every = ([name, *(setting_text(own.get(name)) for own in facts)] for name in names)
    rows = [row for row in every if len(set(row[1:])) > 1]
    table = Table("settings", [Column("setting"), *map(Column, runs)], rows)
    return Section("Settings that differ", tables=[table]) if rows else Section("The settings are the same")


def _settings(run: Run) -> Record:
    """An arm's options are listed under its label, so that the order of the arms does not matter."""
    manifest = run.manifest
    if "rows" not in manifest["input_sha256"]:  # A rescored run does not repeat the settings of its source.
        manifest["settings"] = _STUDIES[manifest["study"]].completed(manifest["settings"])
    elsewhere = ("settings.variants", "model_precision")
    facts = {name: value for name, value in flatten(manifest).items() if not name.startswith(elsewhere)}
    facts["settings.precision"] = run.precision
    arms = {arm["label"]: completed_variant(arm["settings"]) for arm in _facts(run).get("arms", ())}
    for name, settings in arms.items():
        facts["methods"] = "; ".join(sorted(arms))
        facts |= {f"settings.{option}": settings[option] for option in Decoding.described()}
        facts |= {f"{name} · {option}": value for option, value in own_options(settings).items()}
    return facts


def _headline(sections: Mapping[str, Section]) -> Section:
    names = dict.fromkeys(table.name for section in sections.values() for table in section.tables)
    tables = [
        _side_by_side(name, {run: t for run, section in sections.items() for t in section.tables if t.name == name})
        for name in names
    ]
    return Section(next(iter(sections.values())).title, tables=tables)


def _side_by_side(name: str, tables: Mapping[str, Table]) -> Table:
    """A row for each number, found by its row's text cells and its column's title, and a column for each run."""
    keys = [column for column in next(iter(tables.values())).columns if not column.format]
    titles, numbers = [column.title for column in keys], {}
    for run, table in tables.items():
        shown = pandas.DataFrame(table.shown(), columns=[column.title for column in table.columns])
        shown["repeat"] = shown.groupby(titles).cumcount()
        numbers[run] = shown.set_index([*titles, "repeat"]).stack(future_stack=True).replace(MISSING, None).dropna()
    joined = pandas.concat(numbers.values(), axis=1, sort=False).droplevel("repeat").reset_index(allow_duplicates=True)
    return Table(name, [*keys, Column("measure"), *(Column(run, "s") for run in tables)], rows_of(joined))
