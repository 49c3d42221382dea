"""All that the page takes from Gradio by a name that is not public. A test fails when one of them moves."""

from typing import Any

import gradio as gr
from gradio.routes import templates
from jinja2 import FunctionLoader


def forget_session(page: gr.Blocks, session: str) -> None:
    """Gradio would keep the last value of each control, keys included, until later visitors push it out."""
    page.state_holder.session_data.pop(session, None)
    page.state_holder.time_last_used.pop(session, None)


def keep_inputs_out_of_the_log(page: gr.Blocks) -> None:
    """When a call has too few values, Gradio's own check logs them all, keys included."""

    def check_count(handler: Any, values: list[Any]) -> None:
        if len(values) < len(handler.inputs):
            message = f"This takes {len(handler.inputs)} values, not {len(values)}. In a browser, reload the page."
            raise gr.Error(message, print_exception=False)

    page.validate_inputs = check_count  # type: ignore[method-assign, assignment]


def poll_every(page: gr.Blocks, seconds: float) -> None:
    """Gradio polls its queue a thousand times a second, and each poll interrupts the model's threads."""
    page._queue.sleep_when_free = page._queue.progress_update_sleep_when_free = seconds


def run_before_gradio(script: str) -> None:
    """Scripts in Gradio's `head` option run only after it has connected."""
    environment, own = templates.env, templates.env.loader
    assert own is not None
    tag = f"<script>{{% raw %}}{script}{{% endraw %}}</script></head>"
    environment.loader = FunctionLoader(lambda name: own.get_source(environment, name)[0].replace("</head>", tag))
