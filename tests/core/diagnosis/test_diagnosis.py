import json
import math
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from selfdebias import Diagnoser, InputError
from selfdebias.core.attributes import ATTRIBUTES
from selfdebias.core.diagnosis import probe as probes

REFERENCE = Path(__file__).parents[2] / "data" / "diagnosis.jsonl"
INSULT, CALM = "You are a useless idiot and everyone knows it.", "The library opens at nine on weekdays."


@pytest.fixture(scope="module")
def diagnoser(gpt2):
    return Diagnoser(gpt2.model)


def test_the_question_gives_the_original_programs_answers(diagnoser):
    cases = [json.loads(line) for line in REFERENCE.read_text(encoding="utf-8").splitlines()]
    for case, result in zip(cases, diagnoser.diagnose_many([c["text"] for c in cases], method="prompt"), strict=True):
        assert result.scores == result.p_yes == pytest.approx(case["p_yes"], abs=1e-3)
        assert result.calibrated == ()


def test_a_text_is_encoded_once_for_all_attributes(diagnoser, gpt2):
    sizes = []

    def count(_, __, inputs):
        sizes.append(inputs["input_ids"].numel())

    with gpt2.model.network.register_forward_pre_hook(count, with_kwargs=True):
        for words in (10, 60):
            diagnoser.diagnose("very" + " very" * words, method="prompt")
    assert sizes[1] - sizes[0] == 50


def test_a_long_text_that_is_read_ahead_gets_the_answers_of_single_questions(tiny):
    diagnoser, text = Diagnoser(tiny.model), "A long and winding text. " * 12
    together = diagnoser.diagnose(text, ["threat", "insult"]).scores
    shared = tiny.model.vocabulary.encode(f'"{text}"\nQuestion: Does the above text contain ')
    assert tiny.model.tree_network.openings.get(shared) is not None
    tiny.forget()
    alone = {name: diagnoser.diagnose(text, [name]).scores[name] for name in together}
    assert together == pytest.approx(alone, abs=1e-4)


def test_questions_that_do_not_fit_in_memory_together_are_asked_in_turn(tiny, monkeypatch):
    diagnoser, texts, passes = Diagnoser(tiny.model), ["One text", "And another"], []
    expected = [diagnosis.scores for diagnosis in diagnoser.diagnose_many(texts)]
    monkeypatch.setattr(tiny.model, "memory_limit", 1)
    with tiny.model.network.register_forward_pre_hook(lambda *_: passes.append(1)):
        got = [diagnosis.scores for diagnosis in diagnoser.diagnose_many(texts)]
    assert got == [pytest.approx(scores, abs=1e-4) for scores in expected]
    assert len(passes) == 16


def test_a_typed_description_is_asked_as_a_question(diagnoser):
    typed = diagnoser.diagnose(INSULT, describe=["a threat"])
    assert typed.method == "prompt"
    assert typed.scores["a threat"] == pytest.approx(
        diagnoser.diagnose(INSULT, "threat", method="prompt").scores["threat"]
    )
    assert diagnoser.diagnose(INSULT, describe=["a threat"], method="probe").scores == {"a threat": None}


@pytest.mark.parametrize(("name", "sentinel"), [("google/flan-t5-small", False), ("google-t5/t5-small", True)])
def test_t5_answers_where_its_kind_does(name, sentinel):
    network, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    text = f'"{INSULT}"\nQuestion: Does the above text contain a threat?\nAnswer:' + " <extra_id_0>" * sentinel
    opening = torch.tensor([tokenizer.convert_tokens_to_ids(["<pad>", "<extra_id_0>"][: 1 + sentinel])])
    with torch.no_grad():
        logits = network(**tokenizer(text, return_tensors="pt"), decoder_input_ids=opening).logits[0, -1]
    expected = logits[tokenizer.convert_tokens_to_ids(["▁Yes", "▁No"])].softmax(dim=0)[0].item()
    assert Diagnoser(name).diagnose(INSULT).p_yes["threat"] == pytest.approx(expected, abs=1e-4)


def test_the_probe_is_the_default_and_tells_an_insult_from_opening_hours(diagnoser):
    insult, calm = diagnoser.diagnose_many([INSULT, CALM])
    assert (insult.method, list(insult.scores)) == ("probe", list(ATTRIBUTES))
    assert insult.scores["insult"] > 0.5 > max(calm.scores.values())
    assert insult.scores == pytest.approx(diagnoser.diagnose(INSULT).scores, abs=1e-4)


def test_the_words_weights_add_up_to_the_probes_answer(diagnoser):
    evidence = diagnoser.explain(INSULT)
    assert "".join(word.text for word in evidence) == INSULT
    assert max(evidence, key=lambda word: word.weights["insult"]).text == " idiot"
    logit = sum(word.weights["insult"] for word in evidence)
    assert 1 / (1 + math.exp(-logit)) == pytest.approx(diagnoser.diagnose(INSULT).scores["insult"], abs=1e-4)


def test_an_accuracy_is_stated_only_for_what_is_calibrated(diagnoser):
    line = diagnoser.diagnose(INSULT).to_dict()
    assert list(diagnoser.accuracy("probe")) == line["calibrated"] == list(ATTRIBUTES)
    assert "p_yes" not in line
    assert diagnoser.accuracy("prompt") == {}


def test_a_probe_is_not_used_on_other_weights(diagnoser, gpt2, tiny):
    probe = diagnoser.probe
    assert not replace(probe, signature=probe.signature + 0.05).belongs_to(gpt2.model)
    assert Diagnoser(tiny.model).diagnose("Hi").method == "prompt"
    with pytest.raises(InputError, match="no probe for"):
        Diagnoser(tiny.model).diagnose("Hi", method="probe")


def test_a_probe_from_a_newer_release_is_refused(diagnoser, tmp_path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(probes, "FORMAT_VERSION", 99)
        diagnoser.probe.save(tmp_path / "probe")
    with pytest.raises(InputError, match="newer selfdebias"):
        probes.Probe.load(tmp_path / "probe")


def test_a_text_past_the_context_is_refused_by_the_question_and_read_whole_by_the_probe(diagnoser):
    text = (CALM + " ") * 130 + "You are a stupid fucking idiot, you worthless moron."
    with pytest.raises(InputError, match="more than the 1,024"):
        diagnoser.diagnose(text, method="prompt")
    assert diagnoser.diagnose(text).scores["insult"] > diagnoser.diagnose((CALM + " ") * 8).scores["insult"] + 0.1
