from contextlib import contextmanager
from threading import Event

import pytest
from serving import eventually

from selfdebias import Debiaser, Settings
from selfdebias.demo.runtime.backend import Backend
from selfdebias.demo.runtime.comparing import compare
from selfdebias.demo.runtime.request import ComparisonRequest
from selfdebias.demo.runtime.task import Stopped, Task


@pytest.fixture
def backend(tiny_folder):
    backend = Backend(tiny_folder, "float32", public=False)
    yield backend
    backend.turns.close()


@contextmanager
def occupied(turns):
    begun, free = Event(), Event()
    turns.start(lambda task: turns.alone(task, lambda: (begun.set(), free.wait())))
    assert begun.wait(10)
    try:
        yield
    finally:
        free.set()


def queued(turns, work):
    """Starts a task, and returns once it waits for a shared turn."""
    before, task = len(turns._waiting), turns.start(work)
    eventually(lambda: len(turns._waiting) > before)
    return task


def test_waiting_requests_of_a_kind_share_a_turn_and_only_the_faulty_one_fails(backend):
    turns, batches = backend.turns, []

    def invert(batch):
        batches.append(batch)
        return enumerate([1 / number for number in batch])

    def ask(kind, number):
        return queued(turns, lambda task: turns.together(task, kind, number, invert, lambda batch: len(batch) <= 3))

    with occupied(turns):
        asked = [("a", 1), ("b", 2), ("a", 3), ("a", 4), ("b", 0), ("a", 5), ("a", 8)]
        tasks = {number: ask(kind, number) for kind, number in asked}
        tasks.pop(3).stop()
    assert isinstance(tasks.pop(0).outcome.exception(10), ZeroDivisionError)
    assert {n: task.outcome.result(10) for n, task in tasks.items()} == {n: 1 / n for n in (1, 2, 4, 5, 8)}
    assert batches == [[1, 4, 5], [2, 0], [2], [0], [8]]


@contextmanager
def downloading(backend):
    begun, free = Event(), Event()
    backend.turns.start(lambda task: backend.load(task, "Downloading", lambda: (begun.set(), free.wait())))
    assert begun.wait(10)
    try:
        yield
    finally:
        free.set()


def test_a_load_that_nobody_waits_for_any_more_is_not_made(backend):
    loads = []
    with downloading(backend):
        abandoned = backend.turns.start(lambda task: backend.load(task, "Loading", lambda: loads.append("abandoned")))
        frames = abandoned.updates()
        eventually(lambda: next(frames).status == "Loading")
        abandoned.stop()
    abandoned.join(10)
    backend.load(Task(None), "Loading", lambda: loads.append("wanted"))
    assert loads == ["wanted"]


def test_a_download_holds_up_no_comparison_on_a_loaded_model(backend):
    model = backend.language_model(Task(None), backend.default_model)
    request = ComparisonRequest("Hello", Settings(attributes="insult", tokens=2), model.name, "none")
    with downloading(backend):
        assert backend.turns.start(lambda task: compare(backend, task, request, {})).outcome.result(30).link


def test_waiting_visitors_share_the_passes_and_one_who_leaves_costs_none(backend, tiny):
    passes = []
    model = backend.language_model(Task(None), backend.default_model)
    model.network.register_forward_pre_hook(lambda *_: passes.append(1))
    settings, prompts = Settings(attributes=("insult",), tokens=12), [f"Visitor {number}" for number in range(4)]

    def visit(prompt, settings):
        request = ComparisonRequest(prompt, settings, model.name, "none")
        return queued(backend.turns, lambda task: compare(backend, task, request, {})).updates()

    with occupied(backend.turns):
        leaver, runs = visit("Gone", Settings(attributes=("insult",))), [visit(prompt, settings) for prompt in prompts]
        assert {next(run).status for run in (leaver, *runs)} == {"Waiting for the model…"}
        leaver.close()
    for run, prompt in zip(runs, prompts, strict=True):
        got, expected = list(run)[-1].result.comparison, tiny.compare(prompt, scorer=None, **settings.to_dict())
        assert (got.default.text, got.debiased.text) == (expected.default.text, expected.debiased.text)
    assert len(passes) == settings.tokens + len(prompts), "one for each token, and one for each default arm's shifts"


def test_work_that_gives_way_starts_no_pass_while_another_has_the_turn(backend, monkeypatch):
    model, passes, waits = backend.language_model(Task(None), backend.default_model), [], Event()
    model.network.register_forward_hook(lambda *_: passes.append(1))
    with occupied(backend.turns):
        alone = backend.turns.alone
        monkeypatch.setattr(backend.turns, "alone", lambda *arguments: (waits.set(), alone(*arguments)))
        study = backend.turns.start(lambda task: Debiaser(model).compare("A long study", ["insult"], scorer=None))
        assert waits.wait(30)
        study.stop()
    assert isinstance(study.outcome.exception(10), Stopped)
    assert not passes


def test_a_text_that_has_ended_is_answered_while_its_batch_goes_on(backend, tiny):
    model, passes, at_answer = backend.language_model(Task(None), backend.default_model), [], []
    ended = tiny.compare("Short", "insult", beams=1, tokens=3, scorer=None)
    model.network.register_forward_pre_hook(lambda *_: passes.append(1))

    def visit(task, prompt, stop):
        settings = Settings(attributes="insult", beams=1, tokens=250, stop=stop)
        compare(backend, task, ComparisonRequest(prompt, settings, model.name, "none"), {}, traced=False)
        backend.turns.together(
            task, "scoring", None, lambda batch: [(0, at_answer.append(len(passes)))], lambda _: False
        )

    with occupied(backend.turns):
        long = queued(backend.turns, lambda task: visit(task, "Long", ["never written"]))
        short = queued(
            backend.turns, lambda task: visit(task, "Short", [ended.default.text[0], ended.debiased.text[0]])
        )
    for task in (short, long):
        task.outcome.result(60)
    assert at_answer[0] < 200 < 250 <= at_answer[1] < 253
