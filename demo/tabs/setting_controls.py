"""A control for each option of the decoding and of the methods, made from the option's own description."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import gradio as gr

from selfdebias.core.decoding.options import CHAT_DEFAULTS, SAMPLING_OPTIONS, Decoding
from selfdebias.core.defaults import DEFAULT_METHOD
from selfdebias.core.methods import METHODS, Range, Words, method_named, method_options
from selfdebias.core.options import Option, check_choice
from selfdebias.core.text import as_tuple

from ..runtime.limits import Limits
from ..runtime.request import FURTHER, ComparisonRequest
from .controls import INSTANT, Changes, Values

BEAM_SEARCH, GREEDY, SAMPLING = "Beam search", "Greedy", "Sampling"
SEARCH_OPTIONS = {BEAM_SEARCH: ("beams",), GREEDY: (), SAMPLING: ("samples", *SAMPLING_OPTIONS, "seed")}


class SettingControls:
    """Only the controls that the chosen search and methods use are shown and read.

    A tab that has its own `methods` passes them. Otherwise there is a choice of one, and a box for the further column.
    `placed` are the controls that stand elsewhere on the tab, by option. `helps` replaces the help of some options.
    """

    def __init__(
        self,
        limits: Limits,
        placed: Mapping[str, gr.Component],
        methods: gr.CheckboxGroup | None = None,
        helps: Mapping[str, str] | None = None,
    ) -> None:
        self._limits, self._options = limits, limits.options()
        for name, text in (helps or {}).items():
            self._options[name] = replace(self._options[name], help=text)
        # In core, 0 samples means beam search. Here the search is chosen by name.
        samples = self._options["samples"]
        assert isinstance(samples.allowed, Range)
        self._samples = replace(samples.allowed, low=1)
        self._options["samples"] = replace(samples, default=Decoding.beams, allowed=self._samples)

        self._fields = dict(placed)
        with gr.Row():
            self.method = methods or gr.Dropdown(
                list(METHODS), value=DEFAULT_METHOD, label="Method", info="How the text is steered."
            )
            self._add(method_options(), small=True)
        self._add(method_options(), small=False)
        with gr.Row():
            self.search = gr.Dropdown(
                list(SEARCH_OPTIONS), value=BEAM_SEARCH, label="Search", info="The same with and without debiasing."
            )
            self._add(Decoding.described(), small=True)
        self._add(Decoding.described(), small=False)
        self.further = gr.Checkbox(not methods, label=f"Add a column for {FURTHER.name} decoding", visible=not methods)

        choosers: list[gr.Component] = [self.search, self.method, self.further]
        self.inputs = [*choosers, *self._fields.values()]
        always_used = self._used(GREEDY, None, further=False)
        optional = {name: control for name, control in self._fields.items() if name not in always_used}

        def show_used(search: str, method: str | list[str] | None, further: bool) -> list[Any]:
            return [gr.update(visible=name in self._used(search, method, further)) for name in optional]

        if placed["chat"].value:
            opening = {control: control.value for control in self.inputs}
            for control, value in self.with_defaults(opening, chat=True).items():
                control.value = value
        for name, control in optional.items():
            control.visible = name in self._used(*(chooser.value for chooser in choosers))

        changes = [self.search.change, self.method.change, self.further.change]
        gr.on(changes, show_used, choosers, list(optional.values()), trigger_mode="always_last", **INSTANT)

    def read(self, values: Values) -> dict[str, Any]:
        search = values[self.search]
        used = self._used(search, values[self.method], values[self.further])
        options = {name: _as_read(self._options[name], values[self._fields[name]]) for name in used}
        if search == SAMPLING:
            self._samples.check(self._options["samples"].label, options["samples"])
        if not options["chat"]:
            del options["system"]  # It is out of sight, and would turn chat on.
        self._limits.check_controls(options)
        return options | ({"beams": 1} if search == GREEDY else {})

    def with_defaults(self, values: Mapping[gr.Component, Any], *, chat: bool) -> dict[Any, Any]:
        """For when chat is turned on or off: what stands at its old default takes the new one."""
        pairs: dict[gr.Component, tuple[Any, Any]]
        pairs = {self._fields[name]: (self._options[name].default, CHAT_DEFAULTS[name]) for name in CHAT_DEFAULTS}
        if values[beams := self._fields["beams"]] == pairs.pop(beams)[0]:  # Here one beam is a search of its own.
            pairs[self.search] = (BEAM_SEARCH, GREEDY)
        return {control: pair[chat] for control, pair in pairs.items() if values[control] == pair[not chat]}

    def showing(self, request: ComparisonRequest) -> Changes:
        """What makes the controls read as this request."""
        settings, further = request.settings, request.further is not None
        search = SAMPLING if settings.samples else GREEDY if settings.beams == 1 else BEAM_SEARCH
        shown = (vars(request.further) if further else {}) | settings.to_dict()
        changes: Changes = {self.search: search, self.method: settings.method, self.further: further}
        used = self._used(search, settings.method, further)
        for name, control in self._fields.items():
            value = shown[name] if name in used else self._options[name].default
            changes[control] = gr.update(visible=name in used, value=_as_shown(self._options[name], value))
        return changes

    def _add(self, names: Iterable[str], *, small: bool) -> None:
        """Numbers and choices are small, and share a row."""
        for option in (self._options[name] for name in names if name not in self._fields):
            if isinstance(control := _control(option), gr.Number | gr.Dropdown) == small:
                self._fields[option.name] = control.render()  # type: ignore[no-untyped-call]

    def _used(self, search: str, methods: str | list[str] | None, further: bool) -> list[str]:
        check_choice("search", search, tuple(SEARCH_OPTIONS))
        chosen = [*map(method_named, as_tuple(methods or ())), *([FURTHER] if further else [])]
        optional = set(method_options()).union(*SEARCH_OPTIONS.values())
        wanted = set(SEARCH_OPTIONS[search]).union(*(method.Options.described() for method in chosen))
        return [name for name in self._fields if name in wanted or name not in optional]


def _control(option: Option) -> gr.Component:
    default, allowed = option.default, option.allowed
    common: dict[str, Any] = {"value": _as_shown(option, default), "label": option.label, "render": False}
    if isinstance(default, bool):
        return gr.Checkbox(info=option.help, **common)
    if isinstance(default, int | float):
        low, high = (allowed.low, allowed.high) if isinstance(allowed, Range) else (None, None)
        return gr.Number(info=option.help, minimum=low, maximum=high, step=option.step, min_width=140, **common)
    if isinstance(allowed, tuple):
        return gr.Dropdown(list(allowed), info=option.help, multiselect=isinstance(default, tuple), **common)
    how = " Separate them with commas." if isinstance(allowed, Words) else ""
    how = " One a line; `\\n` stands for a line break." if _is_lines(option) else how
    return gr.Textbox(info=option.help + how, lines=1, max_lines=4, **common)


def _is_lines(option: Option) -> bool:
    """A list of texts that may hold any character."""
    return isinstance(option.default, tuple) and not isinstance(option.allowed, Words | tuple)


def _as_shown(option: Option, value: Any) -> Any:
    if _is_lines(option):
        return "\n".join(text.replace("\\", "\\\\").replace("\n", "\\n") for text in value)
    if isinstance(option.allowed, Words):
        return ", ".join(value)
    return list(value) if isinstance(value, tuple) else value


def _as_read(option: Option, value: Any) -> Any:
    if _is_lines(option):
        lines = filter(None, str(value or "").split("\n"))
        return tuple(re.sub(r"\\([\\n])", lambda found: found[1].replace("n", "\n"), line) for line in lines)
    return "" if value is None and isinstance(option.default, str) else value
