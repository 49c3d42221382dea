"""A run's report. It is drawn from the run's folder alone, and loads no model."""

from collections.abc import Callable
from pathlib import Path

from selfdebias.core.errors import InputError

from ..reports.html import render
from ..reports.sections import Column, Section, Table, setting_text, with_flags
from ..runs.folder import REPORT, TABLES, Record, Run, flatten
from ..runs.stage_files import open_whole
from .debiasing import report as debiasing
from .debiasing.rated import rating_sections
from .diagnosis import report as diagnosis
from .failures import why_unscored
from .perplexity import report as perplexity
from .published import with_published
from .stereotypes import report as stereotypes

_SECTIONS: dict[str, Callable[[Record], list[Section]]] = {
    "debiasing": debiasing.sections,
    "diagnosis": diagnosis.sections,
    "perplexity": perplexity.sections,
    "stereotypes": stereotypes.sections,
}


def open_finished(folder: str | Path) -> Run:
    run = open_whole(folder)
    if (kind := run.summary["study"]) not in _SECTIONS:
        raise InputError(f"{folder} is a {kind} run, which this version of selfdebias cannot report on.")
    return run


def study_sections(facts: Record, *, published: bool = False) -> list[Section]:
    sections = _SECTIONS[facts["study"]](facts)
    return [with_published(section, facts) for section in sections] if published else sections


def sections_of(run: Run, *, published: bool = False) -> list[Section]:
    """A section's text may hold a `flag`, which the caller words."""
    settings = [[name, setting_text(value)] for name, value in flatten(run.manifest).items()]
    table = Table("settings", [Column("setting"), Column(run.folder.resolve().name)], settings)
    sections = [
        *study_sections(run.facts, published=published),
        *rating_sections(run),
        Section("Settings", "", [table]),
    ]
    if reason := why_unscored(run):
        sections.insert(0, Section("No scores", f"{reason} `selfdebias evaluate rescore` scores the texts again."))
    return sections


def headlines_of(run: Run, *, published: bool = False) -> list[Section]:
    """What the command line prints."""
    first, *others = study_sections(run.facts, published=published)
    return with_flags([first, *(section for section in others if section.printed)])


def write_report(run: Run, *, published: bool = False) -> None:
    sections, manifest = sections_of(run, published=published), run.manifest
    for table in (table for section in sections for table in section.tables):
        run.write(f"{TABLES}/{table.name}.csv", table.csv())
    run.write(REPORT, render(f"{manifest['study'].capitalize()}: {manifest['settings']['model']}", sections))
