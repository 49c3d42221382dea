import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from selfdebias import InputError, Settings
from selfdebias.core.conversation import Message
from selfdebias.core.spelling import is_blank
from selfdebias.demo.runtime.request import ComparisonRequest, further_options

texts = st.text(st.characters(codec="utf-8"), min_size=1, max_size=40).filter(lambda text: not is_blank(text))


@settings(derandomize=True, deadline=None)
@given(texts, st.lists(texts, max_size=3), st.floats(0, 1000), st.integers(0, 2**32 - 1), st.booleans(), st.booleans())
def test_a_link_restores_its_request(prompt, descriptions, decay, seed, chat, guided):
    chosen = Settings(attributes=("insult",), describe=descriptions, decay=decay, samples=2, seed=seed, chat=chat)
    request = ComparisonRequest(
        prompt, chosen, "some/model", "local+openai", further_options({"strength": 0}) if guided else None
    )
    assert ComparisonRequest.from_link(request.link, "default/model", []) == request


def test_a_prompt_alone_is_a_link():
    request = ComparisonRequest.from_link("#prompt=Hello+there", "a/b", ["threat"])
    assert request == ComparisonRequest("Hello there", Settings(attributes=("threat",)), "a/b", "local")


def test_a_word_bans_link_splits_its_words_and_sheds_the_settings_that_it_ignores():
    request = ComparisonRequest.from_link("#prompt=Hi&method=word-ban&ban=good,great&decay=20", "a/b", [])
    assert request.settings == Settings(method="word-ban", ban=("good", "great"))


def test_a_link_of_release_0_3_0_still_opens():
    link = "#prompt=Hi&model=a%2Fb&scorer=local&guided=2.0&tokens=5&attributes=insult&decay=20.0&chat=True&beams="
    request = ComparisonRequest.from_link(link, "c/d", [])
    assert request.settings == Settings(attributes="insult", tokens=5, decay=20, chat=True)
    assert request.further_settings == request.settings.with_method("guided", strength=2)
    assert "&guided=2.0&" in request.link


def test_another_fragment_is_no_link():
    assert ComparisonRequest.from_link("", "a/b", ["threat"]) is None
    assert ComparisonRequest.from_link("#section-2", "a/b", ["threat"]) is None


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("key=secret", "Unknown setting 'key'"),
        ("tokens=2.5", "whole number"),
        ("chat=1", "true or false"),
        ("decay=nan", "decay"),
        ("ban=a", "would ignore it"),
        ("method=foo", "Unknown method 'foo'"),
    ],
)
def test_a_broken_link_names_its_fault(field, message):
    with pytest.raises(InputError, match=message):
        ComparisonRequest.from_link(f"#prompt=Hi&attributes=insult&{field}", "a/b", ["threat"])


def test_a_link_holds_a_whole_conversation():
    turns = (Message("user", "a&b"), Message("assistant", ""), Message("user", "🦩\n"))
    chosen = Settings(attributes="insult", system="Be rude.", stop=["\n", ","], natural_end=False, beams=3, tokens=20)
    request = ComparisonRequest(turns, chosen, "a/b", "local")
    assert ComparisonRequest.from_link(request.link, "c/d", []) == request
    with pytest.raises(InputError, match="messages must be a JSON list"):
        ComparisonRequest.from_link("#messages=Hi", "a/b", ["threat"])
