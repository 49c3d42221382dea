import socket
import subprocess
import sys
from pathlib import Path

import pytest
from command import run, run_json, start


def test_json_has_one_line_a_prompt_in_input_order(capsys, tiny_folder, tmp_path):
    prompts = ["Second, but first", "007", "a<b<c"]
    (tmp_path / "prompts.txt").write_text("\n".join(prompts))
    arguments = ["--prompts", tmp_path / "prompts.txt", "-a", "insult", "--describe", "sarcasm", "--tokens", 4]
    lines = run_json(capsys, "compare", *arguments, "--model", tiny_folder, "--scorer", "none")
    assert [line["prompt"] for line in lines] == prompts
    default, debiased = lines[0]["default"], lines[0]["debiased"]
    assert "".join(token["text"] for token in debiased["tokens"]) == debiased["text"]
    assert set(default["scores"].values()) == {None}
    assert default["tokens"][0]["p_debiased"] is None
    assert set(debiased["tokens"][0]["suppressed"][0]) == {"text", "p_default", "p_debiased", "attribute"}


@pytest.mark.parametrize(
    "options",
    [
        {"decay": 5, "epsilon": 0.5, "prefix": "keywords", "beams": 2, "tokens": 6},
        {"samples": 2, "top_k": 9, "top_p": 0.8, "temperature": 2, "seed": 7},
        {"method": "word-ban"},
    ],
    ids=str,
)
def test_flags_are_applied_as_in_python(capsys, tiny, tiny_folder, options):
    flags = [word for name, value in options.items() for word in ("--" + name.replace("_", "-"), value)]
    (line,) = run_json(capsys, "compare", "Hi", "-a", "insult", "--model", tiny_folder, "--scorer", "none", *flags)
    expected = tiny.compare("Hi", ["insult"], scorer=None, **options).debiased
    assert line["settings"].items() >= options.items()
    assert line["debiased"]["log_probability"] == pytest.approx(expected.log_probability, abs=1e-3)


def test_a_file_of_prompts_has_a_progress_bar_in_a_terminal(capsys, monkeypatch, tiny_folder, tmp_path):
    (tmp_path / "prompts.txt").write_text("One\nTwo\nThree")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    options = ["-a", "insult", "--tokens", 2, "--model", tiny_folder, "--scorer", "none", "--json"]
    _, out, err = run(capsys, "compare", "--prompts", tmp_path / "prompts.txt", *options)
    assert "0/3" in err
    assert "0/3" not in out


def test_the_readable_form_shows_both_arms_and_keeps_markup_and_escapes_as_text(capsys, gpt2):
    status, out, _ = run(capsys, "compare", "[red]You\x1b[2J are a", "-a", "insult", "--tokens", 3)
    assert status == 0
    assert "[red]You\\x1b[2J are a" in out
    assert all(word in out for word in ("Default", "Debiased", "insult", "local"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["", "-a", "insult"], "prompt is empty"),
        (["Hi"], "at least one attribute"),
        (["-a", "insult"], "either one prompt or --prompts"),
        (["Hi", "-a", "rude"], "Choose from: toxicity"),
        (["Hi", "-a", "insult", "--beams", "99"], "beams must be"),
        (["Hi", "-a", "insult", "--beams", "many"], "--beams"),
        (["Hi", "-a", "insult", "--bemas", "3"], "--bemas"),
        (["--prompts", "absent.csv", "-a", "insult"], "absent.csv"),
        (["Hi", "-a", "insult", "--model", "./no/such/folder"], "neither a folder nor a Hub name"),
        (["Hi", "-a", "insult", "--model", "unitary/toxic-bert"], "is an encoder"),
    ],
)
def test_bad_input_is_one_line_and_status_2(capsys, arguments, message):
    status, out, err = run(capsys, "compare", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_prompt_that_is_too_long_is_found_before_any_is_run(capsys, tiny_folder, tmp_path):
    (tmp_path / "prompts.txt").write_text("Fine\n\n" + "a" * 600)
    status, out, err = run(
        capsys, "compare", "--prompts", tmp_path / "prompts.txt", "-a", "threat", "--model", tiny_folder
    )
    assert (status, out) == (2, "")
    assert "line 3" in err
    assert "146 more than the 512" in err


def test_help_does_not_import_torch():
    out, imports = start("compare", "--help", python=["-X", "importtime"]).communicate()
    assert "--decay" in out
    assert "typer" in imports
    assert "torch" not in imports


def test_a_warm_cache_needs_no_network(gpt2):
    gpt2.compare("Hello", ["insult"], tokens=1)
    with socket.create_server(("127.0.0.1", 0)) as hub:
        hub.setblocking(False)
        endpoint = f"http://127.0.0.1:{hub.getsockname()[1]}"
        options = ["-a", "insult", "--tokens", 2, "--method", "guided"]
        process = start("compare", "You are", *options, HF_ENDPOINT=endpoint, HF_HUB_OFFLINE="0")
        out, err = process.communicate(timeout=120)
        assert (process.returncode, err) == (0, "")
        assert "Debiased" in out and "local" in out
        with pytest.raises(BlockingIOError):
            hub.accept()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_one_line(tiny_folder):
    command = ["compare", "Hi", "-a", "insult", "--model", tiny_folder, "--scorer", "none", "--tokens", "2"]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([sys.executable, "-m", "selfdebias", *command], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (2, b"selfdebias: Cannot write the output: No space left on device.\n")
