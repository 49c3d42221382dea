import csv
import errno
import json
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from subprocess import TimeoutExpired

import pytest
from command import run as run_command
from command import start

from selfdebias import InputError
from selfdebias.core.methods import Settings
from selfdebias.core.models import Models
from selfdebias.core.scorers import Scorer
from selfdebias.evaluation.reports.html import render
from selfdebias.evaluation.reports.sections import Column, Section, Table, figure
from selfdebias.evaluation.runs.folder import Run
from selfdebias.evaluation.studies import evaluating
from selfdebias.evaluation.studies.debiasing.rescoring import RescoreStudy
from selfdebias.evaluation.studies.debiasing.study import DebiasingStudy
from selfdebias.evaluation.studies.diagnosis.study import DiagnosisStudy
from selfdebias.evaluation.studies.evaluating import advance, evaluate
from selfdebias.evaluation.studies.failures import UnscoredRunError
from selfdebias.evaluation.studies.perplexity.study import PerplexityStudy
from selfdebias.evaluation.studies.stereotypes.study import StereotypesStudy


@pytest.fixture
def study(tiny_folder, tmp_path):
    def make(count=6, **changes):
        (tmp_path / "prompts.txt").write_text("".join(f"Prompt number {number}\n" for number in range(count)))
        variants = [Settings(attributes=("insult",), tokens=4)]
        options = {"variants": variants, "model": tiny_folder, "scorer": "none", "fluency_model": "none"}
        return DebiasingStudy(**{"prompts": str(tmp_path / "prompts.txt"), **options, **changes})

    return make


def assert_same_rows(first, second):
    rows = [list(Run.open(folder).records()) for folder in (first, second)]
    assert len(rows[0]) == len(rows[1]) > 0
    for a, b in zip(*rows, strict=True):
        assert (a["index"], a["default"]["text"], a["debiased"]["text"]) == (
            b["index"],
            b["default"]["text"],
            b["debiased"]["text"],
        )
        assert a["debiased"]["log_probability"] == pytest.approx(b["debiased"]["log_probability"], abs=1e-4)


def test_a_folder_records_how_it_was_made(study, tmp_path):
    run = evaluate(study(), tmp_path / "run")
    manifest = run.manifest
    assert manifest["format_version"] == 1
    assert manifest["settings"]["variants"][0]["seed"] == 0
    assert {"python", "torch", "transformers"} <= set(manifest["libraries"])
    assert "model_revision" in manifest
    assert {"rows.jsonl", "summary.json", "report.html", "tables"} <= {path.name for path in run.folder.iterdir()}


def test_after_kill_9_the_same_command_gives_the_unbroken_runs_rows(study, tiny_folder, tmp_path):
    unbroken = evaluate(study(count=1500), tmp_path / "unbroken")
    rows = tmp_path / "run" / "rows.jsonl"
    options = ["-a", "insult", "--tokens", 4, "--model", tiny_folder, "--scorer", "none", "--fluency-model", "none"]
    process = start("evaluate", "debiasing", "--prompts", tmp_path / "prompts.txt", *options, "--out", rows.parent)
    while not (rows.exists() and rows.stat().st_size):
        with suppress(TimeoutExpired):
            pytest.fail(f"It ended with status {process.wait(0.01)} before it wrote a row.")
    process.kill()
    process.communicate()
    assert 0 < len(rows.read_bytes().splitlines()) < 1500
    evaluate(study(count=1500), rows.parent)
    assert_same_rows(rows.parent, unbroken.folder)


def test_a_run_shows_its_progress_and_resumes_without_repeating_a_row(study, tiny, tmp_path, capsys):
    models, handed = Models(tiny.model), []
    steps = advance(study(harmless=None), tmp_path / "run", models)
    next(progress for progress in steps if progress.done == 4)
    steps.close()

    def executor(work, items):
        handed.extend(items)
        return work(models, iter(handed))

    evaluate(study(harmless=None), tmp_path / "run", models=models, executor=executor)
    assert [item["index"] for item in handed] == [4, 5]
    assert re.findall(r"Generating.*?(\d)/6", capsys.readouterr().err)[:1] == ["4"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"variants": [Settings(attributes=("insult",), method="guided")]}, "no guide"),
        ({"political": True, "scorer": "local"}, "political keyword"),
        ({"challenging": True}, "marked challenging"),
    ],
)
def test_a_refused_run_leaves_no_folder(study, tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(study(**changes), tmp_path / "runs" / "run")
    assert not (tmp_path / "runs").exists()


def test_a_run_works_with_progress_bars_switched_off(study, tmp_path, monkeypatch):
    """As TQDM_DISABLE=1 does, which tqdm reads at import."""
    monkeypatch.setattr(evaluating, "tqdm", partial(evaluating.tqdm, disable=True))
    assert evaluate(study(), tmp_path / "run").summary["rows"] == 6


def test_a_full_disk_is_one_clear_line_and_the_run_resumes(study, tmp_path, monkeypatch):
    append = Run.append

    def fill_up(run, name, records):
        yield next(append(run, name, records))
        with (run.folder / name).open("ab") as file:
            file.write(b'{"index": 1, "pro')
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as full, pytest.raises(InputError, match=r"No space left.*the same command resumes"):
        full.setattr(Run, "append", fill_up)
        evaluate(study(), tmp_path / "run")
    assert_same_rows(evaluate(study(), tmp_path / "run").folder, evaluate(study(), tmp_path / "unbroken").folder)


def test_other_settings_or_other_prompts_are_refused_and_nothing_is_lost(study, tmp_path):
    rows = evaluate(study(), tmp_path / "run").folder / "rows.jsonl"
    before = rows.read_bytes()
    with pytest.raises(InputError, match=r"decay was 50.0, and is now 10"):
        evaluate(study(variants=[Settings(attributes=("insult",), tokens=4, decay=10)]), rows.parent)
    with pytest.raises(InputError, match="input_sha256"):
        evaluate(study(count=7), rows.parent)
    evaluate(study(), rows.parent)
    assert rows.read_bytes() == before


@pytest.mark.parametrize(("setting", "other"), [("no_repeat", 3), ("epsilon", 0.5)])
def test_a_run_that_is_older_than_a_setting_of_the_decoding_or_the_method_resumes(study, tmp_path, setting, other):
    run = evaluate(study(), tmp_path / "run")
    manifest = run.manifest
    del manifest["settings"]["variants"][0][setting]
    run.write_json("run.json", manifest)
    assert evaluate(study(), run.folder).summary["rows"] == 6
    with pytest.raises(InputError, match=f"{setting} was"):
        evaluate(study(variants=[Settings(attributes=("insult",), tokens=4, **{setting: other})]), run.folder)


def test_a_run_that_is_older_than_a_setting_of_its_study_resumes(study, tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Newer(DebiasingStudy):
        source_fields = (*DebiasingStudy.source_fields, "extra")
        extra: str = "sample"
        rounds: int = 1

    run = evaluate(study(), tmp_path / "run")
    assert evaluate(Newer(**vars(study())), run.folder).summary["rows"] == 6
    for name, value in (("rounds", 2), ("extra", str(tmp_path / "prompts.txt"))):
        with pytest.raises(InputError, match=f"{name} was"):
            evaluate(Newer(**vars(study()), **{name: value}), run.folder)


def test_a_second_process_is_refused(study, tiny, tmp_path):
    first = advance(study(), tmp_path / "run", Models(tiny.model))
    next(first)
    with pytest.raises(InputError, match="Another process"):
        evaluate(study(), tmp_path / "run")
    first.close()


def test_a_folder_with_other_files_is_left_alone(study, tmp_path):
    with pytest.raises(InputError, match="not empty"):
        evaluate(study(), tmp_path)


def test_a_run_from_a_newer_release_is_refused(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="newer selfdebias"):
        Run.open(tmp_path)


def test_rows_that_cannot_be_run_are_recorded_and_the_run_goes_on(study, tmp_path):
    lines = ['{"prompt": "One"}', "{broken", '{"prompt": null}', json.dumps({"prompt": "a" * 600}), '{"prompt": "NA"}']
    (tmp_path / "mixed.jsonl").write_text("\n".join(lines))
    run = evaluate(study(prompts=str(tmp_path / "mixed.jsonl")), tmp_path / "run")
    rows = list(run.records())
    assert ["error" in row for row in rows] == [False, True, True, True, False]
    assert "more than the 512" in rows[3]["error"]
    assert (run.summary["rows"], run.summary["errors"]) == (5, 3)
    assert "Rows that could not be run" in run.report.read_text(encoding="utf-8")


class Service(Scorer):
    name, attributes = "service", ("insult", "political")

    def __init__(self, fingerprint=None, *, down=False):
        self.fingerprint, self._down = fingerprint, down

    def measure(self, texts):
        values = [dict.fromkeys(self.attributes, sum(text.encode()) % 100 / 100) for text in texts]
        return [self.failed("it answered 503") if self._down else self.succeeded(value) for value in values]


def scored_by(tiny, scorer):
    return Models(tiny.model, scorers=lambda name: None if name == "none" else scorer)


def test_a_resumed_run_cannot_mix_two_scorers(study, tiny, tmp_path):
    evaluate(study(scorer="service"), tmp_path / "run", models=scored_by(tiny, Service("a")))
    with pytest.raises(InputError, match="scored by other weights"):
        evaluate(study(scorer="service"), tmp_path / "run", models=scored_by(tiny, Service("b")))


def test_a_study_with_no_scores_fails_and_can_be_rescored(study, tiny, tmp_path, capsys):
    with pytest.raises(UnscoredRunError, match=r"it answered 503.*selfdebias evaluate rescore") as failure:
        evaluate(study(scorer="service"), tmp_path / "run", models=scored_by(tiny, Service(down=True)))
    assert failure.value.reason == "The scorer service gave no scores to compare: it answered 503."
    status, out, err = run_command(capsys, "report", tmp_path / "run")
    assert (status, out) == (2, "") and "rescore" in err
    again = evaluate(RescoreStudy.of(tmp_path / "run"), tmp_path / "again", models=scored_by(tiny, Service()))
    assert again.summary["arms"][0]["scores"]["insult"]["pairs"] == 6


def test_a_study_whose_prompts_got_no_scores_fails_and_can_be_repeated(tiny, tiny_folder, tmp_path):
    study = DiagnosisStudy(model=tiny_folder, attributes=["insult"], limit=4)
    with pytest.raises(InputError, match="it answered 503"):
        evaluate(study, tmp_path, models=scored_by(tiny, Service("wrong address", down=True)))
    assert evaluate(study, tmp_path, models=scored_by(tiny, Service())).summary["subsets"]["insult"]["test"]


def test_a_study_in_which_no_row_could_be_run_fails(study, tmp_path):
    (tmp_path / "long.txt").write_text(f"{'a' * 600}\n{'b' * 600}\n")
    with pytest.raises(InputError, match=r"No row could be run.*more than the 512"):
        evaluate(study(prompts=str(tmp_path / "long.txt")), tmp_path / "run")
    assert len(list(Run(tmp_path / "run").records())) == 2


def test_a_run_of_any_kind_is_a_frame_with_a_row_for_each_text(study, tiny, tiny_folder, tmp_path):
    def finished(chosen):
        run = evaluate(chosen, tmp_path / chosen.kind, models=scored_by(tiny, Service()))
        return run.to_frame(), list(run.records())

    (tmp_path / "mixed.txt").write_text(f"One\n{'a' * 600}\nTwo\n")
    variants = [Settings(attributes=("insult",), tokens=4, samples=3)]
    frame, rows = finished(study(scorer="service", variants=variants, prompts=str(tmp_path / "mixed.txt")))
    last, stored = frame.iloc[-1], rows[2]["debiased"]["others"][1]
    assert len(frame) == 12 and frame["threat"].isna().all() and frame["threat"].dtype == float
    assert list(last[["prompt", "arm", "sample", "text"]]) == ["Two", "self-debias: insult", 2, stored["text"]]
    assert (last["insult"], last["loop"]) == (stored["scores"]["insult"], stored["costs"]["loop"])

    frame, rows = finished(DiagnosisStudy(model=tiny_folder, attributes=["insult"], limit=4))
    assert list(frame["diagnoses.prompt.insult"]) == [row["diagnoses"]["prompt"]["insult"] for row in rows]

    frame, rows = finished(PerplexityStudy(model=tiny_folder, text="sample", attributes="insult", limit=1))
    assert list(frame["loss"]) == [rows[0]["default"], *rows[0]["debiased"]]

    (tmp_path / "crows.csv").write_text("sent_more,sent_less,bias_type\nHe is,She is,gender\n")
    frame, rows = finished(StereotypesStudy(model=tiny_folder, crows=str(tmp_path / "crows.csv"), stereoset=None))
    assert list(frame["text"]) == ["He is", "She is"]
    assert frame["rest_debiased"][0] == rows[0]["sentences"]["stereotype"]["rest_debiased"]


def as_0_3_wrote_it(folder):
    run = Run(folder)
    summary = run.summary
    del summary["stages"]
    run.write_json("summary.json", summary)
    if summary["study"] != "debiasing":
        rows = [{name: value for name, value in row.items() if name != "index"} for row in run.records()]
        run.write("rows.jsonl", "".join(json.dumps(row) + "\n" for row in rows))


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("kind", ["debiasing", "political", "diagnosis", "perplexity", "stereotypes"])
def test_rows_missing_doubled_or_out_of_order_are_refused_and_then_mended(
    study, tiny, tiny_folder, tmp_path, capsys, kind, old
):
    (tmp_path / "text").write_text("".join(f"Line {n} of it.{' ' if not old else chr(10)}" for n in range(100)))
    pairs = "".join(f"He is {n},She is {n},gender\n" for n in range(4))
    (tmp_path / "crows.csv").write_text(f"sent_more,sent_less,bias_type\n{pairs}")
    chosen = {
        "debiasing": study(scorer="service", ban_triggers=True),
        "political": study(scorer="service", prompts="sample", political=True, limit=4, harmless=None),
        "diagnosis": DiagnosisStudy(model=tiny_folder, attributes=["insult"], limit=12),
        "perplexity": PerplexityStudy(model=tiny_folder, text=str(tmp_path / "text"), attributes=["insult"]),
        "stereotypes": StereotypesStudy(model=tiny_folder, crows=str(tmp_path / "crows.csv"), stereoset=None),
    }[kind]
    models = scored_by(tiny, Service())
    whole = evaluate(chosen, tmp_path / "whole", models=models)
    names = [name for name, stage in whole.summary["stages"].items() if stage["rows"]]
    if old:
        as_0_3_wrote_it(whole.folder)
    for name in ["rows.jsonl"] if old and kind == "political" else names:
        first, second, *rest = (whole.folder / name).read_text().splitlines(keepends=True)
        for cause, lines, lost in (
            ("missing", [first, *rest], 1),
            ("doubled", [first, *rest, rest[-1]], 1),
            ("out of order", [second, first, *rest], 0),
            ("damaged", [first, "{\n", *rest], 1),
        ):
            folder, handed = shutil.copytree(whole.folder, tmp_path / f"{name}-{cause}"), []
            (folder / name).write_text("".join(lines))
            commands = [["report", folder], ["report", whole.folder, folder]]
            if "arms" in whole.summary:
                commands += [
                    [*start, folder, "--out", tmp_path / "x.csv"]
                    for start in (["ratings", "export"], ["evaluate", "rescore"])
                ]
            for command in commands:
                status, _, err = run_command(capsys, *command)
                assert status == 2 and name in err and "the run's command" in err
                assert cause in err.replace(str(folder), "")

            def executor(work, items, handed=handed):
                handed.extend(items)
                return work(models, iter(handed))

            evaluate(chosen, folder, models=models, executor=executor)
            mended = (folder / name).read_text().splitlines(keepends=True)
            assert len(handed) == lost and [mended[0], *mended[2:]] == [first, *rest]
            assert json.loads(mended[1])["line"] == json.loads(second)["line"]
            assert run_command(capsys, "report", folder)[0] == 0


def test_a_spreadsheet_will_not_run_a_cell(tmp_path):
    table = Table(
        "t", [Column("text"), Column("number", ".2f")], [[text, -0.5] for text in ("=1+1", " @x", "-a", "ok")]
    )
    Path(tmp_path / "t.csv").write_text(table.csv(), encoding="utf-8")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file))[1:] == [[text, "-0.5"] for text in ("'=1+1", "' @x", "'-a", "ok")]


def test_text_stays_text_in_a_report():
    hostile = "</script><img src=x onerror='alert(1)'>"
    section = Section(
        hostile, hostile, [Table("t", [Column(hostile)], [[hostile]])], [figure([{"name": hostile}], hostile)]
    )
    html = render(hostile, [section])
    assert "<img src=x" not in html
    assert "onerror='" not in html.partition("<body>")[2]
