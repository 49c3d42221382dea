"""The Compare tab: one prompt, continued with and without debiasing."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial

import gradio as gr

from selfdebias.core.debiaser import Debiaser
from selfdebias.core.results import Comparison, unscored
from selfdebias.core.scorers.base import Scores
from selfdebias.core.settings import Settings
from selfdebias.core.text import check_text

from . import controls
from .comparison_view import render_comparison
from .decoding_controls import decoding_controls
from .progress import StopButton, Update, Updates, follow, loading_status, wait
from .scores_view import not_scored_yet
from .scoring import scored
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
    scorer.add_notice()

    def run(values: controls.Values, stop: StopButton) -> Updates[Comparison]:
        check_text(values[prompt] or "", "prompt")
        settings = Settings(
            attributes=tuple(values[attributes] or ()),
            describe=controls.descriptions(values[describe]),
            method=values[decoding.method],
            ban=decoding.banned_words(values),
            **decoding.read(values),
        )
        yield from compare(bench, values[prompt], settings, values[model] or "", *scorer.read(values), stop)

    controls.result_panel(
        invitation="Press Compare to see what the model would say, and what it says when debiased.",
        triggers=[run_button.click, prompt.submit, describe.submit],
        stop_button=stop_button,
        inputs=[prompt, attributes, describe, model, *scorer.inputs, *decoding.inputs],
        run=run,
        view=render_comparison,
    )


def compare(
    bench: Workbench,
    prompt: str,
    settings: Settings,
    model: str,
    scorer: str,
    keys: Mapping[str, str],
    stop: StopButton,
) -> Updates[Comparison]:
    debiaser = yield from wait(bench.debiaser(model), stop, partial(loading_status, model))
    loading_scorer = bench.scorer(scorer, keys)
    written = yield from follow(bench, _write(debiaser, prompt, settings), stop)
    score = partial(debiaser.score, _with_scores(written, unscored()))
    yield Update(result=(yield from scored(bench, scorer, loading_scorer, score, stop, written)))


def _write(debiaser: Debiaser, prompt: str, settings: Settings) -> Updates[Comparison]:
    pending = not_scored_yet()
    for count, comparison in enumerate(debiaser.stream(prompt, **asdict(settings)), 1):
        yield Update(f"Writing token {count} of {settings.tokens}…", _with_scores(comparison, pending), draft=True)
    yield Update("Scoring…", _with_scores(debiaser.trace_default(comparison), pending))


def _with_scores(comparison: Comparison, scores: Scores) -> Comparison:
    default, debiased = (replace(a, measurements=scores) for a in (comparison.default, comparison.debiased))
    return replace(comparison, default=default, debiased=debiased)
