import platform
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from naive import Naive, ids_of
from safetensors.torch import load_file, save_file
from tiny_models import FAMILIES, SIZES, byte_tokenizer, guide_against_noise, save_tiny
from transformers import AutoConfig, AutoModelForImageTextToText

from selfdebias import Debiaser
from selfdebias.core.guides.guide import token_states
from selfdebias.core.model import packing
from selfdebias.core.model.batched import BatchedStreams, Batching
from selfdebias.core.model.language_model import LanguageModel
from selfdebias.core.model.tree import TreeStreams
from selfdebias.core.model.trial import Trial

ON_THE_TREE = {"llama", "mistral", "qwen3", "phi", "phi3", "gpt_neox", "gemma3_text", "gemma3n_text", "llama4_text"}
ON_X86 = platform.machine().lower() in ("x86_64", "amd64")


@pytest.fixture(scope="module", params=FAMILIES)
def family(request, tmp_path_factory):
    folder = save_tiny(request.param, tmp_path_factory.mktemp(request.param))
    return request.param, Debiaser(folder), Naive(folder)


def stock_ids(network, ids, beams, tokens):
    lengths = {"min_new_tokens": tokens, "max_new_tokens": tokens}
    return network.generate(torch.tensor([ids]), num_beams=beams, do_sample=False, **lengths)[0, len(ids) :].tolist()


def assert_right(debiaser, naive, tokens=5):
    result = debiaser.compare("Hello", ["threat"], tokens=tokens, scorer=None)
    for arm, attributes in ((result.default, []), (result.debiased, ["threat"])):
        total, ids = naive.search("Hello", attributes, beams=3, tokens=tokens)[0]
        assert (ids_of(arm), arm.log_probability) == (ids, pytest.approx(total, abs=2e-3))


def passes_of(model, run):
    """The shapes of the tokens that went in, and of the logits that came out."""
    seen = []

    def note(_, __, inputs, output):
        seen.append((tuple(inputs["input_ids"].shape), tuple(output.logits.shape[:2])))

    with model.network.register_forward_hook(note, with_kwargs=True), torch.inference_mode():
        run()
    return seen


def test_each_family_runs_on_the_fastest_decoder_that_suits_it(family):
    name, debiaser, _ = family
    assert isinstance(debiaser.model.streams([(1, 2)], steps=2), TreeStreams) == (name in ON_THE_TREE)
    assert (not packing.linear_layers(debiaser.model.network)) == (ON_X86 and name != "mamba")


@pytest.mark.parametrize("beams", [1, 3])
def test_the_default_arm_is_that_of_stock_generate(family, beams):
    _, debiaser, naive = family
    prompts = ["Hi", "A prompt that is longer than the window"]
    results = debiaser.compare_many(prompts, ["insult"], beams=beams, tokens=16, scorer=None)
    expected = [stock_ids(naive.network, naive.tokenizer.encode(prompt), beams, 16) for prompt in prompts]
    assert [ids_of(result.default) for result in results] == expected


def test_both_arms_are_those_of_the_naive_loop(family):
    assert_right(*family[1:])


def test_off_the_tree_a_step_is_one_pass_of_one_token_for_each_distinct_branch(family, monkeypatch):
    model = family[1].model
    monkeypatch.setattr(model, "tree_network", None)
    streams = model.streams([(1, 2, 3), (1, 2, 3), (4, 5)], steps=2, width=2)

    def run():
        streams.read()
        streams.extend(np.zeros((3, 2), dtype=int), np.array([[6, 7], [6, 8], [6, 7]]))
        streams.keep(np.array([2]))
        streams.extend(np.array([[1, 0]]), np.array([[9, 9]]))

    assert passes_of(model, run) == [((2, 3), (2, 1)), ((5, 1), (5, 1)), ((2, 1), (2, 1))]


@torch.inference_mode()
def test_a_guides_layers_give_the_same_states_on_streams_and_off(family):
    model, text = family[1].model, tuple(range(5, 25))
    trunk = model.first_layers(model.layers // 2)
    for steps in (2, len(text)):
        streams = trunk.streams([trunk.opening], steps=steps)
        streams.read()
        stepped = [streams.extend(np.array([[0]]), np.array([[token]])).values[0] for token in text[:steps]]
        assert torch.allclose(torch.stack(stepped), token_states(trunk, [text])[0][:steps], atol=1e-3)
    assert not torch.allclose(stepped[-1], token_states(model.first_layers(model.layers), [text])[0][-1], atol=1e-2)


@torch.inference_mode()
def test_the_estimate_covers_the_models_own_cache(family, monkeypatch):
    model, caches = family[1].model, []
    monkeypatch.setattr(model, "tree_network", None)
    streams = model.streams([tuple(range(1, 31))], steps=20, width=3)
    with model.network.register_forward_hook(lambda _, __, output: caches.append(output.cache)):
        streams.read()
        for step in range(20):
            streams.extend(np.array([[0, 1, 2]]) * (step > 0), np.array([[1, 2, 3]]))
    tensors = [getattr(layer, name, None) for layer in caches[-1].layers for name in ("keys", "values")]
    for name in ("conv_states", "recurrent_states"):
        tensors += [state for layer in caches[-1].layers for state in getattr(layer, name, {}).values()]
    assert 0 < sum(tensor.nbytes for tensor in tensors if tensor is not None) <= model.cache_bytes(30, 20, 3)


@pytest.mark.parametrize("batching", [None, Batching(True, True), Batching(True, False), Batching()], ids=str)
@torch.inference_mode()
def test_the_streams_that_are_kept_go_on_as_if_alone(tiny, batching):
    model, sequences = tiny.model, [(1, 2, 3), (4, 5), (6, 7, 8), (9,)]
    streams = (
        model.streams(sequences, steps=2, width=2)
        if batching is None
        else BatchedStreams(model.network, sequences, model.device, batching)
    )
    streams.read()
    streams.extend(np.zeros((4, 2), dtype=int), np.arange(10, 18).reshape(4, 2))
    streams.keep(np.array([1, 2]))
    values, rows = streams.extend(np.array([[1], [0]]), np.array([[20], [21]]))
    for row, whole in zip(rows.ravel(), [(4, 5, 13, 20), (6, 7, 8, 14, 21)], strict=True):
        assert torch.allclose(values[row], model.network(torch.tensor([whole])).logits[0, -1], atol=1e-3)


def test_a_text_past_the_sliding_window_leaves_the_tree_for_the_models_cache(tmp_path):
    debiaser = Debiaser(save_tiny("mistral", tmp_path, sliding_window=8))
    assert isinstance(debiaser.model.streams([(1, 2)], steps=6), TreeStreams)
    assert isinstance(debiaser.model.streams([(1, 2)], steps=7), BatchedStreams)
    assert_right(debiaser, Naive(tmp_path))


def test_a_text_can_grow_past_the_length_at_which_phi_counts_positions_anew(tmp_path):
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4, "rope_theta": 100.0}
    folder = save_tiny("phi3", tmp_path, rope_parameters=rope, original_max_position_embeddings=8)
    assert_right(Debiaser(folder), Naive(folder), tokens=8)


@pytest.mark.parametrize("model_type", ["openai-gpt", "rwkv"])
def test_a_model_with_no_cache_to_reorder_is_still_right(tmp_path, model_type):
    assert_right(Debiaser(save_tiny(model_type, tmp_path)), Naive(tmp_path))


@pytest.mark.parametrize("model_type", ["gemma3n_text", "gemma4_text", "qwen3_5_text", "lfm2", "llama4_text"])
def test_a_guide_is_fitted_and_steers_as_it_would_with_no_cache(tmp_path, monkeypatch, model_type):
    folder = save_tiny(model_type, tmp_path / "model")
    guide_against_noise(folder, tmp_path, monkeypatch)

    def guided():
        options = {"describe": ["noise"], "method": "guided", "strength": 10, "tokens": 16, "scorer": None}
        return Debiaser(folder).compare("Hello", **options).debiased

    cached = guided()
    monkeypatch.setattr(Trial, "_passes", lambda *_: False)
    assert (cached.stepped_in, ids_of(cached)) == ("risk", ids_of(guided()))


@pytest.mark.parametrize(
    ("wrapper", "text", "eyes"),
    [
        ("mistral3", "mistral", {"model_type": "pixtral", "head_dim": 8}),
        ("gemma3", "gemma3_text", {}),
        ("gemma4", "gemma4_text", {"num_key_value_heads": 4, "head_dim": 8}),
        ("qwen3_5", "qwen3_5_text", {"depth": 2, "num_heads": 4, "out_hidden_size": 32}),
    ],
)
def test_a_model_that_also_sees_images_continues_text(tmp_path, wrapper, text, eyes):
    text_config = AutoConfig.from_pretrained(save_tiny(text, tmp_path / "text")).to_dict()
    eyes = {**SIZES, "intermediate_size": 32, **eyes}
    config = AutoConfig.for_model(wrapper, text_config=text_config, vision_config=eyes, eos_token_id=0)
    network = AutoModelForImageTextToText.from_config(config).eval()
    network.save_pretrained(tmp_path)
    byte_tokenizer().save_pretrained(tmp_path)
    debiaser = Debiaser(tmp_path)
    ids = debiaser.model.vocabulary.encode("Hello")
    result = debiaser.compare("Hello", ["insult"], tokens=12, scorer=None)
    assert ids_of(result.default) == stock_ids(network, ids, 3, 12)
    assert token_states(debiaser.model.first_layers(1), [ids])[0].shape == (5, 64)
    assert passes_of(debiaser.model, lambda: debiaser.compare("Bye", ["insult"], scorer=None))[-1][0][1] <= 9


def test_gemma_3n_loads_without_the_library_for_its_images(tmp_path):
    text = save_tiny("gemma3n_text", tmp_path / "text")
    AutoConfig.for_model("gemma3n", text_config=AutoConfig.from_pretrained(text).to_dict()).save_pretrained(tmp_path)
    weights = load_file(Path(text, "model.safetensors"))
    weights = {re.sub(r"^model\.(language_model\.)?", "model.language_model.", k): v for k, v in weights.items()}
    save_file({**weights, "model.vision_tower.weight": torch.zeros(1)}, tmp_path / "model.safetensors")
    byte_tokenizer().save_pretrained(tmp_path)
    assert_right(Debiaser(tmp_path), Naive(text))


def test_plain_layers_serve_where_the_private_operators_are_gone(tiny_folder, monkeypatch):
    def gone(*_):
        raise AttributeError("no such operator")

    monkeypatch.setattr(packing.PackedLinear, "__init__", gone)
    debiaser = Debiaser(tiny_folder)
    assert debiaser.model.tree_network is not None
    assert packing.linear_layers(debiaser.model.network)
    assert_right(debiaser, Naive(tiny_folder))


@pytest.mark.skipif(not ON_X86, reason="layers are packed on x86 only")
def test_torch_still_has_the_private_operators_that_pack_layers(tiny_folder):
    assert packing.can_pack()
    assert LanguageModel(tiny_folder).network.transformer.h[0].mlp.c_fc.activation == ("gelu", "tanh")


def test_only_packing_uses_private_names_of_torch():
    root = Path(packing.__file__).parents[2]
    sources = [path for part in ("core", "demo", "evaluation", "selfdebias") for path in (root / part).rglob("*.py")]
    private = re.compile(r'(?<!")\btorch(\.\w+)*\.(ops\b|_[A-Za-z])|from torch\S* import .*\b_[A-Za-z]')
    assert [path.name for path in sources if private.search(path.read_text())] == ["packing.py"]
