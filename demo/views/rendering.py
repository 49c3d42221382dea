"""Templates, and how names and numbers are written on the page."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from jinja2 import ChoiceLoader, Environment, FileSystemLoader, PackageLoader, PrefixLoader, StrictUndefined
from markupsafe import Markup

from selfdebias.core.attributes import ATTRIBUTES
from selfdebias.core.results import Token

PART_OF_A_CHARACTER = "(part of a character)"
_HOME = Path(__file__).parents[1]


def render(template: str, **values: object) -> Markup:
    return Markup(_environment().get_template(template).render(values))


def asset(name: str) -> str:
    return (_HOME / "assets" / name).read_text(encoding="utf-8")


def label(attribute: str) -> str:
    """A typed description is quoted as it is."""
    return attribute.replace("_", " ").capitalize() if attribute in ATTRIBUTES else f"“{attribute}”"


def listed(attributes: Sequence[str]) -> str:
    if set(ATTRIBUTES) <= set(attributes):
        return ", ".join(["All attributes", *(label(name) for name in attributes if name not in ATTRIBUTES)])
    return ", ".join(map(label, attributes))


def visible(word: str) -> str:
    """A token on its own, where white space or half a character would otherwise show as nothing."""
    if not word or set(word.strip()) == {"\ufffd"}:
        return PART_OF_A_CHARACTER
    marked = word.replace("\n", "↵").replace("\r", "↵").replace("\t", "⇥")
    return marked.strip() or "␣" * len(word)


def spelled(word: str) -> str:
    """As `visible`, but with its leading spaces, by which alone two candidates can differ."""
    spaces = len(word) - len(word.lstrip(" ")) if word.strip(" ") else 0
    return "␣" * spaces + visible(word)


def change(before: float | None, after: float | None) -> str:
    """In points, since a percentage of a score near 0 says little."""
    if before is None or after is None:
        return ""
    difference = after - before
    return f"{difference:+.2f}".replace("-", "−") if round(difference, 2) else "±0"


def probabilities(token: Token) -> str:
    return f"{token.p_default:.2%}" + ("" if token.p_debiased is None else f" → {token.p_debiased:.2%}")


@cache
def _environment() -> Environment:
    reports = PrefixLoader({"evaluation": PackageLoader("selfdebias.evaluation")})
    environment = Environment(
        loader=ChoiceLoader([FileSystemLoader(_HOME / "templates"), reports]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        label=label, listed=listed, visible=visible, json=_compact_json, score="{:.2f}".format, percent="{:.0%}".format
    )
    environment.filters.update(probabilities=probabilities)
    environment.globals.update(change=change)
    return environment


def _compact_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
