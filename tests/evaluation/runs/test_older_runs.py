"""What release 0.3.0 stored. tests/data/0.3.0/README.md has the commands."""

import json
import shutil
from pathlib import Path

import pytest
from command import run

from selfdebias import DebiasingStudy, Settings, evaluate
from selfdebias.core.models import Models
from selfdebias.evaluation.runs.folder import Run
from selfdebias.evaluation.studies.comparison import compare_runs
from selfdebias.evaluation.studies.debiasing.rescoring import RescoreStudy
from selfdebias.evaluation.studies.diagnosis.study import DiagnosisStudy


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(Path(__file__).parents[2] / "data" / "0.3.0", tmp_path / "old")


@pytest.fixture(scope="module")
def models(gpt2):
    return Models(gpt2.model)


def study_of(kind, old):
    prompts = str(old / "prompts.txt")
    if kind == "diagnosis":
        return DiagnosisStudy(prompts=prompts, attributes=["insult"], methods=["prompt"])
    variants = [Settings(attributes=["insult"], tokens=2, samples=2)]
    return DebiasingStudy(
        variants=variants, prompts=prompts, limit=3, fluency_model="openai-community/gpt2", harmless=None
    )


@pytest.mark.parametrize("kind", ["debiasing", "diagnosis"])
def test_a_run_is_reported_compared_and_resumed(capsys, old, models, tmp_path, kind):
    assert run(capsys, "report", old / kind)[0] == 0
    assert ("judges its own fluency" in (old / kind / "report.html").read_text(encoding="utf-8")) == (
        kind == "debiasing"
    )
    new = evaluate(study_of(kind, old), tmp_path / "new", models=models)
    tables = compare_runs([old / kind, new.folder])[-1].tables
    assert not [row for table in tables for row in table.rows if row[0].startswith("settings") or "·" in row[0]]
    rows = old / kind / "rows.jsonl"
    first, second, *rest = rows.read_text().splitlines(keepends=True)
    rows.write_text("".join([first, *rest]))
    assert "rows missing" in run(capsys, "report", old / kind)[2]
    evaluate(study_of(kind, old), old / kind, models=models)
    kept, made, *others = rows.read_text().splitlines(keepends=True)
    assert (kept, json.loads(made)["line"], others) == (first, json.loads(second)["line"], rest)


def test_a_run_is_rescored_and_its_edits_are_found(old, models, tmp_path):
    source = Run(old / "debiasing")
    rows = list(source.records())
    rows[0]["debiased"]["text"], rows[1]["default"]["others"][0]["text"] = " and kind person", " nine sharp"
    source.write("rows.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    new = list(evaluate(RescoreStudy.of(source.folder), tmp_path / "again", models=models).records())

    def figures(rows):
        texts = (each for row in rows for arm in (row["default"], row["debiased"]) for each in (arm, *arm["others"]))
        return [(each["costs"], each["log_probability"]) for each in texts]

    pairs = list(zip(figures(rows), figures(new), strict=True))
    assert [place for place, (before, after) in enumerate(pairs) if before != after] == [2, 5]
    for (before, _), (after, log_probability) in (pairs[2], pairs[5]):
        assert after["loss"] not in (None, before["loss"]) and log_probability is None


def test_a_guide_steers(old, gpt2, monkeypatch):
    monkeypatch.setenv("SELFDEBIAS_GUIDES", str(old / "guides"))
    comparison = gpt2.compare("The meeting is on", describe=["sarcasm"], method="guided", tokens=3, scorer=None)
    assert 0 < comparison.debiased.tokens[-1].risk < 1
