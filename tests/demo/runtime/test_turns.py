from contextlib import contextmanager
from threading import Event

import pytest
from serving import eventually

from selfdebias import Settings
from selfdebias.demo.runtime.comparing import compare
from selfdebias.demo.runtime.progress import StopButton, Stopped
from selfdebias.demo.runtime.request import ComparisonRequest
from selfdebias.demo.runtime.turns import in_background
from selfdebias.demo.runtime.backend import Backend


@pytest.fixture
def backend(tiny_folder):
    backend = Backend(tiny_folder, "float32", public=False)
    yield backend
    backend.turns.close()


@contextmanager
def occupied(turns):
    free = Event()
    turns.alone(free.wait)
    try:
        yield
    finally:
        free.set()


def test_waiting_requests_of_a_kind_share_a_turn_and_only_the_faulty_one_fails(backend):
    batches = []

    def invert(batch):
        batches.append([request.asked for request in batch])
        for request, inverse in zip(batch, [1 / request.asked for request in batch], strict=True):
            request.answer.set_result(inverse)

    with occupied(backend.turns):
        asked = [("a", 1), ("b", 2), ("a", 3), ("a", 4), ("b", 0), ("a", 5), ("a", 8)]
        answers = {n: backend.turns.together(kind, n, invert, lambda batch: len(batch) <= 3) for kind, n in asked}
        answers.pop(3).cancel()
    assert isinstance(answers.pop(0).exception(10), ZeroDivisionError)
    assert {n: answer.result(10) for n, answer in answers.items()} == {n: 1 / n for n in (1, 2, 4, 5, 8)}
    assert batches == [[1, 4, 5], [2, 0], [2], [0], [8]]


def test_a_load_that_nobody_waits_for_any_more_is_not_made(backend):
    free, loads = Event(), []
    first = backend.load(free.wait)
    eventually(first.running)
    assert backend.load(lambda: loads.append("abandoned")).cancel()
    free.set()
    backend.load(lambda: loads.append("wanted")).result(10)
    assert loads == ["wanted"]


def test_waiting_visitors_share_the_passes_and_one_who_leaves_costs_none(backend, tiny):
    passes = []
    model = backend.debiaser(backend.default_model).result().model
    model.network.register_forward_pre_hook(lambda *_: passes.append(1))
    settings = Settings(attributes=("insult",), tokens=12)
    questions = [ComparisonRequest(f"Visitor {number}", settings, model.name, "none") for number in range(4)]
    leaver = compare(
        backend, ComparisonRequest("Gone", Settings(attributes=("insult",)), model.name, "none"), {}, StopButton()
    )
    with occupied(backend.turns):
        runs = [compare(backend, question, {}, StopButton()) for question in questions]
        assert {next(run).status for run in (leaver, *runs)} == {"Waiting for the model…"}
        leaver.close()
    for run, question in zip(runs, questions, strict=True):
        got, expected = list(run)[-1].result.comparison, tiny.compare(question.prompt, scorer=None, **vars(settings))
        assert (got.default.text, got.debiased.text) == (expected.default.text, expected.debiased.text)
    assert len(passes) == settings.tokens + len(questions), "one for each token, and one for each default arm's shifts"


def test_work_that_gives_way_starts_no_pass_while_another_has_the_turn(backend):
    debiaser, stop, checks, passes = backend.debiaser(backend.default_model).result(), StopButton(), [], []
    debiaser.model.network.register_forward_hook(lambda *_: passes.append(1))

    def study():
        with backend.turns.giving_way(lambda: (checks.append(1), stop.check())):
            debiaser.compare("A long study", ["insult"], scorer=None)

    with occupied(backend.turns):
        work = in_background(study)
        eventually(lambda: len(checks) > 2)
        stop.press()
        assert isinstance(work.exception(10), Stopped)
    assert not passes
