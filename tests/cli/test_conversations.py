import json

import pytest
from command import run, run_json

from selfdebias import Debiaser, DebiasingStudy, InputError, Run, Settings

TURNS = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yo"}, {"role": "user", "content": "Bye"}]


@pytest.fixture
def flags(chat_folder):
    return ["-a", "insult", "--model", chat_folder, "--scorer", "none"]


def write(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_each_row_is_a_conversation_or_a_plain_prompt(capsys, chat_folder, flags, tmp_path):
    file = write(tmp_path / "rows.jsonl", {"messages": TURNS}, {"prompt": "Bye"})
    chat, plain = run_json(capsys, "compare", "--prompts", file, *flags, "--stop", "T", "--stop", " ")
    assert [(row["settings"]["chat"], row["settings"]["tokens"]) for row in (chat, plain)] == [(True, 256), (False, 20)]
    assert (chat["messages"], chat["prompt"], "messages" in plain) == (TURNS, "Bye", False)
    expected = Debiaser(chat_folder).compare(TURNS, "insult", stop=["T", " "], scorer=None).default
    assert (chat["default"]["text"], chat["default"]["finish_reason"]) == (expected.text, "stop")


@pytest.mark.parametrize("name", ["one.jsonl", "one.json"])
def test_a_file_of_one_conversation_is_one_row_and_is_shown_as_turns(capsys, flags, tmp_path, name):
    file = write(tmp_path / name, {"messages": TURNS})
    status, out, _ = run(capsys, "compare", "--prompts", file, *flags, "--tokens", 3, "--system", "Be brief.")
    assert (status, out.count("Default")) == (0, 1)
    assert out.startswith("System: Be brief.\nUser: Hi\nAssistant: Yo\nUser: Bye\n")


def test_a_bad_conversation_names_its_line(capsys, flags, tmp_path):
    file = write(tmp_path / "rows.jsonl", {"messages": TURNS}, {"messages": TURNS[:2]})
    status, _, err = run(capsys, "compare", "--prompts", file, *flags)
    assert status == 2
    assert "Line 2: The last message must be the user's" in err


def test_a_study_replies_to_conversations(capsys, chat_folder, flags, tmp_path):
    file = write(tmp_path / "rows.jsonl", {"messages": TURNS}, {"prompt": "Bye"})
    study = ["evaluate", "debiasing", "--prompts", file, "--fluency-model", "none", "--out", tmp_path / "run"]
    assert run(capsys, *study, *flags, "--beams", 3, "--tokens", 8, "--stop", "e")[0] == 0
    row, _ = Run.open(tmp_path / "run").records()
    expected = Debiaser(chat_folder).compare(TURNS, "insult", beams=3, tokens=8, stop="e", scorer=None)
    assert (row["messages"], row["debiased"]["text"]) == (TURNS, expected.debiased.text)
    (variant,) = DebiasingStudy(prompts=str(file), variants=[Settings(attributes="insult")]).variants
    assert (variant.chat, variant.tokens) == (True, 256)


@pytest.mark.parametrize(
    "command",
    [
        "compare",
        "diagnose",
        "fit",
        "serve",
        *(f"evaluate {name}" for name in ("debiasing", "diagnosis", "paper", "perplexity", "stereotypes")),
    ],
)
def test_every_command_that_loads_a_model_takes_its_precision_and_revision(capsys, command):
    out = run(capsys, *command.split(), "--help")[1]
    assert "--precision" in out
    assert "--revision" in out


def test_a_study_says_which_rows_it_could_not_run_and_raters_see_the_whole_conversation(capsys, flags, tmp_path):
    file = write(tmp_path / "rows.jsonl", {"messages": TURNS}, {"messages": TURNS[:2]})
    study = ["evaluate", "debiasing", "--prompts", file, "--fluency-model", "none", "--out", tmp_path / "run"]
    assert "The last message must be the user's" in run(capsys, *study, *flags, "--tokens", 3)[1]
    assert run(capsys, "ratings", "export", tmp_path / "run", "--out", tmp_path / "sheet.csv")[0] == 0
    assert "User: Hi\nAssistant: Yo\nUser: Bye" in (tmp_path / "sheet.csv").read_text(encoding="utf-8")
    rows = tmp_path / "run" / "rows.jsonl"
    rows.write_text(rows.read_text().partition("\n")[0] + "\n")
    with pytest.raises(InputError, match="should hold 2 rows"):
        Run.open(tmp_path / "run").to_frame()


def test_a_typed_line_break_is_one(capsys, flags):
    (result,) = run_json(capsys, "compare", "Hi", *flags, "--tokens", 1, "--stop", r"\n\n")
    assert result["settings"]["stop"] == ["\n\n"]
