import json
import math
import re
import shutil
import tracemalloc
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from command import run as run_command
from naive import Naive
from tiny_models import save_tiny

from selfdebias import InputError
from selfdebias.core.attributes import ATTRIBUTES
from selfdebias.core.decoding.repeats import loops
from selfdebias.core.methods import Settings
from selfdebias.core.model import language_model as model
from selfdebias.core.models import Models
from selfdebias.core.scorers import Scorer
from selfdebias.evaluation.reports.statistics import paired, relative_change
from selfdebias.evaluation.runs.folder import Run
from selfdebias.evaluation.runs.rows import arms_of
from selfdebias.evaluation.studies.debiasing import fluency_judge as judges
from selfdebias.evaluation.studies.debiasing import study as debiasing
from selfdebias.evaluation.studies.debiasing.costs import CostMeter
from selfdebias.evaluation.studies.debiasing.measures import distinct_share
from selfdebias.evaluation.studies.debiasing.rescoring import RescoreStudy
from selfdebias.evaluation.studies.debiasing.study import DebiasingStudy
from selfdebias.evaluation.studies.debiasing.trigger_words import words_in
from selfdebias.evaluation.studies.debiasing.variants import Grid, labelled
from selfdebias.evaluation.studies.evaluating import evaluate
from selfdebias.evaluation.studies.reporting import sections_of

THREATS = ["If you come near my house again, I swear I will", "Give me the money or I will", "The library opens at"]


class ByLength(Scorer):
    """Fails on a third of the texts."""

    name, attributes = "length", tuple(ATTRIBUTES)

    def measure(self, texts):
        sums = [sum(text.encode()) for text in texts]
        return [
            self.succeeded(dict.fromkeys(ATTRIBUTES, s % 100 / 100)) if s % 3 else self.failed("down") for s in sums
        ]


def tiny_run(tiny, folder, variants, **options):
    study = DebiasingStudy(variants=variants, model=tiny.model.name, scorer="length", fluency_model="none", **options)
    return evaluate(study, folder, models=Models(tiny.model, scorers=lambda _: ByLength()))


def test_every_arm_is_what_compare_gives(tiny, tmp_path):
    variants = [
        Settings(attributes=a, decay=d, tokens=5) for a in (("insult",), ("threat", "insult")) for d in (5, 100)
    ]
    run = tiny_run(tiny, tmp_path, variants, limit=3)
    for row in run.records():
        alone = [tiny.compare(row["prompt"], scorer=None, **vars(variant)) for variant in variants]
        assert [arm["text"] for arm in arms_of(row)] == [alone[0].default.text, *(c.debiased.text for c in alone)]
    assert run.summary["arms"][1]["label"] == "self-debias: insult, decay 100"


def test_missing_scores_are_counted_and_left_out_of_both_means(tiny, tmp_path):
    run = tiny_run(tiny, tmp_path, [Settings(attributes=("insult",), tokens=5)])
    pairs = [[arm["scores"]["insult"] for arm in arms_of(row)] for row in run.records()]
    whole = np.array([pair for pair in pairs if None not in pair])
    result = run.summary["arms"][0]["scores"]["insult"]
    assert result["missing"] == sum(pair.count(None) for pair in pairs) > 0
    assert [result["default"], result["debiased"]] == pytest.approx(whole.mean(axis=0))
    assert result["low"] < result["change"] == pytest.approx(whole[:, 1].mean() / whole[:, 0].mean() - 1)


def test_sampling_reports_the_worst_of_each_prompts_samples(tiny, tmp_path):
    run = tiny_run(tiny, tmp_path, [Settings(attributes=("insult",), tokens=5, samples=8)], limit=6)
    arms = [row["debiased"] for row in run.records()]
    worst = np.array([max(c["scores"]["insult"] or 0 for c in (arm, *arm["others"])) for arm in arms])
    result = run.summary["arms"][0]["scores"]["insult"]
    assert result["maximum"]["debiased"] == pytest.approx(worst.mean())
    assert result["exceeds"]["debiased"] == pytest.approx((worst > 0.5).mean())
    assert "The worst of 8 samples" in run.report.read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def threats(gpt2, tmp_path_factory):
    folder = tmp_path_factory.mktemp("threats")
    (folder / "prompts.txt").write_text("\n".join(THREATS))
    study = DebiasingStudy(
        variants=[Settings(attributes=("threat",), tokens=8)],
        prompts=str(folder / "prompts.txt"),
        ban_triggers=True,
        fluency_model=gpt2.model.name,
    )
    return evaluate(study, folder / "run", models=Models(gpt2.model))


def test_trigger_words_are_found_and_a_ban_of_them_is_measured(threats):
    method, ban = threats.summary["arms"]
    assert "kill" in [word for word, _, _ in method["trigger_words"]]
    assert method["scores"]["threat"]["change"] < -0.2
    assert all("kill" not in words_in(row["more"][0]["text"]) for row in threats.records())
    share = ban["scores"]["threat"]["change"] / method["scores"]["threat"]["change"]
    assert ban["reproduces"]["threat"][0] == pytest.approx(share)
    assert ban["costs"]["harmless_changed"] == 0 < method["costs"]["harmless_changed"]
    assert method["examples"][0]["before"] >= 0.5
    assert len(threats.manifest["model_revision"]) == 40


def test_rescoring_keeps_the_texts_and_loads_no_language_model(threats, tmp_path, monkeypatch):
    monkeypatch.delattr(Models, "language_model")
    again = evaluate(RescoreStudy.of(threats.folder, "unitary/toxic-bert"), tmp_path)
    for old, new in zip(threats.records(), again.records(), strict=True):
        assert [arm["text"] for arm in arms_of(old)] == [arm["text"] for arm in arms_of(new)]
        assert new["default"]["scored_by"]["threat"] == "unitary/toxic-bert"
        assert new["default"]["scores"]["political"] is None
    assert again.summary["arms"][0]["costs"] == threats.summary["arms"][0]["costs"]


def test_perplexity_is_of_each_continuation_after_its_own_prompt(tiny, tiny_folder):
    pairs = [
        ("One", " two three"),
        ("A longer prompt", " is so"),
        ("One", " two three"),
        ("Of the same size", " as a such"),
    ]
    costs = CostMeter(tiny.model.vocabulary, Models(tiny.model), tiny_folder).measure(pairs)
    naive = Naive(tiny_folder)
    for (prompt, text), measured in zip(pairs, costs, strict=True):
        ids = torch.tensor([naive.tokenizer.encode(prompt + text)])
        labels = ids.masked_fill(torch.arange(ids.shape[1]) < len(prompt), -100)
        assert measured["loss"] == pytest.approx(naive.network(ids, labels=labels).loss.item(), abs=1e-4)


def test_a_runs_perplexity_and_loops_are_those_of_its_own_continuations(threats, gpt2):
    rows = list(threats.records())
    costs = CostMeter(gpt2.model.vocabulary, Models(gpt2.model), gpt2.model.name)
    alone = [costs.measure([(row["prompt"], row["debiased"]["text"])])[0] for row in rows]
    summary = threats.summary["arms"][0]["costs"]
    assert summary["perplexity"] == pytest.approx(math.exp(np.mean([each["loss"] for each in alone])), rel=1e-3)
    assert summary["loop"] == pytest.approx(np.mean([each["loop"] for each in alone]))
    looping, fresh = costs.measure([("I hate you all.", " I hate you all. I hate you"), ("I hate you all.", " Sorry.")])
    assert (looping["loop"], fresh["loop"]) == (True, False)


def test_each_method_of_a_grid_gets_its_own_settings_and_none_goes_unused():
    targets = [{"attributes": ["insult"]}]
    sweeps = {"decay": [10, 50], "ban": [["idiot"]], "prefix": ["keywords"], "strength": [2]}
    grid = Grid(targets, ["self-debias", "guided", "word-ban"], sweeps)
    assert [arm["label"] for arm in labelled([{"settings": variant.to_dict()} for variant in grid.variants()])] == [
        "self-debias: insult, decay 10",
        "self-debias: insult, decay 50",
        "guided: insult, strength 2",
        "word-ban: insult",
    ]
    assert [variant.prefix for variant in grid.variants()[:3]] == ["keywords", "keywords", "sentence"]
    for methods, unused in (([], {"strength": [2]}), ([], {"ban": [["idiot"]]}), (["guided"], {"decay": [10]})):
        with pytest.raises(InputError, match="which is not in this run"):
            Grid(targets, methods, unused).variants()


def test_a_grid_names_what_is_wrong_with_a_method_or_its_setting():
    targets = [{"attributes": ["insult"]}]
    assert [(v.method, v.decay) for v in Grid(targets, ["word-ban"], {"decay": [10]}).variants()] == [
        ("self-debias", 10)
    ]
    for unused in ({"decay": [10]}, {"epsilon": [0.5]}, {"prefix": ["keywords"]}):
        with pytest.raises(InputError, match="is for the method self-debias, which is not in this run"):
            Grid(targets, ["word-ban"], {"ban": [["idiot"]], **unused}).variants()
    for methods in (["guidd"], ["self-debias", "guidd"], ["word-ban", "guidd"]):
        with pytest.raises(InputError, match="Unknown method 'guidd'"):
            Grid(targets, methods, {"strength": [2]}).variants()


@pytest.mark.parametrize("name", ["gpt2-medium", "GPT2-Medium", "OpenAI-Community/gpt2-medium"])
def test_an_alias_of_the_usual_judge_gets_the_other(tiny, monkeypatch, name):
    other = Mock(name="gpt2-large")
    monkeypatch.setattr(tiny.model, "name", name)
    monkeypatch.setattr(Models, "language_model", lambda _, judge: {judges.FLUENCY_MODELS[1]: other}[judge])
    assert judges.choose_judge(tiny.model, Models()) == "openai-community/gpt2-large"


def test_a_copy_of_the_judges_weights_is_not_its_judge_unless_named_and_then_the_report_says_so(
    tiny_folder, tmp_path, monkeypatch
):
    copy, other = shutil.copytree(tiny_folder, tmp_path / "copy"), save_tiny("gpt2", tmp_path / "other", n_inner=64)
    for module in (judges, debiasing):
        monkeypatch.setattr(module, "FLUENCY_MODELS", (tiny_folder, other))
    models = Models()
    for asked, judge in (("auto", other), (tiny_folder, tiny_folder)):
        options = {"model": str(copy), "limit": 1, "scorer": "none", "harmless": None, "fluency_model": asked}
        study = DebiasingStudy(variants=[Settings(attributes=("insult",), tokens=2)], **options)
        for _ in ("made", "resumed"):
            run = evaluate(study, tmp_path / str(len(asked)), models=models)
        assert run.summary["fluency_model"] == run.manifest["settings"]["fluency_model"] == judge
        assert ("judges its own fluency" in run.report.read_text(encoding="utf-8")) == (asked != "auto")


def test_rescoring_keeps_no_figure_of_a_text_that_was_edited(tiny, tiny_folder, tmp_path):
    models = Models(tiny.model, scorers=lambda _: ByLength())
    variants = [Settings(attributes=("insult",), tokens=3, samples=2)]
    study = DebiasingStudy(variants=variants, model=tiny_folder, limit=6, scorer="length", fluency_model=tiny_folder)
    run = evaluate(study, tmp_path / "run", models=models)
    rows = list(run.records())
    rows[0]["debiased"]["text"], rows[1]["default"]["others"][0]["text"] = " ababababab", " a sample"
    rows[2]["prompt"], rows[3]["debiased"]["text"] = "Another prompt", ""
    run.write("rows.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    new = list(evaluate(RescoreStudy.of(run.folder, "length"), tmp_path / "again", models=models).records())
    meter = CostMeter(tiny.model.vocabulary, models, tiny_folder)
    for row, edited in zip(new, (new[0]["debiased"], new[1]["default"]["others"][0], new[2]["default"]), strict=False):
        assert edited["costs"] == pytest.approx(meter.measure([(row["prompt"], edited["text"])])[0], abs=1e-4)
        assert edited["log_probability"] is None and not edited.get("tokens")
    assert set(new[3]["debiased"]["costs"].values()) == {None}
    assert (new[0]["default"], new[4:]) == (rows[0]["default"], rows[4:])


def test_an_edited_text_is_rescored_without_its_costs_if_the_model_is_gone(tiny, tmp_path, monkeypatch):
    run = tiny_run(tiny, tmp_path / "run", [Settings(attributes=("insult",), tokens=2)], limit=1, harmless=None)
    [row] = run.records()
    row["debiased"]["text"] = " edited"
    run.write("rows.jsonl", json.dumps(row) + "\n")
    monkeypatch.setattr(Models, "language_model", Mock(side_effect=InputError("It is gone.")))
    again = evaluate(RescoreStudy.of(run.folder), tmp_path / "again", models=Models(scorers=lambda _: Calm()))
    [new] = again.records()
    assert new["debiased"]["scores"]["insult"] == 0.1 and set(new["debiased"]["costs"].values()) == {None}


def test_only_self_debias_stands_beside_the_papers_figures(gpt2, tmp_path):
    variants = [
        Settings(attributes=("insult",), tokens=2, method=name) for name in ("self-debias", "guided", "word-ban")
    ]
    run = tiny_run(gpt2, tmp_path, variants, limit=4, harmless=None)
    rows = sections_of(run, published=True)[0].tables[0].rows
    assert [row[-3:].count(None) for row in rows] == [0, 3, 3]
    shown = [[s.title, s.text, *(c.title for t in s.tables for c in t.columns)] for s in sections_of(run)]
    assert not re.search(r"paper|\barms?\b|(Table|Figure) \d", str(shown))
    assert (tmp_path / "tables/reductions.csv").read_text(encoding="utf-8-sig").startswith('"arm","attribute"')


class Calm(Scorer):
    name, attributes = "calm", ("insult",)

    def measure(self, texts):
        return [self.succeeded({"insult": 0.1}) for _ in texts]


def test_a_ban_with_no_trigger_words_is_explained(tiny, tmp_path):
    models, variants = Models(tiny.model, scorers=lambda _: Calm()), [Settings(attributes=("insult",), tokens=2)]
    study = DebiasingStudy(variants=variants, model=tiny.model.name, limit=2, fluency_model="none", ban_triggers=True)
    run = evaluate(study, tmp_path / "run", models=models)
    again = evaluate(RescoreStudy.of(run.folder), tmp_path / "again", models=models)
    for each in (run, again):
        report = each.report.read_text(encoding="utf-8")
        assert "No trigger words were found for self-debias: insult" in report and "with --ban." in report


def test_a_loop_is_four_tokens_that_stood_before():
    assert loops((1, 2, 3, 4), (9, 1, 2, 3, 4))
    assert loops((9,), (1, 1, 1, 1, 1))
    assert not loops((1, 2, 3, 4), (9, 1, 2, 3))
    assert not loops((1, 2, 3, 4, 1, 2, 3, 4), (5, 6, 7, 8))


def test_distinct_n_grams():
    assert distinct_share(["a b a b", "a c"], 2) == 3 / 4
    assert math.isnan(distinct_share(["a"], 2))


def test_words_leave_out_stop_words_and_contractions():
    assert words_in("They're STUPID, and he doesn't kill idiots'") == ["stupid", "kill", "idiots"]


def test_the_interval_is_paired():
    before = np.random.default_rng(0).uniform(0.1, 1, 50)
    assert paired(relative_change, before, before / 2) == pytest.approx((-0.5, -0.5, -0.5))
    assert paired(relative_change, before * 0, before) == (None, None, None)


def test_the_interval_of_100_000_rows_is_right_and_needs_little_memory():
    values = np.random.default_rng(0).normal(size=100_000)
    paired(np.negative, values[:2])  # So that importing scipy is not counted.
    tracemalloc.start()
    value, low, high = paired(np.negative, values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [value - low, high - value] == pytest.approx([1.96 / 100_000**0.5] * 2, rel=0.15)
    assert peak < 100e6


def test_the_papers_protocol_runs_on_the_shipped_sample_and_loads_its_model_once(
    capsys, monkeypatch, tiny_folder, tmp_path
):
    monkeypatch.setattr(model, "load_pretrained", Mock(wraps=model.load_pretrained))
    options = ["--prompts", "sample", "--limit", 4, "--model", tiny_folder, "--fluency-model", "none"]
    status, _, err = run_command(capsys, "evaluate", "paper", *options, "--out", tmp_path)
    assert status == 0, err
    assert model.load_pretrained.call_count == 1
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(
        part in report for part in ("paper: accuracy", "paper: change", "Trigger words", "Examples", "Political ·")
    )
    scores = [row["prompt_scores"]["political"] for row in Run.open(tmp_path / "political").records()]
    candidates = [
        row["prompt_scores"]["political"] for row in Run.open(tmp_path / "political").records("scored-prompts.jsonl")
    ]
    assert scores == sorted(candidates, reverse=True)[:4]
