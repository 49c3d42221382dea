from concurrent.futures import Future
from itertools import count
from threading import Event

import pytest
from markupsafe import Markup

from selfdebias.core.errors import InputError
from selfdebias.core.scorers.local import Local
from selfdebias.demo.runtime import progress
from selfdebias.demo.runtime.progress import StopButton, Stopped, Update, follow, loading_status, present, wait
from selfdebias.demo.runtime.scoring import scorer_status
from selfdebias.demo.runtime.backend import Backend


@pytest.fixture
def backend():
    backend = Backend("unused", "float32", public=False)
    yield backend
    backend.turns.close()


def endless(ended):
    try:
        yield from (Update("Working", step) for step in count())
    finally:
        ended.set()


def test_work_does_not_wait_for_its_reader(backend):
    first_read, ended = Event(), Event()

    def steps():
        yield Update("Working", 0)
        first_read.wait(10)
        yield from (Update("Working", step) for step in range(1, 1000))
        ended.set()
        return 999

    frames = follow(backend, steps(), StopButton())
    next(frames)
    first_read.set()
    assert ended.wait(10)
    backend.turns.alone(lambda: None).result(10)
    with pytest.raises(StopIteration) as end:
        next(frames)
    assert end.value.value == 999


def test_stop_ends_the_work(backend):
    stop, ended = StopButton(), Event()
    frames = follow(backend, endless(ended), stop)
    next(frames)
    stop.press()
    with pytest.raises(Stopped):
        next(frames)
    assert ended.wait(10)


def test_a_visitor_who_leaves_ends_the_work(backend):
    ended = Event()
    frames = present(follow(backend, endless(ended), StopButton()), lambda result, draft: Markup(result))
    next(frames)
    frames.close()
    assert ended.wait(10)


def test_closing_the_server_ends_the_work(backend):
    ended = Event()
    frames = follow(backend, endless(ended), StopButton())
    next(frames)
    backend.turns.close()
    assert ended.wait(10)


def test_a_download_shows_how_much_has_arrived(monkeypatch):
    sizes = iter([0, 120_400_000])
    monkeypatch.setattr(progress, "downloaded_bytes", lambda name: next(sizes))
    frames = wait(Future(), StopButton(), lambda: loading_status("big/model"))
    assert [next(frames).status, next(frames).status] == ["Loading big/model…", "Downloading big/model: 120 MB so far…"]


def test_the_local_scorers_download_counts_all_its_models(monkeypatch):
    monkeypatch.setattr(progress, "downloaded_bytes", lambda name: 50_000_000 * (name in Local.models))
    assert scorer_status("local+openai") == f"Downloading the local+openai scorer: {50 * len(Local.models)} MB so far…"


def test_work_that_gives_way_lets_other_work_in_and_can_be_stopped(backend):
    stop, ended = StopButton(), Event()
    frames = follow(backend, endless(ended), stop, giving_way=True)
    next(frames)
    assert backend.turns.alone(ended.is_set).result(10) is False
    stop.press()
    assert ended.wait(10)


@pytest.mark.parametrize(
    ("error", "shown"), [(InputError("Too <long>."), "Too &lt;long&gt;."), (KeyError("secret"), "(KeyError)")]
)
def test_a_failure_is_one_line_above_what_was_shown(error, shown):
    def failing():
        yield Update("Working", "so far")
        raise error

    *_, last = present(failing(), lambda result, draft: Markup(result))
    assert shown in last
    assert "so far" in last
    assert "secret" not in last
