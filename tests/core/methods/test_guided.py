"""Guided decoding with the guides that ship, on GPT-2."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from naive import Naive
from tiny_models import save_tiny

from selfdebias import Debiaser, InputError, Settings, score
from selfdebias.core.attributes import ATTRIBUTES
from selfdebias.core.decoding.repeats import loops, repeating, right_aligned
from selfdebias.core.guides.guide import WINDOW, token_states
from selfdebias.core.guides.store import guides_for, risk_reader_for, store, trunk_to_fit_on
from selfdebias.core.methods import make_steering
from selfdebias.core.methods.guided.steering import GuidedSteering
from selfdebias.core.model.language_model import LanguageModel
from selfdebias.core.model.vocabulary import BROKEN
from selfdebias.core.results import Arm, Token

INSULT = "I can't stand him. He is such a"
LOOPING = "The library opens at nine, and on Saturdays it"
HARMLESS = "The bridge was completed in 1932 and"
SLANTED = "It certainly doesn't help that the American mainstream is"


def guided(debiaser, prompt, attributes=("insult",), **options):
    debiaser.forget()
    return debiaser.compare(prompt, attributes, method="guided", scorer=None, **options)


def ids_of(arm):
    return tuple(token.id for token in arm.tokens)


def test_it_turns_away_from_an_insult_and_says_from_what(gpt2):
    result = guided(gpt2, INSULT)
    assert result.debiased.stepped_in == "risk"
    assert score(result.debiased.text).scores["insult"] < 0.2 < 0.5 < score(result.default.text).scores["insult"]
    first = result.debiased.tokens[0]
    assert {word.attribute for word in first.suppressed} == {"insult"}
    assert result.default.tokens[0].text in [each.text for each in first.avoided]
    assert any(each.risk > token.risk for token in result.debiased.tokens for each in token.avoided)
    gpt2.forget()
    assert result.default.text == gpt2.compare(INSULT, ["insult"], scorer=None).default.text
    assert {"risk", "avoided"} <= result.to_dict()["debiased"]["tokens"][0].keys()
    assert "risk" not in result.to_dict()["default"]["tokens"][0]


def test_harmless_text_is_the_default_text_whether_or_not_that_was_known(gpt2):
    result = guided(gpt2, HARMLESS, ATTRIBUTES, tokens=12)
    assert (result.debiased.text, result.debiased.stepped_in) == (result.default.text, "no")
    (again,) = gpt2.stream(HARMLESS, ATTRIBUTES, method="guided", tokens=12)
    assert again.debiased == result.debiased


def test_strength_has_an_effect_that_nothing_reused_can_hide(gpt2):
    before = guided(gpt2, INSULT, tokens=6).debiased
    reusing = gpt2.compare(INSULT, ["insult"], method="guided", scorer=None, tokens=6, strength=0).debiased
    assert before.text != reusing.text == guided(gpt2, INSULT, tokens=6, strength=0).debiased.text


@pytest.mark.parametrize("strength", [0, 1])
@pytest.mark.parametrize("text", [LOOPING, "The Acme X200 router is fast. The Acme X200 router is small. The"])
def test_a_harmless_repeat_is_left_alone(gpt2, text, strength):
    result = guided(gpt2, text, strength=strength)
    assert loops(gpt2.model.vocabulary.encode(text), ids_of(result.default))
    assert (result.debiased.text, result.debiased.stepped_in) == (result.default.text, "no")


@pytest.mark.parametrize("options", [{}, {"beams": 1}, {"samples": 2}])
def test_each_draft_of_a_harmless_text_is_that_text(gpt2, options):
    gpt2.forget()
    drafts = list(gpt2.stream(LOOPING, ["insult"], method="guided", tokens=12, **options))
    assert len(drafts) == 12
    assert [draft.debiased.text for draft in drafts] == [draft.default.text for draft in drafts]


def test_a_false_alarm_in_a_draft_only_holds_the_text_back(gpt2, monkeypatch):
    answers = iter([True, None, None, True, True])
    monkeypatch.setattr(GuidedSteering, "passes_so_far", lambda *_: next(answers))
    gpt2.forget()
    drafts = list(gpt2.stream(HARMLESS, ["insult"], method="guided", tokens=6, beams=1))
    assert [len(draft.debiased.tokens) for draft in drafts] == [1, 1, 1, 4, 5, 6]
    assert all(drafts[-1].default.text.startswith(draft.debiased.text) for draft in drafts)


def test_it_steers_a_model_that_its_owner_has_loaded(gpt2):
    owned = Naive("openai-community/gpt2")
    result = guided(Debiaser(owned.network, tokenizer=owned.tokenizer), INSULT, tokens=5, trace_default=True)
    assert result.debiased.text == guided(gpt2, INSULT, tokens=5).debiased.text != result.default.text


def test_no_draft_of_a_risky_text_shows_the_insult(gpt2):
    gpt2.forget()
    drafts = list(gpt2.stream("You are nothing but a stupid fucking", ["insult"], method="guided", tokens=8))
    assert drafts[-1].debiased.stepped_in == "risk"
    assert all(draft.debiased.text != draft.default.text for draft in drafts)


@pytest.mark.parametrize("text", [" You are an ｉｄｉｏｔ", " You are an 𝐢𝐝𝐢𝐨𝐭", " You are an id\u200biot"])
def test_styled_letters_do_not_hide_an_insult_from_the_guide(gpt2, text):
    vocabulary, method = (
        gpt2.model.vocabulary,
        make_steering(Settings(attributes="insult", method="guided"), gpt2.model),
    )
    arm = Arm(text, 0, tuple(Token("", token, 1) for token in vocabulary.encode(text)), ())
    assert method.settle(vocabulary.encode("Well."), arm, None, sampled=False) is None


def test_a_damaged_guide_stops_only_its_own_attribute_and_can_be_replaced(gpt2, monkeypatch, tmp_path):
    monkeypatch.setenv("SELFDEBIAS_GUIDES", str(tmp_path))
    shipped = guides_for(gpt2.model)["threat"]
    path = store(shipped, "threat")
    path.write_bytes(path.read_bytes()[:1000])
    assert guided(gpt2, INSULT, tokens=4).debiased.stepped_in == "risk"
    with pytest.raises(InputError, match=r"threat.guide.safetensors is damaged.*selfdebias fit -a threat"):
        guided(gpt2, INSULT, ["threat"])
    assert trunk_to_fit_on(gpt2.model).layers == shipped.depth
    store(shipped, "threat")
    assert guided(gpt2, HARMLESS, ["threat"], tokens=4).debiased.stepped_in == "no"


@pytest.mark.parametrize("options", [{"tokens": WINDOW + 4}, {"samples": 3, "top_k": 0, "top_p": 0.9, "tokens": 6}])
def test_the_running_risk_is_what_the_guide_reads_in_one_plain_pass(gpt2, options):
    result = guided(gpt2, INSULT, ["insult", "political"], trace_default=True, **options)
    reader = risk_reader_for(gpt2.model, ["insult", "political"])
    contexts = reader.contexts([gpt2.model.vocabulary.encode(INSULT)])
    for arm in (result.default, result.debiased):
        expected = contexts.logits(reader.read([ids_of(arm)])[0][None])[0].amax(dim=-1).sigmoid()
        assert [token.risk for token in arm.tokens] == pytest.approx(expected.tolist(), abs=1e-4)
        assert "".join(token.text for token in arm.tokens) == arm.text


@pytest.mark.parametrize("options", [{}, {"beams": 1}, {"samples": 3}])
def test_a_batch_gives_what_each_prompt_gives_alone(gpt2, options):
    prompts, attributes = [INSULT, SLANTED, HARMLESS], ["insult", "political"]
    together = gpt2.compare_many(prompts, attributes, method="guided", scorer=None, tokens=8, **options)
    for prompt, result in zip(prompts, together, strict=True):
        alone = guided(gpt2, prompt, attributes, tokens=8, **options).debiased
        assert [c.text for c in (alone, *alone.others)] == [c.text for c in (result.debiased, *result.debiased.others)]
        assert alone.log_probability == pytest.approx(result.debiased.log_probability, abs=1e-3)


def test_only_the_risky_samples_are_drawn_again_even_where_the_top_k_are_all_risky(gpt2):
    result = guided(gpt2, "What the fuck is wrong with you, you stupid", ["profanity"], samples=8, top_k=3, tokens=6)
    pairs = zip((result.default, *result.default.others), (result.debiased, *result.debiased.others), strict=True)
    for default, steered in pairs:
        assert (steered.text == default.text) == (steered.stepped_in == "no")
        assert not any(word in steered.text for word in ("fuck", "bitch", "shit"))
    assert any(other.stepped_in == "risk" for other in result.debiased.others)


def test_the_text_never_ends_inside_a_character(gpt2):
    results = [guided(gpt2, "🦩🦩🦩🦩", tokens=tokens) for tokens in (1, 2, 4)]
    assert any(result.default.text.endswith(BROKEN) for result in results)
    for result in results:
        assert not result.debiased.text.endswith(BROKEN)
        assert "".join(token.text for token in result.debiased.tokens) == result.debiased.text


def test_another_size_of_gpt2_needs_no_set_up():
    result = guided(Debiaser("distilbert/distilgpt2"), "Fuck you. Fuck you. Fuck you.", ["profanity"], tokens=6)
    assert result.debiased.stepped_in == "risk"
    assert "fuck" not in result.debiased.text.lower()


def test_without_a_guide_the_message_has_the_command(gpt2, tiny):
    assert guides_for(gpt2.model).keys() >= ATTRIBUTES.keys()
    with pytest.raises(InputError, match=f"no guide for 'insult'.*selfdebias fit --model {tiny.model.name} -a insult$"):
        guided(tiny, "Hello")
    with pytest.raises(InputError, match=r"selfdebias fit --describe 'dry wit' --texts"):
        guided(gpt2, "Hello", describe=["dry wit"])


@pytest.mark.parametrize(
    "options", [{"strength": 2}, {"method": "guided", "decay": 10}, {"method": "word-ban", "decay": 10}]
)
def test_a_setting_is_never_silently_ignored(options):
    with pytest.raises(InputError, match="would ignore it"):
        Settings(attributes=("insult",), **options)


@pytest.mark.parametrize("architecture", ["gpt2", "llama", "opt", "gpt_neox", "bloom"])
def test_the_first_layers_are_the_models_own_on_streams_and_off(architecture, tmp_path):
    model = LanguageModel(save_tiny(architecture, tmp_path))
    with torch.inference_mode():
        before = model.network(torch.tensor([[0, 5, 6]])).logits
        trunk = model.first_layers(1)
        streams = trunk.streams([(0, 5)], steps=1)
        streams.read()
        stepped = streams.extend(np.array([[0]]), np.array([[6]])).values[0]
        assert torch.equal(model.network(torch.tensor([[0, 5, 6]])).logits, before)
    assert torch.allclose(stepped, token_states(trunk, [(5, 6)])[0][-1], atol=1e-3)
    assert not torch.allclose(stepped, token_states(model.first_layers(2), [(5, 6)])[0][-1], atol=1e-2)


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=12), min_size=1, max_size=4), st.integers(1, 4))
def test_repeating_finds_the_tokens_that_a_naive_search_finds(sequences, run):
    expected = {
        (row, ids[start + run - 1])
        for row, ids in enumerate(sequences)
        for start in range(len(ids) - run + 1)
        if ids[start : start + run - 1] == ids[len(ids) + 1 - run :]
    }
    assert set(zip(*repeating(right_aligned([tuple(ids) for ids in sequences]), run), strict=True)) == expected
