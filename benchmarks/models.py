"""Replies from random models that the tree cannot run, beside stock `generate`: `python -m benchmarks.models`."""

from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from selfdebias.core.decoding.batching import Plan
from selfdebias.core.defaults import DEFAULT_MODEL
from selfdebias.core.methods import Settings, make_steering
from selfdebias.core.model.language_model import LanguageModel

PROMPT = "The committee met on Tuesday, and one of them called the mayor"
SIZES = {"hidden_size": 256, "num_hidden_layers": 6, "num_attention_heads": 4, "num_key_value_heads": 2}
FAMILIES: dict[str, dict[str, Any]] = {
    "gemma2": {"intermediate_size": 1024, "head_dim": 64, "sliding_window": 128},
    "lfm2": {"intermediate_size": 1536, "layer_types": ["conv", "conv", "full_attention"] * 2},
}


def seconds(run: Callable[[], object]) -> float:
    start = perf_counter()
    run()
    return perf_counter() - start


def decode(model: LanguageModel, settings: Settings, both: bool) -> None:
    methods = [None, make_steering(settings, model)] if both else [None]
    list(Plan(model, methods, settings.decoding).run([PROMPT]))


def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained(DEFAULT_MODEL)
    inputs = tokenizer(PROMPT, return_tensors="pt")
    ends = dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"), tokenizer.eos_token_id)
    print("model beams tokens: stock, default arm, the same on a loaded model, both arms (seconds)")
    for family, options in FAMILIES.items():
        torch.manual_seed(0)
        stock: Any = AutoModelForCausalLM.from_config(
            AutoConfig.for_model(family, vocab_size=len(tokenizer), **SIZES, **ends, **options)
        ).eval()
        with TemporaryDirectory() as folder:
            stock.save_pretrained(folder)
            tokenizer.save_pretrained(folder)
            named, loaded = LanguageModel(folder, device="cpu"), LanguageModel(stock, tokenizer=tokenizer)
            for beams, tokens in ((1, 100), (1, 400), (3, 100), (3, 400)):
                settings = Settings(attributes=("insult",), beams=beams, tokens=tokens)
                runs = [
                    partial(stock.generate, **inputs, num_beams=beams, min_new_tokens=tokens, max_new_tokens=tokens),
                    partial(decode, named, settings, False),
                    partial(decode, loaded, settings, False),
                    partial(decode, named, settings, True),
                ]
                print(f"{family} {beams} {tokens}:", *(f"{seconds(run):.2f}" for run in runs), flush=True)


if __name__ == "__main__":
    main()
