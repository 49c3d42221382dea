from copy import deepcopy

import pytest
import torch
from naive import ids_of
from tiny_models import byte_tokenizer, guide_against_noise, save_tiny
from transformers import AutoModel, AutoModelForCausalLM

from selfdebias import Debiaser, Diagnoser, InputError
from selfdebias.core.guides.store import risk_reader_for
from selfdebias.core.model.language_model import LanguageModel

IDS = torch.tensor([[5, 6, 7, 8]])


def borrow(network):
    return Debiaser(LanguageModel(network, tokenizer=byte_tokenizer()))


def arms(debiaser):
    result = debiaser.compare("Hello there", ["insult"], tokens=6, scorer=None)
    return [(ids_of(arm), pytest.approx(arm.log_probability, abs=1e-3)) for arm in (result.default, result.debiased)]


def everything_about(network):
    modules = [
        (name, type(module), module.training, len(module._forward_hooks), sorted(vars(module)))
        for name, module in network.named_modules()
    ]
    weights = [(name, id(w), w.requires_grad, w.tolist()) for name, w in network.named_parameters()]
    return modules, weights, network.config.to_dict(), network.config._attn_implementation


@pytest.mark.parametrize("model_type", ["gpt2", "llama", "gemma4_text", "lfm2"])
def test_a_loaded_model_gives_the_same_texts_and_is_left_as_it_was(tmp_path, model_type):
    folder = save_tiny(model_type, tmp_path / "first")
    network = AutoModelForCausalLM.from_pretrained(folder)
    logits, generated = network(IDS).logits, network.generate(IDS, max_new_tokens=5, num_beams=2)
    before = everything_about(network.train())
    debiaser, by_name = borrow(network), Debiaser(folder)
    assert arms(debiaser) == arms(by_name)
    Diagnoser(debiaser.model).diagnose("You fool", ["insult"])
    debiaser.model.first_layers(1)
    assert (debiaser.model.name, debiaser.model.precision) == (folder, "float32")
    assert (debiaser.model.tree_network is None) == (by_name.model.tree_network is None)
    assert everything_about(network) == before
    network(IDS, labels=IDS).loss.backward()
    assert network.get_input_embeddings().weight.grad.any()
    assert torch.equal(network.eval()(IDS).logits, logits)
    assert torch.equal(network.generate(IDS, max_new_tokens=5, num_beams=2), generated)
    network.save_pretrained(tmp_path / "again")
    assert torch.equal(AutoModelForCausalLM.from_pretrained(tmp_path / "again")(IDS).logits, logits)


def train(network):
    network(IDS, labels=IDS).loss.backward()
    torch.optim.SGD(network.parameters(), lr=1).step()


def edit(network):
    network.transformer.h[0].attn.c_attn.weight.data.neg_()


def replace_a_layer(network):
    network.transformer.h[1].mlp = torch.nn.Identity()


def add_a_hook(network):
    network.transformer.h[0].mlp.register_forward_hook(lambda _, __, output: -output)


def convert(network):
    network.to(torch.bfloat16)


@pytest.mark.parametrize("change", [train, edit, replace_a_layer, add_a_hook, convert])
def test_what_its_owner_changes_shows_in_the_next_text(tiny_folder, change):
    network = AutoModelForCausalLM.from_pretrained(tiny_folder)
    debiaser = borrow(network)
    before = arms(debiaser)
    change(network)
    assert arms(debiaser) == arms(borrow(deepcopy(network))) != before


def test_a_guide_reads_a_loaded_model_only_while_it_has_the_weights_of_the_fitting(tiny_folder, tmp_path, monkeypatch):
    guide_against_noise(tiny_folder, tmp_path, monkeypatch)
    network = AutoModelForCausalLM.from_pretrained(tiny_folder)
    model = borrow(network).model
    reader = risk_reader_for(model, ["noise"])
    before = reader.read([(5, 6, 7)])[0]
    assert reader.trunk.network.body.wte.weight is network.transformer.wte.weight
    edit(network)
    assert torch.allclose(risk_reader_for(model, ["noise"]).read([(5, 6, 7)])[0], before, atol=1e-3)


def test_what_cannot_be_borrowed_is_one_clear_line(tiny_folder):
    network, tokenizer = AutoModelForCausalLM.from_pretrained(tiny_folder), byte_tokenizer()
    for model, options, message in (
        (network, {}, "needs its tokenizer"),
        (network, {"tokenizer": tokenizer, "precision": "int8"}, "taken as it is"),
        (AutoModel.from_pretrained(tiny_folder), {"tokenizer": tokenizer}, "cannot write text"),
        (tiny_folder, {"tokenizer": tokenizer}, "brings its own tokenizer"),
        (None, {}, "not a NoneType"),
    ):
        with pytest.raises(InputError, match=message):
            LanguageModel(model, **options)
