from itertools import count
from threading import Event

import pytest
from markupsafe import Markup
from serving import eventually

from selfdebias.core.errors import InputError, flag
from selfdebias.core.scorers.local import Local
from selfdebias.demo.runtime import messages
from selfdebias.demo.runtime.messages import loading_status, scorer_status
from selfdebias.demo.runtime.task import Stopped, Task, Update
from selfdebias.demo.runtime.turns import Turns
from selfdebias.demo.views.frames import present


@pytest.fixture
def turns():
    turns = Turns()
    yield turns
    turns.close()


def endless(task):
    for step in count():
        task.post("Working", step)


def as_text(result, draft):
    return Markup(result)


def was_stopped(task):
    return isinstance(task.outcome.exception(10), Stopped)


def test_work_does_not_wait_for_its_reader(turns):
    first_read = Event()

    def steps(task):
        task.post("Working", 0, at_once=True)
        first_read.wait(10)
        for step in range(1, 1000):
            task.post("Working", step, at_once=True)
        return 999

    task = turns.start(steps)
    frames = task.updates()
    next(frames)
    first_read.set()
    assert task.outcome.result(10) == 999
    assert list(frames) == [Update(result=999)]


def test_stop_ends_the_work(turns):
    task = turns.start(endless)
    frames = task.updates()
    next(frames)
    task.stop()
    with pytest.raises(Stopped):
        next(frames)
    assert was_stopped(task)


def test_a_visitor_who_leaves_ends_the_work(turns):
    task = turns.start(endless)
    frames = present(task.updates(), as_text)
    next(frames)
    frames.close()
    assert was_stopped(task)


def test_closing_the_server_ends_the_work_and_any_that_comes_later(turns):
    task = turns.start(endless)
    turns.close()
    assert was_stopped(task)
    assert was_stopped(turns.start(endless))


@pytest.mark.parametrize(("drafts", "expected"), [(True, [0]), (False, [])])
def test_no_draft_is_made_that_nobody_will_draw(drafts, expected):
    task, made = Task(None, drafts=drafts), []
    for step in range(100):
        task.post_draft(f"Step {step}", lambda step=step: made.append(step))
    assert made == expected
    assert next(task.updates()).status == "Step 99"


def test_a_download_shows_how_much_has_arrived(monkeypatch):
    sizes = iter([0, 120_400_000])
    monkeypatch.setattr(messages, "downloaded_bytes", lambda name: next(sizes))
    task = Task(None)
    task.post(lambda: loading_status("big/model"))
    frames = task.updates()
    assert [next(frames).status, next(frames).status] == ["Loading big/model…", "Downloading big/model: 120 MB so far…"]


def test_the_local_scorers_download_counts_all_its_models(monkeypatch):
    monkeypatch.setattr(messages, "downloaded_bytes", lambda name: 50_000_000 * (name in Local.models))
    assert scorer_status("local+openai") == f"Downloading the local+openai scorer: {50 * len(Local.models)} MB so far…"


def test_work_that_gives_way_lets_other_work_in_and_can_be_stopped(turns):
    passes = []

    def study(task):
        while True:
            passes.append(turns.give_way())

    task = turns.start(study)
    eventually(lambda: passes)
    assert turns.alone(Task(None), task.outcome.done) is False
    task.stop()
    assert was_stopped(task)


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        (InputError("Too <long>."), "Too &lt;long&gt;."),
        (InputError(f"No '--column' here. Fill in {flag('column')}."), "--column&#39; here. Fill in the Column box."),
        (KeyError("secret"), "(KeyError)"),
    ],
)
def test_a_failure_is_one_line_above_what_was_shown(error, shown):
    def failing():
        yield Update("Working", "so far")
        raise error

    *_, last = present(failing(), as_text)
    assert shown in last
    assert "so far" in last
    assert "secret" not in last
