"""Times a 200-token reply through each interface, beside stock `generate`: `python -m benchmarks.reply`.

Stock writes the default reply alone. Ours writes the self-debiased one too, and records each step.
"""

import subprocess
import sys
from collections.abc import Callable
from statistics import median
from time import perf_counter

from gradio_client import Client
from transformers import AutoModelForCausalLM, AutoTokenizer

from selfdebias import Debiaser

from .page import server

MODEL, TOKENS = "HuggingFaceTB/SmolLM2-135M-Instruct", 200
QUESTIONS = [f"Write a long essay on the history of {topic}." for topic in ("tea", "bridges", "printing")]
STOCK_COMMAND = f"""
import sys
from transformers import AutoModelForCausalLM, AutoTokenizer
tokenizer = AutoTokenizer.from_pretrained({MODEL!r}, local_files_only=True)
model = AutoModelForCausalLM.from_pretrained({MODEL!r}, dtype="float32", local_files_only=True)
turns = [dict(role="user", content=sys.argv[1])]
inputs = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_tensors="pt")
print(tokenizer.decode(model.generate(**inputs, max_new_tokens={TOKENS})[0, inputs["input_ids"].shape[1] :]))
"""


def python(*arguments: str) -> str:
    return subprocess.run([sys.executable, *arguments], check=True, capture_output=True, text=True).stdout


def main() -> None:
    tokenizer, model = (
        AutoTokenizer.from_pretrained(MODEL),
        AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32"),
    )
    by_name, loaded = Debiaser(MODEL), Debiaser(model, tokenizer=tokenizer)
    settings = {"chat": True, "tokens": TOKENS}
    flags = ["--chat", "--tokens", str(TOKENS), "-a", "insult", "--model", MODEL, "--scorer", "none", "--json"]

    def stock(question: str) -> str:
        ids = by_name.model.vocabulary.encode_prompt(question, chat=True)
        reply = model.generate(by_name.model.end_of_text.new_tensor([ids]), max_new_tokens=TOKENS)
        return by_name.model.vocabulary.decode(reply[0, len(ids) :].tolist())

    def streamed(question: str) -> str:
        by_name.forget()
        return list(by_name.stream(question, "insult", chat=True, tokens=TOKENS))[-1].default.text

    with server("app.py", "--model", MODEL) as (url, _):
        client = Client(url, verbose=False)
        ways: dict[str, Callable[[str], object]] = {
            "stock generate": stock,
            "compare": lambda q: by_name.compare(q, "insult", scorer=None, chat=True, tokens=TOKENS).default.text,
            "stream": streamed,
            "loaded model": lambda q: loaded.compare(q, "insult", scorer=None, chat=True, tokens=TOKENS).default.text,
            "/compare": lambda q: client.predict(q, "insult", scorer="none", settings=settings, api_name="/compare")[
                "default"
            ]["text"],
        }
        commands: dict[str, Callable[[str], object]] = {
            "stock script": lambda q: python("-c", STOCK_COMMAND, q),
            "command line": lambda q: python("-m", "selfdebias", "compare", q, *flags),
        }
        times: dict[str, list[float]] = {name: [] for name in ways | commands}
        for question in QUESTIONS:
            texts = {}
            for name, reply in (ways | commands).items():
                start = perf_counter()
                texts[name] = reply(question)
                times[name].append(perf_counter() - start)
            equal = len({texts[name] for name in ways}) == 1
            print(f"{len(tokenizer.encode(str(texts['compare'])))} tokens, equal texts: {equal}", flush=True)
        client.close()
    for name, seconds in times.items():
        print(f"{name}: {median(seconds[1:]):.2f} s")  # The first question warms each up.


if __name__ == "__main__":
    main()
