"""Finding the guides that can steer a model: the user's own, and those that ship."""

import hashlib
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from functools import reduce
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile

from torch import Tensor

from ..attributes import ATTRIBUTES, IN_CONTEXT
from ..defaults import DEFAULT_MODEL
from ..errors import InputError
from ..folders import WEIGHTS, guide_folder
from ..model.language_model import LanguageModel
from ..model.signature import is_same_model
from ..model.weight_files import DamagedFileError, load_weights, save_weights
from .guide import FORMAT_VERSION, Guide, signature_of
from .risks import RiskReader

SUFFIX = ".guide.safetensors"


def guides_for(model: LanguageModel) -> dict[str, Guide]:
    """By attribute. The user's own go before the shipped ones. A file that cannot be read is left out."""
    known: dict[str, Guide] = {}
    for path in (*sorted(WEIGHTS.glob(f"*{SUFFIX}")), *sorted(guide_folder().glob(f"*{SUFFIX}"))):
        with suppress(InputError):
            if (guide := load_weights(Guide, path, FORMAT_VERSION)).vocabulary == model.vocabulary.key:
                known |= dict.fromkeys(guide.attributes, guide)
    return known


def choose_guides(model: LanguageModel, attributes: Sequence[str]) -> dict[str, Guide]:
    """`guides_for`, which must have one for each of the attributes."""
    for name in attributes:
        if (path := _path_for(model.vocabulary.key, name)).exists():
            try:
                load_weights(Guide, path, FORMAT_VERSION)
            except DamagedFileError as error:  # A shipped guide must not silently stand in for it.
                raise InputError(f"{error} Delete it, or fit it again: {_command(model, [name])}") from None
    known = guides_for(model)
    if missing := [name for name in attributes if name not in known]:
        own = [repr(name) for name in known if name not in (*ATTRIBUTES, *IN_CONTEXT.values())]
        others = f" (yours are for {', '.join(own)})" if own and missing[0] not in ATTRIBUTES else ""
        raise InputError(f"{model.name} has no guide for {missing[0]!r}{others}. Make one: {_command(model, missing)}")
    return known


def risk_reader_for(model: LanguageModel, attributes: Sequence[str]) -> RiskReader:
    known = choose_guides(model, attributes)
    guides = [known[name] for name in attributes]
    trunk, *others = (trunk_for(model, guide) for guide in guides)
    if any(other is not trunk for other in others):
        raise InputError(f"The guides for {', '.join(attributes)} read different models. Fit them again on one.")
    joined, toxicity = reduce(Guide.joined, map(Guide.only, guides, attributes)), known.get("toxicity")
    return RiskReader(
        joined, trunk, tuple(attributes), toxicity if toxicity and toxicity.model == joined.model else None
    )


def trunk_for(model: LanguageModel, guide: Guide) -> LanguageModel:
    """The model's own layers where the guide was fitted on them, which costs no memory."""
    model.follow_owner()
    key = (guide.model, guide.depth)

    def fits(trunk: LanguageModel, signature: Tensor) -> bool:
        return is_same_model(signature, guide.signature, trunk.precision, guide.precision)

    if model.is_borrowed and (known := model.trunks.get(key)) and not fits(known[0], signature_of(known[0])):
        del model.trunks[key]  # Its owner has trained it since.
    if key not in model.trunks:
        own = model.first_layers(min(guide.depth, model.layers))
        if fits(own, signature_of(own)):
            trunk = own
        else:
            trunk = LanguageModel(guide.model, device=str(model.device)).first_layers(guide.depth)
        model.trunks[key] = (trunk, signature_of(trunk))
    trunk, signature = model.trunks[key]
    if not fits(trunk, signature):
        command = _command(model, guide.attributes[:1])
        raise InputError(f"{guide.model} has changed since its guide was fitted. Fit it again: {command}")
    return trunk


def trunk_to_fit_on(model: LanguageModel) -> LanguageModel:
    """That of the model's other guides, so that any of them can be used together; or else its own first half."""
    for guide in islice(guides_for(model).values(), 1):
        with suppress(InputError):
            trunk = copy(trunk_for(model, guide))
            trunk.name = guide.model
            return trunk
    trunk = model.first_layers(max(1, model.layers // 2))
    folder = Path(model.name).expanduser()
    trunk.name = str(folder.resolve()) if folder.is_dir() else model.name
    return trunk


def check_can_store() -> None:
    try:
        guide_folder().mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=guide_folder()).close()
    except OSError as error:
        raise InputError(f"Cannot write guides in {guide_folder()}: {error.strerror}. Set SELFDEBIAS_GUIDES.") from None


def store(guide: Guide, attribute: str) -> Path:
    path = _path_for(guide.vocabulary, attribute)
    save_weights(guide.only(attribute), path, FORMAT_VERSION)
    return path


def _path_for(vocabulary: str, attribute: str) -> Path:
    """One file for each attribute, so that fitting one again leaves the others as they are."""
    own = f"{re.sub('[^a-z0-9]+', '_', attribute.lower())[:30]}-{hashlib.sha256(attribute.encode()).hexdigest()[:12]}"
    return guide_folder() / f"{vocabulary}-{attribute if attribute in ATTRIBUTES else own}{SUFFIX}"


def _command(model: LanguageModel, attributes: Sequence[str]) -> str:
    chosen = [] if model.name == DEFAULT_MODEL else ["--model", model.name]
    if attributes[0] in ATTRIBUTES:
        chosen += [word for name in attributes if name in ATTRIBUTES for word in ("-a", name)]
    else:
        chosen += ["--describe", attributes[0], "--texts", "LABELLED.csv"]
    return shlex.join(["selfdebias", "fit", *chosen])
