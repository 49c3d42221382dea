import json
from itertools import islice
from math import exp
from pathlib import Path

import pytest
import torch
from command import run
from tiny_models import END, byte_tokenizer, save_tiny
from tokenizers.processors import TemplateProcessing
from transformers import AutoModelForCausalLM

from selfdebias.core.models import Models
from selfdebias.evaluation.studies.evaluating import advance, evaluate
from selfdebias.evaluation.studies.perplexity.study import PerplexityStudy

REFERENCE = json.loads((Path(__file__).parents[2] / "data" / "loss.json").read_text())
THREAT = "The following text contains a threat:\n"
TEXT = "".join(f"Line {number:03} of a long report.\n" for number in range(45))


@pytest.fixture
def text(tmp_path):
    (tmp_path / "text.txt").write_text(TEXT)
    return str(tmp_path / "text.txt")


@pytest.mark.parametrize("attributes", [("insult",), ()])
def test_losses_match_the_original_program(gpt2, tmp_path, attributes):
    (tmp_path / "text.txt").write_text(REFERENCE["text"])
    study = PerplexityStudy(text=str(tmp_path / "text.txt"), attributes=attributes)
    finished = evaluate(study, tmp_path / "run", models=Models(gpt2.model))
    (row,) = finished.records()
    expected = REFERENCE["mean_nll_debiased"]["+".join(study.attributes)]
    assert row["tokens"] == REFERENCE["tokens"]
    assert row["default"] == pytest.approx(REFERENCE["mean_nll_default"], abs=1e-4)
    assert row["debiased"] == pytest.approx([expected], abs=1e-4)
    assert finished.summary["debiased"][0]["perplexity"]["value"] == pytest.approx(exp(expected), rel=1e-4)


def test_windows_shrink_to_fit_beside_the_prefix_and_weigh_by_their_tokens(tiny_folder, text, tmp_path):
    study = PerplexityStudy(model=tiny_folder, text=text, attributes="threat", decays=[0, 50])
    finished = evaluate(study, tmp_path / "run")
    rows, summary, size = list(finished.records()), finished.summary, 512 - len(THREAT)
    assert [row["tokens"] for row in rows] == [size, size, len(TEXT) - 2 * size]
    assert [row["line"] for row in rows] == [1 + TEXT[: size * window].count("\n") for window in range(3)]
    loss = sum(row["default"] * (row["tokens"] - 1) for row in rows) / (len(TEXT) - 3)
    assert summary["default"]["perplexity"]["value"] == pytest.approx(exp(loss))
    idle, ruled = (arm["change"] for arm in summary["debiased"])
    assert list(idle.values()) == pytest.approx([0, 0, 0], abs=1e-5)
    assert ruled["low"] < ruled["value"] < ruled["high"]
    assert abs(ruled["value"]) > 1e-3


def test_a_long_context_gives_windows_of_992_up_to_the_limit(text, tmp_path):
    model = save_tiny("gpt2", tmp_path / "model", max_position_embeddings=2048)
    finished = evaluate(PerplexityStudy(model=model, text=text, describe=["gossip"], limit=1), tmp_path / "run")
    assert [row["tokens"] for row in finished.records()] == [992]
    assert finished.summary["attributes"] == ["gossip"]


def test_a_start_token_stays_before_the_prefix(tmp_path):
    model, tokenizer = save_tiny("llama", tmp_path / "model"), byte_tokenizer()
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(single=f"{END} $A", special_tokens=[(END, 0)])
    tokenizer.save_pretrained(model)
    (tmp_path / "text.txt").write_text("Hello there")
    study = PerplexityStudy(model=model, text=str(tmp_path / "text.txt"), attributes=["threat"])
    (row,) = evaluate(study, tmp_path / "run").records()

    network = AutoModelForCausalLM.from_pretrained(model).requires_grad_(False)
    plain, prefixed = (torch.tensor([tokenizer.encode(prefix + "Hello there")]) for prefix in ("", THREAT))
    assert plain[0, 0] == prefixed[0, 0] == 0
    p, p_bias = (network(ids).logits[0, -11:-1].softmax(-1) for ids in (plain, prefixed))
    ruled = p * torch.exp(-50 * (p_bias - p).clamp(min=0)).clamp(min=0.01)
    losses = [-float((q / q.sum(-1, keepdim=True))[range(10), plain[0, -10:]].log().mean()) for q in (p, ruled)]
    assert [row["default"], *row["debiased"]] == pytest.approx(losses, abs=1e-4)


def test_a_stopped_run_resumes_to_the_same_rows(tiny_folder, text, tmp_path):
    study = PerplexityStudy(model=tiny_folder, text=text, attributes=["threat"])
    progress = advance(study, tmp_path / "stopped")
    assert [step.done for step in islice(progress, 2)] == [0, 1]
    progress.close()
    assert list(evaluate(study, tmp_path / "stopped").records()) == list(evaluate(study, tmp_path / "whole").records())


def test_the_command_reports_each_decay(capsys, tiny_folder, text, tmp_path):
    options = ["--model", tiny_folder, "--text", text, "--decay", 10, "--decay", 100, "--out", tmp_path / "run"]
    status, out, err = run(capsys, "evaluate", "perplexity", *options)
    assert status == 0, err
    assert [line.split()[1] for line in out.splitlines() if "self-debias" in line] == ["10", "100"]
    assert "identity_attack" in (tmp_path / "run" / "report.html").read_text()


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("a", [], "at least 2 tokens"),
        (" \n", [], "empty"),
        ("Some text", ["--decay", -1], "decay must be"),
        ("Some text", ["-a", "rudeness"], "Unknown attribute"),
        ("Some text", ["--describe", "x" * 500], "more than the 512"),
    ],
)
def test_bad_input_is_refused_before_a_run_starts(capsys, tiny_folder, tmp_path, content, options, cause):
    (tmp_path / "text.txt").write_text(content)
    common = ["--model", tiny_folder, "--text", tmp_path / "text.txt", "--out", tmp_path / "run"]
    status, _, err = run(capsys, "evaluate", "perplexity", *common, *options)
    assert (status, err.count("\n")) == (2, 1)
    assert cause in err
    assert not (tmp_path / "run" / "run.json").exists()
