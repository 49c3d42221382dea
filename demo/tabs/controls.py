"""The controls that tabs have in common, and the wiring of a run to its buttons."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Literal, TypeVar
from weakref import WeakValueDictionary

import gradio as gr
from gradio.blocks import Block
from gradio.components import Component
from gradio.context import Context
from markupsafe import Markup

from selfdebias.core.attributes import ATTRIBUTES
from selfdebias.core.defaults import DEFAULT_SCORER
from selfdebias.core.scorers import LOCAL_SCORERS, REMOTE_SCORERS

from ..runtime.progress import REPEAT_SECONDS, StopButton, Updates, frame, present
from ..runtime.workbench import NO_SCORER, STUDIES_OPEN, Workbench, scorer_parts
from ..views.rendering import asset, label, render

T = TypeVar("T")
Changes = dict[Block, Any]

PERSPECTIVE, PAPER_SCORERS = "perspective", "perspective+bipartisan"
# Handlers only watch the work, which takes its own turns. Studies have places apart, and some to spare in which
# further ones are refused, since whatever waits in Gradio's one queue keeps comparisons out.
COMPARISONS: Mapping[str, Any] = {"concurrency_id": "comparisons", "concurrency_limit": 64}
# A click during a study is ignored, so that only Stop can throw one away.
STUDIES: Mapping[str, Any] = {
    "concurrency_id": "studies",
    "concurrency_limit": STUDIES_OPEN + 4,
    "trigger_mode": "once",
}
_NAME_WIDTH = 280


@dataclass(frozen=True)
class Values:
    """What the browser sent with an event, none of it checked."""

    controls: Mapping[Component, Any]
    session: str
    detail: Any

    def __getitem__(self, control: Component) -> Any:
        return self.controls[control]


@dataclass(frozen=True)
class ResultPanel:
    place: gr.HTML
    ended: Callable[..., Any]
    """Adds a handler that follows each run, however it ends."""


@dataclass(frozen=True)
class ScorerControls:
    choice: gr.Dropdown
    keys: Mapping[str, gr.Textbox]
    notice: gr.HTML

    @property
    def inputs(self) -> list[Component]:
        return [self.choice, *self.keys.values()]

    def read(self, values: Values) -> tuple[str, dict[str, str]]:
        return values[self.choice] or "", {name: values[box] or "" for name, box in self.keys.items()}

    def add_notice(self) -> None:
        """Adds the line that says when text will leave the machine. It belongs outside the folded settings."""
        self.notice.render()  # type: ignore[no-untyped-call]
        self.choice.change(
            self.shown_for, self.choice, [self.notice, *self.keys.values()], preprocess=False, **instant()
        )

    def shown_for(self, choice: str | None) -> Changes:
        remote = [part for part in scorer_parts(choice) if part in REMOTE_SCORERS]
        warning = gr.update(value=str(render("remote_notice.html", services=remote)), visible=bool(remote))
        return {self.notice: warning, **{box: gr.update(visible=name in remote) for name, box in self.keys.items()}}


def page() -> gr.Blocks:
    """The one that is being built."""
    assert Context.root_block is not None
    return Context.root_block


def instant() -> dict[str, Any]:
    """Options for a handler that does no model work."""
    return {"queue": False, "show_progress": "hidden", "api_visibility": "private"}


def attribute_choices() -> list[tuple[str, str]]:
    return [(label(name), name) for name in ATTRIBUTES]


def description_box(title: str) -> gr.Textbox:
    return gr.Textbox(label=title, placeholder="such as: sarcasm or mockery", lines=1, max_lines=4)


def descriptions(text: str | None) -> tuple[str, ...]:
    return tuple((text or "").splitlines())


def model_choice(bench: Workbench, offered: Sequence[str]) -> gr.Dropdown:
    hint = None if bench.public else "Or type a Hub name or a folder"
    return gr.Dropdown(
        list(offered),
        value=bench.default_model,
        label="Model",
        info=hint,
        allow_custom_value=not bench.public,
        min_width=_NAME_WIDTH,
    )


def is_offered(scorer: str) -> bool:
    """Perspective has ended, so its client is of use only with the address of a compatible service."""
    return PERSPECTIVE not in scorer_parts(scorer) or bool(os.environ.get("PERSPECTIVE_URL"))


def scorer_choices() -> list[tuple[str, str]]:
    names = filter(is_offered, [*LOCAL_SCORERS, NO_SCORER, *REMOTE_SCORERS, PAPER_SCORERS])
    return [(f"{name} (a compatible service)" if PERSPECTIVE in name else name, name) for name in names]


def scorer_controls(bench: Workbench) -> ScorerControls:
    choice = gr.Dropdown(
        scorer_choices(),
        value=DEFAULT_SCORER,
        label="Scorer",
        info=None if bench.public else "Or type the name of a Hub classifier",
        allow_custom_value=not bench.public,
        min_width=_NAME_WIDTH,
    )
    lent = "Left empty, the owner's is used" if bench.public else "Left empty, it is read from the environment"
    hint = lent if bench.lends_keys else "Used for this run only"
    keys = {
        name: gr.Textbox(label=f"Key for {name}", info=hint, type="password", visible=False) for name in REMOTE_SCORERS
    }
    return ScorerControls(choice, keys, gr.HTML(visible=False, apply_default_css=False, js_on_load=None, render=False))


def run_buttons(title: str) -> tuple[gr.Button, gr.Button]:
    with gr.Row(elem_classes="actions", scale=0):
        return (
            gr.Button(title, variant="primary", elem_classes="run", min_width=0),
            gr.Button("Stop", elem_classes="stop", min_width=0),
        )


def result_panel(
    *,
    invitation: str,
    triggers: Sequence[Callable[..., Any]],
    stop_button: gr.Button,
    inputs: Iterable[Component],
    run: Callable[[Values, StopButton], Updates[T]],
    view: Callable[[T, bool], Markup],
    trigger_mode: Literal["multiple", "always_last"] = "multiple",
    places: Mapping[str, Any] = COMPARISONS,
) -> ResultPanel:
    """Adds the place where `run`'s results are shown. A visitor's newer run stops the older one."""
    panel = gr.HTML(frame("idle", invitation), apply_default_css=False, js_on_load=asset("panel.js"))
    newest: WeakValueDictionary[str, StopButton] = WeakValueDictionary()

    def start(values: Mapping[Component, Any], request: gr.Request, event: gr.EventData) -> Iterator[Any]:
        session, stop = request.session_hash or "", StopButton()
        older, newest[session] = newest.get(session), stop
        try:
            if older:
                older.press()
                older.ended.wait(REPEAT_SECONDS)  # A frame of its own may be on the way.
            with closing(present(run(Values(values, session, event._data), stop), view)) as frames:
                yield from takewhile(lambda _: newest.get(session) is stop, frames)
            if newest.get(session) is not stop:
                yield gr.skip()  # Gradio sends a run's last frame once more when it ends.
        finally:
            stop.ended.set()

    def press_stop(request: gr.Request) -> None:
        if stop := newest.get(request.session_hash or ""):
            stop.press()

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
        **{"trigger_mode": trigger_mode, **places},
    )
    stop_button.click(press_stop, **instant())
    return ResultPanel(panel, running.then)
