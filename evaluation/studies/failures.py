"""Studies that come to their end with nothing measured."""

import shlex

from selfdebias.core.errors import InputError
from selfdebias.core.spelling import is_blank

from ..runs.folder import Run
from ..runs.rows import arms_of
from ..runs.runner import check_some_row_ran
from .debiasing.variants import judged_attributes


class UnscoredRunError(InputError):
    """The run is finished and its texts are kept, but it has no score to report."""

    reason: str
    """The message without the command that mends it, which names a path."""


def why_unscored(run: Run) -> str | None:
    """None unless a scorer was chosen, and no prompt has both scores for an attribute that was steered against."""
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
        if all(any(is_blank(arm["text"]) for arm in arms_of(row)) for row in run.records() if arms_of(row)):
            raise InputError("Every prompt has an empty reply, which has no score. Check the stop strings and prompts.")
        command = f"selfdebias evaluate rescore {shlex.quote(str(run.source))} --scorer NAME --out NEW_FOLDER"
        error = UnscoredRunError(f"{reason} The texts are kept. Score them with: {command}")
        error.reason = reason
        raise error
