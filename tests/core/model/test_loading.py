import hashlib
import io
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
import sentencepiece
import torch
from huggingface_hub import constants, hf_api
from tiny_models import save_tiny
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from selfdebias import Debiaser, Diagnoser, InputError
from selfdebias.core.model import language_model, precision
from selfdebias.core.model.language_model import LanguageModel
from selfdebias.core.model.memory import enough_memory

OLD, NEW = "a" * 40, "b" * 40
COMMITS = {"main": NEW, "v1": OLD, OLD: OLD, NEW: NEW}
ROUTE = re.compile(r"(/api/models)?/org/(\w+)(?:/(?:resolve|revision|tree)/(\w+))?/?([^?]*)")


class Hub(BaseHTTPRequestHandler):
    """org/open has two commits, org/gated is gated, and any other model is private or missing."""

    def do_GET(self):
        self.server.asked.append(self.path)
        api, name, revision, file = ROUTE.match(self.path).groups()
        commit = COMMITS.get(revision or "main")
        if name != "open":
            return self.answer(401, {"X-Error-Code": "GatedRepo" if name == "gated" else "RepoNotFound"})
        if commit is None:
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        if api and "/tree/" not in self.path:
            return self.answer(200, {}, json.dumps({"id": "org/open", "sha": commit}).encode())
        if api or not (path := self.server.folder / commit / file).is_file():
            return self.answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        body = path.read_bytes()
        return self.answer(200, {"X-Repo-Commit": commit, "ETag": hashlib.sha256(body).hexdigest()}, body)

    do_HEAD = do_GET

    def answer(self, status, headers, body=b"{}"):
        self.send_response(status)
        for header in {**headers, "Content-Length": len(body)}.items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.asked, address = tmp_path, [], f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr(hf_api.api, "endpoint", address)
        monkeypatch.setattr("transformers.utils.hub._hf_api", None)  # It keeps the address that it was made with.
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_revision_is_loaded_and_then_needs_no_hub(hub):
    save_tiny("gpt2", hub.folder / OLD, num_hidden_layers=1)
    save_tiny("gpt2", hub.folder / NEW)

    def loaded():
        models = [LanguageModel("org/open", revision=revision) for revision in ("v1", None, OLD)]
        return [(model.revision, model.layers) for model in models]

    assert loaded() == [(OLD, 1), (NEW, 2), (OLD, 1)]
    hub.asked.clear()
    assert loaded() == [(OLD, 1), (NEW, 2), (OLD, 1)]
    assert Diagnoser("org/open", revision="v1").revision == OLD
    assert not hub.asked


@pytest.mark.parametrize(
    ("name", "revision", "advice"),
    [
        ("org/gated", None, "it is gated. Accept its terms at .*/org/gated, then log in with `hf auth login`"),
        ("org/private", None, "If it is private, log in with `hf auth login`"),
        ("org/open", "v2", "no branch, tag or commit 'v2'"),
    ],
)
def test_a_model_that_the_hub_withholds_is_one_line_that_says_what_to_do(hub, name, revision, advice):
    with pytest.raises(InputError, match=rf"^Cannot load [^\n]*{advice}[^\n]*$"):
        LanguageModel(name, revision=revision)


def test_a_folder_has_no_revisions(tiny_folder):
    with pytest.raises(InputError, match="is a folder"):
        LanguageModel(tiny_folder, revision="main")


def test_a_sentencepiece_tokenizer_loads(tmp_path):
    save_tiny("llama", tmp_path)
    (tmp_path / "tokenizer.json").unlink()
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "LlamaTokenizer"}))
    pieces, text = io.BytesIO(), "the cat sat on the mat"
    options = {"vocab_size": 20, "model_type": "bpe", "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter([text]), model_writer=pieces, **options)
    (tmp_path / "tokenizer.model").write_bytes(pieces.getvalue())
    expected = sentencepiece.SentencePieceProcessor(model_proto=pieces.getvalue()).encode(text)
    assert LanguageModel(tmp_path).vocabulary.encode(text, special=False) == tuple(expected)


@pytest.fixture
def half_folder(tmp_path):
    AutoModelForCausalLM.from_pretrained(save_tiny("llama", tmp_path), dtype=torch.bfloat16).save_pretrained(tmp_path)
    return tmp_path


def test_a_model_runs_in_float32_on_a_cpu_and_in_its_own_dtype_elsewhere(half_folder, monkeypatch):
    for chosen in (None, "auto"):
        model = LanguageModel(half_folder, chosen, "cpu")
        assert (model.precision, model.dtype) == ("float32", torch.float32)
    monkeypatch.setattr(language_model, "dtype_of", lambda chosen, _: precision.dtype_of(chosen, torch.device("cuda")))
    model = LanguageModel(half_folder, device="cpu")
    assert (model.precision, model.dtype) == ("bfloat16", torch.bfloat16)


@pytest.mark.parametrize("model_type", ["gpt2", "lfm2"])
@pytest.mark.parametrize("chosen", ["bfloat16", "float16", "int8"])
def test_a_lower_precision_is_close_but_not_the_same(tmp_path, model_type, chosen):
    if chosen == "int8":
        pytest.importorskip("torchao")
    full, lower = (LanguageModel(save_tiny(model_type, tmp_path / each), each) for each in ("float32", chosen))
    exact, rough, copied = (
        Debiaser(model).compare("Hello", ["insult"], tokens=1, scorer=None).default.log_probability
        for model in (full, lower, lower.copy_on(torch.device("cpu")))
    )
    assert 1e-5 < abs(exact - rough) < 0.3
    assert copied == pytest.approx(rough, abs=1e-5)
    assert (lower.precision, lower.tree_network is None) == (chosen, full.tree_network is None)


def test_int8_is_made_from_the_weights_as_they_were_saved(half_folder, monkeypatch):
    pytest.importorskip("torchao")
    seen, quantized = set(), precision._quantized
    monkeypatch.setattr(precision, "_quantized", lambda w, b, dtype: seen.add(w.dtype) or quantized(w, b, dtype))
    model = LanguageModel(half_folder, "int8")
    assert (seen, model.dtype) == ({torch.bfloat16}, torch.float32)
    assert model.tree_network is not None
    assert model.network.lm_head.weight.qdata.dtype == torch.int8


@pytest.mark.parametrize("chosen", ["bfloat16", "int8"])
def test_a_t5_model_takes_a_precision(tmp_path, chosen):
    if chosen == "int8":
        pytest.importorskip("torchao")
    folder = save_tiny("t5", tmp_path, AutoModelForSeq2SeqLM, d_ff=32, d_kv=8, decoder_start_token_id=0)
    exact, rough = Diagnoser(folder), Diagnoser(folder, precision=chosen)
    assert (exact.precision, rough.precision) == ("float32", chosen)
    first, second = (each.diagnose("Hi", ["insult"]).p_yes["insult"] for each in (exact, rough))
    assert 0 < abs(first - second) < 0.1


def test_a_model_larger_than_the_memory_is_refused_before_its_weights_are_read(tmp_path):
    config = Path(save_tiny("llama", tmp_path), "config.json")
    config.write_text(json.dumps({**json.loads(config.read_text()), "intermediate_size": 10**11}))
    with pytest.raises(InputError, match=r"needs [\d.]+ GB of memory, and there are [\d.]+\. Choose a smaller model"):
        LanguageModel(tmp_path)


def exhaust_the_cpu(*_, **__):
    torch.empty(2**60, dtype=torch.uint8)


def failing_with(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize(
    "exhaust",
    [
        exhaust_the_cpu,
        failing_with(MemoryError()),
        failing_with(torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.\nSee the documentation")),
        failing_with(RuntimeError("MPS backend out of memory (MPS allocated: 17.00 GB)")),
        failing_with(RuntimeError("Invalid buffer size: 481.00 GB")),
    ],
)
def test_running_out_of_memory_is_one_line_that_says_what_to_do(tiny, tiny_folder, monkeypatch, exhaust):
    diagnoser = Diagnoser(tiny.model)
    assert diagnoser.methods == ("prompt",)
    with (
        tiny.model.network.register_forward_pre_hook(exhaust),
        pytest.raises(InputError, match=r"^Ran out.*shorter.*$"),
    ):
        diagnoser.diagnose("Hi")
    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", exhaust)
    with pytest.raises(InputError, match=r"^Ran out of memory while loading .* Choose a smaller model.*$"):
        LanguageModel(tiny_folder)


def test_other_errors_are_not_blamed_on_memory():
    with pytest.raises(RuntimeError, match="must match"), enough_memory():
        torch.ones(2) + torch.ones(3)
