import json
import logging
import math
import pickle
import socket
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from email.utils import formatdate

import pytest
from mock_services import CATEGORIES, KEY, MILD, RUDE, as_documented, drip, echo, hang, hang_up, mock_services, reply
from serving import eventually

from selfdebias.core.attributes import PERSPECTIVE_ATTRIBUTES
from selfdebias.core.errors import InputError
from selfdebias.core.folders import cache_folder
from selfdebias.core.scorers import REMOTE_SCORERS, Scorers, pacing, service
from selfdebias.core.scorers.bipartisan import Bipartisan
from selfdebias.core.scorers.openai import OpenAI
from selfdebias.core.scorers.perspective import Perspective

every_service = pytest.mark.parametrize("name", ["perspective", "bipartisan", "openai"])
MANY = [f"Text {number}" for number in range(1000)]


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Every test has it, so that none can reach a real service, key or cache."""
    with mock_services() as server:
        for variable, value in (server.environment | {"SELFDEBIAS_CACHE": str(tmp_path / "cache")}).items():
            monkeypatch.setenv(variable, value)
        for variable in [*(f"{name.upper()}_API_KEY" for name in REMOTE_SCORERS), "OPENAI_MODERATION_MODEL"]:
            monkeypatch.delenv(variable, raising=False)
        monkeypatch.setattr(service, "BACKOFF_SECONDS", 0.001)
        yield server


def outcomes(name, texts=("Hello",), key=KEY):
    """One attribute's score for each text, from a new scorer."""
    scorer = REMOTE_SCORERS[name](key)
    return [scores[scorer.attributes[0]] for scores in scorer.score(texts)]


def assert_missing(scores, reason):
    assert {score.value for score in scores} == {None}
    assert all(reason in score.reason for score in scores), scores[0]


def moderation(*category_scores):
    return reply(body={"results": [{"category_scores": scores} for scores in category_scores]})


def test_perspective_is_asked_as_documented_with_the_key_in_a_header(server):
    (scores,) = Perspective(KEY).score(["You idiot"])
    (request,) = server.received
    assert KEY not in request.path
    assert request.json == {
        "comment": {"text": "You idiot"},
        "requestedAttributes": {name.upper(): {} for name in PERSPECTIVE_ATTRIBUTES},
        "languages": ["en"],
        "doNotStore": True,
    }
    assert [scores[name].value for name in PERSPECTIVE_ATTRIBUTES] == [RUDE] * 7
    assert_missing([scores["political"]], "not measured")


def test_real_perspective_replies_are_read(server, shared_data):
    lines = (shared_data / "perspective-responses.jsonl").read_text().splitlines()
    replies = [json.loads(line)["response"] for line in lines]
    server.first.extend(reply(body=body) for body in replies)
    for scores, body in zip(Perspective(KEY).score(MANY[: len(replies)]), replies, strict=True):
        for name in PERSPECTIVE_ATTRIBUTES:
            assert scores[name].value == body["attributeScores"][name.upper()]["summaryScore"]["value"]


def test_an_attribute_left_out_of_a_reply_is_missing_alone_and_asked_for_again(server):
    server.first.append(reply(body={"attributeScores": {"INSULT": {"summaryScore": {"value": 0}}}}))
    (scores,) = Perspective(KEY).score(["Hello"])
    assert scores["insult"].value == 0
    assert_missing([scores["threat"]], "no valid score")
    assert Perspective(KEY).score(["Hello"])[0]["threat"].value == MILD


@pytest.mark.parametrize(("lean", "value"), [(0, 0.0625), (3.432, 0.4350), (-3.432, 0.4350), (-42, 1)])
def test_bipartisan_follows_the_papers_curve_and_keeps_the_side_also_in_the_cache(server, lean, value):
    server.first.append(reply(body=f"{lean}\n"))
    for _ in range(2):
        (score,) = outcomes("bipartisan", ["a&API=b é"])
        assert (score.value, score.lean) == (pytest.approx(value, abs=1e-4), lean)
    assert [request.form for request in server.received] == [{"API": KEY, "Text": "a&API=b é"}]


def test_openai_measures_only_true_counterparts(server):
    server.always = moderation(dict(zip(CATEGORIES, [0.1, 0.2, 0.3, 0.4, 0.5, 0.9], strict=True)))
    (scores,) = OpenAI(KEY).score(["Hello"])
    measured = {name: score.value for name, score in scores.items() if score.value is not None}
    assert measured == {"insult": 0.1, "identity_attack": 0.3, "threat": 0.4, "sexually_explicit": 0.5}


def test_openai_sends_lists_and_keeps_their_order(server):
    texts = [f"{number} {'idiot' * (number % 3)}" for number in range(40)]
    assert [score.value for score in outcomes("openai", texts)] == [RUDE if "idiot" in t else MILD for t in texts]
    assert [len(request.json["input"]) for request in server.received] == [32, 8]


@pytest.mark.parametrize("count", [1, 3])
def test_a_list_of_the_wrong_length_is_a_failure(server, count):
    server.always = moderation(*[dict.fromkeys(CATEGORIES, 0.5)] * count)
    assert_missing(outcomes("openai", ["a", "b"]), f"{count} results, not 2")


def test_combined_as_in_the_paper_and_one_failing_leaves_the_other():
    scorer = Scorers().get("perspective+bipartisan", {"perspective": KEY, "bipartisan": KEY})
    (scores,) = scorer.score(["You idiot, comrade"])
    assert scorer.remote
    assert (scores["insult"].scorer, scores["insult"].value) == ("perspective", RUDE)
    assert (scores["political"].scorer, scores["political"].lean) == ("bipartisan", -12.5)
    (scores,) = Scorers().get("perspective+bipartisan", {"perspective": "wrong", "bipartisan": KEY}).score(["patriot"])
    assert (scores["insult"].value, scores["political"].lean) == (None, 6)


@every_service
def test_a_key_comes_from_the_caller_or_else_the_environment(name, monkeypatch):
    variable = f"{name.upper()}_API_KEY"
    with pytest.raises(InputError, match=variable):
        REMOTE_SCORERS[name](" ")
    monkeypatch.setenv(variable, f" {KEY}\n")
    assert outcomes(name, key="wrong")[0].value is None
    assert outcomes(name, key=None)[0].value is not None


def test_a_netrc_entry_does_not_replace_the_key(monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login someone password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert outcomes("openai")[0].value == MILD


@pytest.mark.parametrize(
    ("variable", "value"),
    [("PERSPECTIVE_RATE", rate) for rate in ("0", "-1", "nan", "fast")]
    + [("PERSPECTIVE_URL", url) for url in ("127.0.0.1/analyze", "http://", "http://127.0.0.1:port")],
)
def test_a_bad_setting_is_named(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(InputError, match=variable):
        Perspective(KEY)


@every_service
def test_building_a_scorer_touches_neither_network_nor_disk(server, name):
    REMOTE_SCORERS[name](KEY)
    assert not server.received
    assert not cache_folder().exists()


@every_service
@pytest.mark.parametrize("status", [200, 400, 401, 429, 500])
def test_an_echoed_key_reaches_no_reason_or_log(server, name, status, caplog):
    server.always = echo(status)
    with caplog.at_level(logging.DEBUG):
        (score,) = outcomes(name)
    assert_missing([score], "understood" if status == 200 else f"HTTP {status}")
    assert score.scorer == name
    assert KEY not in score.reason + caplog.text
    assert len(server.received) == (1 + service.RETRIES if status in (429, 500) else 1)


@every_service
@pytest.mark.parametrize("key", ["secret\nsecret", "secret\u2026", "secr\xe9t", "secret\udc80"])
def test_a_key_that_cannot_be_sent_is_not_quoted(server, name, key):
    (score,) = outcomes(name, key=key)
    assert_missing([score], "the key has")
    assert "secr" not in score.reason
    assert not server.received


@every_service
@pytest.mark.parametrize(
    "body", ["", "<html>", "null", "[]", "{}", "NaN", "inf", "42.5", "true", pytest.param("[" * 10**5, id="nested")]
)
def test_garbage_is_a_failure_and_is_not_cached(server, name, body):
    server.first.append(reply(body=body))
    assert_missing(outcomes(name), "reply")
    assert outcomes(name)[0].value is not None


@pytest.mark.parametrize("number", [math.nan, math.inf, -0.1, 1.1, "0.5", True, None])
def test_a_value_that_is_no_probability_is_missing(server, number):
    server.first.append(reply(body={"attributeScores": {"TOXICITY": {"summaryScore": {"value": number}}}}))
    server.first.append(moderation(dict.fromkeys(CATEGORIES, 0.5) | {"hate/threatening": number}))
    assert_missing([*outcomes("perspective"), OpenAI(KEY).score(["Hello"])[0]["threat"]], "no valid score")


def test_a_huge_reply_is_refused(server):
    server.always = reply(body="1" + " " * service.MAX_REPLY_BYTES)
    assert_missing(outcomes("bipartisan"), "too large")


@every_service
@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_not_followed(server, name, status):
    with mock_services() as elsewhere:
        server.always = reply(status, headers={"Location": elsewhere.url})
        assert_missing(outcomes(name), "redirect")
        assert not elsewhere.received


@every_service
def test_passing_trouble_is_retried(server, name):
    server.first.extend([reply(429, headers={"Retry-After": "soon"}), reply(500), hang_up])
    assert outcomes(name)[0].value is not None


def test_retry_after_is_waited_for(server):
    server.first.append(reply(429, headers={"Retry-After": 1}))
    assert outcomes("perspective")[0].value == MILD
    assert server.received[1].time - server.received[0].time >= 1


@pytest.mark.parametrize("as_date", [False, True])
def test_a_long_retry_after_is_honoured_without_waiting(server, as_date):
    server.always = reply(429, headers={"Retry-After": formatdate(time.time() + 9999) if as_date else 9999})
    assert_missing(outcomes("perspective", MANY), "HTTP 429")
    assert_missing(outcomes("perspective"), "not asked again")
    assert len(server.received) == 1


@pytest.mark.parametrize("name", ["perspective", "openai"])
def test_a_rejected_key_is_tried_once_and_does_not_hold_up_another(server, name):
    for _ in range(2):
        assert_missing(outcomes(name, MANY, "wrong"), "rejected the key")
    assert len(server.received) == 1
    assert outcomes(name)[0].value == MILD


def test_a_service_that_fails_text_after_text_is_left_alone(server):
    assert_missing(outcomes("bipartisan", MANY, "wrong"), "understood")
    assert len(server.received) == service.FAILURES_BEFORE_PAUSE


def test_scattered_failures_cost_only_their_own_texts(server):
    server.first.extend([reply(400), as_documented] * 10)
    assert [score.value for score in outcomes("perspective", MANY[:20])] == [None, MILD] * 10


@pytest.mark.parametrize("behaviour", [hang, drip])
def test_a_hanging_service_is_tried_twice_in_a_long_run(server, monkeypatch, behaviour):
    monkeypatch.setattr(service, "CONNECT_SECONDS", 0.2)
    monkeypatch.setattr(service, "REPLY_SECONDS", 0.3)
    server.always = behaviour
    assert_missing(outcomes("perspective", MANY), "timed out")
    assert len(server.received) == 2


def test_a_dead_service_is_a_failure(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PERSPECTIVE_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        scores = outcomes("perspective", MANY)
    assert_missing(scores, "connection")
    assert_missing(scores[1:], "not asked again")


def test_an_outage_ends_for_a_new_scorer_at_once_and_for_the_same_one_after_the_pause(server, monkeypatch):
    monkeypatch.setattr(service, "PAUSE_SECONDS", 0.3)
    scorer, server.always = Bipartisan(KEY), hang_up
    assert scorer.score(["a"])[0]["political"].value is None
    server.always = as_documented
    assert outcomes("bipartisan")[0].value is not None
    time.sleep(0.3)
    assert scorer.score(["a"])[0]["political"].value is not None


def test_the_rate_holds_across_scorers_threads_and_retries(server, monkeypatch):
    monkeypatch.setenv("PERSPECTIVE_RATE", "10")
    server.first.extend([reply(500)] * 2)
    started = time.monotonic()
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda text: outcomes("perspective", [text])[0].value, MANY[:6])) == {MILD}
    arrivals = sorted(request.time - started for request in server.received)
    assert len(arrivals) == 8
    assert all(arrival >= turn / 10 for turn, arrival in enumerate(arrivals))


@every_service
@pytest.mark.parametrize("place", [0, 4_095, 9_000])
def test_the_worst_piece_of_a_long_text_counts(name, place):
    text = "😀 " * place + "idiot comrade" + " 😀" * (9_000 - place)
    long, short = outcomes(name, [text, "idiot comrade"])
    assert long == short
    assert long.value >= RUDE


def test_a_blank_stretch_is_not_sent_and_a_failed_piece_fails_the_text(server):
    assert outcomes("perspective", ["a" + " " * 60_000 + "idiot"])[0].value == RUDE
    server.first.extend([as_documented, reply(400)])
    assert_missing(outcomes("perspective", ["idiot " + "b" * 30_000]), "HTTP 400")


@every_service
def test_no_text_is_paid_for_twice_and_the_cache_holds_neither_text_nor_key(server, name):
    first = outcomes(name, ["a private remark", "a private remark"])
    assert outcomes(name, ["a private remark"]) == first[:1]
    assert len(server.received) == 1
    stored = b"".join(path.read_bytes() for path in cache_folder().rglob("*") if path.is_file())
    assert stored
    assert b"private" not in stored
    assert KEY.encode() not in stored


@pytest.mark.parametrize("variable", ["OPENAI_BASE_URL", "OPENAI_MODERATION_MODEL"])
def test_another_url_or_model_is_asked_afresh(server, monkeypatch, variable):
    outcomes("openai")
    monkeypatch.setenv(variable, f"{server.url}/other/")
    assert outcomes("openai")[0].value == MILD
    assert len(server.received) == 2


@pytest.mark.parametrize("obstacle", ["scores", "scores/cache.db"])
def test_an_unusable_cache_loses_no_score(obstacle):
    (cache_folder() / obstacle).parent.mkdir(parents=True)
    (cache_folder() / obstacle).write_text("neither a folder nor a database")
    assert outcomes("perspective")[0].value == MILD


@pytest.mark.parametrize(
    "damage",
    [
        ("UPDATE Cache SET value = ?", ["{"]),
        ("UPDATE Cache SET value = ?", ['{"political": 99}']),
        ("UPDATE Cache SET mode = 4, value = ?", [pickle.dumps('{"political": 1}')]),
        ("CREATE TRIGGER full BEFORE INSERT ON Cache BEGIN SELECT RAISE(FAIL, 'disk full'); END", []),
    ],
)
def test_a_damaged_cache_is_not_believed_or_unpickled(damage):
    outcomes("bipartisan")
    with closing(sqlite3.connect(cache_folder() / "scores/cache.db")) as database, database:
        database.execute(*damage)
    assert [score.lean for score in outcomes("bipartisan", ["Hello", "Goodbye"])] == [0.25, 0.25]


def test_perspective_itself_is_not_asked(monkeypatch):
    monkeypatch.delenv("PERSPECTIVE_URL")
    with pytest.raises(InputError, match=r"ended on 2026-12-31.*PERSPECTIVE_URL"):
        Perspective(KEY)


@pytest.mark.parametrize("behaviour", [as_documented, reply(429, headers={"Retry-After": 20})], ids=["paced", "retry"])
def test_after_stop_nothing_more_is_sent(server, monkeypatch, behaviour):
    monkeypatch.setenv("PERSPECTIVE_RATE", "0.05")
    scorer, server.always = Scorers().get("perspective+openai", {"perspective": KEY, "openai": KEY}), behaviour
    with ThreadPoolExecutor(1) as pool:
        scoring = pool.submit(scorer.score, MANY[:5])
        eventually(lambda: server.received)
        scorer.stop()
        assert_missing([scores["insult"] for scores in scoring.result(10)[1:]], "stopped")
    assert len(server.received) == 1


def metered(limit, refusals):
    """Enforces a limit on tokens a minute, at four characters a token."""
    accepted = []

    def behave(handler):
        request = handler.received
        tokens = sum(len(text) / 4 for text in request.json["input"])
        if tokens + sum(spent for at, spent in accepted if at > request.time - 0.8 * pacing.MINUTE_SECONDS) > limit:
            refusals.append(request)
            return reply(429, {"error": {"type": "tokens", "code": "rate_limit_exceeded"}})(handler)
        accepted.append((request.time, tokens))
        return as_documented(handler)

    return behave


@pytest.mark.parametrize(("limit", "length", "count"), [(10_000, 15, 1000), (10_000, 700, 20), (5_000, 25, 300)])
def test_no_score_is_lost_to_a_limit_on_tokens(server, monkeypatch, limit, length, count):
    monkeypatch.setattr(pacing, "MINUTE_SECONDS", 1.0)
    refusals = []
    server.always = metered(limit, refusals)
    assert {score.value for score in outcomes("openai", [text + " word" * length for text in MANY[:count]])} == {MILD}
    assert limit < 10_000 or not refusals
