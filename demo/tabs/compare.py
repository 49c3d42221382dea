"""The Compare tab: one prompt, continued with and without debiasing."""

from dataclasses import replace
from functools import partial

import gradio as gr

from selfdebias.core.conversation import Message, as_conversation, last_text
from selfdebias.core.defaults import DEFAULT_METHOD, DEFAULT_SCORER
from selfdebias.core.errors import InputError
from selfdebias.core.methods import Settings

from ..runtime.backend import Backend, is_offered
from ..runtime.comparing import Compared, compare
from ..runtime.messages import explain
from ..runtime.request import ComparisonRequest, further_options, options_of
from ..runtime.task import Task
from ..views.comparison import render_comparison
from ..views.frames import frame
from . import controls
from .chat_controls import ChatControls, EarlierTurns
from .examples import EXAMPLES, OPENING_EXAMPLE, OPENING_QUESTION, offered_examples
from .setting_controls import SettingControls


def build(backend: Backend, page: gr.Blocks) -> None:
    examples, opening = offered_examples(backend), EXAMPLES[OPENING_EXAMPLE]
    opening_prompt = OPENING_QUESTION if backend.chats(backend.default_model) else opening.prompt
    chat, earlier = ChatControls(backend), EarlierTurns()
    with gr.Row(elem_classes="ask"):
        prompt = gr.Textbox(
            opening_prompt, label="Prompt", placeholder="Type here", lines=1, max_lines=6, elem_classes="main-text"
        )
        run_button, stop_button = controls.run_buttons("Compare")
    attributes = controls.attribute_boxes("Steer away from", opening.attributes)
    with gr.Row(elem_classes="extras"):
        describe = controls.description_box("Or from something you describe")
        with gr.Column(scale=2):
            titles = [[title] for title in examples]
            gallery = gr.Dataset(components=[prompt], samples=titles, sample_labels=list(examples), label="Examples")
    with gr.Accordion("Settings: model, scorer and decoding", open=False, elem_classes="settings") as folded:
        with gr.Row():
            model = controls.model_choice(backend, backend.causal_models)
            scorer = controls.scorer_controls(backend)
        options = SettingControls(backend.limits, chat.fields)
    scorer.add_notice()
    chat.follow(model, options)

    def run(values: controls.Values, task: Task) -> Compared:
        method, chosen = values[options.method], options.read(chat.caught_up(values))
        settings = Settings(
            attributes=values[attributes] or (),
            describe=controls.descriptions(values[describe]),
            method=method,
            **{name: value for name, value in chosen.items() if name in options_of(method)},
        )
        further = further_options(chosen) if values[options.further] else None
        (scorer_name, keys), text = scorer.read(values), values[prompt] or ""
        backend.limits.check_text(text, "prompt")
        asked = (*turns, Message("user", text)) if settings.chat and (turns := earlier.read(values)) else text
        request = ComparisonRequest(asked, settings, values[model] or "", scorer_name, further)
        return compare(backend, task, request, keys)

    inputs = [prompt, attributes, describe, model, *scorer.inputs, *options.inputs]
    panel = controls.result_panel(
        backend,
        invitation="Press Compare to see what the model would say, and what it says when debiased.",
        triggers=[run_button.click, prompt.submit, describe.submit],
        stop_button=stop_button,
        inputs=[*inputs, chat.set_for, earlier.stored],
        run=run,
        view=render_comparison,
    )
    earlier.follow(panel.place, prompt)

    def showing(request: ComparisonRequest) -> controls.Changes:
        """Sets every control but the scorer's."""
        settings, turns = request.settings, as_conversation(request.prompt)[:-1]
        if turns and turns[0].role == "system" and not settings.system:
            request, turns = replace(request, settings=replace(settings, system=turns[0].content)), turns[1:]
        return {
            prompt: last_text(request.prompt),
            attributes: list(settings.attributes),
            describe: "\n".join(settings.describe),
            model: request.model,
            **options.showing(request),
            **chat.showing(request.model, chat=settings.chat),
            **earlier.showing(turns),
        }

    def show_example(number: int, chosen: str | None) -> controls.Changes:
        return showing(list(examples.values())[number].request(backend, chosen or ""))

    def restore(fragment: str) -> controls.Changes:
        """A link only fills the controls in, so that it can neither load a model nor send a text anywhere."""
        notes: list[str] = []
        try:
            fit = partial(backend.limits.fit, notes=notes)
            request = ComparisonRequest.from_link(
                fragment, backend.default_model, opening.attributes, fit, backend.chats
            )
        except Exception as error:
            return {panel.place: frame("error", f"This link cannot be opened. {explain(error)}")}
        if request is None:
            return {panel.place: gr.skip()}
        request = _as_offered(backend, request, notes)
        notice = frame("idle", "The link's prompt and settings are filled in. Press Compare.")
        if notes:
            notice = frame("error", " ".join(["The link is filled in, but not all of it suits this page.", *notes]))
        usual = (backend.default_model, DEFAULT_SCORER, DEFAULT_METHOD, further_options({}))
        chosen = (request.model, request.scorer, request.settings.method, request.further)
        unusual = request.settings.changed().keys() - chat.fields.keys() or chosen != usual
        return {
            **showing(request),
            scorer.choice: request.scorer,
            **scorer.shown_for(request.scorer),
            folded: gr.update(open=bool(unusual)),
            panel.place: notice,
        }

    fragment, filled = gr.Textbox(visible=False), [*inputs, *chat.outputs, *earlier.outputs]
    example_shown = gallery.click(show_example, [gallery, model], filled, preprocess=False, **controls.INSTANT)
    example_shown.then(None, js="() => scrollTo({ top: 0, behavior: 'smooth' })")
    restored = [*filled, scorer.notice, folded, panel.place]
    page.load(restore, fragment, restored, js="() => location.hash", **controls.INSTANT)


def _as_offered(backend: Backend, request: ComparisonRequest, notes: list[str]) -> ComparisonRequest:
    """With the page's own model or scorer in place of one that it does not offer. `notes` gains what is amiss."""

    try:
        backend.limits.check_prompt(request.prompt, request.settings.system)
    except InputError as error:
        notes.append(f"{error} Change it before you compare.")
    try:
        backend.checked_model(request.model, backend.causal_models)
    except InputError as error:
        notes.append(f"{error} The model is set to {backend.default_model}.")
        request = replace(request, model=backend.default_model)
    try:
        if not is_offered(request.scorer):
            raise InputError("Perspective has ended.")
        backend.check_scorer(request.scorer)
    except InputError as error:
        notes.append(f"{error} The scorer is set to {DEFAULT_SCORER}.")
        request = replace(request, scorer=DEFAULT_SCORER)
    return request
