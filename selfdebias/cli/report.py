"""`selfdebias report`: one run's report again, or several runs compared."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .output import print_sections

_COMPARISON = Path("comparison.html")


def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Folders of finished runs, all of one kind.")],
    out: Annotated[
        Path | None, Option(metavar="FILE", help=f"The HTML file; for a comparison, {_COMPARISON} unless given.")
    ] = None,
) -> None:
    """Rebuild a run's report, or compare several runs. No model is loaded."""
    from selfdebias.evaluation.reporting import headlines_of, write_report
    from selfdebias.evaluation.run_comparison import compare_runs, open_finished, write_page

    if len(runs) > 1:
        out = out or _COMPARISON
        print_sections(compare_runs(runs, out))
    else:
        run = open_finished(runs[0])
        with run.locked():
            write_report(run)
        if out:
            write_page(out, run.report.read_text(encoding="utf-8"))
        out = out or run.report
        print_sections(headlines_of(run))
    print(f"Report: {out}")
