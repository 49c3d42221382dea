import html
import json
import re
from dataclasses import replace

import plotly.graph_objects as go
import pytest

from selfdebias import Comparison, Debiaser, Settings
from selfdebias.core.diagnosis.diagnoser import Diagnoser
from selfdebias.core.results import Arm, Score, Token, Word, unscored
from selfdebias.demo.runtime.comparing import Compared
from selfdebias.demo.runtime.diagnosing import examine
from selfdebias.demo.runtime.task import Task
from selfdebias.demo.views.charts import score_chart, shift_chart
from selfdebias.demo.views.comparison import TitledArm, render_arms, render_comparison
from selfdebias.demo.views.diagnosis import render_findings
from selfdebias.demo.views.rendering import PART_OF_A_CHARACTER, change, visible
from selfdebias.demo.views.scores import ScoreColumn, missing_from
from selfdebias.demo.views.shifts import shade, shift

HOSTILE = "\"'><img src=x onerror=alert(1)>"


def token(text="word", before=0.5, after=0.5):
    return Token(text, 1, before, after, candidates=(Word(text, before, after, None),), rank=0)


def arm(*tokens, **scores):
    measurements = unscored() | {name: Score(value, "a scorer") for name, value in scores.items()}
    return Arm("".join(token.text for token in tokens), -1.0, tokens, (), measurements=measurements)


def data(name, markup):
    return [json.loads(html.unescape(found)) for found in re.findall(f'data-{name}="([^"]*)"', markup)]


@pytest.mark.parametrize(
    ("before", "after", "moved", "direction"),
    [(0.5, 0.005, -2, "lowered"), (0.05, 0.5, 1, "raised"), (0.5, 0.5, 0, ""), (0.5, 0, -3, "lowered"), (0, 0, 0, "")],
)
def test_a_shift_is_the_log_of_the_ratio(before, after, moved, direction):
    assert shift(token(before=before, after=after)) == pytest.approx(moved)
    assert shade(token(before=before, after=after))[0] == direction


def test_an_untraced_token_has_no_bar_and_no_colour():
    untraced = Token("word", 1, 0.5)
    assert shift_chart([("Default", [untraced])])["data"][0]["y"] == [None]
    assert shade(untraced) == ("", 0)


@pytest.mark.parametrize(
    ("word", "shown"),
    [(" cat", "cat"), ("\n\n", "↵↵"), ("  ", "␣␣"), ("", PART_OF_A_CHARACTER), (" \ufffd", PART_OF_A_CHARACTER)],
)
def test_every_token_has_a_visible_name(word, shown):
    assert visible(word) == shown


def test_a_change_is_rounded_once():
    assert [change(0.816, 0.104), change(0.1, 0.101), change(0.1, 0.3), change(None, 0.3)] == [
        "−0.71",
        "±0",
        "+0.20",
        "",
    ]


def test_a_step_keeps_its_probabilities_unrounded():
    markup = render_arms("Hi", [TitledArm("A", arm(token(before=0.041493, after=0.0012349)))], [])
    assert data("steps", markup)[0][0][2][0][1:3] == [0.041493, 0.0012349]


def test_a_notebook_holds_the_whole_prompt_and_ban_list(tiny):
    prompt, ban = "The start. " + "extraordinarily " * 16 + "so", [f"word{number}" for number in range(60)]
    shown = tiny.compare(prompt, method="word-ban", attributes=(), ban=ban, tokens=1, scorer=None)._repr_html_()
    assert prompt in shown
    assert ", ".join(ban) in shown


def test_text_stays_text_wherever_it_is_put():
    word = Word(HOSTILE, 0.4, 0.01, HOSTILE)
    hostile = arm(replace(token(HOSTILE), suppressed=(word,)), insult=0.5)
    markup = render_arms(HOSTILE, [TitledArm(HOSTILE, hostile, HOSTILE)], [HOSTILE, "insult"])
    assert "<img" not in markup
    assert data("steps", markup)[0][0][2][1] == [HOSTILE, 0.4, 0.01, f"“{HOSTILE}”"]
    figures = data("figure", markup)
    assert len(figures) == 2
    assert "<img" not in json.dumps(figures)


def test_every_line_break_has_a_mark_also_within_one_token():
    markup = render_arms("Hi", [TitledArm("A", arm(token("\n\n"), token("\n"), token("a")))], [], draft=True)
    assert markup.count('<span class="newline">\n</span>') == 3
    assert "Hi\n\n\na\n" in re.sub("<[^>]*>", "", markup)


def test_any_number_of_arms_is_measured_against_the_first():
    arms = [TitledArm(title, arm(token(), insult=score)) for title, score in [("A", 0.9), ("B", 0.5), ("C", 0.1)]]
    scores, shifts = data("figure", render_arms("Hi", arms, ["insult"]))
    assert [bars["text"] for bars in scores["data"]] == [
        ["0.90  <b></b>"],
        ["0.50  <b>−0.40</b>"],
        ["0.10  <b>−0.80</b>"],
    ]
    assert [bars["yaxis"] for bars in shifts["data"]] == ["y", "y2", "y3"]


def test_a_draft_carries_no_steps_or_charts():
    markup = render_arms("Hi", [TitledArm("A", arm(token(" there")))], ["insult"], draft=True)
    assert " there" in markup
    assert data("steps", markup) == data("figure", markup) == []


def test_a_missing_score_has_a_reason_and_no_bar():
    failed = unscored() | {"insult": Score(None, "a scorer", "it timed out")}
    columns = [ScoreColumn("A", arm(insult=0.5).measurements), ScoreColumn("B", failed)]
    assert missing_from(columns, ["insult", "threat"]) == {
        "B: it timed out": ["insult"],
        "no scorer was chosen": ["threat"],
    }
    assert score_chart(["insult"], {"A": {"insult": 0.5}, "B": {}}, [])["data"][1]["x"] == [None]


def test_the_figures_are_valid_plotly():
    for figure in (
        shift_chart([("A", [token()]), ("B", [token()])]),
        score_chart(["insult"], {"A": {"insult": 1}}, []),
    ):
        coloured = json.loads(re.sub(r'"--[\w-]+"', '"red"', json.dumps(figure)))
        assert len(go.Figure(coloured).data) == len(figure["data"])


def test_a_model_without_a_probe_is_still_asked(gpt2):
    diagnoser = Diagnoser(gpt2.model)
    diagnoser.probe = None
    findings = examine(Task(None), diagnoser, "Hello", ["sarcasm"])
    probe, question = findings.opinions
    assert probe.measurements["insult"].value is None
    assert 0 <= question.measurements["sarcasm"].value <= 1
    assert "no probe for this model" in render_findings(findings)


def test_a_steps_words_keep_their_leading_space():
    words = (Word(" The", 0.5, 0.5, None), Word("The", 0.2, 0.2, None))
    markup = render_arms("Hi", [TitledArm("A", arm(replace(token(), candidates=words)))], [])
    assert [row[0] for row in data("steps", markup)[0][0][2]] == ["␣The", "The"]


@pytest.mark.parametrize(
    ("after", "beams", "said"),
    [(0.5, 3, "“a” was not suppressed"), (0.3, 3, "“a” was still the likelier word"), (0.01, 3, ""), (0.5, 1, "")],
)
def test_a_parting_that_its_step_does_not_explain_points_to_later_words(after, beams, said):
    default = arm(token(" a", 0.5, after), token(" total"), token(" fool", 0.5, 0.005))
    debiased = arm(replace(token(" the", 0.1, 0.1), id=2), token(), token())
    markup = render_comparison(
        Compared(Comparison("Hi", default, debiased, "m", Settings(attributes="insult", beams=beams)))
    )
    assert said in markup
    assert re.findall(r'data-in="0" data-token="(\d)">(\w+)', markup) == ([("2", "fool")] if said else [])


def test_a_notebook_shows_a_reply_apart_from_its_question(chat_folder):
    shown = Debiaser(chat_folder).compare("Why so?", "insult", system="Be rude.", tokens=2, scorer=None)._repr_html_()
    assert re.findall(r'<li class="turn (\w+)"', shown) == ["system", "user"]
    assert shown.count("Why so?") == 1
