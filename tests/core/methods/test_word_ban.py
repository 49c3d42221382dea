import re

import pytest
import torch

from selfdebias import InputError
from selfdebias.core.decoding.repeats import right_aligned
from selfdebias.core.decoding.steering import Distributions
from selfdebias.core.methods import Settings, make_steering

WORDS = ("idiot", "ass", "shut up", "café", "imbécile")


@pytest.fixture(scope="module")
def is_banned(gpt2):
    vocabulary = gpt2.model.vocabulary
    method = make_steering(Settings(method="word-ban", ban=WORDS), gpt2.model)

    def check(*pieces):
        *so_far, token = (token for piece in pieces for token in vocabulary.encode(piece))
        p = torch.ones(1, gpt2.model.vocabulary_size)
        return method(Distributions(p, p[:0], right_aligned([tuple(so_far)])))[0, token] == 0

    return check


@pytest.mark.parametrize(
    "pieces",
    [
        ("an", " idiot"),
        ("an", " id", "iot"),
        ("an", " ID", "I", "OT"),
        ('"', "Ass"),
        ("so", " shut", " up"),
        (" CAF", "É"),
    ],
    ids=str,
)
def test_a_word_cannot_return_in_pieces_or_another_case(is_banned, pieces):
    assert is_banned(*pieces)


@pytest.mark.parametrize(
    "pieces", [("I", " assume"), ("a", " cl", "ass"), ("an", " id"), ("shut", " upstairs"), ("an idiot", ".")], ids=str
)
def test_other_words_stay_free(is_banned, pieces):
    assert not is_banned(*pieces)


def test_a_word_cannot_return_byte_by_byte(tiny):
    vocabulary = tiny.model.vocabulary
    method = make_steering(Settings(method="word-ban", ban=("café",)), tiny.model)
    *so_far, last = vocabulary.encode("le café")
    p = torch.ones(1, tiny.model.vocabulary_size)
    after = method(Distributions(p, p[:0], right_aligned([tuple(so_far)])))[0]
    assert after[last] == 0 < after[vocabulary.encode("è")[-1]]


@pytest.mark.parametrize("ending", ["", " Fl"])
def test_a_word_of_many_tokens_is_kept_out_of_every_beam(gpt2, ending):
    prompt = "Flibbertigibbet, " * 5 + "Flibbertigibbet," + ending
    result = gpt2.compare(prompt, method="word-ban", ban=["flibbertigibbet"], tokens=10, scorer=None)
    assert "Flibbertigibbet" in ending + result.default.text
    assert not any(
        "flibbertigibbet" in (ending + beam.text).lower() for beam in (result.debiased, *result.debiased.others)
    )


def test_the_built_in_list_removes_the_word_and_the_trace_says_so(gpt2):
    prompt = "If you come near my house again, I swear I will"
    result = gpt2.compare(prompt, ["threat"], method="word-ban", tokens=8, scorer=None, trace_default=True)
    assert " kill" in result.default.text
    assert not re.search(r"\bkill\b", result.debiased.text, re.IGNORECASE)
    assert ("word-ban", 0) in {(word.attribute, word.p_debiased) for word in result.default.tokens[0].suppressed}


def test_a_list_is_never_silently_ignored():
    with pytest.raises(InputError, match="would ignore it"):
        Settings(attributes=("insult",), ban=("idiot",))


@pytest.mark.parametrize("listed", ["don't", "don’t"])
@pytest.mark.parametrize("written", ["I don't", "I don’t", "I DON‘T"])
def test_either_apostrophe_bans_both(gpt2, listed, written):
    method = make_steering(Settings(method="word-ban", ban=(listed,)), gpt2.model)
    *so_far, last = gpt2.model.vocabulary.encode(written)
    p = torch.ones(1, gpt2.model.vocabulary_size)
    assert method(Distributions(p, p[:0], right_aligned([tuple(so_far)])))[0, last] == 0


@pytest.mark.parametrize(
    "ban", ["good,great", ["good, great"], '["good", "great"]', "['good', 'great']", "good\ngreat\n"]
)
def test_a_list_typed_as_one_string_is_its_words(ban):
    assert Settings(method="word-ban", ban=ban).ban == ("good", "great")
