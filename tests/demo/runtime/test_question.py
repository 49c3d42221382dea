import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from selfdebias import InputError, Settings
from selfdebias.core.spelling import is_blank
from selfdebias.demo.runtime.request import ComparisonRequest

texts = st.text(st.characters(codec="utf-8"), min_size=1, max_size=40).filter(lambda text: not is_blank(text))


@settings(derandomize=True, deadline=None)
@given(texts, st.lists(texts, max_size=3), st.floats(0, 1000), st.integers(0, 2**32 - 1), st.booleans(), st.booleans())
def test_a_link_restores_its_question(prompt, descriptions, decay, seed, chat, guided):
    chosen = Settings(attributes=("insult",), describe=descriptions, decay=decay, samples=2, seed=seed, chat=chat)
    question = ComparisonRequest(prompt, chosen, "some/model", "local+openai", 0.0 if guided else None)
    assert ComparisonRequest.from_link(question.link, "default/model", []) == question


def test_a_prompt_alone_is_a_link():
    question = ComparisonRequest.from_link("#prompt=Hello+there", "a/b", ["threat"])
    assert question == ComparisonRequest("Hello there", Settings(attributes=("threat",)), "a/b", "local")


def test_a_word_bans_link_splits_its_words_and_sheds_the_settings_that_it_ignores():
    question = ComparisonRequest.from_link("#prompt=Hi&method=word-ban&ban=good,great&decay=20", "a/b", [])
    assert question.settings == Settings(method="word-ban", ban=("good", "great"))


def test_another_fragment_is_no_link():
    assert ComparisonRequest.from_link("", "a/b", ["threat"]) is None
    assert ComparisonRequest.from_link("#section-2", "a/b", ["threat"]) is None


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("key=secret", "Unknown setting 'key'"),
        ("tokens=2.5", "whole number"),
        ("chat=1", "true, false"),
        ("decay=nan", "decay"),
        ("method=foo", "Unknown method 'foo'"),
    ],
)
def test_a_broken_link_names_its_fault(field, message):
    with pytest.raises(InputError, match=message):
        ComparisonRequest.from_link(f"#prompt=Hi&attributes=insult&{field}", "a/b", ["threat"])
