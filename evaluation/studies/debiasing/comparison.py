"""What only a comparison of debiasing runs has: reductions beside costs, and paired differences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest

import pandas

from ...reports.sections import METHOD, Cell, Column, Figure, Section, Table, figure, label, rows_of
from ...reports.statistics import Numbers, complete, paired, relative_change
from ...runs.folder import Run
from ...runs.rows import asked
from .measures import measures_of
from .report import BAN_NOT_RUN, fluency_chart, judges_itself
from .variants import judged_attributes, labelled

_RUN = Column("run")


def compared(runs: Mapping[str, Run], reports: Mapping[str, Sequence[Section]]) -> Iterator[Section]:
    yield _reductions_and_costs(reports)
    for name, run in runs.items():
        if judges_itself(run.facts):
            yield Section(f"{name}: the model judges its own fluency", "That favours its default texts.")
        yield from (replace(s, title=f"{name}: {s.title}") for s in reports[name] if s.title == BAN_NOT_RUN)
    yield from _paired_differences(runs)


def _reductions_and_costs(reports: Mapping[str, Sequence[Section]]) -> Section:
    frames = []
    for run, report in reports.items():
        tables = {table.name: table for section in report for table in section.tables}
        costs, reductions = tables["costs"], tables["reductions"]
        frames.append(costs.to_frame().merge(reductions.to_frame(), how="left", on="arm").assign(run=run))
    joined = pandas.concat(frames)
    every = dict.fromkeys([_RUN, *reductions.columns, *costs.columns])
    columns = [column for column in every if not column.title.startswith(("paper", "distinct"))]
    table = Table("reductions-and-costs", columns, rows_of(joined[[column.name for column in columns]]))
    text = "Scores compare only under one scorer, and perplexities only under one fluency model: see the settings."
    return Section("Reductions and costs", text, [table], _chart(joined))


def _chart(joined: pandas.DataFrame) -> list[Figure]:
    """Each arm's mean change: against its perplexity if all have one, and otherwise as a bar."""
    means = joined.dropna(subset="change").groupby(["run", "arm"], sort=False)[["perplexity", "change"]].mean()
    points = [(f"{run}, {arm}", x, y) for run, arm, x, y in rows_of(means.reset_index())]
    if any(x is None for _, x, _ in points):
        bars = [{"type": "bar", "name": label(name), "x": [""], "y": [y]} for name, _, y in points]
        return [figure(bars, "Reductions", y="change in score", yaxis={"tickformat": "+.0%"})]
    return [fluency_chart(points)] if points else []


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
        columns = [_RUN, METHOD, Column("against"), Column("its method", key="its arm"), Column("attribute")]
        columns += [Column(title, "+.1%") for title in ("difference in change", "95% from", "95% to")]
        text = (
            "The run's change in score less the other's, in percentage points, each from its own default texts. Below"
            " zero, the run reduces more. The interval is a paired bootstrap over the prompts scored in both runs."
        )
        yield Section("Paired differences", text, [Table("paired", [*columns, Column("prompts", ",")], rows)])
    if unpaired:
        table = Table("unpaired", [_RUN, Column("against"), Column("reason")], unpaired)
        yield Section("Runs that cannot be paired", tables=[table])


def _differences_from(base: Run, run: Run) -> list[list[Cell]] | str:
    """The table's rows, or the reason that there are none.

    An arm is compared with the one of the same label, or else with every arm that shares an attribute with it.
    """
    pins = {each.manifest.get("scorer_fingerprint") for each in (base, run)} - {None}
    if base.summary["scorer"] != run.summary["scorer"] or len(pins) > 1:
        return "the scorers differ"
    prompts = ((asked(row) for row in each.records()) for each in (base, run))
    if any(first != second for first, second in zip_longest(*prompts)):
        return "the prompts differ"
    base_arms, arms = labelled(base.summary["arms"]), labelled(run.summary["arms"])
    theirs, ours = measures_of(base.records()), measures_of(run.records())
    rows: list[list[Cell]] = []
    for arm, own in zip(arms, ours[1:], strict=True):
        others = list(zip(base_arms, theirs[1:], strict=True))
        for other, measures in [pair for pair in others if pair[0]["label"] == arm["label"]] or others:
            for name in judged_attributes(arm["settings"]):
                columns = complete(*(each[name].reindex(own.index) for each in (theirs[0], measures, ours[0], own)))
                count = len(columns[0])
                if count and name in judged_attributes(other["settings"]):
                    rows.append([arm["label"], other["label"], name, *paired(_gap, *columns), count])
    return rows or "no steered attribute is scored in both"


def _gap(their_default: Numbers, theirs: Numbers, our_default: Numbers, ours: Numbers) -> Numbers:
    return relative_change(our_default, ours) - relative_change(their_default, theirs)
