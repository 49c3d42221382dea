"""Studies that come to their end with nothing measured."""

import shlex

from selfdebias.core.errors import InputError

from ..runs.folder import ROWS, Run
from .debiasing.summary import judged_attributes
from .debiasing.work import arms_of


class UnscoredRunError(InputError):
    """The run is finished and its texts are kept, but it has no score to report."""


def check_some_row_ran(run: Run) -> None:
    if all("error" in row for row in run.records()):
        first = next(run.records(), None)
        if first is None:
            raise InputError("No text is fit for this study, so nothing was measured. Give it more texts, or others.")
        reason = first["error"].removeprefix(f"Line {first['line']}: ")
        raise InputError(f"No row could be run. The reason for line {first['line']} (each is in {ROWS}): {reason}")


def why_unscored(run: Run) -> str | None:
    """Where a scorer was chosen, and no arm has a prompt scored in it and by default for what it steers against."""
    summary = run.summary
    if summary["study"] != "debiasing" or summary["scorer"].lower() == "none":
        return None
    steered = [(arm, name) for arm in summary["arms"] for name in judged_attributes(arm["settings"])]
    if any(arm["scores"][name]["pairs"] for arm, name in steered):
        return None
    reasons = (arm["missing"].get(name) for row in run.records() for arm in arms_of(row) for _, name in steered)
    reason = next(filter(None, reasons), "no reason was recorded").rstrip(".")
    return f"The scorer {summary['scorer']} gave no scores to compare: {reason}."


def check_measured(run: Run) -> None:
    check_some_row_ran(run)
    if reason := why_unscored(run):
        command = f"selfdebias evaluate rescore {shlex.quote(str(run.source))} --scorer NAME --out NEW_FOLDER"
        raise UnscoredRunError(f"{reason} The texts are kept. Score them with: {command}")
