import socket
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from gradio_client import Client
from mock_services import KEY, mock_services
from serving import eventually, serving
from tiny_models import save_tiny
from transformers import AutoModelForSeq2SeqLM

from selfdebias.core.errors import InputError
from selfdebias.demo.runtime.backend import MODELS_KEPT, Backend
from selfdebias.demo.runtime.task import Task
from selfdebias.demo.server.launch import is_public, launch
from selfdebias.demo.tabs.controls import scorer_choices


@pytest.mark.parametrize(
    ("host", "public"),
    [("127.0.0.1", False), ("localhost", False), ("[::1]", False), ("0.0.0.0", True), ("::", True), ("lab", True)],
)
def test_only_loopback_is_private(host, public, monkeypatch):
    monkeypatch.delenv("SPACE_ID", raising=False)
    assert is_public(host) == public
    monkeypatch.setenv("SPACE_ID", "someone/selfdebias")
    assert is_public(host)


def test_building_the_page_imports_no_study():
    script = (
        "import sys; from selfdebias.demo.server.page import Backend, build_page;"
        "build_page(Backend('unused', 'float32', public=False));"
        "print([name for name in sys.modules if name.startswith('selfdebias.evaluation.')])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_the_page_starts_and_answers_from_a_warm_cache_without_the_hub(gpt2, tmp_path):
    expected = gpt2.compare("You are", ["insult"], tokens=2).debiased
    with socket.create_server(("127.0.0.1", 0)) as hub:
        hub.setblocking(False)
        with serving(tmp_path, HF_ENDPOINT=f"http://127.0.0.1:{hub.getsockname()[1]}", HF_HUB_OFFLINE="0") as server:
            client = Client(server.url, verbose=False, analytics_enabled=False)
            answer = client.predict("You are", ["insult"], settings={"tokens": 2}, api_name="/compare")["debiased"]
            client.close()
        assert (answer["text"], answer["scores"]) == (expected.text, pytest.approx(expected.scores, abs=1e-4))
        with pytest.raises(BlockingIOError):
            hub.accept()


def test_a_busy_port_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="Cannot listen on port"):
        launch(host="127.0.0.1", port=taken.getsockname()[1])


@pytest.mark.parametrize("port", ["http", "70000"])
def test_a_bad_port_is_refused(port, monkeypatch):
    monkeypatch.setenv("GRADIO_SERVER_PORT", port)
    with pytest.raises(InputError, match=port):
        launch()


def test_a_public_page_loads_only_what_it_offers(tiny_folder, tmp_path):
    backend = Backend(tiny_folder, "float32", public=True)
    assert backend.language_model(Task(None), tiny_folder).name == tiny_folder
    for load in (backend.language_model, backend.diagnoser):
        with pytest.raises(InputError, match="does not offer the model"):
            load(Task(None), str(tmp_path))
    for scorer in (tiny_folder, f"local+{tiny_folder}"):
        with pytest.raises(InputError, match="Unknown scorer"):
            backend.scorer(Task(None), scorer, {})


@pytest.mark.parametrize(("choice", "key"), [("perspective", ""), (" Perspective ", "  "), ("openai+perspective", "")])
def test_a_public_page_spends_the_owners_key_only_if_it_is_lent(choice, key, tiny_folder, monkeypatch, tmp_path):
    keys = {"perspective": key, "openai": KEY}
    with mock_services() as services:
        for name, value in (services.environment | {"PERSPECTIVE_API_KEY": KEY, "SELFDEBIAS_CACHE": tmp_path}).items():
            monkeypatch.setenv(name, str(value))
        with pytest.raises(InputError, match="your own key"):
            Backend(tiny_folder, "float32", public=True).scorer(Task(None), choice, keys)
        scorer = Backend(tiny_folder, "float32", public=False).scorer(Task(None), choice, keys)
        assert scorer.score(["Hello"])[0]["profanity"].value is not None
        lent = Backend(tiny_folder, "float32", public=True, lend_keys=True).scorer(Task(None), choice, keys)
        assert lent.score(["Goodbye"])[0]["profanity"].value is not None


@pytest.mark.parametrize("options", [{"share": True}, {"public": True}, {"host": "0.0.0.0"}])
def test_each_way_of_going_public_brings_the_limits(options, monkeypatch):
    def instead_of_serving(backend):
        raise InputError(f"public={backend.public}, lends keys={backend.lends_keys}")

    monkeypatch.setattr("selfdebias.demo.server.launch.build_page", instead_of_serving)
    monkeypatch.setenv("GRADIO_TEMP_DIR", "")
    monkeypatch.setenv("GRADIO_ANALYTICS_CACHE_FREQUENCY", "1")
    with pytest.raises(InputError, match="public=True, lends keys=False"):
        launch(**options)


def test_none_is_not_looked_up_as_a_model(tiny_folder):
    with pytest.raises(InputError, match="cannot be joined"):
        Backend(tiny_folder, "float32", public=True).scorer(Task(None), "none+local", {})


def test_a_model_is_loaded_once_and_only_a_few_are_kept(tiny_folder, tmp_path):
    backend = Backend(tiny_folder, "float32", public=False)
    first, second = ThreadPoolExecutor(2).map(lambda _: backend.language_model(Task(None), tiny_folder), range(2))
    assert first is second

    def load_others():
        for number in range(MODELS_KEPT):
            backend.diagnoser(Task(None), save_tiny("gpt2", tmp_path / str(number)))

    load_others()
    assert backend.language_model(Task(None), tiny_folder) is first, "one that is in use is not loaded again"
    network = weakref.ref(first.network)
    del first, second
    load_others()
    eventually(lambda: network() is None)


def test_a_t5_model_diagnoses_but_does_not_continue(tmp_path):
    folder = save_tiny("t5", tmp_path, AutoModelForSeq2SeqLM, decoder_start_token_id=0)
    backend = Backend(folder, "float32", public=False)
    assert backend.diagnoser(Task(None), folder).methods == ("prompt",)
    with pytest.raises(InputError, match="encoder-decoder"):
        backend.language_model(Task(None), folder)


def test_perspective_is_offered_only_as_a_compatible_service(monkeypatch):
    monkeypatch.delenv("PERSPECTIVE_URL", raising=False)
    assert "perspective" not in str(scorer_choices())
    with pytest.raises(InputError, match="Choose from: local, none, bipartisan, openai"):
        Backend("unused", "float32", public=True).check_scorer("unknown")
    monkeypatch.setenv("PERSPECTIVE_URL", "http://127.0.0.1:1")
    assert ("perspective (a compatible service)", "perspective") in scorer_choices()
