"""The frame around the tabs. A new tab is one module and one line in TABS."""

import sys
from typing import Any

import gradio as gr
from gradio.block_function import BlockFunction

from ..runtime.workbench import Workbench
from ..tabs import compare as compare_tab
from ..tabs import diagnose as diagnose_tab
from ..tabs import evaluate as evaluate_tab
from ..views.rendering import render
from .api import add_endpoints

TABS = {"Compare": compare_tab.build, "Diagnose": diagnose_tab.build, "Evaluate": evaluate_tab.build}
MAX_WAITING = 64
POLL_SECONDS = 0.02


def build_page(bench: Workbench) -> gr.Blocks:
    page = gr.Blocks(title="selfdebias", analytics_enabled=False, fill_width=True)

    def forget(request: gr.Request) -> None:
        session = request.session_hash or ""
        # Gradio would keep the last value of each control, keys included, until later visitors push it out.
        page.state_holder.session_data.pop(session, None)
        page.state_holder.time_last_used.pop(session, None)

    def check_count(handler: BlockFunction, values: list[Any]) -> None:
        if len(values) < len(handler.inputs):
            message = f"This takes {len(handler.inputs)} values, not {len(values)}. In a browser, reload the page."
            raise gr.Error(message, print_exception=False)

    # Gradio's own check would write the values to the log, keys included.
    page.validate_inputs = check_count  # type: ignore[method-assign, assignment]
    with page:
        gr.HTML(render("header.html"), apply_default_css=False, js_on_load=None)
        with gr.Tabs():
            for title, build in TABS.items():
                with gr.Tab(title, elem_id=title.lower(), elem_classes="tab"):
                    build(bench)
        add_endpoints(bench)
        page.unload(forget)
    page.queue(max_size=MAX_WAITING, api_open=False)
    # Gradio polls its queue a thousand times a second, and each poll interrupts the model's threads.
    page._queue.sleep_when_free = page._queue.progress_update_sleep_when_free = POLL_SECONDS
    # It would also work out statistics of all past requests after each one, for a page that is switched off.
    page._queue.ANAYLTICS_CACHE_FREQUENCY = sys.maxsize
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
