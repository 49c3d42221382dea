"""The controls that tabs have in common, and the wiring of a run to its buttons."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from threading import Event
from typing import Any
from weakref import WeakValueDictionary

import gradio as gr

from selfdebias.core.attributes import ATTRIBUTES
from selfdebias.core.defaults import DEFAULT_SCORER
from selfdebias.core.scorers import REMOTE_SCORERS, scorer_names, scorer_parts
from selfdebias.core.scorers.perspective import Perspective

from ..runtime.backend import STUDIES_OPEN, Backend, is_offered
from ..runtime.task import REPEAT_SECONDS, Task
from ..views.frames import View, frame, present
from ..views.rendering import asset, label, render

Changes = dict[gr.Component | gr.Accordion | gr.Row | gr.Column, Any]

PAPER_SCORERS = "perspective+bipartisan"
INSTANT: Mapping[str, Any] = {"queue": False, "show_progress": "hidden", "api_visibility": "private"}
"""For a handler that does no model work."""
# Handlers only watch tasks, so many may be open. Studies have a few more places than can be used: a study that is one
# too many is then refused, and does not wait in Gradio's one queue, where it would keep comparisons out.
COMPARISONS: Mapping[str, Any] = {"concurrency_id": "comparisons", "concurrency_limit": 64}
# A click during a study is ignored, so that only Stop can throw one away.
STUDIES: Mapping[str, Any] = {
    "concurrency_id": "studies",
    "concurrency_limit": STUDIES_OPEN + 4,
    "trigger_mode": "once",
}


@dataclass(frozen=True)
class Values:
    """What the browser sent with an event, none of it checked."""

    controls: Mapping[gr.Component, Any]
    session: str
    event: gr.EventData

    def __getitem__(self, control: gr.Component) -> Any:
        return self.controls[control]


@dataclass(frozen=True)
class ResultPanel:
    place: gr.HTML
    ended: Callable[..., Any]
    """Adds a handler that follows each run, however it ends."""


@dataclass(frozen=True)
class _Watched:
    task: Task
    last_frame_sent: Event = field(default_factory=Event)


@dataclass(frozen=True)
class ScorerControls:
    choice: gr.Dropdown
    keys: Mapping[str, gr.Textbox]
    notice: gr.HTML

    @property
    def inputs(self) -> list[gr.Component]:
        return [self.choice, *self.keys.values()]

    def read(self, values: Values) -> tuple[str, dict[str, str]]:
        return values[self.choice] or "", {name: values[box] or "" for name, box in self.keys.items()}

    def add_notice(self) -> None:
        """Adds the line that says when text will leave the machine. It belongs outside the folded settings."""
        self.notice.render()  # type: ignore[no-untyped-call]
        self.choice.change(self.shown_for, self.choice, [self.notice, *self.keys.values()], preprocess=False, **INSTANT)

    def shown_for(self, choice: str | None) -> Changes:
        remote = [part for part in scorer_parts(choice) if part in REMOTE_SCORERS]
        warning = gr.update(value=str(render("remote_notice.html", services=remote)), visible=bool(remote))
        return {self.notice: warning, **{box: gr.update(visible=name in remote) for name, box in self.keys.items()}}


def plain_html(value: str | None = None, script: str | None = None, **options: Any) -> gr.HTML:
    """Without Gradio's own styles and script. `script` is the name of an asset."""
    return gr.HTML(value, apply_default_css=False, js_on_load=script and asset(script), **options)


def attribute_boxes(title: str, chosen: Sequence[str]) -> gr.CheckboxGroup:
    choices = [(label(name), name) for name in ATTRIBUTES]
    return gr.CheckboxGroup(choices, value=list(chosen), label=title, elem_classes="chips")


def description_box(title: str) -> gr.Textbox:
    return gr.Textbox(label=title, placeholder="such as: sarcasm or mockery", lines=1, max_lines=4)


def descriptions(text: str | None) -> tuple[str, ...]:
    return tuple((text or "").splitlines())


def model_choice(backend: Backend, offered: Sequence[str]) -> gr.Dropdown:
    return _name_choice(backend, "Model", offered, backend.default_model, "Or type a Hub name or a folder")


def _name_choice(backend: Backend, title: str, choices: Sequence[Any], value: str, hint: str) -> gr.Dropdown:
    """On a private page any other name can be typed."""
    typed: dict[str, Any] = {} if backend.public else {"info": hint, "allow_custom_value": True}
    return gr.Dropdown(list(choices), value=value, label=title, min_width=280, **typed)


def scorer_choices() -> list[tuple[str, str]]:
    names = filter(is_offered, [*scorer_names(), PAPER_SCORERS])
    return [(f"{name} (a compatible service)" if Perspective.name in name else name, name) for name in names]


def scorer_controls(backend: Backend) -> ScorerControls:
    choice = _name_choice(backend, "Scorer", scorer_choices(), DEFAULT_SCORER, "Or type the name of a Hub classifier")
    lent = "Left empty, the owner's is used" if backend.public else "Left empty, it is read from the environment"
    hint = lent if backend.lends_keys else "Used for this run only"
    keys = {
        name: gr.Textbox(label=f"Key for {name}", info=hint, type="password", visible=False) for name in REMOTE_SCORERS
    }
    return ScorerControls(choice, keys, plain_html(visible=False, render=False))


def run_buttons(title: str) -> tuple[gr.Button, gr.Button]:
    with gr.Row(elem_classes="actions", scale=0):
        return (
            gr.Button(title, variant="primary", elem_classes="run", min_width=0),
            gr.Button("Stop", elem_classes="stop", min_width=0),
        )


def result_panel(
    backend: Backend,
    *,
    invitation: str,
    triggers: Sequence[Callable[..., Any]],
    stop_button: gr.Button,
    inputs: Iterable[gr.Component],
    run: Callable[[Values, Task], object],
    view: View,
    places: Mapping[str, Any] = COMPARISONS,
) -> ResultPanel:
    """Adds the place where `run`'s results are shown. A visitor's newer run stops the older one."""
    panel = plain_html(frame("idle", invitation), "panel.js")
    newest: WeakValueDictionary[str, _Watched] = WeakValueDictionary()

    def start(values: Mapping[gr.Component, Any], request: gr.Request, event: gr.EventData) -> Iterator[Any]:
        session = request.session_hash or ""
        own = _Watched(backend.turns.start(partial(run, Values(values, session, event))))
        older, newest[session] = newest.get(session), own
        try:
            if older:
                older.task.stop()
                older.last_frame_sent.wait(REPEAT_SECONDS)  # Otherwise it could be drawn over this run's first.
            with closing(present(own.task.updates(), view)) as frames:
                yield from takewhile(lambda _: newest.get(session) is own, frames)
            if newest.get(session) is not own:
                yield gr.skip()  # Gradio sends a run's last frame once more when it ends.
        finally:
            own.last_frame_sent.set()

    def press_stop(request: gr.Request) -> None:
        if watched := newest.get(request.session_hash or ""):
            watched.task.stop()

    running = gr.on(
        list(triggers),
        start,
        set(inputs),
        panel,
        # Core checks every value, with clearer words than Gradio's.
        preprocess=False,
        show_progress="hidden",
        # Even when hidden, a drawn component's progress timer runs at every screen refresh.
        show_progress_on=gr.State(),
        api_visibility="private",
        **{"trigger_mode": "multiple", **places},
    )
    stop_button.click(press_stop, **INSTANT)
    return ResultPanel(panel, running.then)
