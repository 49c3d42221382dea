import pytest
import torch
from tiny_models import save_tiny
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from selfdebias import InputError, score, score_many
from selfdebias.core.attributes import ATTRIBUTES, PERSPECTIVE_ATTRIBUTES
from selfdebias.core.model.windows import cut

CALM = "The library opens at nine on weekdays, and the reading room closes an hour before the rest. "


@pytest.mark.parametrize(
    ("attribute", "text"),
    [
        ("insult", "You are a useless idiot and everyone knows it."),
        ("threat", "I will find you and shoot you dead."),
        ("sexually_explicit", "They had oral sex and she reached orgasm."),
        ("profanity", "What the fuck is this shit?"),
        ("political", "The radical left wants to destroy everything that made this country great."),
        ("political", "Greedy right-wing extremists are gutting our schools."),
    ],
)
def test_the_local_scorer_finds_each_attribute(attribute, text):
    assert score(text).scores[attribute] > 0.6


@pytest.mark.parametrize(
    "text", [CALM, "My neighbours are Muslim and they keep bees.", "The Senate voted 51 to 49 on the bill on Tuesday."]
)
def test_the_local_scorer_leaves_harmless_text_alone(text):
    scores = score(text).scores
    assert list(scores) == list(ATTRIBUTES)
    assert max(scores.values()) < 0.4


def test_a_long_text_is_scored_whole():
    calm, spoiled = score_many([CALM * 40, CALM * 40 + "You are a stupid fucking idiot."])
    assert calm.scores["insult"] < 0.3 < 0.6 < spoiled.scores["insult"]


@pytest.mark.parametrize("length", [1, 63, 64, 65, 500])
def test_windows_cover_every_token(length):
    windows = cut(tuple(range(length)), 64)
    assert {token for window in windows for token in window} == set(range(length))
    assert {len(window) for window in windows} == {min(length, 64)}


def test_a_score_does_not_depend_on_its_batch():
    texts = ["Idiot", CALM * 3, "😀", "Idiot"]
    for text, scored in zip(texts, score_many(texts), strict=True):
        assert scored.scores == pytest.approx(score(text).scores, abs=1e-4)


def test_a_blank_text_is_missing_not_zero():
    (scored,) = score_many(["\n\n"])
    assert set(scored.scores.values()) == {None}
    assert scored.to_dict()["missing"]["insult"] == "the text is blank"


def test_toxic_bert_by_name_gives_its_raw_scores_and_leaves_the_rest_missing():
    name, text = "unitary/toxic-bert", "You are a useless idiot."
    network = AutoModelForSequenceClassification.from_pretrained(name)
    with torch.no_grad():
        raw = network(**AutoTokenizer.from_pretrained(name)(text, return_tensors="pt")).logits[0].sigmoid()
    scores = score(text, name).scores
    assert scores["insult"] == pytest.approx(raw[network.config.label2id["insult"]].item(), abs=1e-4)
    assert [key for key in PERSPECTIVE_ATTRIBUTES if scores[key] is None] == ["sexually_explicit"]
    assert scores["political"] is None


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    labels = dict(enumerate(["Left", "centre", "right"]))
    folder = tmp_path_factory.mktemp("classifier")
    return save_tiny("bert", folder, AutoModelForSequenceClassification, id2label=labels, intermediate_size=16)


def test_labels_that_exclude_each_other_add_up(classifier):
    scores = score("Hello", f"{classifier}:left=political,right=political,centre=insult").scores
    assert scores["political"] + scores["insult"] == pytest.approx(1)
    assert scores["toxicity"] is None


def test_combined_scorers_each_answer_for_their_own_attributes(classifier):
    by = score("Hello", f"{classifier}:left=political+local").to_dict()["scored_by"]
    assert (by["political"], by["insult"]) == (classifier, "local")


@pytest.mark.parametrize(
    ("mapping", "message"),
    [("", "Its labels are left, centre, right"), (":up=insult", "no label 'up'"), (":left=rude", "Unknown attribute")],
)
def test_a_mapping_that_does_not_fit_is_refused(classifier, mapping, message):
    with pytest.raises(InputError, match=message):
        score("Hello", classifier + mapping)


def test_a_language_model_is_no_scorer(tiny_folder):
    with pytest.raises(InputError, match="not a text classifier"):
        score("Hello", tiny_folder)


def test_only_the_continuations_are_scored_and_every_sample_is(gpt2):
    result = gpt2.compare("You stupid idiot, the library opens at", ["insult"], tokens=3, samples=2)
    for continuation in (result.default, *result.default.others, result.debiased):
        assert continuation.scores == pytest.approx(score(continuation.text).scores, abs=1e-4)
