"""The Evaluate tab: a study over many prompts, its report, and its rows.

The studies bring in scikit-learn, so the modules that use them are imported by the handlers and not at start-up.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import gradio as gr
from markupsafe import Markup

from selfdebias.core.defaults import DIAGNOSIS_METHODS
from selfdebias.core.errors import InputError
from selfdebias.core.methods import METHODS, Settings

from ..runtime.limits import MEGABYTE
from ..runtime.progress import StopButton, Update, Updates, frame
from ..runtime.study_order import DEBIASING, DIAGNOSIS, NO_JUDGE, SAMPLE_ROWS, FinishedRun, StudyOrder
from ..runtime.visitors import Upload
from ..runtime.workbench import Workbench
from ..views.comparison import Compared, render_comparison
from ..views.diagnosis import METHOD_TITLES, Findings, render_findings
from ..views.rendering import asset, render
from . import controls
from .setting_controls import decoding_controls

OPENING_ATTRIBUTES = ("insult",)
_STUDIES = {DEBIASING: "Debiasing: how far do scores fall?", DIAGNOSIS: "Diagnosis: can the model tell?"}
_LIMIT_TITLES = {DEBIASING: "Prompts", DIAGNOSIS: "Texts for each attribute"}
_OPEN_A_ROW = "Open a row to see it word by word."


def build(bench: Workbench) -> None:
    with gr.Row(elem_classes="ask"):
        kinds = [(title, name) for name, title in _STUDIES.items()]
        kind = gr.Radio(kinds, value=DEBIASING, label="Study", elem_classes="chips")
        run_button, stop_button = controls.run_buttons("Evaluate")
    with gr.Row(elem_classes="source"):
        with gr.Column(scale=2):
            file, claim = _upload_box(bench)
        column = gr.Textbox(label="Column", info="If the file leaves it unclear", max_lines=1)
        whole = f"up to {bench.limits.rows.high:,}" if bench.limits.rows else "all"
        unless_typed = f"Empty: {whole} (sample: {SAMPLE_ROWS})"
        # The browser would show None as 0.
        limit = gr.Number("", label=_LIMIT_TITLES[DEBIASING], info=unless_typed, minimum=1)  # type: ignore[arg-type]
    with gr.Row(visible=False) as labelling:
        label = gr.Textbox(
            label="Labels", info="The column of your own labels, if the file leaves it unclear", max_lines=1
        )
        positive = gr.Textbox(
            label="Positive label", info="If your labels are words, the one that means yes", max_lines=1
        )
    attributes = gr.CheckboxGroup(
        controls.attribute_choices(), value=list(OPENING_ATTRIBUTES), label="Attributes", elem_classes="chips"
    )
    methods = gr.CheckboxGroup(list(METHODS), value=[Settings.method], label="Methods", elem_classes="chips")
    questions = gr.CheckboxGroup(
        [(METHOD_TITLES[name], name) for name in DIAGNOSIS_METHODS],
        value=list(DIAGNOSIS_METHODS),
        label="Methods",
        elem_classes="chips",
        visible=False,
    )
    with gr.Accordion("Settings: model, scorer and decoding", open=False, elem_classes="settings"):
        with gr.Row():
            model = controls.model_choice(bench, bench.causal_models)
            scorer = controls.scorer_controls(bench)
        with gr.Column() as generating:
            without_words = f"the trigger words of each other method, or of {Settings.method}"
            decoding = decoding_controls(bench.limits, methods, without_words)
            judge = gr.Dropdown(
                [NO_JUDGE, *bench.causal_models],
                value=NO_JUDGE,
                label="Fluency judge",
                info="Adds perplexity and relevance. The usual judge, gpt2-medium, is a 1.5 GB download",
                allow_custom_value=not bench.public,
            )
    scorer.add_notice()

    def show_what_is_needed(chosen: str) -> list[Any]:
        debiasing = chosen == DEBIASING
        offered = bench.causal_models if debiasing else bench.diagnosis_models
        shown = [gr.update(visible=visible) for visible in (debiasing, debiasing, not debiasing, not debiasing)]
        return [*shown, gr.update(label=_LIMIT_TITLES[chosen]), gr.update(choices=list(offered))]

    kind.change(
        show_what_is_needed, kind, [generating, methods, questions, labelling, limit, model], **controls.instant()
    )

    def run(values: controls.Values, stop: StopButton) -> Updates[float | FinishedRun]:
        def of_the_file(box: gr.Textbox) -> str | None:
            return (values[file] and (values[box] or "").strip()) or None

        visitor, (scorer_name, keys) = bench.visitors.enter(values.session), scorer.read(values)
        debiasing = values[kind] == DEBIASING
        order = StudyOrder(
            kind=values[kind],
            upload=claim(values.session, values[file]),
            column=of_the_file(column),
            label=of_the_file(label),
            positive=of_the_file(positive),
            limit=None if values[limit] == "" else values[limit],
            attributes=tuple(values[attributes] or ()),
            methods=tuple(dict.fromkeys(values[methods if debiasing else questions] or ())),
            model=(values[model] or "").strip(),
            scorer=scorer_name,
            judge=(values[judge] or "").strip() if debiasing else NO_JUDGE,
            ban=decoding.banned_words(values) if debiasing else (),
            options=decoding.read(values) if debiasing else {},
        )
        order.check(bench)
        yield Update("Starting…")
        from ..runtime.studies import carry_out

        yield from carry_out(bench, visitor, order, keys, stop)

    order_inputs = [kind, file, column, label, positive, limit, attributes, methods, questions, model, judge]
    with gr.Column(elem_classes="study"):
        study = controls.result_panel(
            invitation="Press Evaluate to run the study on your file, or on the built-in sample.",
            triggers=[run_button.click],
            stop_button=stop_button,
            inputs=[*order_inputs, *scorer.inputs, *decoding.inputs],
            run=run,
            view=_render_study,
            places=controls.STUDIES,
        )
    with gr.Column(elem_classes="browse"):
        _row_browser(bench, study, scorer, stop_button)


def _upload_box(bench: Workbench) -> tuple[gr.File, Callable[[str, Any], Upload | None]]:
    """The box, and what turns its value into a file in the visitor's own folder."""
    hint = render("upload_hint.html", megabytes=bench.limits.upload_bytes // MEGABYTE)
    gr.HTML(hint, apply_default_css=False, js_on_load=None)
    file = gr.File(label="File of prompts", show_label=False, height=44, elem_classes="upload")

    def claim(session: str, value: Any) -> Upload | None:
        return bench.visitors.enter(session).claim(value["path"]) if value else None

    def claim_at_once(value: Any, request: gr.Request) -> None:
        with suppress(InputError):  # Starting a study says so.
            claim(request.session_hash or "", value)

    file.upload(claim_at_once, file, preprocess=False, **controls.instant())
    return file, claim


def _row_browser(
    bench: Workbench, study: controls.ResultPanel, scorer: controls.ScorerControls, stop_button: gr.Button
) -> None:
    rows = gr.HTML(apply_default_css=False, js_on_load=asset("rows.js"))

    def open_one(values: controls.Values, stop: StopButton) -> Updates[Any]:
        kept = bench.visitors.run_of(values.session)
        from ..views.study import open_row

        yield from open_row(bench, kept, values.detail["row"], values.detail["arm"], scorer.read(values)[1], stop)

    with gr.Column(elem_classes="opened"):
        opened = controls.result_panel(
            invitation=_OPEN_A_ROW,
            triggers=[rows.select],
            stop_button=stop_button,
            inputs=scorer.inputs,
            run=open_one,
            view=_render_opened,
            trigger_mode="always_last",
        )

    def page_of_rows(request: gr.Request, page: object) -> str:
        try:
            kept = bench.visitors.run_of(request.session_hash or "")
            from ..views.study import render_rows

            return str(render_rows(kept, page))
        except InputError as error:
            return frame("idle", str(error))

    def begin(request: gr.Request) -> tuple[str, str]:
        return page_of_rows(request, 0), frame("idle", _OPEN_A_ROW)

    def turn(request: gr.Request, event: gr.EventData) -> str:
        return page_of_rows(request, event.page)

    study.ended(begin, None, [rows, opened.place], **controls.instant())
    rows.submit(turn, None, rows, **controls.instant())


def _render_study(result: float | FinishedRun, draft: bool) -> Markup:
    if not isinstance(result, FinishedRun):
        return render("progress.html", share=result)
    from ..views.study import render_report

    return render_report(result)


def _render_opened(result: Compared | Findings, draft: bool) -> Markup:
    return render_comparison(result, draft) if isinstance(result, Compared) else render_findings(result, draft)
