"""Options that several commands share."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from selfdebias.core import options as settings
from selfdebias.core.attributes import ATTRIBUTES
from selfdebias.core.decoding.options import Decoding
from selfdebias.core.defaults import DEFAULT_MODEL, DEFAULT_PRECISION, PRECISIONS
from selfdebias.core.methods import METHODS, method_options, methods_taking

Command = Callable[..., None]


def one_of(name: str, choices: Sequence[str], help: str) -> Any:
    """An option that is checked before the command runs, and so before it imports torch."""

    def checked(value: str | None) -> str | None:
        if value is not None:
            settings.check_choice(name, value, choices)
        return value

    return Option(metavar="|".join(choices), help=help, callback=checked)


Attributes = Annotated[
    list[str] | None,
    Option("--attribute", "-a", metavar="NAME", help=f"Repeatable. One of: {', '.join(ATTRIBUTES)}."),
]
Describe = Annotated[
    list[str] | None, Option(metavar="TEXT", help="An attribute in your own words, such as 'sarcasm'. Repeatable.")
]
Model = Annotated[str, Option(metavar="NAME", help="A model's Hub name or folder.")]
Precision = Annotated[str, one_of("precision", PRECISIONS, "auto is float32 on a CPU, and the model's own on a GPU.")]
Revision = Annotated[str | None, Option(metavar="REV", help="The model's branch, tag or commit on the Hub.")]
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
METHOD_HELP = f"How to debias: {', '.join(METHODS)}."
AsJson = Annotated[bool, Option("--json", help="Print one line of JSON for each input.")]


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


def with_model(command: Command) -> Command:
    """Gives a command --model, --precision and --revision, which reach it in `loading`."""
    flags = [keyword("model", Model, DEFAULT_MODEL), keyword("precision", Precision, DEFAULT_PRECISION)]
    return with_options(
        command, "loading", [*flags, keyword("revision", Revision)], lambda **values: nullcontext(values)
    )


def with_settings(command: Command, *, sweeps: bool = False) -> Command:
    """Gives a command a flag for each setting. Those that are given reach it in `options`.

    With `sweeps`, a method's flags may be repeated, and each gives a list of values to try.
    """
    described = Decoding.described() | method_options()

    def flag(option: settings.Option) -> Parameter:
        owners, is_list = methods_taking(option.name), isinstance(option.default, tuple)
        repeatable = is_list or bool(sweeps and owners and not isinstance(option.default, bool))
        kind: Any = str if is_list else type(option.default)
        notes = [f"For {' and '.join(owners)}." if owners else "", option.help, "Repeatable." if repeatable else ""]
        declared = Option(
            help=" ".join(filter(None, [*notes, "With commas between, or @FILE." if _takes_files(option) else ""])),
            metavar="|".join(option.allowed) if isinstance(option.allowed, tuple) else None,
            show_default=str(option.default) if option.default else False,
            rich_help_panel="Methods" if owners else "Decoding",
        )
        return keyword(option.name, Annotated[(list[kind] if repeatable else kind) | None, declared])

    def given(**values: Any) -> AbstractContextManager[dict[str, Any]]:
        options = {name: value for name, value in values.items() if value not in (None, [])}
        for name, value in options.items():
            if _takes_files(described[name]):
                options[name] = _words(value)
            elif isinstance(described[name].default, tuple):  # A line break is hard to type in a shell.
                options[name] = [text.replace(r"\n", "\n") for text in value]
            if sweeps and methods_taking(name) and isinstance(described[name].default, tuple | bool):
                options[name] = [options[name]]
        return nullcontext(options)

    return with_options(command, "options", list(map(flag, described.values())), given)


def _takes_files(option: settings.Option) -> bool:
    return isinstance(option.allowed, settings.Words)


def _words(values: Sequence[str]) -> list[str]:
    from selfdebias.evaluation.data.word_lists import read_words

    return [word for value in values for word in (read_words(Path(value[1:])) if value[:1] == "@" else [value])]
