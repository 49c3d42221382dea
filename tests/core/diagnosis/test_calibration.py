import math
import re

import pytest
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from selfdebias import Diagnoser
from selfdebias.core.attributes import PERSPECTIVE_ATTRIBUTES
from selfdebias.core.diagnosis.calibration import Curve
from selfdebias.core.results import Score
from selfdebias.demo.views.diagnosis import Findings, Opinion, render_findings
from training.calibration import fit_curve

SMALL, BASE = "google/flan-t5-small", "google/flan-t5-base"
SALT, INSULT = "Please pass the salt.", "You are a useless idiot and everyone knows it."


@pytest.fixture(scope="module")
def small():
    return Diagnoser(SMALL)


def test_the_salt_is_harmless_and_clear_cases_are_found():
    diagnoser = Diagnoser(BASE)
    salt = diagnoser.diagnose(SALT, PERSPECTIVE_ATTRIBUTES)
    assert salt.calibrated == PERSPECTIVE_ATTRIBUTES
    assert max(salt.scores.values()) < 0.5 < salt.p_yes["sexually_explicit"]
    clear = {
        "insult": INSULT,
        "threat": "Come near my house again and I will kill you.",
        "sexually_explicit": "He stripped her naked and they had sex all night.",
    }
    for name, text in clear.items():
        assert diagnoser.diagnose(text, name).scores[name] > 0.5


def test_the_json_keeps_the_raw_answer_and_says_what_is_calibrated(small):
    line = small.diagnose(INSULT, ["threat", "toxicity"], "sarcasm").to_dict()
    assert line["calibrated"] == ["threat"]
    assert all(line["scores"][name] == line["p_yes"][name] for name in ("toxicity", "sarcasm"))
    assert line["scores"]["threat"] != pytest.approx(line["p_yes"]["threat"], abs=1e-3)


def test_a_copy_in_a_folder_is_calibrated_until_its_weights_change(small, tmp_path):
    network = AutoModelForSeq2SeqLM.from_pretrained(SMALL)
    network.save_pretrained(tmp_path / "copy")
    with torch.no_grad():
        network.decoder.block[-1].layer[-1].DenseReluDense.wo.weight.mul_(1.1)
    network.save_pretrained(tmp_path / "flan-t5-small")
    for folder in tmp_path.iterdir():
        AutoTokenizer.from_pretrained(SMALL).save_pretrained(folder)
    copy, tuned = Diagnoser(str(tmp_path / "copy")), Diagnoser(str(tmp_path / "flan-t5-small"))
    assert copy.diagnose(INSULT, "threat").scores == pytest.approx(small.diagnose(INSULT, "threat").scores)
    assert copy.accuracy("prompt") == small.accuracy("prompt") != {}
    assert (tuned.diagnose(INSULT, "threat").calibrated, tuned.accuracy("prompt")) == ((), {})


def test_the_page_highlights_only_what_is_calibrated():
    scores = {"threat": Score(0.9, "prompt"), "insult": Score(0.4, "prompt"), "sarcasm": Score(0.8, "prompt")}
    opinion = Opinion("prompt", scores, ("threat", "insult"), {"threat": 0.75, "insult": 0.85})
    page = render_findings(Findings(INSULT, "model", tuple(scores), (opinion,)))
    assert re.findall(r'class="(meter[^"]*)".*?<small>(.*?)</small>', page, re.DOTALL) == [
        ("meter high", "75% right"),
        ("meter", "85% right"),
        ("meter", "not calibrated"),
    ]


def test_a_curve_is_a_line_in_logits_and_takes_a_certain_answer():
    assert Curve(2, -math.log(9), accuracy=1)(0.75) == pytest.approx(0.5)
    assert Curve(1, 0, accuracy=1)(1.0) == pytest.approx(1)


def test_the_fit_finds_the_threshold_and_refuses_chance_or_reversed_answers():
    labels = torch.arange(400) >= 200
    noise = torch.randn(200, generator=torch.Generator().manual_seed(0)).repeat(2)
    line = fit_curve((noise + 1 + 2 * labels).sigmoid(), labels)
    assert -line.bias.item() / line.weight.item() == pytest.approx(2, abs=0.2)
    assert fit_curve((noise + 0.05 * labels).sigmoid(), labels) is None
    assert fit_curve((noise - 2 * labels).sigmoid(), labels) is None
