"""Each test fails if the private name of Gradio's that the page relies on moves, or is no longer used."""

import asyncio
import inspect

import gradio as gr
import pytest
import requests
from gradio.routes import App, templates

from selfdebias.demo.server import gradio_internals


@pytest.fixture
def page():
    with gr.Blocks(analytics_enabled=False) as page:
        boxes = [gr.Textbox(), gr.Textbox()]
        boxes[0].submit(lambda key, text: None, boxes)
    return page.queue()


def test_a_session_is_forgotten(page):
    sessions = App.create_app(page).state_holder
    sessions["gone"], sessions["staying"]
    gradio_internals.forget_session(page, "gone")
    assert list(sessions.session_data) == list(sessions.time_last_used) == ["staying"]


def test_too_few_values_are_refused_without_being_quoted(page):
    gradio_internals.keep_inputs_out_of_the_log(page)
    with pytest.raises(gr.Error, match="takes 2 values, not 1") as refusal:
        asyncio.run(page.process_api(0, ["a secret"]))
    assert "secret" not in str(refusal.value)


def test_the_queue_reads_the_pauses_that_are_set(page):
    before = dict(vars(page._queue))
    gradio_internals.poll_every(page, 0.123)
    changed = [name for name, value in vars(page._queue).items() if before[name] is not value]
    assert len(changed) == 2
    assert all(f"sleep(self.{name})" in inspect.getsource(type(page._queue)) for name in changed)


def test_a_script_is_put_in_the_head(page, monkeypatch):
    monkeypatch.setattr(templates.env, "loader", templates.env.loader)
    gradio_internals.run_before_gradio("first({{}})")
    _, url, _ = page.launch(server_name="127.0.0.1", prevent_thread_lock=True, quiet=True, ssr_mode=False)
    try:
        assert "<script>first({{}})</script></head>" in requests.get(url).text
    finally:
        page.close()
