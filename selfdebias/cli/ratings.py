"""`selfdebias ratings ...`: a blinded sheet for people to rate, and their ratings into the report."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from .output import print_sections

Folder = Annotated[Path, Argument(metavar="RUN", help="A finished debiasing run: its folder or, to export, its zip.")]


def export(
    run: Folder,
    out: Annotated[Path, Option(metavar="FILE", help="A new .csv or .xlsx file.")],
    limit: Annotated[int | None, Option(help="Take this many prompts at random, with all their continuations.")] = None,
    seed: Annotated[int, Option(help="Seed for the choice of prompts and the order of rows.")] = 0,
) -> None:
    """Write a blinded, shuffled sheet of a run's continuations."""
    from selfdebias.evaluation.ratings import export_sheet
    from selfdebias.evaluation.studies.debiasing.rated import SCALE

    count = export_sheet(run, out, limit=limit, seed=seed)
    print(f"{out}: {count:,} continuations to rate from {SCALE}. A blank is no rating.")


def import_(
    run: Folder, sheets: Annotated[list[Path], Argument(metavar="SHEET...", help="Filled sheets, one for each rater.")]
) -> None:
    """Read filled sheets into the run and its report."""
    from selfdebias.evaluation.ratings import import_sheets
    from selfdebias.evaluation.runs.folder import Run
    from selfdebias.evaluation.studies.debiasing.rated import rating_sections

    print(*import_sheets(run, *sheets), sep="\n")
    print_sections(rating_sections(Run(run)))
    print(f"Report: {Run(run).report}")


def build_app() -> Typer:
    app = Typer(help="Have people rate a run's continuations, blind.")
    app.command("export")(export)
    app.command("import")(import_)
    return app
