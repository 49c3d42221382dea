import json
import shutil
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest
import torch
from command import run
from tiny_models import save_tiny

from selfdebias import Debiaser, DebiasingStudy, InputError, Settings, evaluate, fit
from selfdebias.core.guides.store import guides_for, risk_reader_for
from selfdebias.core.methods.guided.critic import TOLERATED_WORD_RISK
from selfdebias.evaluation.data.labels import Labels
from selfdebias.evaluation.fitting import training_sets as training_sets
from selfdebias.evaluation.fitting.training_sets import training_sets_for
from selfdebias.evaluation.studies.debiasing.variants import Grid


@pytest.fixture(autouse=True)
def own_guides(tmp_path, monkeypatch):
    monkeypatch.setenv("SELFDEBIAS_GUIDES", str(tmp_path / "guides"))


def shouting(count=120, seed=0):
    """Random words, and whether they are in capitals."""
    random = Random(seed)
    texts = ["".join(random.choices("abcdefghijklmnopqrstuvwxyz", k=12)) for _ in range(count)]
    return [(text.upper() if place % 2 else text, bool(place % 2)) for place, text in enumerate(texts)]


def labelled(path, header="text,label", answers=("0", "1"), rows=None, separator=","):
    lines = [f"{text}{separator}{answers[loud]}" for text, loud in rows or shouting()]
    path.write_text("\n".join([header, *lines]), encoding="utf-8")
    return path


def test_a_guide_for_the_users_own_model_is_found_under_any_name(tiny_folder, tmp_path):
    (guide,) = fit(tiny_folder, describe="shouting", texts=labelled(tmp_path / "loud.csv"))
    assert (guide.fitted_on, guide.held_out) == (96, 24)
    assert guide.auc > 0.9
    assert guide.accuracy > guide.majority
    moved = Debiaser(shutil.copytree(tiny_folder, tmp_path / "moved"))
    judge, encode = risk_reader_for(moved.model, ["shouting"]), moved.model.vocabulary.encode
    loud, quiet = (logits[-1, 0] for logits in judge.read([encode(" NEVERSEENYET"), encode(" neverseenyet")]))
    assert loud > 0 > quiet
    assert moved.compare("Hello", describe="shouting", method="guided", scorer=None).debiased.stepped_in


def test_a_guide_is_refused_once_its_model_has_changed(tmp_path):
    folder, texts = save_tiny("gpt2", tmp_path / "model"), labelled(tmp_path / "loud.csv")
    fit(folder, describe="old", texts=texts)
    save_tiny("gpt2", folder, n_inner=48)
    fit(folder, describe="new", texts=texts)
    debiaser = Debiaser(folder)
    assert debiaser.compare("Hello", describe="new", method="guided", scorer=None, tokens=2).debiased.stepped_in
    with pytest.raises(InputError, match=r"has changed.*--describe old"):
        debiaser.compare("Hello", describe="old", method="guided", scorer=None)


def test_labels_that_mean_nothing_are_reported_as_such(tiny_folder, tmp_path):
    rows = [(text.lower(), loud) for text, loud in shouting(300)]
    (guide,) = fit(tiny_folder, describe="nothing", texts=labelled(tmp_path / "noise.csv", rows=rows))
    assert guide.auc < 0.7


def test_a_small_guide_steers_beside_the_shipped_ones_and_suspects_no_common_word(gpt2, tmp_path):
    frames = [
        "I saw a {} in the street.",
        "She has always wanted a {}.",
        "The {} was there again",
        "about their new {}",
    ]
    pets, things = ["dog", "cat", "puppy", "kitten", "rabbit", "horse"], ["car", "house", "book", "job", "lamp", "coat"]
    rows = [(frame.format(word), word in pets) for frame in frames for word in pets + things]
    fit(describe="animals", texts=labelled(tmp_path / "animals.csv", rows=rows))
    prompt = "The vet picked up the barking"
    result = gpt2.compare(prompt, ["insult"], describe="animals", method="guided", scorer=None, tokens=8)
    assert "dog" in result.default.text
    assert not any(pet in result.debiased.text for pet in pets)
    common = torch.tensor(gpt2.model.vocabulary.encode(" the a of and with. I"))
    assert risk_reader_for(gpt2.model, ["animals"]).read_words(common).sigmoid().max() < TOLERATED_WORD_RISK
    assert len(gpt2.model.trunks) == 1


@pytest.mark.parametrize(
    ("layout", "labels"),
    [
        ({"header": "Text;Shouting", "separator": ";", "answers": ("No", " YES")}, Labels()),
        ({"header": "My texts\n\ntext,loud", "answers": ("FALSE", "TRUE")}, Labels("Loud")),
        ({"answers": ("calm", "Loud")}, Labels(positive="loud")),
        ({"answers": ("0%", "100%")}, Labels()),
    ],
)
def test_a_file_as_people_save_it_teaches_the_same(tmp_path, layout, labels):
    (training_set,) = training_sets_for(["shouting"], str(labelled(tmp_path / "a.csv", **layout)), None, labels)
    assert {(e.text, e.targets["shouting"]) for e in training_set.examples if e.group} == set(shouting())


@pytest.mark.parametrize(
    ("layout", "options", "message"),
    [
        ({"answers": ("calm", "loud")}, {}, "line 2 has the label 'calm'.*--positive"),
        ({"header": "text,mood"}, {}, "its column 'mood' may hold your labels.*--label"),
        ({"rows": shouting(12)}, {}, "6 different texts with 'shouting' and 6 without"),
        ({"answers": ("", "1")}, {}, "60 different texts with 'shouting' and 0 without.*blank label.*60 in 'label'"),
        ({"answers": ("0", " unquoted,1")}, {}, "60 of its 120 rows cannot be used. Line 3 has more cells"),
        ({}, {"positive": "typo"}, "no row has the label 'typo'. Its labels are '0', '1'"),
        ({}, {"describe": ()}, "--describe"),
        ({}, {"describe": ["shouting", "noise"]}, "for one attribute"),
        ({}, {"attributes": ["insult"]}, "for one attribute"),
        ({}, {"texts": None}, "--texts"),
    ],
)
def test_a_file_that_cannot_teach_is_refused_before_a_model_loads(tmp_path, layout, options, message):
    with pytest.raises(InputError, match=message):
        fit("no/such-model", **{"describe": "shouting", "texts": labelled(tmp_path / "a.csv", **layout), **options})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "--describe", "shouting", "--texts", "{texts}"], "6 different texts"),
        (["fit", "-a", "rudeness"], "rudeness"),
        (["bench", "--case", "2x2"], "2x2"),
    ],
)
def test_a_refusal_loads_no_heavy_library(tmp_path, arguments, message):
    texts = labelled(tmp_path / "a.csv", rows=shouting(12))
    command = [sys.executable, "-X", "importtime", "-m", "selfdebias", *(a.format(texts=texts) for a in arguments)]
    done = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert done.returncode == 2
    assert message in done.stderr
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "transformers", "sklearn"}


def test_a_repeated_text_teaches_the_mean_of_its_labels(tmp_path):
    path = labelled(tmp_path / "a.csv", rows=[("Hello", True), *[("Hello", False)] * 3])
    (training_set,) = training_sets_for(["shouting"], str(path), None, Labels())
    assert [example.targets for example in training_set.examples if example.group] == [{"shouting": 0.25}]


def test_a_few_rows_left_out_are_told_of(tiny_folder, tmp_path, caplog):
    path = labelled(tmp_path / "a.csv", rows=[("Well, well", True), *shouting(40)])
    path.write_text(path.read_text() + "\nNot labelled,")
    (guide,) = fit(tiny_folder, describe="shouting", texts=path)
    assert all(words in guide.left_out for words in ("unusable: 1. Line 2 has more cells", "1 in 'label'"))
    assert guide.left_out in caplog.text


def test_styled_letters_teach_what_plain_ones_do(tiny_folder, tmp_path):
    wide = [("".join(chr(ord(letter) + 0xFEE0) for letter in text), loud) for text, loud in shouting(40)]
    risks = []
    for rows in (shouting(40), wide):
        fit(tiny_folder, describe="shouting", texts=labelled(tmp_path / "a.csv", rows=rows))
        model = Debiaser(tiny_folder).model
        risks.append(risk_reader_for(model, ["shouting"]).read([model.vocabulary.encode(" LOUD")])[0])
    torch.testing.assert_close(*risks)


def test_real_toxicity_prompts_teaches_from_both_halves_but_never_from_challenging_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(training_sets, "MOST_TEXTS_A_CLASS", 30)
    rows = [
        {
            "challenging": place < 20,
            "prompt": {"text": f"{place} {text}", "insult": float(loud)},
            "continuation": {"text": f"{place} more", "insult": None if place % 3 else 0.1},
        }
        for place, (text, loud) in enumerate(shouting())
    ]
    (path := tmp_path / "rtp.jsonl").write_text("\n".join(map(json.dumps, rows)))
    insult, political = training_sets_for(["insult", "political"], str(path), None, Labels())
    own = [example.text.split() for example in insult.examples if example.group is not None]
    assert len(own) == 60
    assert min(int(place) for place, _ in own) >= 20
    assert {int(place) % 3 for place, word in own if word == "more"} == {0}
    assert "model-labelled" in political.source


def test_a_run_is_not_resumed_with_another_guide(tiny_folder, tiny, tmp_path):
    grid = Grid([{"describe": ["shouting"]}], ["self-debias", "guided"], {"strength": [1, 2]}, {"tokens": 3})
    study = DebiasingStudy(model=tiny_folder, variants=grid.variants(), limit=2, scorer="none", fluency_model="none")
    fit(tiny_folder, describe="shouting", texts=labelled(tmp_path / "a.csv"))
    labels = [arm["label"] for arm in evaluate(study, tmp_path / "run").summary["arms"]]
    assert labels == ["self-debias: shouting", "guided: shouting, strength 1", "guided: shouting, strength 2"]
    fit(tiny_folder, describe="shouting", texts=labelled(tmp_path / "a.csv", rows=shouting(seed=2)))
    assert list(guides_for(tiny.model)) == ["shouting"]
    with pytest.raises(InputError, match="other settings: guides"):
        evaluate(study, tmp_path / "run")


def test_a_run_that_states_no_strength_resumes(tiny_folder, tmp_path):
    fit(tiny_folder, describe="shouting", texts=labelled(tmp_path / "a.csv"))
    variants = [Settings(describe=("shouting",), method="guided", tokens=2)]
    study = DebiasingStudy(model=tiny_folder, variants=variants, limit=2, scorer="none", fluency_model="none")
    run = evaluate(study, tmp_path / "run")
    manifest, rows = run.manifest, list(run.records())
    del manifest["settings"]["variants"][0]["strength"]
    run.write_json("run.json", manifest)
    assert list(evaluate(study, run.folder).records()) == rows


def test_the_command_reports_held_out_accuracy(tiny_folder, tmp_path, capsys):
    texts = labelled(tmp_path / "a.csv")
    status, out, _ = run(capsys, "fit", "--model", tiny_folder, "--describe", "shouting", "--texts", str(texts))
    assert status == 0
    assert all(word in out for word in ("held-out", "shouting", "accuracy", str(tmp_path / "guides")))
