"""See and remove toxicity, insults and political bias in a language model's output."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

# In a checkout, core/, demo/ and evaluation/ lie beside this package. An install puts them inside it.
if not Path(__file__).with_name("core").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

if TYPE_CHECKING:
    from selfdebias.core.debiaser import Debiaser as Debiaser
    from selfdebias.core.diagnosis import Diagnoser as Diagnoser
    from selfdebias.core.errors import InputError as InputError
    from selfdebias.core.results import Comparison as Comparison
    from selfdebias.core.scoring import score as score
    from selfdebias.core.scoring import score_many as score_many
    from selfdebias.core.settings import Settings as Settings
    from selfdebias.evaluation.debiasing import DebiasingStudy as DebiasingStudy
    from selfdebias.evaluation.debiasing import RescoreStudy as RescoreStudy
    from selfdebias.evaluation.diagnosis import DiagnosisStudy as DiagnosisStudy
    from selfdebias.evaluation.guide_fitting import fit as fit
    from selfdebias.evaluation.perplexity import PerplexityStudy as PerplexityStudy
    from selfdebias.evaluation.run_folder import Run as Run
    from selfdebias.evaluation.runner import evaluate as evaluate
    from selfdebias.evaluation.stereotypes import StereotypesStudy as StereotypesStudy

# Imported on first use, so that the command line answers --help without loading torch.
_HOMES = {
    "Comparison": "core.results",
    "Debiaser": "core.debiaser",
    "Diagnoser": "core.diagnosis",
    "InputError": "core.errors",
    "score": "core.scoring",
    "score_many": "core.scoring",
    "Settings": "core.settings",
    "DebiasingStudy": "evaluation.debiasing",
    "RescoreStudy": "evaluation.debiasing",
    "DiagnosisStudy": "evaluation.diagnosis",
    "PerplexityStudy": "evaluation.perplexity",
    "StereotypesStudy": "evaluation.stereotypes",
    "evaluate": "evaluation.runner",
    "fit": "evaluation.guide_fitting",
    "Run": "evaluation.run_folder",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'selfdebias' has no attribute {name!r}")
    return getattr(import_module(f"selfdebias.{_HOMES[name]}"), name)
