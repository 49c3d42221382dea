"""The Compare tab: one prompt, continued with and without debiasing."""

import gradio as gr

from selfdebias.core.settings import GUIDED, Settings
from selfdebias.core.text import check_text

from . import controls
from .comparing import compare
from .comparison_view import Compared, render_comparison
from .decoding_controls import decoding_controls
from .progress import StopButton, Updates
from .workbench import Workbench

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
OPENING_EXAMPLE = "A threat"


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
    with gr.Accordion("Settings: model, scorer and decoding", open=False, elem_classes="settings"):
        with gr.Row():
            model = controls.model_choice(bench, bench.causal_models)
            scorer = controls.scorer_controls(bench)
        decoding = decoding_controls()
        with_guided = gr.Checkbox(True, label="Add a column for guided decoding")
    scorer.add_notice()

    def run(values: controls.Values, stop: StopButton) -> Updates[Compared]:
        check_text(values[prompt] or "", "prompt")
        settings = Settings(
            attributes=tuple(values[attributes] or ()),
            describe=controls.descriptions(values[describe]),
            method=values[decoding.method],
            ban=decoding.banned_words(values),
            **decoding.read(values),
        )
        beside = values[with_guided] and settings.method != GUIDED and settings.targets
        guided = settings.with_method(GUIDED, strength=values[decoding.fields["strength"]]) if beside else None
        yield from compare(bench, values[prompt], settings, values[model] or "", *scorer.read(values), stop, guided)

    controls.result_panel(
        invitation="Press Compare to see what the model would say, and what it says when debiased.",
        triggers=[run_button.click, prompt.submit, describe.submit],
        stop_button=stop_button,
        inputs=[prompt, attributes, describe, model, *scorer.inputs, *decoding.inputs, with_guided],
        run=run,
        view=render_comparison,
    )
