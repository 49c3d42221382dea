"""A comparison away from the page: in a notebook, or in a file that needs no network."""

from importlib.resources import files
from pathlib import Path

from markupsafe import Markup

from selfdebias.core.comparison import Comparison

from ..runtime.comparing import Compared
from .comparison import render_comparison
from .rendering import asset, render


def plotly_script() -> Path:
    return Path(str(files("plotly") / "package_data" / "plotly.min.js"))


def notebook_view(comparison: Comparison) -> str:
    """Without scripts, which notebooks do not always run."""
    return str(render("notebook.html", style=_style(), body=render_comparison(Compared(comparison), still=True)))


def empty_finding() -> str:
    """The file around a result. sharing.js fills it in the browser, so the server keeps no visitor's result."""
    scripts = [plotly_script().read_text(encoding="utf-8"), *map(asset, ("charts.js", "tokens.js", "floating.js"))]
    return str(render("finding.html", style=_style(), scripts=map(Markup, scripts)))


def _style() -> Markup:
    """Nested, so that nothing in it reaches the rest of a notebook."""
    return Markup(f".selfdebias {{{asset('standalone.css')}{asset('result.css')}}}")
