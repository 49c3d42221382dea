"""The chat switch and the system prompt, which follow the chosen model, and the turns of a conversation so far."""

from collections.abc import Mapping
from typing import Any

import gradio as gr

from selfdebias.core.conversation import Conversation
from selfdebias.core.decoding.options import Decoding

from ..runtime.backend import Backend
from ..runtime.request import messages_from, messages_json
from ..views.rendering import render
from .controls import INSTANT, Changes, Values, plain_html
from .setting_controls import SettingControls

_TO_THE_PROMPT = """() => {
  const box = document.querySelector("#compare .main-text textarea");
  box.focus({ preventScroll: true });
  requestAnimationFrame(() => box.scrollIntoView({ block: "center" }));
}"""


class ChatControls:
    """They belong outside the folded settings. page.css shows what is `in-chat` only while the switch is on."""

    def __init__(self, backend: Backend) -> None:
        self._backend, described = backend, Decoding.described()
        chats = backend.chats(backend.default_model)
        with gr.Row(visible=chats is not False, elem_classes="chat") as self._bar:
            with gr.Column(elem_classes="chat-mode"):
                self.switch = gr.Checkbox(bool(chats), label=described["chat"].label, elem_classes="chat-switch")
                self._note = plain_html(render("chat_note.html", model=backend.default_model, chats=chats))
            system = gr.Textbox(
                label=described["system"].label,
                placeholder="Who the model is, and how it should answer",
                lines=1,
                max_lines=4,
                scale=2,
                elem_classes="in-chat",
            )
        self.fields: dict[str, gr.Component] = {"chat": self.switch, "system": system}
        self.set_for = gr.Textbox(backend.default_model, visible=False)
        """The model that the switch was last set for. A link sets both, so that its own choice stands."""
        self.outputs = [self._bar, self._note, self.set_for]

    def follow(self, model: gr.Dropdown, options: SettingControls) -> None:
        self._model, self._options = model, options

        def model_chosen(values: Mapping[gr.Component, Any]) -> Changes:
            if values[model] == values[self.set_for]:
                return {self.set_for: gr.skip()}
            changes = self._for_model(values)
            return changes | self.showing(values[model] or "", chat=changes.get(self.switch, values[self.switch]))

        def switched(values: Mapping[gr.Component, Any]) -> Changes:
            return {self.set_for: gr.skip(), **options.with_defaults(values, chat=values[self.switch])}

        inputs: set[Any] = {model, self.set_for, *options.inputs}
        outputs = [*self.outputs, *options.inputs]
        # Not `change`, which a link also sets off, and with the values from before the link's.
        chosen = ((model.input, model_chosen), (model.blur, model_chosen), (self.switch.input, switched))
        for trigger, handler in chosen:
            trigger(handler, inputs, outputs, preprocess=False, trigger_mode="always_last", **INSTANT)

    def caught_up(self, values: Values) -> Values:
        """A run can start before the controls have followed a model that was just typed."""
        if values[self._model] == values[self.set_for]:
            return values
        return Values({**values.controls, **self._for_model(values.controls)}, values.session, values.event)

    def showing(self, model: str, *, chat: bool) -> Changes:
        chats = self._backend.chats(model)
        return {
            self.set_for: model,
            self._bar: gr.update(visible=chat or chats is not False),
            self._note: render("chat_note.html", model=model, chats=chats),
        }

    def _for_model(self, values: Mapping[gr.Component, Any]) -> dict[Any, Any]:
        chats = self._backend.chats(values[self._model] or "")
        if chats is None or chats == values[self.switch]:
            return {}
        return {self.switch: chats, **self._options.with_defaults(values, chat=chats)}


class EarlierTurns:
    """What was said before the prompt. The browser holds it, so that it outlasts a dropped connection."""

    def __init__(self) -> None:
        with gr.Column(visible=False, elem_classes=["earlier-turns", "in-chat"]) as self._place:
            self._shown = plain_html()
            self._start_over = gr.Button("Start over", size="sm", elem_classes="start-over")
        self.stored = gr.Textbox(visible=False)
        self.outputs = [self._place, self._shown, self.stored]

    def follow(self, results: gr.HTML, prompt: gr.Textbox) -> None:
        def go_on(event: gr.EventData) -> Changes:
            return {**self.showing(messages_from(event.messages)), prompt: ""}

        outputs = [*self.outputs, prompt]
        for changed in (
            results.select(go_on, None, outputs, **INSTANT),
            self._start_over.click(lambda: self.showing(()), None, outputs, **INSTANT),
        ):
            changed.then(None, js=_TO_THE_PROMPT)

    def read(self, values: Values) -> Conversation:
        return messages_from(values[self.stored]) if values[self.stored] else ()

    def showing(self, messages: Conversation) -> Changes:
        return {
            self._place: gr.update(visible=bool(messages)),
            self._shown: render("earlier_turns.html", messages=messages),
            self.stored: messages_json(messages) if messages else "",
        }
