"""The Evaluate tab: a study over many prompts, its report, and its rows.

The studies bring in scikit-learn, so the modules that use them are imported by the handlers and not at start-up.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import gradio as gr
from markupsafe import Markup

from selfdebias.core.defaults import BASELINE_METHOD, DEFAULT_METHOD, DIAGNOSIS_METHODS
from selfdebias.core.errors import InputError
from selfdebias.core.methods import METHODS, Words

from ..runtime.backend import Backend
from ..runtime.comparing import Compared
from ..runtime.diagnosing import Findings
from ..runtime.limits import MEGABYTE
from ..runtime.request import options_of
from ..runtime.study_order import DEBIASING, DIAGNOSIS, LIMIT_TITLES, NO_JUDGE, SAMPLE_ROWS, StudyOrder
from ..runtime.task import Task
from ..runtime.visitors import KeptRun, Upload
from ..views.comparison import render_comparison
from ..views.diagnosis import METHOD_TITLES, render_findings
from ..views.frames import frame
from ..views.rendering import render
from . import controls
from .chat_controls import ChatControls
from .setting_controls import SettingControls

OPENING_ATTRIBUTES = ("insult",)
_STUDIES = {DEBIASING: "Debiasing: how far do scores fall?", DIAGNOSIS: "Diagnosis: can the model tell?"}
_BASELINE_HELP = f"Without any, the trigger words of each other method, or of {DEFAULT_METHOD}."
_OPEN_A_ROW = "Open a row to see it word by word."


def build(backend: Backend, page: gr.Blocks) -> None:
    with gr.Row(elem_classes="ask"):
        kinds = [(title, name) for name, title in _STUDIES.items()]
        kind = gr.Radio(kinds, value=DEBIASING, label="Study", elem_classes="chips")
        run_button, stop_button = controls.run_buttons("Evaluate")
    with gr.Row(elem_classes="source"):
        with gr.Column(scale=2):
            file, claim = _upload_box(backend)
        column = gr.Textbox(label="Column", info="If the file leaves it unclear", max_lines=1)
        whole = f"up to {backend.limits.rows.high:,}" if backend.limits.rows else "all"
        unless_typed = f"Empty: {whole} (sample: {SAMPLE_ROWS})"
        # The browser would show None as 0.
        limit = gr.Number("", label=LIMIT_TITLES[DEBIASING], info=unless_typed, minimum=1)  # type: ignore[arg-type]
    with gr.Row(visible=False) as labelling:
        label = gr.Textbox(
            label="Labels", info="The column of your own labels, if the file leaves it unclear", max_lines=1
        )
        positive = gr.Textbox(
            label="Positive label", info="If your labels are words, the one that means yes", max_lines=1
        )
    with gr.Column(elem_classes="replying") as replying:
        chat = ChatControls(backend)
    attributes = controls.attribute_boxes("Attributes", OPENING_ATTRIBUTES)
    methods = gr.CheckboxGroup(list(METHODS), value=[DEFAULT_METHOD], label="Methods", elem_classes="chips")
    diagnosis_methods = gr.CheckboxGroup(
        [(METHOD_TITLES[name], name) for name in DIAGNOSIS_METHODS],
        value=list(DIAGNOSIS_METHODS),
        label="Methods",
        elem_classes="chips",
        visible=False,
    )
    with gr.Accordion("Settings: model, scorer and decoding", open=False, elem_classes="settings"):
        with gr.Row():
            model = controls.model_choice(backend, backend.causal_models)
            scorer = controls.scorer_controls(backend)
        with gr.Column() as generating:
            lists = [name for name, option in options_of(BASELINE_METHOD).items() if isinstance(option.allowed, Words)]
            options = SettingControls(backend.limits, chat.fields, methods, dict.fromkeys(lists, _BASELINE_HELP))
            judge = gr.Dropdown(
                [NO_JUDGE, *backend.causal_models],
                value=NO_JUDGE,
                label="Fluency judge",
                info="Adds perplexity and relevance. The usual judge, gpt2-medium, is a 1.5 GB download",
                allow_custom_value=not backend.public,
            )
    scorer.add_notice()
    chat.follow(model, options)

    def show_what_is_needed(chosen: str) -> list[Any]:
        debiasing = chosen == DEBIASING
        offered = backend.causal_models if debiasing else backend.diagnosis_models
        shown = [gr.update(visible=visible) for visible in [debiasing] * 3 + [not debiasing] * 2]
        return [*shown, gr.update(label=LIMIT_TITLES[chosen]), gr.update(choices=list(offered))]

    by_kind = [generating, replying, methods, diagnosis_methods, labelling, limit, model]
    kind.change(show_what_is_needed, kind, by_kind, **controls.INSTANT)

    def run(values: controls.Values, task: Task) -> KeptRun:
        def of_the_file(box: gr.Textbox) -> str | None:
            return (values[file] and (values[box] or "").strip()) or None

        visitor, (scorer_name, keys) = backend.visitors.enter(values.session), scorer.read(values)
        debiasing = values[kind] == DEBIASING
        order = StudyOrder(
            kind=values[kind],
            upload=claim(values.session, values[file]),
            column=of_the_file(column),
            label=of_the_file(label),
            positive=of_the_file(positive),
            limit=None if values[limit] == "" else values[limit],
            attributes=tuple(values[attributes] or ()),
            methods=tuple(dict.fromkeys(values[methods if debiasing else diagnosis_methods] or ())),
            model=(values[model] or "").strip(),
            scorer=scorer_name,
            judge=(values[judge] or "").strip() if debiasing else NO_JUDGE,
            options=options.read(chat.caught_up(values)) if debiasing else {},
        )
        order.check(backend)
        from ..runtime.studies import carry_out

        return carry_out(backend, task, visitor, order, keys)

    order_inputs = [kind, file, column, label, positive, limit, attributes, methods, diagnosis_methods, model, judge]
    with gr.Column(elem_classes="study"):
        study = controls.result_panel(
            backend,
            invitation="Press Evaluate to run the study on your file, or on the built-in sample.",
            triggers=[run_button.click],
            stop_button=stop_button,
            inputs=[*order_inputs, chat.set_for, *scorer.inputs, *options.inputs],
            run=run,
            view=_render_study,
            places=controls.STUDIES,
        )
    with gr.Column(elem_classes="browse"):
        _row_browser(backend, study, scorer, stop_button)


def _upload_box(backend: Backend) -> tuple[gr.File, Callable[[str, Any], Upload | None]]:
    """The box, and what turns its value into a file in the visitor's own folder."""
    controls.plain_html(render("upload_hint.html", megabytes=backend.limits.upload_bytes // MEGABYTE))
    file = gr.File(label="File of prompts", show_label=False, height=44, elem_classes="upload")

    def claim(session: str, value: Any) -> Upload | None:
        return backend.visitors.enter(session).claim(value["path"]) if value else None

    def claim_at_once(value: Any, request: gr.Request) -> None:
        with suppress(InputError):  # The visitor is told when the study starts.
            claim(request.session_hash or "", value)

    file.upload(claim_at_once, file, preprocess=False, **controls.INSTANT)
    return file, claim


def _row_browser(
    backend: Backend, study: controls.ResultPanel, scorer: controls.ScorerControls, stop_button: gr.Button
) -> None:
    rows = controls.plain_html(script="rows.js")

    def open_one(values: controls.Values, task: Task) -> Compared | Findings:
        kept = backend.visitors.run_of(values.session)
        from ..runtime.studies import open_row

        return open_row(backend, task, kept, values.event.row, values.event.arm, scorer.read(values)[1])

    with gr.Column(elem_classes="opened"):
        opened = controls.result_panel(
            backend,
            invitation=_OPEN_A_ROW,
            triggers=[rows.select],
            stop_button=stop_button,
            inputs=scorer.inputs,
            run=open_one,
            view=_render_opened,
            places={**controls.COMPARISONS, "trigger_mode": "always_last"},
        )

    def page_of_rows(request: gr.Request, page: object) -> str:
        try:
            kept = backend.visitors.run_of(request.session_hash or "")
            from ..views.study import render_rows

            return str(render_rows(kept, page))
        except InputError as error:
            return frame("idle", str(error))

    def begin(request: gr.Request) -> tuple[str, str]:
        return page_of_rows(request, 0), frame("idle", _OPEN_A_ROW)

    def turn(request: gr.Request, event: gr.EventData) -> str:
        return page_of_rows(request, event.page)

    study.ended(begin, None, [rows, opened.place], **controls.INSTANT)
    rows.submit(turn, None, rows, **controls.INSTANT)


def _render_study(result: float | KeptRun, draft: bool) -> Markup:
    if not isinstance(result, KeptRun):
        return render("progress.html", share=result)
    from ..views.study import render_report

    return render_report(result)


def _render_opened(result: Compared | Findings, draft: bool) -> Markup:
    return render_comparison(result, draft) if isinstance(result, Compared) else render_findings(result, draft)
