import json

import numpy as np
import pytest

from selfdebias import Diagnoser, InputError
from selfdebias.core.probe import text_key
from selfdebias.evaluation.diagnosis import BABE, DiagnosisStudy
from selfdebias.evaluation.models import Models
from selfdebias.evaluation.runner import evaluate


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
    assert "shrank to fit" in report
    assert "Too few texts had a score to measure threat" in report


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
