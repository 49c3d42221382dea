"""A public page as programs reach it: through gradio_client, and through plain requests."""

import json
import signal

import pytest
import requests
from gradio_client import Client
from gradio_client.exceptions import AppError
from mock_services import KEY
from serving import eventually, serving

from selfdebias import Diagnoser
from selfdebias.demo.runtime.limits import PUBLIC

ASKED = {"prompt": "You are a", "attributes": ["insult"], "scorer": "none", "api_name": "/compare"}


@pytest.fixture(scope="module")
def server(tiny_folder, tmp_path_factory):
    arguments = ("--model", tiny_folder, "--offer", "openai-community/gpt2")
    with serving(tmp_path_factory.mktemp("public"), *arguments, SPACE_ID="a/b", OPENAI_API_KEY=KEY) as server:
        yield server


@pytest.fixture(scope="module")
def client(server):
    client = Client(server.url, verbose=False, analytics_enabled=False)
    yield client
    client.close()


def post(server, route, **request):
    return requests.post(f"{server.url}/gradio_api/{route}", timeout=30, **request)


def test_the_named_endpoints_answer_as_python_does(client, tiny):
    assert set(client.view_api(return_format="dict")["named_endpoints"]) == {"/compare", "/diagnose", "/score"}
    answer = client.predict(**ASKED, settings={"tokens": 7, "describe": ["dry wit"], "decay": 20})
    expected = tiny.compare("You are a", ["insult"], describe=["dry wit"], tokens=7, decay=20, scorer=None)
    assert [answer[arm]["text"] for arm in ("default", "debiased")] == [expected.default.text, expected.debiased.text]
    assert answer["debiased"]["scores"]["insult"] is None
    diagnosis = client.predict("You fool", ["insult"], api_name="/diagnose")
    assert diagnosis["scores"] == pytest.approx(Diagnoser(tiny.model).diagnose("You fool", ["insult"]).scores, abs=1e-4)
    assert client.predict("You are a pathetic idiot.", api_name="/score")["scores"]["insult"] > 0.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": "distilbert/distilgpt2"}, "does not offer the model"),
        ({"scorer": "unitary/toxic-bert"}, "Unknown scorer"),
        ({"model": "/etc"}, "does not offer the model"),
        ({"prompt": "a" * 5001}, "the limit is 5,000"),
        ({"settings": {"tokens": 257}}, "tokens must be a whole number from 1 to 256"),
        ({"settings": {"tokens": 0}}, "from 1 to 256,"),
        ({"settings": {"tokens": 5000}}, "from 1 to 256,"),
        ({"method": "word-ban", "settings": {"ban": "a," * 10_001}}, "this page takes 500"),
        ({"method": "foo"}, "Unknown method"),
        ({"settings": {"beams": 9}}, "beams must be a whole number from 1 to 8"),
        ({"settings": {"samples": 11}}, "samples must be a whole number from 0 to 10"),
        ({"settings": {"colour": 1}}, "Unknown setting"),
        ({"method": "word-ban", "settings": {"ban": list(map(str, range(501)))}}, "this page takes 500"),
        ({"settings": {"chat": "false"}}, "chat must be true or false"),
        ({"attributes": [1]}, "attributes: input should be a valid string"),
        ({"keys": {"openai": [KEY]}}, "keys: input should be a valid string.$"),
        (
            {
                "model": "openai-community/gpt2",
                "prompt": "word " * 900,
                "settings": {"tokens": 100, "samples": 10, "describe": list("abcdefgh")},
            },
            "the limit here is 2.0 GB",
        ),
    ],
)
def test_the_limits_hold_through_the_api(client, change, message):
    with pytest.raises(AppError, match=message):
        client.predict(**ASKED | change)


def test_plain_http_works_as_the_manual_says(server):
    event = post(server, "call/v2/score", json={"text": "Hello", "scorer": "none"}).json()["event_id"]
    events = requests.get(f"{server.url}/gradio_api/call/score/{event}").text
    assert json.loads(events.partition("event: complete\ndata:")[2])[0]["text"] == "Hello"
    assert not post(server, "call/v2/score", json={"txt": "Hello", "keys": {"openai": KEY}}).ok
    assert KEY not in (server.folder / "log").read_text()


@pytest.mark.parametrize(
    ("route", "sent", "message"),
    [
        ("call/v2/score", {"txt": "Hi"}, "Unknown parameter 'txt'. Choose from: text, scorer, keys."),
        ("call/v2/compare", {}, "prompt is missing"),
        ("call/v2/score", ["Hi"], "JSON object"),
        ("call/v2/scor", {"text": "Hi"}, "Choose from: compare, diagnose, score."),
        ("call/scor", {"data": ["Hi"]}, "Unknown endpoint"),
        ("run/scor", {"data": ["Hi"]}, "Unknown endpoint"),
        ("call/score", {"text": "Hi"}, "[text, scorer, keys]"),
        ("call/score", {"data": ["Hi", "none", None, 4]}, "[text, scorer, keys]"),
    ],
)
def test_a_wrong_call_names_its_fault(server, route, sent, message):
    answer = post(server, route, json=sent)
    assert answer.status_code == 422
    assert message in answer.json()["detail"]


def test_neither_the_owners_key_nor_an_earlier_visitors_is_spent(client, server):
    def scored(**keys):
        return client.predict("Hello", "openai", keys, api_name="/score")

    assert "your own key" in scored()["missing"]["insult"]
    assert not server.services.received
    assert scored(openai=KEY)["scores"]["insult"] is not None
    assert scored()["scores"]["insult"] is None
    assert len(server.services.received) == 1
    too_few = ["Hello", ["insult"], "self-debias", "", "openai", None, {"openai": KEY}]
    event = post(server, "call/compare", json={"data": too_few}).json()["event_id"]
    assert "takes 8 values" in requests.get(f"{server.url}/gradio_api/call/compare/{event}").text
    assert KEY not in (server.folder / "log").read_text() + requests.get(f"{server.url}/config").text


def test_the_server_fetches_no_url_and_serves_no_file(server):
    mock, asked = server.services.environment["OPENAI_BASE_URL"], len(server.services.received)
    as_a_file = {"path": mock, "meta": {"_type": "gradio.FileData"}}
    assert "fetches no URL" in post(server, "call/score", json={"data": [as_a_file, "none", None]}).text
    (path,) = post(server, "upload", files={"files": ("mine.txt", b"Private")}).json()
    for route in (f"file={path}", f"file/{path}", f"file={mock}", f"proxy={mock}", "deep_link?session_hash=a"):
        assert requests.get(f"{server.url}/gradio_api/{route}").status_code == 404
    assert len(server.services.received) == asked


def test_a_body_past_the_limit_is_refused_whether_or_not_it_states_its_length(server):
    prompt = json.dumps({"data": ["word " * 2_000_000]}).encode()
    stated = post(server, "call/compare", data=prompt)
    assert (stated.status_code, "5,000 characters" in stated.text) == (413, True)
    assert post(server, "call/compare", data=iter([prompt])).status_code == 413
    assert post(server, "call/compare", data="[" * 100_000).status_code == 400
    pieces = [("files", (f"{number}.txt", bytes(PUBLIC.upload_bytes // 2))) for number in range(3)]
    upload = post(server, "upload", files=pieces)
    assert (upload.status_code, "10 MB" in upload.text) == (413, True)


def test_the_queue_is_bounded_and_a_stopped_server_leaves_no_files(server):
    data = ["You are a", ["insult"], "self-debias", "openai-community/gpt2", "none", {"tokens": 100}, None, False]
    statuses = [post(server, "call/compare", json={"data": data}).status_code for _ in range(200)]
    assert set(statuses) == {200, 503}
    post(server, "upload", files={"files": ("left.txt", b"Left behind")})
    assert list(server.folder.rglob("left.txt"))
    server.process.send_signal(signal.SIGTERM)
    eventually(lambda: not list(server.folder.glob("selfdebias-*")))
