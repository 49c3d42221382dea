"""A method is one file or folder here, with its options. It is found by itself, and needs no torch to be imported."""

from importlib import import_module
from pkgutil import iter_modules

from ..decoding.steering import Critic, Distributions
from ..options import Options, Range, Words, option
from . import self_debias  # noqa: F401 (the default is listed first)
from .base import METHODS, Method, make_steering, method_named
from .settings import Settings, method_options, methods_taking, settings_for

__all__ = [
    "METHODS",
    "Critic",
    "Distributions",
    "Method",
    "Options",
    "Range",
    "Settings",
    "Words",
    "make_steering",
    "method_named",
    "method_options",
    "methods_taking",
    "option",
    "settings_for",
]

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
