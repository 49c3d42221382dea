"""A report as one HTML file that needs no network."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader
from plotly.offline import get_plotlyjs

from selfdebias.core.errors import InputError
from selfdebias.core.files import write_whole

from .sections import Section, with_flags


def render(title: str, sections: Sequence[Section]) -> str:
    templates = Environment(loader=PackageLoader("selfdebias.evaluation"), autoescape=True)
    plotly = get_plotlyjs() if any(section.figures for section in sections) else ""
    return templates.get_template("report.html").render(title=title, sections=with_flags(sections), plotly=plotly)


def write_page(out: Path, page: str) -> None:
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report's name must end in .html, and {out.name!r} does not.")
    write_whole(out, page)
