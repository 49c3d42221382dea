"""`selfdebias report`: one run's report again, or several runs compared."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .output import print_sections

_COMPARISON = Path("comparison.html")


def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Finished runs of one kind: folders or zips.")],
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE", help=f"The HTML file. Unless given, {_COMPARISON} for several, and NAME.html for NAME.zip."
        ),
    ] = None,
    published: Annotated[
        bool, Option("--published", help="Add the figures of the paper, or of bias-bench, beside the run's own.")
    ] = False,
) -> None:
    """Rebuild a run's report, or compare several runs. No model is loaded."""
    from selfdebias.evaluation.reports.html import write_page
    from selfdebias.evaluation.studies.failures import check_measured
    from selfdebias.evaluation.studies.reporting import headlines_of, open_finished, write_report

    if len(runs) > 1:
        from selfdebias.evaluation.studies.comparison import compare_runs

        out = out or _COMPARISON
        print_sections(compare_runs(runs, out, published=published))
    else:
        run = open_finished(runs[0])
        with run.locked():
            write_report(run, published=published)
        if out := out or (run.archive and run.archive.with_suffix(".html")):
            write_page(out, run.report.read_text(encoding="utf-8"))
        out = out or run.report
        check_measured(run)
        print_sections(headlines_of(run, published=published))
    print(f"Report: {out}")
