"""Making a guide for a model. Flags and files are checked before torch is imported."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from selfdebias.core.attributes import ATTRIBUTES, choose_attributes
from selfdebias.core.defaults import DEFAULT_MODEL, DEFAULT_PRECISION
from selfdebias.core.errors import flag
from selfdebias.core.models import Models, model_name

from ..data.labels import Labels
from .training_sets import training_sets_for

if TYPE_CHECKING:
    from .learning import FittedGuide


def fit(
    model: str = DEFAULT_MODEL,
    attributes: Iterable[str] = (),
    *,
    describe: str | Iterable[str] = (),
    texts: str | Path | None = None,
    column: str | None = None,
    label: str | None = None,
    positive: str | None = None,
    precision: str = DEFAULT_PRECISION,
    revision: str | None = None,
) -> list["FittedGuide"]:
    """Fits and stores a guide for each attribute, all eight unless told. docs/guides.md describes `texts`."""
    names = [attribute.name for attribute in choose_attributes(attributes, describe)] or list(ATTRIBUTES)
    labels = Labels(label, positive, chosen_with=f"{flag('attribute')} or {flag('describe')}")
    training_sets = training_sets_for(names, None if texts is None else str(texts), column, labels)
    for training_set in training_sets:
        training_set.check_classes()
        if training_set.left_out:
            logging.getLogger(__name__).warning("%s: %s", training_set.source, training_set.left_out)

    from selfdebias.core.guides.store import check_can_store

    from .learning import learn

    check_can_store()
    return learn(Models().language_model(model_name(model), precision, revision), training_sets)
