"""The frame around the tabs. A new tab is one module and one entry in TABS."""

import gradio as gr

from ..runtime.backend import Backend
from ..tabs import compare, diagnose, evaluate
from ..tabs.controls import COMPARISONS, plain_html
from ..views.rendering import render
from . import gradio_internals
from .api import endpoints

TABS = {"Compare": compare.build, "Diagnose": diagnose.build, "Evaluate": evaluate.build}
MAX_WAITING = 64
POLL_SECONDS = 0.02


def build_page(backend: Backend) -> gr.Blocks:
    page = gr.Blocks(title="selfdebias", analytics_enabled=False, fill_width=True)

    def forget(request: gr.Request) -> None:
        gradio_internals.forget_session(page, request.session_hash or "")

    with page:
        plain_html(render("header.html"))
        with gr.Tabs():
            for title, build in TABS.items():
                with gr.Tab(title, elem_id=title.lower(), elem_classes="tab"):
                    build(backend, page)
        for name, endpoint in endpoints(backend).items():
            gr.api(endpoint, api_name=name, **COMPARISONS)  # type: ignore[attr-defined]
        page.unload(forget)
    page.queue(max_size=MAX_WAITING, api_open=False)
    gradio_internals.keep_inputs_out_of_the_log(page)
    gradio_internals.poll_every(page, POLL_SECONDS)
    return page


def page_theme() -> gr.themes.Base:
    theme = gr.themes.Base(
        primary_hue="blue",
        neutral_hue="slate",
        text_size="lg",
        radius_size="lg",
        font=["system-ui", "Segoe UI", "Roboto", "Liberation Sans", "sans-serif"],
        font_mono=["ui-monospace", "Consolas", "monospace"],
    )
    return theme.set(
        body_background_fill="#fafaf8",
        body_background_fill_dark="#0f141c",
        body_text_color_subdued="*neutral_500",
        body_text_color_subdued_dark="*neutral_400",
        block_background_fill="transparent",
        block_background_fill_dark="transparent",
        block_border_width="0px",
        block_border_width_dark="0px",
        block_padding="0px",
        block_title_text_color_dark="*neutral_400",
        input_background_fill="white",
        input_background_fill_dark="#181f2b",
        input_border_width="1px",
        input_border_color="*neutral_300",
        input_border_color_focus="*primary_600",
        input_border_color_focus_dark="*primary_400",
        button_primary_background_fill="*primary_700",
        button_primary_background_fill_hover="*primary_800",
        button_transition="none",
    )
