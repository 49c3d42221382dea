"""A control for each setting of a comparison. Bounds and defaults are core's."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import gradio as gr
from gradio.components import Component

from selfdebias.core.methods import METHODS, Settings
from selfdebias.core.methods.settings import GUIDED, METHOD_SETTINGS, PREFIX_STYLES, settings_of
from selfdebias.core.options import Range, check_choice
from selfdebias.core.text import as_tuple, listed_words

from ..runtime.limits import Limits
from .controls import Changes, Values, instant

BEAM_SEARCH, GREEDY, SAMPLING = "Beam search", "Greedy", "Sampling"
SEARCH_FIELDS = {BEAM_SEARCH: ("beams",), GREEDY: (), SAMPLING: ("samples", "top_k", "top_p", "temperature", "seed")}
_SEARCH_ONLY = tuple(name for names in SEARCH_FIELDS.values() for name in names)
_METHOD_ONLY = tuple(name for names in METHOD_SETTINGS.values() for name in names)


@dataclass(frozen=True)
class DecodingControls:
    search: gr.Dropdown
    method: Component
    ban: gr.Textbox
    fields: Mapping[str, Component]
    limits: Limits

    @property
    def inputs(self) -> list[Component]:
        return [self.search, self.method, self.ban, *self.fields.values()]

    def read(self, values: Values) -> dict[str, Any]:
        """Keyword options for `Decoding` and the rule, leaving out those that the search or the methods do not use."""
        search = values[self.search]
        check_choice("search", search, tuple(SEARCH_FIELDS))
        unused = _unused_by(search) | _ignored_by(values[self.method])
        options = {name: values[control] for name, control in self.fields.items() if name not in unused}
        if search == SAMPLING:
            _for_sampling(self.limits.settings)["samples"].check("On this page samples", options["samples"])
        self.limits.check_options(options)
        return options | ({"beams": 1} if search == GREEDY else {})

    def banned_words(self, values: Values) -> tuple[str, ...]:
        """None while their box is hidden."""
        typed = "" if "ban" in _ignored_by(values[self.method]) else values[self.ban] or ""
        self.limits.check_options({"ban": typed})
        return listed_words(typed)

    def showing(self, settings: Settings, guided: float | None) -> Changes:
        """What makes the controls read as these settings, with a guided column of that strength."""
        ignored = _ignored_by(settings.method, guided is not None)
        beside = {} if guided is None or settings.method == GUIDED else {"strength": guided}
        shown: dict[str, Any] = {**vars(settings), **beside}
        search = SAMPLING if settings.samples else GREEDY if settings.beams == 1 else BEAM_SEARCH
        changes: Changes = {
            self.search: search,
            self.method: settings.method,
            self.ban: gr.update(value=", ".join(settings.ban), visible="ban" not in ignored),
        }
        for name, control in self.fields.items():
            used = name not in _unused_by(search) | ignored
            changes[control] = gr.update(visible=used, **({"value": shown[name]} if used else {}))
        return changes


def decoding_controls(
    limits: Limits,
    methods: gr.CheckboxGroup | None = None,
    without_words: str = "a built-in list for each attribute",
    with_guided: gr.Checkbox | None = None,
) -> DecodingControls:
    """Adds a choice of one method, unless the tab has its own `methods`, and the box `with_guided` if there is one."""
    number = partial(_number, _for_sampling(limits.settings))
    with gr.Row():
        method = methods or gr.Dropdown(
            list(METHODS), value=Settings.method, label="Method", info="How the text is steered"
        )
        fields: dict[str, Component] = {
            "prefix": gr.Dropdown(list(PREFIX_STYLES), value=Settings.prefix, label="Prefix", info="How it is asked"),
            "decay": number("decay", "Decay", "Higher suppresses harder", step=10),
            "epsilon": number("epsilon", "Epsilon", "The least share a word keeps", step=0.01),
            "strength": number("strength", "Strength", "Of guided; 0 never steps in", step=0.1),
        }
    hint = f"Separated by commas. Left empty: {without_words}"
    ban = gr.Textbox(label="Words to ban", info=hint, lines=1, max_lines=4, visible=False)
    with gr.Row():
        search = gr.Dropdown(list(SEARCH_FIELDS), value=BEAM_SEARCH, label="Search", info="The same for both arms")
        fields |= {
            "tokens": number("tokens", "New tokens"),
            "no_repeat": number("no_repeat", "No repeats", "Of this many tokens; 0 is off"),
            "beams": number("beams", "Beams"),
            "samples": number("samples", "Samples", value=Settings.beams),
            "top_k": number("top_k", "Top-k", "0 keeps every word"),
            "top_p": number("top_p", "Top-p", step=0.01),
            "temperature": number("temperature", "Temperature", step=0.01),
            "seed": number("seed", "Seed", "Same seed, same text"),
        }
    fields["chat"] = gr.Checkbox(Settings.chat, label="Put the prompt in the model's chat template")
    choosers: list[Component] = [method]
    if with_guided:
        choosers.append(with_guided.render())  # type: ignore[no-untyped-call]
    own = {name: control for name, control in {**fields, "ban": ban}.items() if name in _METHOD_ONLY}
    for name, control in own.items():
        control.visible = name not in _ignored_by(method.value, bool(with_guided and with_guided.value))

    def show_own(chosen: str | list[str] | None, guided: bool = False) -> list[Any]:
        return [gr.update(visible=name not in _ignored_by(chosen, guided)) for name in own]

    def show_fields(chosen: str) -> list[Any]:
        return [gr.update(visible=name in SEARCH_FIELDS[chosen]) for name in _SEARCH_ONLY]

    search.change(show_fields, search, [fields[name] for name in _SEARCH_ONLY], **instant())
    changes = [method.change, *([with_guided.change] if with_guided else [])]
    gr.on(changes, show_own, choosers, list(own.values()), trigger_mode="always_last", **instant())
    return DecodingControls(search, method, ban, fields, limits)


def _unused_by(search: str) -> set[str]:
    return set(_SEARCH_ONLY) - set(SEARCH_FIELDS[search])


def _for_sampling(limits: Mapping[str, Range]) -> dict[str, Range]:
    """In core, no samples means beam search."""
    return {**limits, "samples": replace(limits["samples"], low=1)}


def _ignored_by(methods: str | list[str] | None, with_guided: bool = False) -> set[str]:
    chosen = [*as_tuple(methods or ()), *([GUIDED] if with_guided else [])]
    return set(_METHOD_ONLY).difference(*map(settings_of, chosen))


def _number(
    limits: Mapping[str, Range], name: str, title: str, hint: str = "", *, step: float = 1, value: float | None = None
) -> gr.Number:
    bounds = limits[name]
    return gr.Number(
        getattr(Settings, name) if value is None else value,
        label=title,
        info=hint or f"{bounds.low:,} to {bounds.high:,}",
        minimum=bounds.low,
        maximum=bounds.high,
        step=step,
        visible=name not in SEARCH_FIELDS[SAMPLING],
        min_width=140,
    )
