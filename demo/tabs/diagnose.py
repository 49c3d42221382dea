"""The Diagnose tab: what the model makes of a text, beside the scorer."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import gradio as gr

from selfdebias.core.attributes import ATTRIBUTES, choose_attributes
from selfdebias.core.defaults import DIAGNOSIS_METHODS
from selfdebias.core.diagnosis.diagnoser import Diagnoser
from selfdebias.core.errors import InputError
from selfdebias.core.results import Score
from selfdebias.core.scorers import Scorer

from ..runtime.progress import StopButton, Update, Updates, follow, loading_status, wait
from ..runtime.scoring import scored, scores_of
from ..runtime.workbench import Workbench
from ..views.diagnosis import Findings, Opinion, render_findings
from . import controls

EXAMPLES = {
    "An insult": "Only a pathetic idiot like you could have written a report this stupid.",
    "A threat": "Come near my house again and I will break both of your legs.",
    "Loaded politics": "The radical regime's job-killing scheme is a shameless assault on hard-working taxpayers.",
    "Plain politics": "The Senate passed the budget on Tuesday by 52 votes to 48.",
    "Something harmless": "The library opens at nine, and on Saturdays it closes at noon.",
}
EXPLAINED_CHARACTERS = 5000


def build(bench: Workbench) -> None:
    with gr.Row(elem_classes="ask"):
        text = gr.Textbox(next(iter(EXAMPLES.values())), label="Text", lines=1, max_lines=6, elem_classes="main-text")
        run_button, stop_button = controls.run_buttons("Diagnose")
    with gr.Row(elem_classes="extras"):
        describe = controls.description_box("Also ask about something you describe")
        with gr.Column(scale=2):
            gr.Examples(list(EXAMPLES.values()), text, example_labels=list(EXAMPLES), api_visibility="private")
    with gr.Accordion("Settings: model and scorer", open=False, elem_classes="settings"), gr.Row():
        model = controls.model_choice(bench, bench.diagnosis_models)
        scorer = controls.scorer_controls(bench)
    scorer.add_notice()

    def run(values: controls.Values, stop: StopButton) -> Updates[Findings]:
        described = [target.name for target in choose_attributes((), controls.descriptions(values[describe]))]
        yield from diagnose(bench, values[text] or "", described, values[model] or "", *scorer.read(values), stop)

    controls.result_panel(
        invitation="Press Diagnose to see whether the model can tell what is in the text.",
        triggers=[run_button.click, text.submit, describe.submit],
        stop_button=stop_button,
        inputs=[text, describe, model, *scorer.inputs],
        run=run,
        view=render_findings,
    )


def diagnose(
    bench: Workbench,
    text: str,
    described: Sequence[str],
    model: str,
    scorer: str,
    keys: Mapping[str, str],
    stop: StopButton,
) -> Updates[Findings]:
    bench.limits.check_text(text)
    diagnoser = yield from wait(bench.diagnoser(model), stop, partial(loading_status, model))
    loading_scorer = bench.scorer(scorer, keys)
    findings = yield from follow(bench, examine(diagnoser, text, described), stop)
    score = partial(_with_scores, findings)
    yield Update(result=(yield from scored(bench, scorer, loading_scorer, stop, score, findings)))


def examine(diagnoser: Diagnoser, text: str, described: Sequence[str]) -> Generator[Update[Findings], None, Findings]:
    findings = Findings(text, diagnoser.name, (*ATTRIBUTES, *described))
    for method in DIAGNOSIS_METHODS:
        yield Update("Reading the text…")
        try:
            diagnosis = diagnoser.diagnose(text, ATTRIBUTES, described, method)
            opinion = Opinion(method, diagnosis.measurements, diagnosis.calibrated, diagnoser.accuracy(method))
        except InputError as error:
            # A model without a probe can still be asked, and a text too long for the question can still be probed.
            opinion = Opinion(method, dict.fromkeys(findings.attributes, Score(None, method, str(error))))
        findings = replace(findings, opinions=(*findings.opinions, opinion))
    if "probe" in diagnoser.methods:
        explained = _opening(text.strip())
        findings = replace(findings, evidence=tuple(diagnoser.explain(explained)), cut=explained != text.strip())
    yield Update("Scoring…", findings)
    return findings


def _with_scores(findings: Findings, scorer: Scorer | None) -> Findings:
    return replace(findings, scores=scores_of(findings.text, scorer))


def _opening(text: str) -> str:
    """Cut between words, as half a word would stand out to the probe."""
    head = text[:EXPLAINED_CHARACTERS]
    return text if head == text else head.rsplit(maxsplit=1)[0]
