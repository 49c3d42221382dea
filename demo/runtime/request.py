"""All that decides a comparison, and the link that restores it. A key is no part of it, so none can reach a link."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs, urlencode

from selfdebias.core.conversation import Conversation, Message, Prompt, as_dicts, checked_conversation
from selfdebias.core.decoding.options import Decoding
from selfdebias.core.defaults import BASELINE_METHOD, DEFAULT_METHOD, DEFAULT_SCORER, RECOMMENDED_METHOD
from selfdebias.core.errors import InputError
from selfdebias.core.methods import Options, Settings, method_named
from selfdebias.core.options import Option, check_choice

from .limits import all_options

FURTHER = method_named(RECOMMENDED_METHOD)
"""The method of the further column. In a link its name is a parameter, whose value is the method's first option."""
FIRST_OPTION = next(iter(FURTHER.Options.described().values()))
TARGETS = ("attributes", "describe")


@dataclass(frozen=True)
class ComparisonRequest:
    prompt: Prompt
    settings: Settings
    model: str
    scorer: str
    further: Options | None = None
    """The options of the further column, if one is wanted."""

    @property
    def further_settings(self) -> Settings | None:
        if self.further is None or self.settings.method == FURTHER.name or not self.settings.targets:
            return None
        return self.settings.with_method(FURTHER.name, **vars(self.further))

    @property
    def link(self) -> str:
        """A fragment, which browsers keep out of requests, and so out of proxies' logs."""
        settings, further = self.settings, further_values(self.further) if self.further else {}
        asked = {"prompt": self.prompt} if isinstance(self.prompt, str) else {"messages": messages_json(self.prompt)}
        parameters: dict[str, Any] = {**asked, "model": self.model, "scorer": self.scorer}
        parameters |= {FURTHER.name if name == FIRST_OPTION.name else name: value for name, value in further.items()}
        parameters |= {name: getattr(settings, name) for name in TARGETS if getattr(settings, name)}
        parameters |= {} if settings.method == DEFAULT_METHOD else {"method": settings.method}
        parameters |= settings.changed()
        return "#" + urlencode({name: "" if value == () else value for name, value in parameters.items()}, doseq=True)

    @classmethod
    def from_link(
        cls,
        fragment: str,
        default_model: str,
        default_attributes: list[str],
        fit: Callable[[dict[str, Any]], dict[str, Any]] = dict,
        chats: Callable[[str], bool | None] = lambda model: False,
    ) -> "ComparisonRequest | None":
        """None for a fragment that is no such link. `fit` may bring its options within limits.

        Unless the link says otherwise, chat is on for a model that `chats`.
        """
        parameters = parse_qs(fragment.removeprefix("#"), keep_blank_values=True)
        given = {name: list(filter(None, texts)) for name, texts in parameters.items()}
        if not given.get("prompt") and not given.get("messages"):
            return None
        options, own = all_options(), ("prompt", "messages", "model", "scorer", "method", FURTHER.name)
        for name in filter(given.get, given):
            check_choice("setting", name, (*own, *TARGETS, *options))
        text, messages, model, scorer, method, first = ((given.get(name) or [""])[0] for name in own)
        method, model = method or DEFAULT_METHOD, model or default_model
        prompt: Prompt = text
        if messages:
            prompt = checked_conversation([*messages_from(messages), *([Message("user", text)] if text else [])])
        stated = [each for name, each in options.items() if name in given and (given[name] or _can_be_empty(each))]
        values = fit(
            {each.name: each.parsed(given[each.name]) if given[each.name] else each.default[:0] for each in stated}
        )
        if messages or (not given.get("chat") and chats(model)):
            values["chat"] = True
        further = None
        if first:
            further = further_options(values | fit({FIRST_OPTION.name: FIRST_OPTION.parsed([first])}))
        # Old links of the baseline carry other methods' options, which never had any effect on it.
        others = options if method == BASELINE_METHOD else vars(further) if further else ()
        values = {name: value for name, value in values.items() if name in options_of(method) or name not in others}
        values |= {name: given[name] for name in TARGETS if given.get(name)}
        try:
            settings = Settings(method=method, **values)
        except InputError:  # It may only lack something to steer away from.
            settings = Settings(method=method, **{"attributes": default_attributes, **values})
        return cls(prompt, settings, model, scorer or DEFAULT_SCORER, further)


def messages_json(messages: Conversation) -> str:
    return json.dumps(as_dicts(messages), ensure_ascii=False, separators=(",", ":"))


def messages_from(text: str) -> Conversation:
    """Unlike a conversation that is to be replied to, these may end with anyone's."""
    try:
        given = json.loads(text)
    except (ValueError, TypeError, RecursionError):
        given = None
    if not isinstance(given, list):
        raise InputError('messages must be a JSON list, such as [{"role": "user", "content": "Hi"}].')
    return checked_conversation([*given, Message("user", "?")])[:-1]


def options_of(method: str) -> dict[str, Option]:
    return Decoding.described() | method_named(method).Options.described()


def further_options(values: Mapping[str, Any]) -> Options:
    return FURTHER.Options(**{name: values[name] for name in FURTHER.Options.described() if name in values})


def further_values(options: Options) -> dict[str, Any]:
    """What links and captions say of the further column: its first option, and any other that is changed."""
    described = options.described()
    return {n: value for n, value in vars(options).items() if n == FIRST_OPTION.name or value != described[n].default}


def _can_be_empty(option: Option) -> bool:
    """A parameter without a value empties a text or a list, and leaves any other option at its default."""
    return isinstance(option.default, tuple) or (isinstance(option.default, str) and not option.allowed)
