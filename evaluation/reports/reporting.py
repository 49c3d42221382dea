"""Reports. Each is drawn from run folders alone, and loads no model."""

from collections.abc import Callable, Sequence

from jinja2 import Environment, PackageLoader
from plotly.offline import get_plotlyjs

from .. import ratings
from ..runs.folder import REPORT, TABLES, Record, Run, flatten
from ..studies.debiasing import report as debiasing_report
from ..studies.diagnosis import report as diagnosis_report
from ..studies.failures import why_unscored
from ..studies.perplexity import report as perplexity_report
from ..studies.stereotypes import report as stereotypes_report
from .sections import Column, Section, Table, setting_text

SECTIONS: dict[str, Callable[[Record], list[Section]]] = {
    "debiasing": debiasing_report.sections,
    "diagnosis": diagnosis_report.sections,
    "perplexity": perplexity_report.sections,
    "stereotypes": stereotypes_report.sections,
}


def headlines_of(run: Run) -> list[Section]:
    first, *others = sections_of(run)
    return [first, *(section for section in others if section.printed)]


def sections_of(run: Run) -> list[Section]:
    reason = why_unscored(run)
    failure = (
        [Section("No scores", f"{reason} `selfdebias evaluate rescore` scores the texts again.")] if reason else []
    )
    return [*failure, *study_sections(run), *ratings.sections(run), _settings_section(run)]


def study_sections(run: Run) -> list[Section]:
    return SECTIONS[run.summary["study"]](facts_of(run))


def facts_of(run: Run) -> Record:
    """What a study's sections are drawn from: its summary, and its `settings`."""
    return {"settings": run.manifest["settings"], **run.summary}


def write_report(run: Run) -> None:
    sections = sections_of(run)
    for section in sections:
        for table in section.tables:
            run.write(f"{TABLES}/{table.name}.csv", table.csv())
    manifest = run.manifest
    run.write(REPORT, render(f"{manifest['study'].capitalize()}: {manifest['settings']['model']}", sections))


def render(title: str, sections: Sequence[Section]) -> str:
    """One file that needs no network."""
    templates = Environment(loader=PackageLoader("selfdebias.evaluation"), autoescape=True)
    plotly = get_plotlyjs() if any(section.figures for section in sections) else ""
    return templates.get_template("report.html").render(title=title, sections=sections, plotly=plotly)


def _settings_section(run: Run) -> Section:
    rows = [[name, setting_text(value)] for name, value in flatten(run.manifest).items()]
    return Section("Settings", tables=[Table("settings", [Column("setting"), Column(run.folder.resolve().name)], rows)])
