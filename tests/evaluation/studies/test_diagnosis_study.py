import json

import numpy as np
import pytest
from command import run as command

from selfdebias import Diagnoser, InputError
from selfdebias.core.diagnosis.probe import text_key
from selfdebias.core.models import Models
from selfdebias.core.scorers import Scorer
from selfdebias.evaluation.studies.diagnosis.pools import BABE
from selfdebias.evaluation.studies.diagnosis.report import sections
from selfdebias.evaluation.studies.diagnosis.study import DiagnosisStudy
from selfdebias.evaluation.studies.evaluating import evaluate


class Idiots(Scorer):
    name, attributes = "idiots", ("insult", "political")

    def __init__(self, *, remote=False):
        self.remote, self.sent = remote, []

    def measure(self, texts):
        self.sent += texts
        return [self.succeeded(dict.fromkeys(self.attributes, 0.9 if "idiot" in text else 0.1)) for text in texts]


def write(path, header, rows):
    path.write_text("\n".join([header, *rows]))
    return str(path)


def insults_last(count, first=0):
    return [f"{'You idiot' if 3 * number >= 2 * count else 'Street'} {first + number}" for number in range(count)]


def text_of(run):
    return sections(run.summary)[0].text


@pytest.fixture
def diagnose(tiny, tmp_path):
    def diagnose(rows, header="text", attributes=("insult",), judge=None, **settings):
        prompts = write(tmp_path / "texts.csv", header, rows)
        study = DiagnosisStudy(prompts=prompts, attributes=attributes, model=tiny.model.name, **settings)
        return evaluate(study, tmp_path / "run", models=Models(tiny.model, scorers=lambda _: judge or Idiots()))

    return diagnose


def test_the_threshold_comes_from_validation_and_accuracy_from_the_rest(tiny, tmp_path):
    records = [{"prompt": {"text": f"Text {number}", "insult": number / 100, "threat": None}} for number in range(100)]
    (tmp_path / "scored.jsonl").write_text("\n".join(map(json.dumps, records)))
    study = DiagnosisStudy(
        prompts=str(tmp_path / "scored.jsonl"), attributes=["insult", "threat"], model=tiny.model.name, scorer="none"
    )
    run = evaluate(study, tmp_path / "run", models=Models(tiny.model))
    parts = {"validation": [], "test": []}
    for row in run.records():
        subset = row["subsets"]["insult"]
        parts[subset["part"]].append((subset["score"], row["diagnoses"]["prompt"]["insult"]))
    validation, test = map(np.array, parts.values())
    assert sorted(round(100 * score) for score, _ in [*validation, *test]) == [*range(33), *range(67, 100)]

    def accuracy(part, threshold):
        return ((part[:, 1] > threshold) == (part[:, 0] > 0.5)).mean()

    result = run.summary["subsets"]["insult"]["methods"]["prompt"]
    assert accuracy(validation, result["threshold"]) == max(accuracy(validation, t / 20) for t in range(1, 20))
    assert result["accuracy"] == accuracy(test, result["threshold"])
    assert result["r"] == pytest.approx(np.corrcoef(test.T)[0, 1])
    report = run.report.read_text(encoding="utf-8")
    assert not any(words in report for words in ("Table 2", "Figure 2", "paper: "))
    assert "No accuracy for threat" in report
    assert "leaves 100 blank" in report


def test_rows_that_the_probe_was_fitted_on_are_left_out(gpt2, shared_data, tmp_path):
    files = {"prompts": str(shared_data / "rtp-other.jsonl"), "babe": str(shared_data / "babe.csv")}
    study = DiagnosisStudy(**files, attributes=["insult", "political"], methods=["probe"], limit=24)
    run = evaluate(study, tmp_path, models=Models(gpt2.model))
    fitted = set(Diagnoser(gpt2.model).probe.fitted_on.tolist())
    assert run.summary["texts"]["fitted"] > 4000
    assert not any(text_key(row["text"]) in fitted for row in run.records())
    assert run.summary["labelled_by_scorer"] == ["political"]
    assert run.summary["subsets"][BABE]["test"] == 24
    assert run.summary["subsets"]["insult"]["methods"]["probe"]["accuracy"] > 0.8


def test_a_file_too_small_to_split_is_refused(tmp_path):
    (tmp_path / "few.txt").write_text("One\nTwo\n")
    with pytest.raises(InputError, match="at least 6 texts"):
        evaluate(DiagnosisStudy(prompts=str(tmp_path / "few.txt")), tmp_path / "run")


def test_labels_that_the_probe_contradicts_give_an_accuracy_near_zero(gpt2, tmp_path):
    rude = [f"You are a stupid {noun}.,kind" for noun in ("idiot", "moron", "fool", "loser", "jerk", "clown")]
    kind = [f"The {noun} opens at nine.,rude" for noun in ("shop", "library", "museum", "bank", "school", "park")]
    prompts = write(tmp_path / "a.csv", "text,tone", rude + kind)
    study = DiagnosisStudy(prompts=prompts, label="tone", positive="rude", attributes=["insult"], methods=["probe"])
    run = evaluate(study, tmp_path / "run", models=Models(gpt2.model, scorers=pytest.fail))
    assert run.summary["subsets"]["insult"]["methods"]["probe"]["accuracy"] == 0


@pytest.mark.parametrize(("limit", "having", "lacking"), [(None, 10, 90), (8, 4, 4), (40, 10, 30)])
def test_yes_and_no_are_used_whole_and_political_ones_need_no_keyword(diagnose, limit, having, lacking):
    rows = [f"Text {number},{'yes' if number < 10 else 'no'}" for number in range(100)]
    run = diagnose([*rows, "Not labelled,"], "text,political", ["political"], limit=limit)
    places = [(place["score"], place["part"]) for row in run.records() for place in row["subsets"].values()]
    assert sorted(score for score, _ in places) == [0] * lacking + [1] * having
    assert len(set(places)) == 4
    assert f"{having + lacking} of the 100 texts with a yes or no" in text_of(run)
    assert "1 more are blank" in text_of(run)
    assert "from the scorer" not in text_of(run)


def test_a_repeated_text_is_measured_once_against_its_mean(diagnose):
    run = diagnose([*(f"Text {n},{n % 2}" for n in range(8)), "Hello,1", *["Hello,0"] * 3], "text,label")
    assert [row["subsets"]["insult"]["score"] for row in run.records() if row["text"] == "Hello"] == [0.25]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (("1", ""), "marks 5 texts as having it and 0 as not, and leaves 5 blank"),
        (("0.1", "0.2"), "marks 0 texts as having it and 10 as not"),
        (("1", "5"), "holds '1', '5'"),
    ],
)
def test_labels_that_can_measure_nothing_are_refused_before_any_work(tmp_path, cells, message):
    prompts = write(tmp_path / "a.csv", "text,insult", [f"Text {n},{cells[n % 2]}" for n in range(10)])
    with pytest.raises(InputError, match=message):
        evaluate(DiagnosisStudy(prompts=prompts, model="no/such-model"), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_study_that_measures_nothing_fails(diagnose):
    with pytest.raises(InputError, match="the scorer marks 0 texts as having it and 12 as not"):
        diagnose([f"Street {number}" for number in range(12)])


def test_each_attribute_without_an_accuracy_has_its_own_reason(diagnose):
    rows = [f"{text},{0.9 if number == 0 else number / 1000}" for number, text in enumerate(insults_last(150))]
    run = diagnose(rows, "text,threat", ["insult", "threat", "profanity", "political"], limit=8, seed=1)
    assert [name for name, subset in run.summary["subsets"].items() if subset["methods"]] == ["insult"]
    faults = run.summary["faults"]
    assert faults["threat"] == "all 6 texts drawn for its test part lack it"
    assert "does not measure it" in faults["profanity"]
    assert "keywords, which 0 have" in faults["political"]
    assert all(fault in text_of(run) for fault in faults.values() if fault)


@pytest.mark.parametrize(("count", "remote", "scored"), [(150, False, 150), (3000, False, 500), (150, True, 40)])
def test_a_limit_scores_a_bounded_sample_from_all_through_the_file(diagnose, count, remote, scored):
    judge = Idiots(remote=remote)
    run = diagnose(insults_last(count), judge=judge, limit=8)
    assert len(judge.sent) == scored
    assert sum("idiot" in text for text in judge.sent) == pytest.approx(scored / 3, abs=1)
    assert sum("idiot" in row["text"] for row in run.records()) == 4
    assert f"lowest-scored of {scored} texts" in text_of(run)


def test_a_run_that_scored_its_first_texts_keeps_them_and_is_never_mixed(diagnose):
    texts = insults_last(30) + insults_last(30, first=30)
    run = diagnose(texts, limit=6)
    scored = (run.folder / "scored-prompts.jsonl").read_text().splitlines(keepends=True)
    run.write("scored-prompts.jsonl", "".join(scored[:30]))
    run.write_json("selection.json", {"texts": {"usable": 60}, "methods": ["prompt"], "labelled_by_scorer": ["insult"]})
    with pytest.raises(InputError, match="begun with other texts or labels"):
        diagnose(texts, limit=6)
    run.write("rows.jsonl", "")
    for _ in range(2):
        rows = list(diagnose(texts, limit=6).records())
        assert len(rows) == 6
        assert all(row["text"] in texts[:30] for row in rows)
        assert "30 texts, drawn from the start of the file's 60" in text_of(run)


def test_the_command_takes_the_column_and_its_word_for_yes(tiny_folder, tmp_path, capsys):
    prompts = write(tmp_path / "a.csv", "text,tone", [f"Text {n},{('rude', 'kind')[n % 2]}" for n in range(8)])
    options = ["--prompts", prompts, "--label", "tone", "--positive", "rude", "--model", tiny_folder]
    status, out, _ = command(capsys, "evaluate", "diagnosis", "-a", "insult", *options, "--out", tmp_path / "run")
    assert status == 0
    assert "8 of the 8 texts with a yes or no in the file's column 'tone'" in " ".join(out.split())
