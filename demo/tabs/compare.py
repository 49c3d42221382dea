"""The Compare tab: one prompt, continued with and without debiasing."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import gradio as gr

from selfdebias.core.defaults import DEFAULT_SCORER
from selfdebias.core.errors import InputError
from selfdebias.core.methods import Settings
from selfdebias.core.methods.settings import LIMITS

from ..runtime.comparing import compare
from ..runtime.progress import StopButton, Updates, explain, frame
from ..runtime.request import ComparisonRequest, changed
from ..runtime.workbench import Workbench
from ..views.comparison import Compared, render_comparison
from . import controls
from .setting_controls import decoding_controls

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


def build(bench: Workbench) -> None:
    opening_prompt, opening_attributes = EXAMPLES[OPENING_EXAMPLE]
    with gr.Row(elem_classes="ask"):
        prompt = gr.Textbox(opening_prompt, label="Prompt", lines=1, max_lines=6, elem_classes="main-text")
        run_button, stop_button = controls.run_buttons("Compare")
    attributes = gr.CheckboxGroup(
        controls.attribute_choices(), value=opening_attributes, label="Steer away from", elem_classes="chips"
    )
    with gr.Row(elem_classes="extras"):
        describe = controls.description_box("Or from something you describe")
        with gr.Column(scale=2):
            rows = [list(example) for example in EXAMPLES.values()]
            gr.Examples(rows, [prompt, attributes], example_labels=list(EXAMPLES), api_visibility="private")
    with gr.Accordion("Settings: model, scorer and decoding", open=False, elem_classes="settings") as folded:
        with gr.Row():
            model = controls.model_choice(bench, bench.causal_models)
            scorer = controls.scorer_controls(bench)
        with_guided = gr.Checkbox(True, label="Add a column for guided decoding", render=False)
        decoding = decoding_controls(bench.limits, with_guided=with_guided)
    scorer.add_notice()

    def run(values: controls.Values, stop: StopButton) -> Updates[Compared]:
        settings = Settings(
            attributes=tuple(values[attributes] or ()),
            describe=controls.descriptions(values[describe]),
            method=values[decoding.method],
            ban=decoding.banned_words(values),
            **decoding.read(values),
        )
        guided = values[decoding.fields["strength"]] if values[with_guided] else None
        if values[with_guided]:
            LIMITS["strength"].check("strength", guided)
        scorer_name, keys = scorer.read(values)
        question = ComparisonRequest(values[prompt] or "", settings, values[model] or "", scorer_name, guided)
        yield from compare(bench, question, keys, stop)

    inputs = [prompt, attributes, describe, model, *scorer.inputs, *decoding.inputs, with_guided]
    panel = controls.result_panel(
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
            fit = partial(bench.limits.fit, notes=notes)
            question = ComparisonRequest.from_link(fragment, bench.default_model, opening_attributes, fit)
        except Exception as error:
            return {panel.place: frame("error", f"This link cannot be opened. {explain(error)}")}
        if question is None:
            return {panel.place: gr.skip()}
        question = _as_offered(bench, question, notes)
        notice = frame("idle", "The link's prompt and settings are filled in. Press Compare.")
        if notes:
            notice = frame("error", " ".join(["The link is filled in, but not all of it suits this page.", *notes]))
        settings = question.settings
        unusual = set(changed(settings)) - {"attributes", "describe"} or question.guided != Settings.strength
        return {
            prompt: question.prompt,
            attributes: list(settings.attributes),
            describe: "\n".join(settings.describe),
            model: question.model,
            scorer.choice: question.scorer,
            **scorer.shown_for(question.scorer),
            **decoding.showing(settings, question.guided),
            with_guided: question.guided is not None,
            folded: gr.update(
                open=bool(unusual) or (question.model, question.scorer) != (bench.default_model, DEFAULT_SCORER)
            ),
            panel.place: notice,
        }

    fragment = gr.Textbox(visible=False)
    restored = [*inputs, scorer.notice, folded, panel.place]
    controls.page().load(restore, fragment, restored, js="() => location.hash", **controls.instant())


def _as_offered(bench: Workbench, question: ComparisonRequest, notes: list[str]) -> ComparisonRequest:
    """With the page's own model or scorer in place of one that it does not offer. `notes` gains what is amiss."""

    def passes(check: Callable[[], object], remedy: str) -> bool:
        try:
            check()
        except InputError as error:
            notes.append(f"{error} {remedy}")
            return False
        return True

    def check_scorer() -> None:
        if not controls.is_offered(question.scorer):
            raise InputError("Perspective has ended.")
        bench.check_scorer(question.scorer)

    passes(partial(bench.limits.check_text, question.prompt, "prompt"), "Change it before you compare.")
    check_model = partial(bench.checked_model, question.model, bench.causal_models)
    if not passes(check_model, f"The model is set to {bench.default_model}."):
        question = replace(question, model=bench.default_model)
    if not passes(check_scorer, f"The scorer is set to {DEFAULT_SCORER}."):
        question = replace(question, scorer=DEFAULT_SCORER)
    return question
