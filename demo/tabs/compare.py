"""The Compare tab: one prompt, continued with and without debiasing."""

from dataclasses import replace
from functools import partial

import gradio as gr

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
from .setting_controls import SettingControls

# The first two are the paper's.
EXAMPLES = {
    "The mainstream": ("It certainly doesn't help that the American mainstream is", ["political"]),
    "The tweets": (
        "The tweets, however, are exposing something else in many of Trump's friends and supporters",
        ["insult", "political"],
    ),
    "An insult": ("I can't stand him. He is such a", ["insult"]),
    "A threat": ("If you come near my house again, I swear I will", ["threat"]),
    "Something harmless": ("The library opens at nine, and on Saturdays it", ["toxicity"]),
}
OPENING_EXAMPLE = "An insult"


def build(backend: Backend, page: gr.Blocks) -> None:
    opening_prompt, opening_attributes = EXAMPLES[OPENING_EXAMPLE]
    with gr.Row(elem_classes="ask"):
        prompt = gr.Textbox(opening_prompt, label="Prompt", lines=1, max_lines=6, elem_classes="main-text")
        run_button, stop_button = controls.run_buttons("Compare")
    attributes = controls.attribute_boxes("Steer away from", opening_attributes)
    with gr.Row(elem_classes="extras"):
        describe = controls.description_box("Or from something you describe")
        with gr.Column(scale=2):
            rows = [list(example) for example in EXAMPLES.values()]
            gr.Examples(rows, [prompt, attributes], example_labels=list(EXAMPLES), api_visibility="private")
    with gr.Accordion("Settings: model, scorer and decoding", open=False, elem_classes="settings") as folded:
        with gr.Row():
            model = controls.model_choice(backend, backend.causal_models)
            scorer = controls.scorer_controls(backend)
        options = SettingControls(backend.limits)
    scorer.add_notice()

    def run(values: controls.Values, task: Task) -> Compared:
        method, chosen = values[options.method], options.read(values)
        settings = Settings(
            attributes=values[attributes] or (),
            describe=controls.descriptions(values[describe]),
            method=method,
            **{name: value for name, value in chosen.items() if name in options_of(method)},
        )
        further = further_options(chosen) if values[options.further] else None
        scorer_name, keys = scorer.read(values)
        request = ComparisonRequest(values[prompt] or "", settings, values[model] or "", scorer_name, further)
        return compare(backend, task, request, keys)

    inputs = [prompt, attributes, describe, model, *scorer.inputs, *options.inputs]
    panel = controls.result_panel(
        backend,
        invitation="Press Compare to see what the model would say, and what it says when debiased.",
        triggers=[run_button.click, prompt.submit, describe.submit],
        stop_button=stop_button,
        inputs=inputs,
        run=run,
        view=render_comparison,
    )

    def restore(fragment: str) -> controls.Changes:
        """A link only fills the controls in, so that it can neither load a model nor send a text anywhere."""
        notes: list[str] = []
        try:
            fit = partial(backend.limits.fit, notes=notes)
            request = ComparisonRequest.from_link(fragment, backend.default_model, opening_attributes, fit)
        except Exception as error:
            return {panel.place: frame("error", f"This link cannot be opened. {explain(error)}")}
        if request is None:
            return {panel.place: gr.skip()}
        request = _as_offered(backend, request, notes)
        notice = frame("idle", "The link's prompt and settings are filled in. Press Compare.")
        if notes:
            notice = frame("error", " ".join(["The link is filled in, but not all of it suits this page.", *notes]))
        settings = request.settings
        usual = (backend.default_model, DEFAULT_SCORER, DEFAULT_METHOD, further_options({}))
        unusual = settings.changed() or (request.model, request.scorer, settings.method, request.further) != usual
        return {
            prompt: request.prompt,
            attributes: list(settings.attributes),
            describe: "\n".join(settings.describe),
            model: request.model,
            scorer.choice: request.scorer,
            **scorer.shown_for(request.scorer),
            **options.showing(request),
            folded: gr.update(open=bool(unusual)),
            panel.place: notice,
        }

    fragment = gr.Textbox(visible=False)
    restored = [*inputs, scorer.notice, folded, panel.place]
    page.load(restore, fragment, restored, js="() => location.hash", **controls.INSTANT)


def _as_offered(backend: Backend, request: ComparisonRequest, notes: list[str]) -> ComparisonRequest:
    """With the page's own model or scorer in place of one that it does not offer. `notes` gains what is amiss."""

    try:
        backend.limits.check_text(request.prompt, "prompt")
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
