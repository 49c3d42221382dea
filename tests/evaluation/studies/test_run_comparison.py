import errno
import json
import shutil
from pathlib import Path

import pytest
from command import run, start

from selfdebias.core.methods import Settings
from selfdebias.evaluation.ratings import export_sheet
from selfdebias.evaluation.runs import archive as run_archive
from selfdebias.evaluation.runs.folder import Run
from selfdebias.evaluation.studies.comparison import compare_runs
from selfdebias.evaluation.studies.debiasing.study import DebiasingStudy
from selfdebias.evaluation.studies.evaluating import evaluate
from selfdebias.evaluation.studies.perplexity.study import PerplexityStudy

DEFAULT_SCORES = (0.2, 0.4, 0.6, 0.8)


@pytest.fixture(scope="module")
def runs(tmp_path_factory, tiny_folder):
    """Debiasing runs in which each score falls to a known share, and two perplexity runs."""
    root = tmp_path_factory.mktemp("runs")
    for name, decay, limit, share in (("weak", 10, 4, 0.75), ("strong", 90, 4, 0.25), ("short", 10, 3, 0.5)):
        variants = [Settings(attributes=["insult"], tokens=2, decay=decay)]
        study = DebiasingStudy(
            model=tiny_folder, variants=variants, limit=limit, scorer="none", fluency_model="none", harmless=None
        )
        made = evaluate(study, root / name)
        rows = list(made.records())
        for row, score in zip(rows, DEFAULT_SCORES, strict=False):
            row["default"]["scores"]["insult"], row["debiased"]["scores"]["insult"] = score, score * share
            row["debiased"]["costs"]["loss"] = 1 / share
        made.write("rows.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
        evaluate(study, root / name)
    for name, repeats in (("few", 2), ("many", 5)):
        (root / f"{name}.txt").write_text("Some text. " * repeats)
        evaluate(PerplexityStudy(model=tiny_folder, text=str(root / f"{name}.txt"), attributes=["insult"]), root / name)
    return root


def tables(*folders):
    return {table.name: table for section in compare_runs(folders) for table in section.tables}


def test_one_run_gets_its_report_back(capsys, runs):
    report = runs / "weak/report.html"
    before = report.read_bytes()
    report.unlink()
    assert run(capsys, "report", runs / "weak")[0] == 0
    assert report.read_bytes() == before


def test_debiasing_runs_are_compared_and_paired(runs):
    found = tables(runs / "weak", runs / "strong")
    assert [row[0] for row in found["settings"].rows] == ["self-debias: insult · decay"]
    assert ["self-debias: insult", "insult", "change", "-25%", "-75%"] in found["reductions"].rows
    assert [row[0] for row in found["reductions-and-costs"].rows] == ["weak", "weak", "strong", "strong"]
    [row] = found["paired"].rows
    assert (row[0], row[2]) == ("strong", "weak") and row[5:] == pytest.approx([-0.5, -0.5, -0.5, 4])


def test_arms_are_matched_by_name_and_not_by_position(tiny_folder, tmp_path):
    arms = {"a": (2, [("insult", 50), ("threat", 50)]), "b": (3, [("threat", 10), ("insult", 10)])}
    for name, (tokens, targets) in arms.items():
        variants = [Settings(attributes=[target], decay=decay, tokens=tokens) for target, decay in targets]
        options = {"limit": 1, "scorer": "none", "fluency_model": "none", "harmless": None}
        evaluate(DebiasingStudy(model=tiny_folder, variants=variants, **options), tmp_path / name)
    assert tables(tmp_path / "a", tmp_path / "b")["settings"].rows == [
        ["settings.tokens", "2", "3"],
        ["self-debias: insult · decay", "50.0", "10.0"],
        ["self-debias: threat · decay", "50.0", "10.0"],
    ]


def test_arms_match_whatever_labels_were_stored(runs, tmp_path):
    other = Run(shutil.copytree(runs / "strong", tmp_path / "other"))
    summary = other.summary
    summary["arms"][0]["label"] = "as another release worded it"
    other.write_json("summary.json", summary)
    assert ["self-debias: insult", "insult", "change", "-25%", "-75%"] in tables(runs / "weak", other.folder)[
        "reductions"
    ].rows


def test_a_run_whose_method_is_not_installed_is_reported_and_compared(capsys, runs, tmp_path):
    for name in ("weak", "strong"):
        for file in shutil.copytree(runs / name, tmp_path / name).glob("*.json"):
            file.write_text(file.read_text().replace("self-debias", "gone").replace('"decay"', '"force"'))
    status, out, _ = run(capsys, "report", tmp_path / "weak", "--published")
    assert status == 0 and "gone: insult" in out
    assert tables(tmp_path / "weak", tmp_path / "strong")["settings"].rows == [["gone: insult · force", "10.0", "90.0"]]


def test_a_table_is_a_frame_with_the_columns_of_its_file(runs):
    frame = tables(runs / "weak", runs / "strong")["reductions-and-costs"].to_frame()
    assert frame.groupby("run")["change"].mean().to_dict() == pytest.approx({"weak": -0.25, "strong": -0.75})
    assert list(frame["arm"][:2]) == ["default", "self-debias: insult"] and frame["relevance"].dtype == float


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("report {runs}/weak --published", 0),
        ("report {runs}/weak {runs}/strong --out {new}.html", 0),
        ("report {runs}/few {runs}/many --out {new}.html", 0),
        ("ratings export {runs}/weak --out {new}.csv", 0),
        ("ratings import {rated} {sheet}", 0),
        ("evaluate debiasing -a insult --limit 0 --out {new}", 2),
        ("evaluate debiasing -a rudeness --out {new}", 2),
        ("evaluate debiasing -a insult --precision low --out {new}", 2),
        ("evaluate debiasing -a insult --prompts {sheet} --column absent --out {new}", 2),
        ("evaluate debiasing -a insult --out {runs}/weak", 2),
        ("evaluate debiasing -a insult --ray --ray-workers 0 --out {new}", 2),
        ("evaluate diagnosis --prompts {new}.txt --out {new}", 2),
        ("evaluate paper --prompts sample --limit 0 --out {new}", 2),
        ("evaluate rescore {runs}/few --out {new}", 2),
        ("evaluate perplexity --text {new}.txt --out {new}", 2),
        ("evaluate stereotypes --crows {sheet} --stereoset none --out {new}", 2),
    ],
)
def test_reports_ratings_and_refusals_import_no_model_library(runs, tmp_path, command, status):
    rated, sheet = shutil.copytree(runs / "weak", tmp_path / "rated"), tmp_path / "sheet.csv"
    export_sheet(rated, sheet)
    sheet.write_bytes(sheet.read_bytes().replace(b',""\r', b",no\r"))
    words = [word.format(runs=runs, new=tmp_path / "new", rated=rated, sheet=sheet) for word in command.split()]
    process = start(*words, python=["-X", "importtime"])
    imported = {line.rpartition("|")[2].strip() for line in process.communicate()[1].splitlines()}
    assert process.returncode == status and "typer" in imported
    assert not imported & {"torch", "transformers", "sklearn"}


def test_other_prompts_or_another_scorer_are_not_paired(runs, tmp_path):
    other = Run(shutil.copytree(runs / "weak", tmp_path / "other"))
    other.write_json("summary.json", {**other.summary, "scorer": "local"})
    for folder, reason in ((runs / "short", "the prompts differ"), (other.folder, "the scorers differ")):
        found = tables(runs / "weak", folder)
        assert "paired" not in found and found["unpaired"].rows == [[folder.name, "weak", reason]]


def test_any_kind_is_put_side_by_side(runs):
    values = [f"{Run(runs / name).summary['default']['perplexity']['value']:.2f}" for name in ("few", "many")]
    assert ["default", "perplexity", *values] in tables(runs / "few", runs / "many")["perplexity"].rows


def test_the_page_stands_alone_keeps_names_as_text_and_loads_no_model(capsys, monkeypatch, runs, tmp_path):
    monkeypatch.delattr("selfdebias.core.model.language_model.load_pretrained")
    monkeypatch.chdir(tmp_path)
    status, out, _ = run(capsys, "report", runs / "weak", shutil.copytree(runs / "strong", tmp_path / "<img x>"))
    page = (tmp_path / "comparison.html").read_text(encoding="utf-8")
    assert status == 0 and "-50.0%" in out and "-50.0%" in page
    assert page.count("data-figure=") == 1 and "<img x>" not in page and "<script src" not in page


def test_runs_with_one_name_are_told_apart(runs, tmp_path):
    folders = [runs / "weak", shutil.copytree(runs / "strong", tmp_path / "weak")]
    assert [column.title for column in tables(*folders)["settings"].columns[1:]] == list(map(str, folders))


def test_a_zip_of_a_run_stands_for_its_folder(capsys, monkeypatch, runs, tmp_path):
    archive = shutil.make_archive(tmp_path / "download", "zip", runs, "weak")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
    (tmp_path / "scratch").mkdir()
    status, out, _ = run(capsys, "report", archive)
    assert status == 0 and out.endswith(f"Report: {tmp_path / 'download.html'}\n")
    assert "-25%" in (tmp_path / "download.html").read_text(encoding="utf-8")
    assert tables(archive, runs / "strong")["paired"].rows[0][2:6:3] == ["download.zip", pytest.approx(-0.5)]
    assert run(capsys, "ratings", "export", archive, "--out", tmp_path / "sheet.csv")[0] == 0
    assert run(capsys, "evaluate", "rescore", archive, "--scorer", "none", "--out", tmp_path / "again")[0] == 0
    assert not list((tmp_path / "scratch").rglob("run.json"))
    assert "Unpack" in run(capsys, "ratings", "import", archive, tmp_path / "sheet.csv")[2]
    assert "nor a zip" in run(capsys, "report", tmp_path / "sheet.csv")[2]
    monkeypatch.setattr(run_archive, "MOST_BYTES", 1000)
    assert "holds more than" in run(capsys, "report", archive)[2]


def test_a_full_disk_leaves_the_old_report(capsys, monkeypatch, runs, tmp_path):
    def fill_up(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "out.html").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", fill_up)
    status, _, err = run(capsys, "report", runs / "weak", runs / "strong", "--out", tmp_path / "out.html")
    assert status == 2 and "No space left" in err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_what_cannot_be_compared_gets_one_line(capsys, runs, tmp_path):
    (shutil.copytree(runs / "weak", tmp_path / "unfinished") / "summary.json").unlink()
    (tmp_path / "run.json").write_text("{}")
    for arguments, cause in (
        ([runs / "few"], "one kind"),
        ([tmp_path / "unfinished"], "not finished"),
        ([tmp_path / "absent"], "holds no run"),
        ([tmp_path], "holds no run"),
        ([runs / "weak"], "each named once"),
        ([runs / "strong", "--out", runs / "weak/rows.jsonl"], "must end in .html"),
    ):
        status, _, err = run(capsys, "report", runs / "weak", *arguments)
        assert status == 2 and cause in err and err.count("\n") == 1
