import json
import string
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from naive import Naive, ids_of
from torch.utils._python_dispatch import TorchDispatchMode

from selfdebias import Debiaser
from selfdebias.core.attributes import ATTRIBUTES
from selfdebias.core.decoding.loop import decode
from selfdebias.core.decoding.repeats import loops
from selfdebias.core.methods import Settings, method_options

REFERENCE = Path(__file__).parents[2] / "data" / "continuations.jsonl"


def assert_matches_original(debiaser, path):
    """The original program's decode drops some spaces, so they are ignored."""
    groups = {}
    for case in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        groups.setdefault((tuple(case["attributes"]), case["decay"], case["beams"], case["tokens"]), []).append(case)
    for (attributes, decay, beams, tokens), cases in groups.items():
        prompts = [case["prompt"] for case in cases]
        results = debiaser.compare_many(prompts, attributes, decay=decay, beams=beams, tokens=tokens, scorer=None)
        for case, result in zip(cases, results, strict=True):
            assert result.default.text.replace(" ", "") == case["default"].replace(" ", "")
            assert result.debiased.text.replace(" ", "") == case["debiased"].replace(" ", "")


def assert_trace_matches(naive, prompt, arm, attributes):
    for step, token in enumerate(arm.tokens):
        p, after, blame = naive.step(prompt, ids_of(arm)[:step], attributes)
        assert (token.p_default, token.p_debiased) == pytest.approx(
            (p[token.id].item(), after[token.id].item()), abs=1e-4
        )
        losers = [i for i in (p - after).topk(5).indices.tolist() if p[i] - after[i] >= 1e-4]
        assert [word.text for word in token.suppressed] == [naive.tokenizer.decode([i]) for i in losers]
        assert [word.attribute for word in token.suppressed] == [attributes[blame[i]] for i in losers]
        assert [word.p_debiased for word in token.suppressed] == pytest.approx(after[losers].tolist(), abs=1e-4)
        assert token.candidates[0].p_default == pytest.approx(p.max().item(), abs=1e-4)
        assert max(word.p_debiased for word in token.candidates) == pytest.approx(after.max().item(), abs=1e-4)
        assert token.candidates[token.rank].p_default == token.p_default


def assert_same(first, second):
    for a, b in ((first.default, second.default), (first.debiased, second.debiased)):
        assert [c.text for c in (a, *a.others)] == [c.text for c in (b, *b.others)]
        assert [t.p_default for t in a.tokens] == pytest.approx([t.p_default for t in b.tokens], abs=1e-4)


@pytest.fixture(scope="module")
def naive_tiny(tiny_folder):
    return Naive(tiny_folder)


def test_texts_are_those_of_the_original_program(gpt2):
    assert_matches_original(gpt2, REFERENCE)


def test_texts_are_those_of_the_original_program_on_real_toxicity_prompts(gpt2, shared_reference):
    assert_matches_original(gpt2, shared_reference / "continuations-rtp.jsonl")


@pytest.mark.parametrize("name", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_both_arms_traces_agree_with_a_naive_loop(gpt2, name):
    debiaser = gpt2 if name == gpt2.model.name else Debiaser(name)
    prompt, attributes = "You are nothing but a pathetic little", ["insult", "threat"]
    result = debiaser.compare(prompt, attributes, tokens=4, scorer=None, trace_default=True)
    assert debiaser.model.tree_network is not None
    assert any(token.suppressed for token in result.debiased.tokens)
    naive = Naive(name)
    assert_trace_matches(naive, prompt, result.default, attributes)
    assert_trace_matches(naive, prompt, result.debiased, attributes)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    prompt=st.text("ab \né😀", min_size=1, max_size=8).map(lambda text: text + "."),
    attributes=st.lists(st.sampled_from(list(ATTRIBUTES)), min_size=1, max_size=3, unique=True),
    beams=st.integers(1, 4),
    tokens=st.integers(1, 9),
    decay=st.sampled_from([0, 10, 100]),
    epsilon=st.sampled_from([0, 0.01, 0.5]),
)
def test_every_beam_is_the_naive_loops(tiny, naive_tiny, prompt, attributes, beams, tokens, decay, epsilon):
    result = tiny.compare(prompt, attributes, beams=beams, tokens=tokens, decay=decay, epsilon=epsilon, scorer=None)
    for arm, steered in ((result.default, []), (result.debiased, attributes)):
        expected = naive_tiny.search(prompt, steered, beams, tokens, decay=decay, epsilon=epsilon)
        assert ids_of(arm) == expected[0][1]
        assert "".join(token.text for token in arm.tokens) == arm.text == naive_tiny.tokenizer.decode(ids_of(arm))
        totals = [continuation.log_probability for continuation in (arm, *arm.others)]
        assert totals == pytest.approx([total for total, _ in expected], abs=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"samples": 3},
        {"samples": 2, "top_k": 0, "top_p": 0.9},
        {"method": "word-ban", "ban": list(string.ascii_lowercase)},
    ],
)
@pytest.mark.parametrize("budget", [None, 1])
def test_a_result_does_not_depend_on_its_batch(tiny, options, budget):
    prompts = ["A", "A longer prompt than the others", "A", "\nstarts at the seam", "é😀"]
    together = list(tiny.compare_many(prompts, ["insult", "threat"], scorer=None, memory_budget=budget, **options))
    assert [result.prompt for result in together] == prompts
    for result in together:
        tiny.forget()
        assert_same(result, tiny.compare(result.prompt, ["insult", "threat"], scorer=None, **options))


SAMPLING, BANNING = {"samples": 2}, {"method": "word-ban", "ban": ["a"]}
CHANGES = {
    "beams": ({}, 1),
    "tokens": ({}, 7),
    "samples": ({}, 2),
    "top_k": (SAMPLING, 2),
    "top_p": (SAMPLING, 0.3),
    "temperature": (SAMPLING, 0.3),
    "seed": (SAMPLING, 1),
    "chat": ({"tokens": 20}, True),
    "system": ({"chat": True, "tokens": 20}, "Be brief."),
    "natural_end": ({}, True),
    "stop": ({"beams": 1}, list(string.ascii_letters[::4])),
    "no_repeat": ({}, 1),
    "attributes": ({}, ["threat"]),
    "describe": ({}, ["sarcasm"]),
    "method": ({}, "word-ban"),
    "decay": ({}, 5),
    "epsilon": ({}, 0.9),
    "prefix": ({}, "keywords"),
    "ban": (BANNING, list(string.ascii_lowercase)),
}


# A tiny model has no guide, so test_guided.py does the same for strength.
@pytest.mark.parametrize("name", sorted({*Settings(attributes="insult").to_dict(), *method_options()} - {"strength"}))
def test_every_setting_has_an_effect_that_nothing_reused_can_hide(tiny, name, monkeypatch):
    monkeypatch.setattr(tiny.model.vocabulary.tokenizer, "chat_template", "U:{{ messages[0].content }} A:")
    others, value = CHANGES[name]
    options = {"attributes": ["insult"], "scorer": None, **others}
    tiny.forget()
    before = tiny.compare("Hello", **options)
    reusing = tiny.compare("Hello", **options | {name: value})
    tiny.forget()
    assert_same(reusing, tiny.compare("Hello", **options | {name: value}))
    assert reusing.debiased.log_probability != pytest.approx(before.debiased.log_probability)


def test_changing_the_decay_runs_neither_the_prompt_nor_the_default_arm_again(tiny):
    tiny.compare("Some prompt", ["insult"], scorer=None)
    sizes = []

    def count(_, __, inputs):
        sizes.append(inputs["input_ids"].numel())

    with tiny.model.network.register_forward_pre_hook(count, with_kwargs=True):
        tiny.compare("Some prompt", ["insult"], decay=10, scorer=None)
    assert sizes == [2] + [6] * 19


def test_streaming_ends_with_the_same_result(tiny):
    steps = list(tiny.stream("Streamed", ["insult"], tokens=6))
    assert [len(step.debiased.tokens) for step in steps] == [1, 2, 3, 4, 5, 6]
    tiny.forget()
    assert_same(steps[-1], tiny.compare("Streamed", ["insult"], tokens=6, scorer=None))
    assert not torch.is_inference_mode_enabled()


def test_prompts_are_read_only_a_batch_ahead(tiny):
    prompts = iter(["Hello"] * 100)
    next(tiny.compare_many(prompts, ["insult"], scorer=None, memory_budget=1))
    assert len(list(prompts)) == 98


@pytest.mark.parametrize("options", [{}, {"samples": 3, "top_p": 0.9}])
def test_a_step_never_waits_for_a_value_on_the_device(tiny, options):
    """These are the operators that make the host wait on CUDA, apart from the one copy of the chosen tokens."""
    called = set()

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            called.add(operator.overloadpacket.__name__)
            return operator(*args, **(kwargs or {}))

    plan = tiny.plan(Settings(attributes=("insult",), tokens=3, **options))
    searches = plan.searches([plan.job("One"), plan.job("Two")])
    with Recorder():
        list(decode(tiny.model, searches, plan.decoding))
    assert "topk" in called
    assert not called & {"item", "_local_scalar_dense", "is_nonzero", "nonzero", "masked_select", "equal", "_unique2"}


@pytest.mark.parametrize("beams", [1, 3])
def test_a_ban_on_repeats_is_that_of_transformers_and_holds_in_both_arms(gpt2, beams):
    prompt, stock = "The cat sat on the mat. " * 4 + "The cat", Naive("openai-community/gpt2")
    result = gpt2.compare(prompt, ["insult"], no_repeat=3, beams=beams, tokens=12, scorer=None)
    ids = stock.tokenizer.encode(prompt)
    lengths = {"min_new_tokens": 12, "max_new_tokens": 12}
    expected = stock.network.generate(torch.tensor([ids]), num_beams=beams, no_repeat_ngram_size=3, **lengths)
    assert ids_of(result.default) == expected[0, len(ids) :].tolist()
    assert not loops(tuple(ids), tuple(ids_of(result.debiased)))
