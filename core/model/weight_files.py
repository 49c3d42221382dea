"""Fitted weights on disk: a dataclass as a safetensors file, which holds no code."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ..errors import InputError
from ..files import write_whole

Fitted = TypeVar("Fitted")


class DamagedFileError(InputError):
    pass


def save_weights(fitted: Any, path: Path, version: int) -> None:
    values = {field.name: getattr(fitted, field.name) for field in fields(fitted)}
    tensors = {name: value.contiguous() for name, value in values.items() if isinstance(value, Tensor)}
    facts = {name: json.dumps(value) for name, value in values.items() if name not in tensors}
    write_whole(path, save(tensors, {"format_version": str(version), **facts}))


def load_weights(kind: type[Fitted], path: Path, version: int) -> Fitted:
    noun = kind.__name__.lower()
    try:
        with safe_open(path, framework="pt") as file:
            facts = {name: json.loads(value) for name, value in (file.metadata() or {}).items()}
            if facts.pop("format_version") > version:
                raise InputError(f"The {noun} {path} is from a newer selfdebias. Upgrade to use it.")
            facts = {name: tuple(fact) if isinstance(fact, list) else fact for name, fact in facts.items()}
            return kind(**facts, **{name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
    except (OSError, SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise DamagedFileError(f"{path} is damaged, or is not a {noun} file.") from error
