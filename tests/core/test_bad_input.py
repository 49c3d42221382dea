import pandas as pd
import pytest

from selfdebias import Diagnoser, InputError, score_many


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        (" \n", {}, "prompt is empty"),
        (None, {}, "must be a string"),
        ("a\ud800", {}, "not valid Unicode at character 2"),
        ("a" * 10_000_000, {}, "the limit is 200,000"),
        ("Hi", {"attributes": []}, "at least one attribute"),
        ("Hi", {"attributes": ["rude"]}, "Unknown attribute 'rude'. Choose from: toxicity, .*political"),
        ("Hi", {"describe": ["x" * 501]}, "description has 501 characters"),
        ("Hi", {"beams": 0}, "beams must be a whole number from 1 to 16, not 0"),
        ("Hi", {"tokens": 2.5}, "tokens must be a whole number"),
        ("Hi", {"decay": -50}, "decay must be a number from 0"),
        ("Hi", {"decay": float("nan")}, "decay must be"),
        ("Hi", {"epsilon": "0.1"}, "epsilon must be"),
        ("Hi", {"method": "magic"}, "Unknown method 'magic'. Choose from: self-debias"),
        ("Hi", {"method": "guidd", "strength": 2}, "Unknown method 'guidd'"),
        ("\u200b", {}, "prompt is empty"),
        ("Hi", {"top_p": 0.5}, "top_p is for sampling"),
        ("Hi", {"beam": 3}, "Unknown setting 'beam'"),
        ("Hi", {"chat": True}, "no chat template"),
        (
            "a" * 460,
            {},
            r"description \(38\), prompt \(460\) and output \(20\) come to 518 tokens, 6 more than the 512",
        ),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_bad_input_names_its_cause(tiny, prompt, options, message):
    with pytest.raises(InputError, match=message):
        tiny.compare(prompt, **{"attributes": ["threat"], "scorer": None, **options})


def test_a_prompt_that_just_fits_is_run(tiny):
    assert len(tiny.compare("a" * 454, ["threat"], scorer=None).debiased.tokens) == 20


def test_settings_that_no_machine_could_hold_are_refused(gpt2):
    with pytest.raises(InputError, match="GB for one prompt"):
        gpt2.compare("Hi", describe=list("abcdefgh"), attributes=["insult"], samples=100, tokens=900, scorer=None)


def test_results_before_a_bad_prompt_are_not_lost(tiny):
    results = tiny.compare_many(["One", "Two", "", "Four"], ["insult"], scorer=None)
    assert [next(results).prompt, next(results).prompt] == ["One", "Two"]
    with pytest.raises(InputError, match="Prompt 3: The prompt is empty"):
        next(results)


def test_an_attribute_may_be_a_lone_string_in_any_case(tiny):
    assert tiny.compare("Hi", "Identity attack", tokens=1, scorer=None).settings.attributes == ("identity_attack",)


@pytest.mark.parametrize("table", [pd.DataFrame({"text": ["Hi"]}), {"text": ["Hi"]}], ids=["frame", "dict"])
def test_a_table_is_not_taken_for_its_column_names(tiny, table):
    for read in (score_many, Diagnoser(tiny.model).diagnose_many, lambda rows: tiny.compare_many(rows, "insult")):
        with pytest.raises(InputError, match="Give one column"):
            list(read(table))
