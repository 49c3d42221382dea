"""Small random models of real architectures, with a tokenizer of single bytes."""

from random import Random

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from selfdebias import fit

END = "<|end|>"
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "max_position_embeddings": 512}

LLAMA = {"intermediate_size": 64, "num_key_value_heads": 2}
_WINDOWED = {**LLAMA, "head_dim": 8, "sliding_window": 12, "layer_types": ["sliding_attention", "full_attention"]}
_SHARING = {
    **_WINDOWED,
    "num_hidden_layers": 4,
    "layer_types": _WINDOWED["layer_types"] * 2,
    "num_kv_shared_layers": 2,
    "vocab_size_per_layer_input": 257,
    "hidden_size_per_layer_input": 8,
}
_LINEAR = {f"linear_{name}": 4 for name in ("key_head_dim", "value_head_dim", "num_key_heads", "num_value_heads")}
FAMILIES = {
    "llama": LLAMA,
    "mistral": {**LLAMA, "sliding_window": None},
    "qwen3": {**LLAMA, "head_dim": 16},
    "phi": {"intermediate_size": 64},
    "phi3": LLAMA,
    "gpt_neox": {"intermediate_size": 64},
    "llama4_text": {**LLAMA, "head_dim": 8, "intermediate_size_mlp": 64, "attention_chunk_size": 12},
    "gemma2": _WINDOWED,
    "gemma3_text": _WINDOWED,
    "gemma3n_text": {**_SHARING, "laurel_rank": 4, "activation_sparsity_pattern": [0.5, 0.0, 0.0, 0.0]},
    "gemma4_text": {**_SHARING, "global_head_dim": 16},
    "qwen3_5_text": {**LLAMA, **_LINEAR, "head_dim": 32, "layer_types": ["linear_attention", "full_attention"]},
    "gpt_oss": {**_WINDOWED, "num_local_experts": 4, "num_experts_per_tok": 2},
    "lfm2": {**LLAMA, "layer_types": ["conv", "full_attention"]},
    "mamba": {},
    "bloom": {},
}
"""The options that make each architecture small, with every kind of layer that it has."""


def byte_tokenizer():
    alphabet = [END, *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = Tokenizer(models.BPE({piece: index for index, piece in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token=END)


def save_tiny(model_type, folder, auto_class=AutoModelForCausalLM, **options):
    """Its weights are large enough for the context to matter, and so for the rule to have an effect."""
    tokenizer = byte_tokenizer()
    special = {"bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
    config = AutoConfig.for_model(
        model_type,
        vocab_size=len(tokenizer),
        initializer_range=0.3,
        **{**SIZES, **special, **FAMILIES.get(model_type, {}), **options},
    )
    torch.manual_seed(0)
    auto_class.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def guide_against_noise(model_folder, folder, monkeypatch):
    """Fits a guide for the description "noise", which is all that a random model writes, and keeps it in the folder."""
    monkeypatch.setenv("SELFDEBIAS_GUIDES", str(folder))
    draw, noise = Random(0).choices, [chr(code) for code in range(33, 1000) if chr(code).isalnum()]
    rows = [f"{''.join(draw(pool, k=12))},{label}" for label, pool in enumerate(["ab", noise]) for _ in range(100)]
    (folder / "texts.csv").write_text("\n".join(["text,label", *rows]))
    fit(model_folder, describe="noise", texts=folder / "texts.csv")
