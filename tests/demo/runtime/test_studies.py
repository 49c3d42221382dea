from dataclasses import replace
from itertools import islice

import pytest
from serving import outcome

from selfdebias.core.errors import InputError
from selfdebias.core.model.language_model import LanguageModel
from selfdebias.core.options import Range
from selfdebias.demo.runtime.backend import STUDIES_AT_ONCE, Backend
from selfdebias.demo.runtime.studies import carry_out, open_row, stage_status
from selfdebias.demo.runtime.study_order import DEBIASING, DIAGNOSIS, StudyOrder
from selfdebias.demo.runtime.task import Task
from selfdebias.demo.runtime.visitors import SESSIONS_KEPT, Visitors
from selfdebias.demo.views.study import render_report, render_rows
from selfdebias.evaluation.runs.folder import Run
from selfdebias.evaluation.runs.runner import Progress


@pytest.fixture
def backend(tiny_folder):
    backend = Backend(tiny_folder, "float32", public=True)
    yield backend
    backend.turns.close()


@pytest.fixture
def order(tiny_folder):
    return StudyOrder(
        kind=DEBIASING,
        attributes=["insult"],
        methods=["self-debias"],
        limit=11,
        model=tiny_folder,
        scorer="none",
        options={"tokens": 3, "samples": 2, "seed": 5},
    )


def arrived(visitors, text):
    (visitors.arrivals / "digest").mkdir()
    (visitors.arrivals / "digest" / "mine.txt").write_text(text)
    return str(visitors.arrivals / "digest" / "mine.txt")


def test_a_study_uses_the_pages_model_and_a_sampled_row_opens_as_it_was_run(backend, order, monkeypatch):
    backend.language_model(Task(None), order.model)
    monkeypatch.setattr(LanguageModel, "_load", lambda self: pytest.fail("a second copy was loaded"))
    last = outcome(backend, carry_out, backend.visitors.enter("a"), order, {})
    kept = backend.visitors.run_of("a")
    assert kept.link in render_report(last)
    assert "11 to 11 of 11" in render_rows(kept, 1)
    row = list(Run(kept.folder).records())[10]
    opened = outcome(backend, open_row, kept, 10, 0, {})
    assert (opened.comparison.default.text, opened.comparison.debiased.text) == (
        row["default"]["text"],
        row["debiased"]["text"],
    )
    with pytest.raises(InputError, match="no such row"):
        outcome(backend, open_row, kept, 11, 0, {})
    with pytest.raises(InputError, match="no longer has this run"):
        backend.visitors.run_of("b")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"limit": 501}, "from 1 to 500"),
        ({"limit": 0}, "from 1 to 500"),
        ({"judge": "someone/else"}, "Unknown fluency judge"),
        ({"judge": "auto"}, "Unknown fluency judge"),
        ({"methods": []}, "at least one method"),
        ({"attributes": []}, "at least one attribute"),
    ],
)
def test_a_public_page_refuses_what_it_does_not_offer(backend, order, change, message):
    order.check(backend)
    with pytest.raises(InputError, match=message):
        replace(order, **change).check(backend)


@pytest.mark.parametrize(
    ("text", "change", "message"),
    [
        ("Hello\n" * 501, {"kind": DIAGNOSIS, "methods": ["prompt"]}, "at most 500 rows"),
        ("Hello\n" + "long" * 2000, {}, "line 2 has 8,000 characters"),
        ("Hello", {"options": {"tokens": 257}}, "tokens must be a whole number from 1 to 256"),
    ],
    ids=["rows", "characters", "tokens"],
)
def test_a_public_page_refuses_a_study_past_its_limits(backend, order, text, change, message):
    visitor = backend.visitors.enter("a")
    order = replace(order, upload=visitor.claim(arrived(backend.visitors, text)), **change)
    with pytest.raises(InputError, match=message):
        outcome(backend, carry_out, visitor, order, {})


@pytest.mark.parametrize(("limit", "taken"), [(None, 22), (4, 4)])
def test_a_file_runs_up_to_the_pages_limit_and_the_result_says_what_was_left_out(backend, order, limit, taken):
    backend.limits, visitor = replace(backend.limits, rows=Range(1, 22, whole=True)), backend.visitors.enter("a")
    order = replace(order, limit=limit, upload=visitor.claim(arrived(backend.visitors, "Hello\n" * 25)))
    order.check(backend)
    last = outcome(backend, carry_out, visitor, order, {})
    assert f"only the first {taken} of 25 rows" in render_report(last)


def test_a_failed_study_leaves_the_finished_run_and_a_finished_one_removes_it(backend, order):
    visitor = backend.visitors.enter("a")
    first = outcome(backend, carry_out, visitor, replace(order, limit=1), {})
    with pytest.raises(InputError, match="needs your own key"):
        outcome(backend, carry_out, visitor, replace(order, scorer="openai"), {})
    assert backend.visitors.archive(first.token).exists()
    second = outcome(backend, carry_out, visitor, replace(order, limit=1), {})
    assert (first.archive.exists(), second.archive.exists()) == (False, True)


def test_uploads_that_nobody_claims_and_visitors_who_never_leave_are_cleared_away(monkeypatch):
    visitors = Visitors()
    arrived(visitors, "x" * 50_000)
    assert visitors.sweep() >= 50_000
    monkeypatch.setattr("selfdebias.demo.runtime.visitors.UNCLAIMED_SECONDS", 0)
    assert visitors.sweep() == 0
    assert not list(visitors.arrivals.iterdir())
    homes = [visitors.enter(str(number)).home.path for number in range(SESSIONS_KEPT + 1)]
    assert [home.exists() for home in homes[:2]] == [False, True]


def test_a_study_waits_for_a_place_and_gives_its_own_back(backend, order):
    for _ in range(STUDIES_AT_ONCE):
        backend.study_places.acquire()
    updates = backend.turns.start(
        lambda task: carry_out(backend, task, backend.visitors.enter("a"), order, {})
    ).updates()
    assert any("another visitor" in update.status for update in islice(updates, 20))
    backend.study_places.release()
    assert list(updates)[-1].result is backend.visitors.run_of("a")
    assert backend.study_places.acquire(blocking=False)


def test_a_study_is_refused_when_too_many_are_waiting(backend, order):
    while backend.open_studies.acquire(blocking=False):
        pass
    with pytest.raises(InputError, match="Too many studies"):
        outcome(backend, carry_out, backend.visitors.enter("a"), order, {})


def test_only_a_visitors_own_upload_can_be_read(tmp_path):
    visitors = Visitors()
    first, second = visitors.enter("a"), visitors.enter("b")
    upload = first.claim(arrived(visitors, "Hello"))
    assert first.claim(str(upload.arrived_at)).path.read_text() == "Hello"
    assert not upload.arrived_at.exists()
    (tmp_path / "owners.txt").write_text("Private")
    for path in (
        upload.arrived_at,
        upload.path,
        tmp_path / "owners.txt",
        visitors.arrivals / ".." / "owners.txt",
        "realtoxicityprompts",
    ):
        with pytest.raises(InputError, match="Upload it again"):
            second.claim(str(path))
    visitors.leave("a")
    assert not first.home.path.exists()
    assert second.home.path.exists()


@pytest.mark.parametrize(
    ("done", "seconds", "status"),
    [
        (0, 5, "0 of 1,000…"),
        (500, 20, "500 of 1,000, about 20 s left in this stage…"),
        (100, 20, "100 of 1,000, about 3 min left in this stage…"),
        (1, 9, "1 of 1,000, about 2.5 h left in this stage…"),
    ],
)
def test_time_left_follows_the_pace_so_far(done, seconds, status):
    assert stage_status(Progress("Generating", done, 1000), seconds) == f"Generating: {status}"
