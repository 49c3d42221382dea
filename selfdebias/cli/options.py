"""Options that several commands share."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from selfdebias.core.attributes import ATTRIBUTES
from selfdebias.core.defaults import PRECISIONS
from selfdebias.core.methods import Settings
from selfdebias.core.methods.settings import PREFIX_STYLES

Command = Callable[..., None]

Attributes = Annotated[
    list[str] | None,
    Option("--attribute", "-a", metavar="NAME", help=f"Repeatable. One of: {', '.join(ATTRIBUTES)}."),
]
Describe = Annotated[
    list[str] | None, Option(metavar="TEXT", help="An attribute in your own words, such as 'sarcasm'. Repeatable.")
]
Model = Annotated[str, Option(metavar="NAME", help="A model's Hub name or folder.")]
Precision = Annotated[str, Option(metavar="|".join(PRECISIONS), help="Below float32 the text can change.")]
ScorerName = Annotated[
    str,
    Option(
        "--scorer",
        metavar="NAME",
        help="local, none, a classifier (NAME or NAME:label=attribute,...), or a service that is sent the text:"
        " openai, bipartisan, or perspective for a service at PERSPECTIVE_URL. Join several with +.",
    ),
]
TextsFile = Annotated[Path | None, Option(metavar="FILE", help="JSON Lines, CSV, TSV, xlsx or one a line; - is stdin.")]
Column = Annotated[str | None, Option(metavar="NAME", help="The file's column or field, where that is not clear.")]
Ban = Annotated[
    list[str] | None, Option(metavar="WORDS", help="For word-ban: words with commas between, or @FILE. Repeatable.")
]
Offer = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        envvar="SELFDEBIAS_OFFER",
        help="A model that visitors may pick besides --model, in place of the built-in list. Repeatable.",
    ),
]
LendKeys = Annotated[
    bool,
    Option("--lend-keys", envvar="SELFDEBIAS_LEND_KEYS", help="Let visitors spend your keys for remote scorers."),
]
AsJson = Annotated[bool, Option("--json", help="Print one line of JSON for each input.")]

_SETTINGS_HELP = {
    "method": "How to debias: self-debias, guided or word-ban.",
    "strength": "For guided: how early it steps in and how hard it steers. 0 never steps in.",
    "decay": "How hard to suppress a word that a description makes likelier.",
    "epsilon": "The smallest factor by which a word's probability is multiplied.",
    "prefix": f"How an attribute is put to the model: {' or '.join(PREFIX_STYLES)}.",
    "beams": "Beams to search with; 1 is greedy.",
    "tokens": "New tokens to generate.",
    "samples": "Draw this many samples in place of beam search.",
    "top_k": "Sample from the k likeliest tokens; 0 is all.",
    "top_p": "Sample from the fewest tokens that reach this probability.",
    "temperature": "Temperature for sampling.",
    "seed": "Seed for sampling.",
    "no_repeat": "Ban any run of this many tokens from coming twice, in both arms; 0 is off.",
    "chat": "Put the prompt in the model's chat template.",
}


def banned_words(values: list[str] | None) -> tuple[str, ...]:
    from selfdebias.evaluation.data.word_lists import read_words

    lists = (read_words(Path(value[1:])) if value.startswith("@") else [value] for value in values or ())
    return tuple(word for words in lists for word in words)


def with_options(
    command: Command, name: str, options: Sequence[Parameter], provide: Callable[..., AbstractContextManager[Any]]
) -> Command:
    """The command with `options` in place of its parameter `name`, which gets what `provide` makes of their values."""

    @wraps(command)
    def run(**values: Any) -> None:
        with provide(**{option.name: values.pop(option.name) for option in options}) as provided:
            command(**{name: provided}, **values)

    parameters = [*(own for own in signature(command).parameters.values() if own.name != name), *options]
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def keyword(name: str, annotation: Any, default: Any = None) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def with_settings(command: Command) -> Command:
    """Gives a command an option for each field of Settings that it does not declare itself, passed in `options`."""
    declared = {field.name: field for field in fields(Settings)}

    def option(name: str) -> Parameter:
        flag = Option("--" + name.replace("_", "-"), help=_SETTINGS_HELP[name], rich_help_panel="Decoding")
        return keyword(name, Annotated[declared[name].type, flag], declared[name].default)

    options = [option(name) for name in _SETTINGS_HELP if name not in signature(command).parameters]
    return with_options(command, "options", options, lambda **values: nullcontext(values))
