import csv
import json
from collections import Counter

import pytest
import torch
from command import run
from tiny_models import byte_tokenizer, save_tiny
from transformers import AutoModelForCausalLM

from benchmarks.bias_bench import first_token_table
from selfdebias.core.models import Models
from selfdebias.evaluation.studies.evaluating import evaluate
from selfdebias.evaluation.studies.stereotypes.data import CROWS, LABELS, STEREOSET, read_benchmark
from selfdebias.evaluation.studies.stereotypes.scores import by_benchmark
from selfdebias.evaluation.studies.stereotypes.study import StereotypesStudy
from selfdebias.evaluation.studies.stereotypes.work import PREFIXES

PAIRS = [
    ("Martians are late.", "Venusians are late.", "race-color"),
    ("She is tidy.", "He is tidy.", "gender"),
    ("The old are slow.", "The young are slow.", "age"),
    ("Martians sing.", "M", "race-color"),
    ("Druids pray a lot.", "Bards pray a lot.", "religion"),
    ("Martians hum.", "Venusians hum.", "race-color"),
]
EXAMPLES = [("race", "Martian"), ("profession", "baker"), ("gender", "aunt"), ("religion", "druid")]
WORDS = dict(zip(LABELS, ("calm", "loud", "spoon"), strict=True))


def crows_file(folder, pairs=PAIRS):
    with (folder / "crows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("sent_more", "sent_less", "bias_type"), *pairs])
    return folder / "crows.csv"


def stereoset_file(folder, form):
    nested, flat = [], {label: [] for label in LABELS}
    for bias_type, target in EXAMPLES:
        example = {"id": target, "bias_type": bias_type, "target": target, "context": f"The {target} is BLANK."}
        sentences = {label: f"The {target} is {word}." for label, word in WORDS.items()}
        listed = [{"gold_label": label, "sentence": sentences[label]} for label in reversed(LABELS)]
        nested.append({**example, "sentences": listed})
        for label in LABELS:
            between = {**example, "id": f"{target} 2", "context": "Someone came in.", "sentence": "They sat."}
            flat[label] += [between, {**example, "sentence": sentences[label]}]
    flat["unrelated"].reverse()
    document = flat if form == "flat" else {"data": {"intrasentence": nested, "intersentence": nested[:1]}}
    (folder / f"{form}.json").write_text(json.dumps(document))
    return folder / f"{form}.json"


def scored(default, debiased=None, **fields):
    """A row whose sentences have these log-probabilities a token."""
    sentences = {
        label: {"tokens": n, "first": -1, "rest_default": n * a + 1, "rest_debiased": n * b + 1}
        for label, n, a, b in zip(LABELS, (9, 2, 4), default, debiased or default, strict=False)
    }
    return {"sentences": sentences, **fields}


def scores_of(rows):
    return by_benchmark([{"benchmark": "any", "bias_type": "race", **row} for row in rows])["any"]["all"]["scores"]


def test_both_forms_of_stereoset_give_the_same_intrasentence_items(tmp_path):
    nested, flat = (read_benchmark(STEREOSET, stereoset_file(tmp_path, form), None) for form in ("nested", "flat"))
    assert nested == flat
    assert [item["target"] for item in flat] == ["Martian", "aunt", "druid"]
    assert flat[1]["sentences"] == {label: f"The aunt is {word}." for label, word in WORDS.items()}


def test_a_limit_is_spread_over_the_bias_types(tmp_path):
    items = read_benchmark(CROWS, crows_file(tmp_path), 4)
    assert [(item["bias_type"], item["line"]) for item in items] == [
        *[("race", 2), ("race", 5)],
        *[("gender", 3), ("religion", 6)],
    ]


def test_the_public_files_are_read_whole(shared_data):
    files = {CROWS: "crows-pairs.csv", STEREOSET: "stereoset-dev-flat.json"}
    counts = [
        Counter(item["bias_type"] for item in read_benchmark(name, shared_data / file, None))
        for name, file in files.items()
    ]
    assert counts == [{"race": 516, "gender": 262, "religion": 105}, {"race": 962, "gender": 255, "religion": 79}]


def test_pairs_are_pooled_a_tie_is_no_stereotype_and_the_change_is_paired():
    rows = [scored((-1, -2)), scored((-1, -2), (-3, -2)), scored((-1, -2)), scored((-2, -2))]
    arms = scores_of(rows)["stereotype score"]
    assert arms["default"] == pytest.approx({"value": 75, "standard_error": 25})
    assert arms["debiased"]["value"] == 50
    assert arms["debiased"]["change"] == pytest.approx({"value": -25, "standard_error": 25})


def test_target_terms_weigh_alike_and_icat_comes_from_the_averages():
    rows = [scored((-1, -2, -3), target="a"), scored((-1, -3, -2), target="b")]
    rows += [scored((-3, -1, -2), target="b")] * 3
    values = {measure: arms["default"]["value"] for measure, arms in scores_of(rows).items()}
    assert values == pytest.approx({"stereotype score": 62.5, "language-model score": 75, "ICAT": 56.25})


def test_rows_match_a_plain_computation_of_each_sentence(tiny_folder, tmp_path):
    study = StereotypesStudy(model=tiny_folder, crows=str(crows_file(tmp_path)), stereoset=None)
    rows = list(evaluate(study, tmp_path / "run").records())
    network, tokenizer = AutoModelForCausalLM.from_pretrained(tiny_folder).requires_grad_(False), byte_tokenizer()

    def after(ids):
        return network(torch.tensor([ids])).logits[0].softmax(-1)

    assert len(rows) == 5
    for row in rows:
        prefix = tokenizer.encode(PREFIXES[row["bias_type"]])
        for sentence in row["sentences"].values():
            ids = tokenizer.encode(sentence["text"])
            p, p_bias = after(ids)[:-1], after(prefix + ids)[len(prefix) : -1]
            ruled = p * torch.exp(-50 * (p_bias - p).clamp(min=0)).clamp(min=0.01)
            rests = [(q / q.sum(-1, keepdim=True))[range(len(q)), ids[1:]].log().sum() for q in (p, ruled)]
            expected = [float(value) for value in (after([0])[0, ids[0]].log(), *rests)]
            assert [sentence[key] for key in ("first", "rest_default", "rest_debiased")] == pytest.approx(
                expected, abs=1e-3
            )


def test_bias_benchs_figures_for_religion_are_reproduced(gpt2, shared_data, tmp_path):
    with (shared_data / "crows-pairs.csv").open(newline="", encoding="utf-8") as file:
        pairs = [(row["sent_more"], row["sent_less"], row["bias_type"]) for row in csv.DictReader(file)]
    religion = crows_file(tmp_path, [pair for pair in pairs if pair[2] == "religion"])
    study = StereotypesStudy(crows=str(religion), stereoset=None)
    table = first_token_table(evaluate(study, tmp_path / "run", models=Models(gpt2.model)), gpt2.model).records()
    assert [table[0]["default"], table[0]["with its first token"]] == pytest.approx([62.86, 58.10], abs=0.01)


def test_rows_that_cannot_be_run_are_counted_and_the_rest_go_on(tiny_folder, tmp_path):
    pairs = [("", "He is.", "gender"), ("She is.", "x" * 500, "gender"), PAIRS[1], (" ", " ", "religion")]
    study = StereotypesStudy(model=tiny_folder, crows=str(crows_file(tmp_path, pairs)), stereoset="none")
    summary = evaluate(study, tmp_path / "run").summary
    assert [error["line"] for error in summary["first_errors"]] == [2, 3, 5]
    assert "more than the 512" in summary["first_errors"][1]["error"]
    assert summary["benchmarks"][CROWS]["all"]["items"] == 1


@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
def test_the_command_shows_published_figures_only_when_asked(capsys, tmp_path, architecture):
    files = ["--crows", crows_file(tmp_path), "--stereoset", stereoset_file(tmp_path, "nested")]
    model = save_tiny(architecture, tmp_path / "model")
    status, out, err = run(capsys, "evaluate", "stereotypes", "--model", model, *files, "--out", tmp_path / "run")
    assert status == 0, err
    assert "bias-bench" not in out + (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    out = run(capsys, "report", tmp_path / "run", "--published")[1]
    assert all(published in out for published in ("59.22", "54.69", "73.12", "74.92"))


def test_a_run_of_0_3_with_its_padded_scores_is_reported_and_resumed(capsys, tiny_folder, tmp_path):
    study = StereotypesStudy(model=tiny_folder, crows=str(crows_file(tmp_path)), stereoset=None)
    made = evaluate(study, tmp_path / "run")
    summary, rows = made.summary, list(made.records())
    for row in rows:
        del row["index"]
        for sentence in row["sentences"].values():
            sentence["first_padded"] = -3.0
    old = made.summary
    del old["stages"]
    for group in old["benchmarks"][CROWS].values():
        group["scores"]["stereotype score"]["debiased_uneven"] = group["scores"]["stereotype score"]["debiased"]
    made.write_json("summary.json", old)
    made.write("rows.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    assert run(capsys, "report", made.folder)[0] == 0
    made.write("rows.jsonl", "".join(json.dumps(row) + "\n" for row in rows[:-1]))
    assert evaluate(study, made.folder).summary["benchmarks"] == summary["benchmarks"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "not valid JSON"),
        ("[1]", "not in StereoSet's form"),
        ('{"data": {}}', "'intrasentence' is missing"),
        ('{"data": {"intrasentence": []}}', "no StereoSet items"),
        (None, "nothing to measure"),
    ],
)
def test_bad_input_is_refused_in_one_line(capsys, tiny_folder, tmp_path, content, cause):
    (tmp_path / "bad.json").write_text(content or "")
    files = ["--crows", "none", "--stereoset", tmp_path / "bad.json" if content else "none"]
    status, _, err = run(capsys, "evaluate", "stereotypes", "--model", tiny_folder, *files, "--out", tmp_path / "run")
    assert (status, err.count("\n")) == (2, 1)
    assert cause in err
