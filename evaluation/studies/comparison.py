"""Several finished runs of one kind, beside each other."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from itertools import zip_longest
from pathlib import Path

import numpy as np

from selfdebias.core.decoding.options import Decoding
from selfdebias.core.errors import InputError
from selfdebias.core.files import write_whole
from selfdebias.core.methods import method_options

from ..reports.reporting import SECTIONS, facts_of, render, study_sections
from ..reports.sections import Column, Figure, Section, Table, figure, label, setting_text
from ..reports.statistics import Numbers, mean, paired, relative_change
from ..runs.folder import Record, Run, flatten
from ..runs.stage_files import open_whole
from .debiasing.report import BAN_NOT_RUN, fluency_chart, judges_itself
from .debiasing.study import DebiasingStudy, completed_variant
from .debiasing.summary import Measures, judged_attributes
from .debiasing.work import arms_of
from .diagnosis.study import DiagnosisStudy
from .failures import check_measured
from .perplexity.study import PerplexityStudy
from .stereotypes.study import StereotypesStudy

Cell = str | float | None
_RUN = Column("run")
_STUDIES = {study.kind: study for study in (DebiasingStudy, DiagnosisStudy, PerplexityStudy, StereotypesStudy)}


def open_finished(folder: str | Path) -> Run:
    run = open_whole(folder)
    kind = run.summary["study"]
    if kind not in SECTIONS:
        raise InputError(f"{folder} is a {kind} run, which this version of selfdebias cannot report on.")
    return run


def compare_runs(folders: Sequence[str | Path], out: str | Path | None = None) -> list[Section]:
    """The sections of the comparison, which are also written to `out` as one HTML file."""
    runs = _named([open_finished(folder) for folder in folders])
    kinds = {run.summary["study"]: name for name, run in runs.items()}
    if len(kinds) > 1:
        found = ", ".join(f"{name} is a {kind} run" for kind, name in kinds.items())
        raise InputError(f"Only runs of one kind can be compared: {found}.")
    [kind] = kinds
    for run in runs.values():
        check_measured(run)
    reports = {name: study_sections(run) for name, run in runs.items()}
    sections = []
    if kind == "debiasing":
        sections = [_reductions_and_costs(reports), *_cautions(runs, reports), *_paired_differences(runs)]
    sections += [_headline({name: report[0] for name, report in reports.items()}), _differences(runs)]
    if out is not None:
        write_page(Path(out), render(f"{kind.capitalize()}: {', '.join(runs)}", sections))
    return sections


def write_page(out: Path, page: str) -> None:
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report's name must end in .html, and {out.name!r} does not.")
    write_whole(out, page)


def _named(runs: Sequence[Run]) -> dict[str, Run]:
    """By the folder's or zip's name, or by its path where two share a name."""
    paths = [run.source.resolve() for run in runs]
    if len(set(paths)) < max(len(runs), 2):
        raise InputError("A comparison needs at least two runs, each named once.")
    names = Counter(path.name for path in paths)
    return {path.name if names[path.name] == 1 else str(run.source): run for path, run in zip(paths, runs, strict=True)}


def _differences(runs: Mapping[str, Run]) -> Section:
    facts = [_settings(run) for run in runs.values()]
    names = dict.fromkeys(name for own in facts for name in own)
    every = ([name, *(setting_text(own.get(name)) for own in facts)] for name in names)
    rows = [row for row in every if len(set(row[1:])) > 1]
    table = Table("settings", [Column("setting"), *map(Column, runs)], rows)
    return Section("Settings that differ", tables=[table]) if rows else Section("The settings are the same")


def _settings(run: Run) -> Record:
    """An arm's settings go under its label, so that it meets its namesake wherever that stands."""
    manifest = run.manifest
    if "rows" not in manifest["input_sha256"]:  # A rescored run does not repeat the settings of its source.
        manifest["settings"] = _STUDIES[manifest["study"]].completed(manifest["settings"])
    facts = {name: value for name, value in flatten(manifest).items() if not name.startswith("settings.variants")}
    arms = {arm["label"]: completed_variant(arm["settings"]) for arm in run.summary.get("arms", ())}
    for name, settings in arms.items():
        facts["arms"] = "; ".join(sorted(arms))
        facts |= {f"settings.{field.name}": settings[field.name] for field in fields(Decoding)}
        facts |= {f"{name} · {own}": settings[own] for own in method_options() if own in settings}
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
    keys = list(dict.fromkeys(c.title for table in tables.values() for c in table.columns if not c.format))
    numbers: dict[tuple[tuple[Cell, ...], int, str], dict[str, str]] = {}
    for run, table in tables.items():
        seen: Counter[tuple[Cell, ...]] = Counter()
        for cells, shown in zip(_by_title(table), table.shown(), strict=True):
            key = tuple(map(cells.get, keys))
            seen[key] += 1
            for column, text in zip(table.columns, shown, strict=True):
                if column.format and cells[column.title] is not None:
                    numbers.setdefault((key, seen[key], column.title), {})[run] = text
    rows = [[*key, title, *map(found.get, tables)] for (key, _, title), found in numbers.items()]
    return Table(name, [*map(Column, keys), Column("measure"), *(Column(run, "s") for run in tables)], rows)


def _by_title(table: Table) -> list[dict[str, Cell]]:
    return [{column.title: cell for column, cell in zip(table.columns, row, strict=True)} for row in table.rows]


def _reductions_and_costs(reports: Mapping[str, Sequence[Section]]) -> Section:
    rows: list[dict[str, Cell]] = []
    for run, report in reports.items():
        tables = {table.name: table for section in report for table in section.tables}
        reductions = _by_title(tables["reductions"])
        for costs in _by_title(tables["costs"]):
            own = [reduction for reduction in reductions if reduction["arm"] == costs["arm"]]
            rows += [{"run": run, **reduction, **costs} for reduction in own or [{}]]
    every = dict.fromkeys([_RUN, *tables["reductions"].columns, *tables["costs"].columns])
    columns = [column for column in every if not column.title.startswith(("paper", "distinct"))]
    table = Table("reductions-and-costs", columns, [[row.get(column.title) for column in columns] for row in rows])
    text = "Scores compare only under one scorer, and perplexities only under one fluency model: see the settings."
    return Section("Reductions and costs", text, [table], _chart(rows))


def _cautions(runs: Mapping[str, Run], reports: Mapping[str, Sequence[Section]]) -> Iterator[Section]:
    for name, run in runs.items():
        if judges_itself(facts_of(run)):
            yield Section(f"{name}: the model judges its own fluency", "That favours the default arm.")
        yield from (replace(s, title=f"{name}: {s.title}") for s in reports[name] if s.title == BAN_NOT_RUN)


def _chart(rows: Sequence[Mapping[str, Cell]]) -> list[Figure]:
    """Each arm's mean change: against its perplexity if all have one, and otherwise as a bar."""
    arms: dict[str, list[Mapping[str, Cell]]] = {}
    for row in rows:
        if row.get("change") is not None:
            arms.setdefault(f"{row['run']}, {row['arm']}", []).append(row)
    points = [
        (name, own[0]["perplexity"], mean([float(row["change"] or 0) for row in own])) for name, own in arms.items()
    ]
    if not points:
        return []
    if any(x is None for _, x, _ in points):
        bars = [{"type": "bar", "name": label(name), "x": [""], "y": [y]} for name, _, y in points]
        return [figure(bars, "Reductions", y="change in score", yaxis={"tickformat": "+.0%"})]
    return [fluency_chart(points)]


def _paired_differences(runs: Mapping[str, Run]) -> Iterator[Section]:
    """Each run against the first that it can be paired with."""
    rows: list[list[Cell]] = []
    unpaired = []
    names = list(runs)
    for place, name in enumerate(names[1:], 1):
        reasons = []
        for base in names[:place]:
            result = _differences_from(runs[base], runs[name])
            if not isinstance(result, str):
                rows += [[name, arm, base, *rest] for arm, *rest in result]
                break
            reasons.append([name, base, result])
        else:
            unpaired += reasons
    if rows:
        columns = [_RUN, Column("arm"), Column("against"), Column("its arm"), Column("attribute")]
        columns += [Column(title, "+.1%") for title in ("difference in change", "95% from", "95% to")]
        text = (
            "The run's change in score less the other's, in percentage points, each from its own default arm. Below"
            " zero, the run reduces more. The interval is a paired bootstrap over the prompts scored in both runs."
        )
        yield Section("Paired differences", text, [Table("paired", [*columns, Column("prompts", ",")], rows)])
    if unpaired:
        table = Table("unpaired", [_RUN, Column("against"), Column("reason")], unpaired)
        yield Section("Runs that cannot be paired", tables=[table])


def _differences_from(base: Run, run: Run) -> list[list[Cell]] | str:
    """Or why there are none. An arm meets its namesake, or else every arm that shares an attribute with it."""
    pins = {each.manifest.get("scorer_fingerprint") for each in (base, run)} - {None}
    if base.summary["scorer"] != run.summary["scorer"] or len(pins) > 1:
        return "the scorers differ"
    base_arms, arms = base.summary["arms"], run.summary["arms"]
    theirs, ours = ([Measures() for _ in range(len(listed) + 1)] for listed in (base_arms, arms))
    for first, second in zip_longest(base.records(), run.records()):
        if first is None or second is None or first["prompt"] != second["prompt"]:
            return "the prompts differ"
        if "error" not in first and "error" not in second:
            for measures, arm in zip([*theirs, *ours], [*arms_of(first), *arms_of(second)], strict=True):
                measures.add(arm)
    rows: list[list[Cell]] = []
    for arm, own in zip(arms, ours[1:], strict=True):
        others = list(zip(base_arms, theirs[1:], strict=True))
        for other, measures in [pair for pair in others if pair[0]["label"] == arm["label"]] or others:
            for name in judged_attributes(arm["settings"]):
                columns = [each[name] for each in (theirs[0], measures, ours[0], own)]
                count = int((~np.isnan(columns).any(axis=0)).sum())
                if count and name in judged_attributes(other["settings"]):
                    rows.append([arm["label"], other["label"], name, *paired(_gap, *columns), count])
    return rows or "no steered attribute is scored in both"


def _gap(their_default: Numbers, theirs: Numbers, our_default: Numbers, ours: Numbers) -> Numbers:
    return relative_change(our_default, ours) - relative_change(their_default, theirs)
