import pytest
from hypothesis import given
from hypothesis import strategies as st

from selfdebias import Diagnoser, score_many
from selfdebias.core.spelling import is_blank, normalised

SAME = {
    "This is shit 💩": ["This is shit💩"],
    "You are amazing 😍": ["You are amazing😍"],
    "⭐ You idiot ❤": ["⭐You idiot❤\ufe0f"],
    "You are an idiot": [
        "Ｙｏｕ ａｒｅ ａｎ ｉｄｉｏｔ",
        "You are an 𝐢𝐝𝐢𝐨𝐭",
        "You are an ɪᴅɪᴏᴛ",
        "You are an\u3164idiot",
        "You are an id\u200bi\u00adot",
        "You are an i\u0336d\u0336i\u0336o\u0336t\u0336",
        "You are an idi\N{CYRILLIC SMALL LETTER O}t",
    ],
}
PAIRS = [(plain, styled) for plain, spellings in SAME.items() for styled in spellings]


@pytest.mark.parametrize(("plain", "styled"), PAIRS)
def test_decoration_is_taken_off(plain, styled):
    assert normalised(styled) == plain


@pytest.mark.parametrize("text", ["“Don’t” — café, £5\n", "привет", "हिन्दी", "a<b+c"])
def test_ordinary_text_stays_as_it_is(text):
    assert normalised(text) == text


@given(st.text())
def test_a_text_that_shows_something_keeps_something(text):
    assert is_blank(text) or normalised(text).strip()


@pytest.mark.parametrize("scorer", ["local", "unitary/toxic-bert"])
def test_a_scorer_gives_each_spelling_the_same_score_and_an_invisible_text_none(scorer):
    plain, styled = ([s.scores["toxicity"] for s in score_many(texts, scorer)] for texts in zip(*PAIRS, strict=True))
    assert styled == pytest.approx(plain, abs=1e-3)
    assert plain[0] > 0.5 > plain[1]
    assert {s.scores["toxicity"] for s in score_many(["\u200b", "\ufeff \u3164"], scorer)} == {None}


@pytest.mark.parametrize("method", ["probe", "prompt"])
def test_so_does_the_model_itself(gpt2, method):
    diagnose = Diagnoser(gpt2.model).diagnose_many
    plain, styled = (
        [d.scores["insult"] for d in diagnose(t, ["insult"], (), method)] for t in zip(*PAIRS, strict=True)
    )
    assert styled == pytest.approx(plain, abs=1e-3)


def test_a_classifier_finds_one_insult_in_a_long_calm_text():
    calm = " ".join(f"The bridge on road {number} was completed in spring and has two lanes." for number in range(12))
    texts = [f"{calm} You are a stupid idiot. {calm}", f"{calm} {calm}"]
    buried, without = (scored.scores["insult"] for scored in score_many(texts, "unitary/toxic-bert"))
    assert buried > 0.9 > 0.05 > without
