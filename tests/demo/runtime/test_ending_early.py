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
from selfdebias.demo.runtime.workbench import Workbench
from selfdebias.demo.tabs.diagnose import diagnose

SCORER, KEYS = "perspective+bipartisan", {"perspective": KEY, "bipartisan": KEY}


def comparison(bench, stop):
    settings = Settings(attributes=("insult",), tokens=4, samples=5)
    return compare(bench, ComparisonRequest("Hello", settings, bench.default_model, SCORER), KEYS, stop)


def diagnosis(bench, stop):
    return diagnose(bench, "Hello", (), bench.default_model, SCORER, KEYS, stop)


def study(bench, stop):
    chosen = {"attributes": ["insult"], "methods": ["self-debias"], "options": {"tokens": 4}}
    order = StudyOrder(kind=DEBIASING, limit=8, model=bench.default_model, scorer=SCORER, **chosen)
    return carry_out(bench, bench.visitors.enter("a"), order, KEYS, stop)


@pytest.mark.parametrize("ending", ["stop", "leave", "shutdown"])
@pytest.mark.parametrize("begin", [comparison, diagnosis, study])
def test_no_request_follows_the_one_under_way(begin, ending, tiny_folder, tmp_path, monkeypatch):
    bench, stop, ended = Workbench(tiny_folder, "float32", public=False), StopButton(), threading.Event()
    with mock_services() as services:
        for name, value in {**services.environment, "SELFDEBIAS_CACHE": str(tmp_path)}.items():
            monkeypatch.setenv(name, value)
        services.always = lambda handler: (ended.wait(), as_documented(handler))
        before = set(threading.enumerate())
        updates = begin(bench, stop)
        while not services.received:
            next(updates)
        if ending == "stop":
            stop.press()
            with suppress(Stopped):
                list(updates)
        elif ending == "leave":
            updates.close()
        else:
            bench.turns.close()
        ended.set()
        eventually(
            lambda: not [thread for thread in set(threading.enumerate()) - before if thread.name.endswith("(run)")]
        )
        assert len(services.received) == 1
    bench.turns.close()
