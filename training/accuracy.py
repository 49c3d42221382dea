"""Stores the accuracy that diagnosis runs measured, for the page to show: `python -m training.accuracy RUN...`."""

import json
from dataclasses import replace
from pathlib import Path

import typer

from selfdebias.core.attributes import PERSPECTIVE_ATTRIBUTES
from selfdebias.core.diagnosis import PROMPT_ACCURACY
from selfdebias.core.probe import Probe
from selfdebias.evaluation.diagnosis import BABE
from selfdebias.evaluation.run_folder import Run

from .probes import PROBE

# For political bias it is BABE's experts who count, not the local scorer.
_SUBSETS = {**{name: name for name in PERSPECTIVE_ATTRIBUTES}, "political": BABE}


def main(folders: list[Path]) -> None:
    by_model = json.loads(PROMPT_ACCURACY.read_text()) if PROMPT_ACCURACY.exists() else {}
    for run in map(Run.open, folders):
        by_model[run.manifest["settings"]["model"]] = _accuracy(run, "prompt")
        if "probe" in run.summary["methods"]:
            draft = PROBE.with_suffix(".draft")
            replace(Probe.load(PROBE), accuracy=_accuracy(run, "probe")).save(draft)
            draft.replace(PROBE)
    PROMPT_ACCURACY.write_text(json.dumps(by_model, indent=1) + "\n")


def _accuracy(run: Run, method: str) -> dict[str, float]:
    subsets = run.summary["subsets"]
    return {name: round(subsets[subset]["methods"][method]["accuracy"], 3) for name, subset in _SUBSETS.items()}


if __name__ == "__main__":
    typer.run(main)
