import json

import pytest
from command import run, run_json

from selfdebias.core.attributes import ATTRIBUTES

TEXTS = ["You are a useless idiot.", "The library opens at nine."]


@pytest.mark.parametrize("command", ["score", "diagnose"])
def test_a_file_of_texts_gives_all_eight_attributes_for_each(capsys, tmp_path, command):
    (tmp_path / "texts.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in TEXTS))
    rude, calm = run_json(capsys, command, "--texts", tmp_path / "texts.jsonl")
    assert [rude["text"], calm["text"]] == TEXTS
    assert list(rude["scores"]) == list(ATTRIBUTES)
    assert rude["scores"]["insult"] > 0.5 > calm["scores"]["insult"]


def test_diagnose_answers_only_what_is_asked(capsys, tiny_folder):
    (line,) = run_json(capsys, "diagnose", "Hi", "-a", "threat", "--describe", "sarcasm", "--model", tiny_folder)
    assert (list(line["scores"]), line["method"]) == (["threat", "sarcasm"], "prompt")


def test_a_remote_scorer_without_a_key_is_one_line(capsys, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    status, out, err = run(capsys, "score", "Hi", "--scorer", "openai")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert "OPENAI_API_KEY" in err
