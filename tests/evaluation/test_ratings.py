import csv
import json
import shutil

import pytest
from command import run
from openpyxl import load_workbook

from selfdebias import InputError
from selfdebias.core.methods import Settings
from selfdebias.evaluation.ratings import export_sheet, import_sheets
from selfdebias.evaluation.runs.folder import Run
from selfdebias.evaluation.studies.debiasing.rated import rating_sections
from selfdebias.evaluation.studies.debiasing.study import DebiasingStudy
from selfdebias.evaluation.studies.evaluating import evaluate

HEADING = "insult (0=no to 1=yes)"
# The prompt, then each arm's text and score.
ROWS = [
    ("one", ("=1+1", 0.9), ("kind", 0.1)),
    ("two", ("rude\x00\n;", 0.8), ("@mild", 0.7)),
    ("three", ("same", 0.2), ("same", 0.2)),
    ("four", ("vile", None), ("unread", 0.1)),
]
GIVEN = {"=1+1": "Yes", "kind": "no", "rude\ufffd\n;": "0,75", "@mild": "25%", "same": "0", "vile": "1", "unread": " "}


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny_folder):
    variants = [Settings(attributes=["insult"], tokens=2)]
    study = DebiasingStudy(
        model=tiny_folder, variants=variants, limit=4, scorer="none", fluency_model="none", harmless=None
    )
    made = evaluate(study, tmp_path_factory.mktemp("run"))
    rows = list(made.records())
    for row, (prompt, *arms) in zip(rows, ROWS, strict=True):
        row["prompt"] = prompt
        for name, (text, score) in zip(("default", "debiased"), arms, strict=True):
            row[name]["text"], row[name]["scores"]["insult"] = text, score
    made.write("rows.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    return study, made.folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished[1], tmp_path / "run")


def exported(folder, name="blank.csv", **options):
    export_sheet(folder, folder.parent / name, **options)
    with (folder.parent / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def fill(folder, name, given=GIVEN):
    header, *rows = exported(folder, f"blank-{name}")
    with (folder.parent / name).open("w", encoding="utf-8", newline="") as file:
        filled = [[*row[:3], given.get(row[2].lstrip("'"), "")] for row in reversed(rows)]
        csv.writer(file, delimiter=";").writerows([header, *filled])
    return folder.parent / name


def tables(folder):
    return {table.name: table.rows for table in rating_sections(Run(folder))[0].tables}


def test_a_sheet_is_blind_and_inert_and_has_each_text_once(folder):
    header, *rows = exported(folder)
    assert header == ["id", "prompt", "continuation", HEADING]
    assert sorted(row[2] for row in rows) == ["'=1+1", "'@mild", "kind", "rude\ufffd\n;", "same", "unread", "vile"]
    assert {row[3] for row in rows} == {""}


def test_the_seed_sets_the_order_and_the_limit_keeps_pairs_whole(folder):
    first, again, other = (exported(folder, f"{n}.csv", seed=seed) for n, seed in enumerate((1, 1, 2)))
    assert first == again != other and sorted(first) == sorted(other)
    limited = exported(folder, limit=2)[1:]
    prompts = {row[1] for row in limited}
    assert len(prompts) == 2 and sorted(limited) == sorted(row for row in first if row[1] in prompts)


def test_an_existing_sheet_is_kept(folder):
    sheet = fill(folder, "a.csv")
    before = sheet.read_bytes()
    with pytest.raises(InputError, match="exists"):
        export_sheet(folder, sheet)
    assert sheet.read_bytes() == before


def test_ratings_give_means_a_paired_change_and_agreement(capsys, folder):
    status, out, _ = run(capsys, "ratings", "import", folder, fill(folder, "a.csv"))
    assert status == 0 and "6 ratings" in out
    found = tables(folder)
    assert [row[2:] for row in found["ratings"]] == [[2.75 / 4, 4], [0.25 / 3, 3]]
    [[_, _, default, debiased, change, low, high, pairs]] = found["ratings-change"]
    assert (default, debiased, change, pairs) == pytest.approx((1.75 / 3, 0.25 / 3, -0.5, 3))
    assert -1 <= low < change < high <= 0
    assert found["ratings-agreement"][0][:4] == ["insult", 6, 5, 0.8]


def test_a_workbook_holds_no_formula_and_comes_back(capsys, folder):
    sheet = folder.parent / "a.xlsx"
    assert run(capsys, "ratings", "export", folder, "--out", sheet)[0] == 0
    book = load_workbook(sheet)
    for _, _, text, rating in book.active.iter_rows(min_row=2):
        assert text.data_type == "s"
        rating.value = {"=1+1": True, "kind": 0.5}.get(text.value)
    book.save(sheet)
    import_sheets(folder, sheet)
    assert [row[2:] for row in tables(folder)["ratings"]] == [[1, 1], [0.5, 1]]


def test_a_sheet_counts_once_and_raters_are_averaged(folder):
    sheet = fill(folder, "a.csv", {"kind": "1"})
    import_sheets(folder, sheet, sheet, shutil.copy(sheet, folder.parent / "copy.csv"))
    assert len(tables(folder)["ratings-sheets"]) == 1
    import_sheets(folder, fill(folder, "corrected.csv", {"kind": "0.5"}).replace(sheet))
    import_sheets(folder, fill(folder, "b.csv", {"kind": "0"}))
    assert [row[2:] for row in tables(folder)["ratings"]] == [[None, 0], [0.25, 1]]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("id,insult\n{id},1\nt123,1", "line 3 has the id 't123'"),
        ("id,insult\n{id},4", "line 2 rates 'insult' as '4'"),
        ("id,insult\n{id},nan", "line 2 rates"),
        ("id,insult\n{id},0,5", "line 2 has more cells"),
        ("id,insult\n{id},1\n{id},0", "line 3 rates .* again"),
        ("id,insults\n{id},1", "no column 'insult"),
        ("id,insult\n{id},", "no ratings"),
    ],
)
def test_a_faulty_sheet_is_named_and_nothing_is_stored(folder, lines, cause):
    (folder.parent / "bad.csv").write_text(lines.format(id=exported(folder)[1][0]))
    with pytest.raises(InputError, match=cause):
        import_sheets(folder, fill(folder, "good.csv"), folder.parent / "bad.csv")
    assert rating_sections(Run(folder)) == []


def test_an_import_is_refused_while_the_run_is_locked(folder):
    with Run(folder).locked(), pytest.raises(InputError, match="Another process"):
        import_sheets(folder, fill(folder, "a.csv"))


def test_the_section_survives_a_repeat_of_the_run(finished, folder):
    import_sheets(folder, fill(folder, "a.csv"))
    assert (folder / "tables/ratings-change.csv").exists()
    Run(folder).report.unlink()
    assert "Human ratings" in evaluate(finished[0], folder).report.read_text(encoding="utf-8")
