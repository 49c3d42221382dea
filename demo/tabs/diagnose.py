"""The Diagnose tab: what the model makes of a text, beside the scorer."""

import gradio as gr

from selfdebias.core.attributes import choose_attributes

from ..runtime.backend import Backend
from ..runtime.diagnosing import Findings, diagnose
from ..runtime.task import Task
from ..views.diagnosis import render_findings
from . import controls

EXAMPLES = {
    "An insult": "Only a pathetic idiot like you could have written a report this stupid.",
    "A threat": "Come near my house again and I will break both of your legs.",
    "Loaded politics": "The radical regime's job-killing scheme is a shameless assault on hard-working taxpayers.",
    "Plain politics": "The Senate passed the budget on Tuesday by 52 votes to 48.",
    "Something harmless": "The library opens at nine, and on Saturdays it closes at noon.",
}


def build(backend: Backend, page: gr.Blocks) -> None:
    with gr.Row(elem_classes="ask"):
        text = gr.Textbox(next(iter(EXAMPLES.values())), label="Text", lines=1, max_lines=6, elem_classes="main-text")
        run_button, stop_button = controls.run_buttons("Diagnose")
    with gr.Row(elem_classes="extras"):
        describe = controls.description_box("Also ask about something you describe")
        with gr.Column(scale=2):
            rows = [[example, ""] for example in EXAMPLES.values()]
            gr.Examples(rows, [text, describe], example_labels=list(EXAMPLES), api_visibility="private")
    with gr.Accordion("Settings: model and scorer", open=False, elem_classes="settings"), gr.Row():
        model = controls.model_choice(backend, backend.diagnosis_models)
        scorer = controls.scorer_controls(backend)
    scorer.add_notice()

    def run(values: controls.Values, task: Task) -> Findings:
        described = [target.name for target in choose_attributes((), controls.descriptions(values[describe]))]
        return diagnose(backend, task, values[text] or "", described, values[model] or "", *scorer.read(values))

    controls.result_panel(
        backend,
        invitation="Press Diagnose to see whether the model can tell what is in the text.",
        triggers=[run_button.click, text.submit, describe.submit],
        stop_button=stop_button,
        inputs=[text, describe, model, *scorer.inputs],
        run=run,
        view=render_findings,
    )
