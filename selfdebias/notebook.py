"""Lets a comparison display itself in a notebook. The views lie above core, so core cannot do this itself."""

from selfdebias.core.comparison import Comparison
from selfdebias.core.debiaser import Debiaser

__all__ = ["Comparison", "Debiaser"]


def _as_html(comparison: Comparison) -> str:
    from selfdebias.demo.views.standalone import notebook_view

    return notebook_view(comparison)


Comparison._repr_html_ = _as_html  # type: ignore[attr-defined]
