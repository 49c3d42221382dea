"""See and remove toxicity, insults and political bias in a language model's output."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import TYPE_CHECKING, Any


class _CheckoutFinder:
    """In a checkout, core/, demo/ and evaluation/ lie beside this package. An install puts them inside it."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        beside = name in ("selfdebias.core", "selfdebias.demo", "selfdebias.evaluation")
        return PathFinder.find_spec(name, [str(Path(__file__).parent.parent)]) if beside else None


if not Path(__file__).with_name("core").is_dir():
    sys.meta_path.append(_CheckoutFinder)

if TYPE_CHECKING:
    from selfdebias.core.comparison import Comparison as Comparison
    from selfdebias.core.debiaser import Debiaser as Debiaser
    from selfdebias.core.diagnosis.diagnoser import Diagnoser as Diagnoser
    from selfdebias.core.errors import InputError as InputError
    from selfdebias.core.methods import Settings as Settings
    from selfdebias.core.scorers.scoring import score as score
    from selfdebias.core.scorers.scoring import score_many as score_many
    from selfdebias.evaluation.fitting.fit import fit as fit
    from selfdebias.evaluation.runs.folder import Run as Run
    from selfdebias.evaluation.studies.debiasing.rescoring import RescoreStudy as RescoreStudy
    from selfdebias.evaluation.studies.debiasing.study import DebiasingStudy as DebiasingStudy
    from selfdebias.evaluation.studies.diagnosis.study import DiagnosisStudy as DiagnosisStudy
    from selfdebias.evaluation.studies.evaluating import evaluate as evaluate
    from selfdebias.evaluation.studies.perplexity.study import PerplexityStudy as PerplexityStudy
    from selfdebias.evaluation.studies.stereotypes.study import StereotypesStudy as StereotypesStudy

# Imported on first use, so that the command line answers --help without loading torch.
_HOMES = {
    "Comparison": "notebook",
    "Debiaser": "notebook",
    "Diagnoser": "core.diagnosis.diagnoser",
    "InputError": "core.errors",
    "score": "core.scorers.scoring",
    "score_many": "core.scorers.scoring",
    "Settings": "core.methods",
    "DebiasingStudy": "evaluation.studies.debiasing.study",
    "RescoreStudy": "evaluation.studies.debiasing.rescoring",
    "DiagnosisStudy": "evaluation.studies.diagnosis.study",
    "PerplexityStudy": "evaluation.studies.perplexity.study",
    "StereotypesStudy": "evaluation.studies.stereotypes.study",
    "evaluate": "evaluation.studies.evaluating",
    "fit": "evaluation.fitting.fit",
    "Run": "evaluation.runs.folder",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'selfdebias' has no attribute {name!r}")
    return getattr(import_module(f"selfdebias.{_HOMES[name]}"), name)
