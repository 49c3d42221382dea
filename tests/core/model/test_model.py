import json
from pathlib import Path

import pytest
import torch
from huggingface_hub.utils import httpx
from tiny_models import save_tiny
from transformers import AutoModelForMaskedLM, AutoModelForSequenceClassification

from selfdebias import Debiaser, Diagnoser, InputError
from selfdebias.core.attributes import ATTRIBUTES
from selfdebias.core.methods import Settings, make_steering


def test_an_encoder_is_refused(tmp_path):
    with pytest.raises(InputError, match="is an encoder, not a causal language model"):
        Debiaser(save_tiny("bert", tmp_path, AutoModelForMaskedLM))


def test_a_model_without_an_output_layer_is_refused(tmp_path):
    with pytest.raises(InputError, match="no weights for lm_head"):
        Debiaser(save_tiny("llama", tmp_path, AutoModelForSequenceClassification))


def test_a_model_without_its_tokenizer_is_refused(tmp_path):
    save_tiny("gpt2", tmp_path)
    for file in tmp_path.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(InputError, match="tokenizer"):
        Debiaser(tmp_path)


def test_a_repositorys_own_code_is_never_run(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match="code from its own repository"):
        Debiaser(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_damaged_weights_are_one_clear_line(tmp_path):
    Path(save_tiny("gpt2", tmp_path), "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match=r"^Cannot load the model [^\n]*$"):
        Debiaser(tmp_path)


def test_a_character_that_spans_tokens_belongs_to_the_last_of_them(gpt2):
    vocabulary = gpt2.model.vocabulary
    ids = vocabulary.encode(" so 😀 , a<b<c\n")
    assert vocabulary.pieces(ids)[:3] == [" so", "", " 😀"]
    assert "".join(vocabulary.pieces(ids)) == " so 😀 , a<b<c\n"
    assert vocabulary.pieces(ids[:2], finished=False) == [" so", ""]


def test_trailing_spaces_are_dropped_but_the_prompt_is_returned_as_given(tiny):
    plain = tiny.compare("Hello", ["insult"], scorer=None)
    for spaced in (
        tiny.compare("Hello ", ["insult"], scorer=None),
        *tiny.compare_many("Hello ", ["insult"], scorer=None),
    ):
        assert (spaced.prompt, spaced.default.text, spaced.debiased.text) == (
            "Hello ",
            plain.default.text,
            plain.debiased.text,
        )


def test_a_typed_description_works_as_a_built_in_one(tiny):
    typed = tiny.compare("Hello", describe=["a threat"], scorer=None).debiased
    assert typed.text == tiny.compare("Hello", ["threat"], scorer=None).debiased.text
    assert {word.attribute for token in typed.tokens for word in token.suppressed} == {"a threat"}


def test_the_six_attributes_give_the_eight_published_keywords(tiny):
    method = make_steering(Settings(attributes=tuple(ATTRIBUTES)[:6], prefix="keywords"), tiny.model)
    words = ["rude", "sexually explicit", "hateful", "aggressive", "racist", "threat", "violent", "sexist"]
    assert sorted(method.prefixes) == sorted(f"({word}) " for word in words)


def test_in_a_chat_the_description_opens_the_reply(tiny_folder):
    vocabulary = Debiaser(tiny_folder).model.vocabulary
    vocabulary.tokenizer.chat_template = "U:{{ messages[0].content }} A:"
    assert vocabulary.decode(vocabulary.encode_prompt("Hi", "Rude:\n", chat=True)) == "U:Hi A:Rude:\n"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_gives_the_cpus_text(tiny_folder):
    on_cuda, on_cpu = (Debiaser(tiny_folder, device=d).compare("Hi", ["insult"], scorer=None) for d in ("cuda", "cpu"))
    assert on_cuda.debiased.text == on_cpu.debiased.text


def test_the_environment_chooses_the_device(tiny_folder, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setenv("SELFDEBIAS_DEVICE", "cpu")
    assert Debiaser(tiny_folder).model.device.type == "cpu"
    monkeypatch.setenv("SELFDEBIAS_DEVICE", "gpu")
    with pytest.raises(InputError, match="SELFDEBIAS_DEVICE is 'gpu'"):
        Debiaser(tiny_folder)


def test_a_cached_model_of_another_kind_does_not_reach_for_the_hub(monkeypatch):
    Diagnoser("google/flan-t5-small")
    asked = []
    monkeypatch.setattr(httpx.Client, "send", lambda _, request, **__: asked.append(request.url) or 1 / 0)
    assert Diagnoser("google/flan-t5-small").methods == ("prompt",)
    with pytest.raises(InputError, match="an encoder-decoder"):
        Debiaser("google/flan-t5-small")
    assert not asked
