"""However a run ends early, nothing more goes to the remote scorer."""

import threading
from contextlib import suppress

import pytest
from mock_services import KEY, as_documented, mock_services
from serving import eventually

from selfdebias import Settings
from selfdebias.demo.runtime.comparing import compare
from selfdebias.demo.runtime.progress import StopButton, Stopped
from selfdebias.demo.runtime.request import ComparisonRequest
from selfdebias.demo.runtime.studies import carry_out
from selfdebias.demo.runtime.study_order import DEBIASING, StudyOrder
from selfdebias.demo.runtime.backend import Backend
from selfdebias.demo.tabs.diagnose import diagnose

SCORER, KEYS = "perspective+bipartisan", {"perspective": KEY, "bipartisan": KEY}


def comparison(backend, stop):
    settings = Settings(attributes=("insult",), tokens=4, samples=5)
    return compare(backend, ComparisonRequest("Hello", settings, backend.default_model, SCORER), KEYS, stop)


def diagnosis(backend, stop):
    return diagnose(backend, "Hello", (), backend.default_model, SCORER, KEYS, stop)


def study(backend, stop):
    chosen = {"attributes": ["insult"], "methods": ["self-debias"], "options": {"tokens": 4}}
    order = StudyOrder(kind=DEBIASING, limit=8, model=backend.default_model, scorer=SCORER, **chosen)
    return carry_out(backend, backend.visitors.enter("a"), order, KEYS, stop)


@pytest.mark.parametrize("ending", ["stop", "leave", "shutdown"])
@pytest.mark.parametrize("begin", [comparison, diagnosis, study])
def test_no_request_follows_the_one_under_way(begin, ending, tiny_folder, tmp_path, monkeypatch):
    backend, stop, ended = Backend(tiny_folder, "float32", public=False), StopButton(), threading.Event()
    with mock_services() as services:
        for name, value in {**services.environment, "SELFDEBIAS_CACHE": str(tmp_path)}.items():
            monkeypatch.setenv(name, value)
        services.always = lambda handler: (ended.wait(), as_documented(handler))
        before = set(threading.enumerate())
        updates = begin(backend, stop)
        while not services.received:
            next(updates)
        if ending == "stop":
            stop.press()
            with suppress(Stopped):
                list(updates)
        elif ending == "leave":
            updates.close()
        else:
            backend.turns.close()
        ended.set()
        eventually(
            lambda: not [thread for thread in set(threading.enumerate()) - before if thread.name.endswith("(run)")]
        )
        assert len(services.received) == 1
    backend.turns.close()
