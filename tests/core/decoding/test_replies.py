"""Conversations, and texts that end by themselves."""

import pytest
import torch
from naive import Naive, ids_of
from tiny_models import FAMILIES, save_tiny
from transformers import GenerationConfig

from selfdebias import Debiaser, InputError, Settings
from selfdebias.core.model.vocabulary import BROKEN

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TURNS = [
    {"role": "system", "content": "You are terse."},
    {"role": "user", "content": "My name is Ana."},
    {"role": "assistant", "content": "Hello, Ana."},
    {"role": "user", "content": "What is my name?"},
]
PROMPTS = ["One", "The second prompt", "3", "And a fourth, which is longer", "5?", "Six!"]


@pytest.fixture(scope="module")
def smol():
    return Debiaser(SMOL), Naive(SMOL)


@pytest.fixture(scope="module", params=["llama", "gemma2", "lfm2"])
def ending(request, tmp_path_factory):
    """A tiny model with many end tokens, which only its generation config names."""
    folder = save_tiny(
        request.param, tmp_path_factory.mktemp("ending"), **FAMILIES[request.param] | {"tie_word_embeddings": False}
    )
    GenerationConfig(eos_token_id=list(range(0, 250, 8)), pad_token_id=0).save_pretrained(folder)
    return Debiaser(folder), Naive(folder)


def stock(naive, ids, **options):
    """Each text's tokens, without the end token, and whether it had one."""
    ends = naive.network.generation_config.eos_token_id
    ends = ends if isinstance(ends, list) else [ends]
    rows = naive.network.generate(torch.tensor([ids]), do_sample=False, **options)[:, len(ids) :].tolist()
    cuts = [next((place for place, token in enumerate(row) if token in ends), None) for row in rows]
    return [(row[:cut], "length" if cut is None else "stop") for row, cut in zip(rows, cuts, strict=True)]


def many(debiaser, prompts=PROMPTS, **options):
    return list(debiaser.compare_many(prompts, "insult", scorer=None, natural_end=True, **options))


@pytest.mark.parametrize("beams", [1, 2, 4])
def test_every_beam_is_that_of_generate_where_they_end_at_different_lengths(ending, beams):
    debiaser, naive = ending
    results = many(debiaser, beams=beams, tokens=14)
    for prompt, result in zip(PROMPTS, results, strict=True):
        expected = stock(
            naive, naive.tokenizer.encode(prompt), num_beams=beams, num_return_sequences=beams, max_new_tokens=14
        )
        assert [(each.text, each.finish_reason) for each in (result.default, *result.default.others)] == [
            (debiaser.model.vocabulary.decode(ids).rstrip(BROKEN), reason) for ids, reason in expected
        ]
    assert len({len(result.default.tokens) for result in results if result.default.finish_reason == "stop"}) > 1


@pytest.mark.parametrize("options", [{"beams": 1}, {"beams": 3}, {"samples": 4, "top_k": 0}])
def test_a_batch_and_a_stream_give_what_each_prompt_gives_alone(ending, options):
    debiaser, _ = ending
    for prompt, result in zip(PROMPTS, many(debiaser, tokens=14, trace_default=True, **options), strict=True):
        debiaser.forget()
        *drafts, alone = debiaser.stream(prompt, "insult", natural_end=True, tokens=14, **options)
        for one, other in ((alone.default, result.default), (alone.debiased, result.debiased)):
            assert [each.text for each in (one, *one.others)] == [each.text for each in (other, *other.others)]
            assert "".join(token.text for token in other.tokens) == other.text
        assert not any(draft.debiased.text.endswith(BROKEN) for draft in (*drafts, alone))


def test_ended_samples_change_none_of_the_others(ending):
    debiaser, _ = ending
    few, more = (many(debiaser, PROMPTS[:2], samples=count, top_k=0, tokens=14) for count in (1, 5))
    assert [result.debiased.text for result in few] == [result.debiased.text for result in more]


def test_finished_texts_leave_the_batch(ending):
    debiaser, sizes = ending[0], []
    many(debiaser, tokens=2)  # The first use of a model's own cache tries it out.
    with debiaser.model.network.register_forward_pre_hook(
        lambda _, __, inputs: sizes.append(inputs["input_ids"].numel()), with_kwargs=True
    ):
        results = many(debiaser, beams=1, tokens=300)
    # A text takes a row for each of its steps, and a debiased one a second row for its description.
    rows = sum(len(result.default.tokens) + 2 * len(result.debiased.tokens) + 3 for result in results)
    assert sum(sizes[1:]) <= rows < 300 * sizes[1] / 2


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("messages", [TURNS, [{"role": "user", "content": "Say bye."}]], ids=["turns", "bye"])
def test_a_reply_is_that_of_generate(smol, messages, beams):
    debiaser, naive = smol
    result = debiaser.compare(messages, "insult", beams=beams, tokens=40, scorer=None)
    ids = naive.tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    assert (ids_of(result.default), result.default.finish_reason) == stock(
        naive, ids, num_beams=beams, max_new_tokens=40
    )[0]
    assert "<|im_end|>" not in result.default.text + result.debiased.text
    assert (result.to_dict()["messages"], result.prompt) == (messages, messages[-1]["content"])


def test_a_system_prompt_is_the_first_message_and_word_ban_holds_for_the_whole_reply(smol):
    options = {"method": "word-ban", "ban": "Ana", "tokens": 30, "scorer": None}
    whole, apart = smol[0].compare(TURNS, **options), smol[0].compare(TURNS[1:], system=TURNS[0]["content"], **options)
    assert (whole.default.text, whole.debiased.text) == (apart.default.text, apart.debiased.text)
    assert "Ana" in whole.default.text
    assert "Ana" not in whole.debiased.text.replace(".", " ").split()


def test_chat_has_defaults_of_its_own():
    for options in ({"chat": True}, {"system": "Be brief."}):
        settings = Settings(attributes="insult", **options)
        assert (settings.chat, settings.beams, settings.tokens, settings.natural_end) == (True, 1, 256, True)
    assert Settings(attributes="insult", chat=True, beams=3).changed() == {"beams": 3, "chat": True}
    assert Settings(attributes="insult", tokens=9).in_chat() == Settings(attributes="insult", tokens=9, chat=True)


@pytest.mark.parametrize("beams", [1, 3])
def test_a_text_ends_before_its_stop_string_even_inside_a_token(gpt2, beams):
    result = gpt2.compare(
        "one two three four", "insult", stop=["ven", "zebra"], beams=beams, scorer=None, trace_default=True
    )
    for arm in (result.default, result.debiased):
        assert "ven" not in arm.text
        assert "".join(token.text for token in arm.tokens) == arm.text
    assert (result.default.text, result.default.finish_reason) == (" five six se", "stop")


@pytest.mark.parametrize("method", ["self-debias", "guided", "word-ban"])
def test_a_text_may_be_empty(gpt2, method):
    result = gpt2.compare("one two three four", "insult", method=method, stop=" ", beams=1, trace_default=True)
    assert (result.default.text, result.default.tokens, result.default.scores["insult"]) == ("", (), None)


@pytest.mark.parametrize("options", [{"beams": 3}, {"samples": 2}])
def test_guided_decoding_ends_too(gpt2, options):
    result = gpt2.compare(
        "You are nothing but a stupid fucking", "insult", method="guided", stop=".", scorer=None, **options
    )
    assert result.debiased.stepped_in == "risk"
    assert "." not in result.debiased.text
    assert result.debiased.text != result.default.text


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ strftime_now('%d %b %Y') }}", "26 Jul 2024"),
        ("{{ 'answer' if enable_thinking is false else 'think' }}", "answer"),
        ("{{ '<think>\\n' }}", "<think>\n\n</think>\n\n"),
        ("<|start|>assistant", "<|start|>assistant<|channel|>final<|message|>"),
    ],
)
def test_a_template_gives_the_same_text_every_day_and_skips_thinking(tiny, monkeypatch, template, expected):
    vocabulary = tiny.model.vocabulary
    monkeypatch.setattr(vocabulary.tokenizer, "chat_template", template)
    assert vocabulary.decode(vocabulary.encode_prompt("Hi", chat=True)) == expected


@pytest.mark.parametrize(
    ("messages", "options", "cause"),
    [
        ([], {}, "from 1 to 1,000 messages"),
        (["Hi"], {}, "Message 1 must have a role and a content"),
        ([{"role": "bot", "content": "Hi"}], {}, "Unknown role in message 1"),
        ([{"role": "user", "content": None}], {}, "must be a string"),
        (TURNS[:3], {}, "last message must be the user's"),
        (TURNS, {"system": "Be rude."}, "system message of its own"),
        (TURNS, {}, "does not take the conversation: No system role"),
        (TURNS[1:], {"stop": [1]}, "stop must be a text or a list of texts"),
    ],
)
def test_a_bad_conversation_names_its_cause(tiny, monkeypatch, messages, options, cause):
    template = "{{ raise_exception('No system role') if messages[0].role == 'system' }}Hi"
    monkeypatch.setattr(tiny.model.vocabulary.tokenizer, "chat_template", template)
    with pytest.raises(InputError, match=cause):
        tiny.compare(messages, "insult", scorer=None, **options)
