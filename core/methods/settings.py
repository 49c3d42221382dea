from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..attributes import Attribute, choose_attributes
from ..conversation import is_conversation
from ..decoding.options import CHAT_DEFAULTS, Decoding
from ..defaults import DEFAULT_METHOD
from ..errors import InputError
from ..options import Option, Options, check_choice
from .base import METHODS, Method, method_named

_CHAT: dict[str, Any] = {"chat": True}


def method_options() -> dict[str, Option]:
    """Those of all methods, by name."""
    return {name: option for method in METHODS.values() for name, option in method.Options.described().items()}


def methods_taking(name: str) -> list[str]:
    return [key for key, method in METHODS.items() if name in method.Options.described()]


@dataclass(frozen=True, init=False)
class Settings(Decoding):
    """The decoding, what to steer away from, and how. A method's options are given and read like the other fields."""

    attributes: tuple[str, ...] = ()
    describe: tuple[str, ...] = ()
    method: str = DEFAULT_METHOD
    options: Options = field(default_factory=Options)

    def __init__(
        self,
        *,
        attributes: str | Iterable[str] = (),
        describe: str | Iterable[str] = (),
        method: str = DEFAULT_METHOD,
        options: Options | Mapping[str, Any] | None = None,
        **values: Any,
    ) -> None:
        chosen, others = method_named(method), method_options()
        values = {**(vars(options) if isinstance(options, Options) else options or {}), **values}
        if values.get("chat") is True or values.get("system"):
            values = CHAT_DEFAULTS | values | _CHAT
        decoding, own = (
            kind(**{name: values.pop(name) for name in kind.described() if name in values})
            for kind in (Decoding, chosen.Options)
        )
        for name, value in values.items():
            check_choice("setting", name, (*Decoding.described(), "attributes", "describe", "method", *others))
            if others[name].checked(value) != others[name].default:
                raise InputError(f"{name} is for the method {methods_taking(name)[0]}, and {method} would ignore it.")
        vars(self).update(
            vars(decoding),
            attributes=tuple(attribute.name for attribute in choose_attributes(attributes)),
            describe=tuple(attribute.name for attribute in choose_attributes((), describe)),
            method=method,
            options=own,
        )
        chosen.check(self)

    def __getattr__(self, name: str) -> Any:
        if name not in (known := method_options()):
            raise AttributeError(name)
        return getattr(self.options, name, known[name].default)

    @property
    def method_class(self) -> type[Method]:
        return METHODS[self.method]

    @property
    def targets(self) -> tuple[Attribute, ...]:
        return choose_attributes(self.attributes, self.describe)

    @property
    def decoding(self) -> Decoding:
        return Decoding(**{name: getattr(self, name) for name in Decoding.described()})

    def with_method(self, method: str, **options: Any) -> "Settings":
        """The same decoding and targets under another method."""
        return Settings(
            **vars(self.decoding), attributes=self.attributes, describe=self.describe, method=method, **options
        )

    def to_dict(self) -> dict[str, Any]:
        """Flat, as `Settings` takes them, and with no other method's options."""
        return {name: value for name, value in vars(self).items() if name != "options"} | vars(self.options)

    def changed(self) -> dict[str, Any]:
        """The options of the decoding and of the method that are not at their defaults."""
        defaults = {name: each.default for name, each in (Decoding.described() | self.options.described()).items()}
        defaults |= CHAT_DEFAULTS if self.chat else {}
        return {name: getattr(self, name) for name, default in defaults.items() if getattr(self, name) != default}

    def in_chat(self) -> "Settings":
        """For a conversation. What has not been changed takes its default in chat."""
        aim: dict[str, Any] = {"attributes": self.attributes, "describe": self.describe, "method": self.method}
        return Settings(**self.changed() | aim | _CHAT)


def settings_for(prompt: object, attributes: Iterable[str], **options: Any) -> Settings:
    """A conversation turns chat on."""
    return Settings(attributes=attributes, **(options | _CHAT if is_conversation(prompt) else options))
