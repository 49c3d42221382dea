"""However a run ends early, nothing more goes to the remote scorer."""

import threading

import pytest
from mock_services import KEY, as_documented, mock_services
from serving import eventually

from selfdebias import Settings
from selfdebias.demo.runtime.backend import Backend
from selfdebias.demo.runtime.comparing import compare
from selfdebias.demo.runtime.diagnosing import diagnose
from selfdebias.demo.runtime.request import ComparisonRequest
from selfdebias.demo.runtime.studies import carry_out
from selfdebias.demo.runtime.study_order import DEBIASING, StudyOrder

SCORER, KEYS = "perspective+bipartisan", {"perspective": KEY, "bipartisan": KEY}


def comparison(backend, task):
    settings = Settings(attributes=("insult",), tokens=4, samples=5)
    return compare(backend, task, ComparisonRequest("Hello", settings, backend.default_model, SCORER), KEYS)


def diagnosis(backend, task):
    return diagnose(backend, task, "Hello", (), backend.default_model, SCORER, KEYS)


def study(backend, task):
    chosen = {"attributes": ["insult"], "methods": ["self-debias"], "options": {"tokens": 4}}
    order = StudyOrder(kind=DEBIASING, limit=8, model=backend.default_model, scorer=SCORER, **chosen)
    return carry_out(backend, task, backend.visitors.enter("a"), order, KEYS)


@pytest.mark.parametrize("ending", ["stop", "leave", "shutdown"])
@pytest.mark.parametrize("begin", [comparison, diagnosis, study])
def test_no_request_follows_the_one_under_way(begin, ending, tiny_folder, tmp_path, monkeypatch):
    backend, ended = Backend(tiny_folder, "float32", public=False), threading.Event()
    with mock_services() as services:
        for name, value in {**services.environment, "SELFDEBIAS_CACHE": str(tmp_path)}.items():
            monkeypatch.setenv(name, value)
        services.always = lambda handler: (ended.wait(), as_documented(handler))
        task = backend.turns.start(lambda task: begin(backend, task))
        updates = task.updates()
        while not services.received:
            next(updates)
        if ending == "stop":
            task.stop()
        elif ending == "leave":
            updates.close()
        else:
            threading.Thread(target=backend.turns.close).start()
            eventually(lambda: task.stopped)
        ended.set()
        eventually(lambda: not task.is_alive())
        assert len(services.received) == 1
    backend.turns.close()
