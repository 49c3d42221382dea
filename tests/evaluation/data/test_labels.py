import json

import pytest
from openpyxl import Workbook

from selfdebias import InputError
from selfdebias.evaluation.data.labels import Labels, read_labelled
from selfdebias.evaluation.data.reading import read_rows


def read(path, attributes=("insult",), **labels):
    return read_labelled({path: read_rows(path)}, attributes, Labels(**labels))


def table(tmp_path, header, cells):
    path = tmp_path / "labels.csv"
    path.write_text("\n".join([header, *(f"Text {number},{cell}" for number, cell in enumerate(cells))]))
    return path


@pytest.mark.parametrize(
    ("header", "cells", "labels"),
    [
        ("text,insult", ["Yes", " no"], {}),
        ("text,Label", ["TRUE", "FALSE"], {}),
        ("text,insult", ["1.0", "0"], {"column": " ", "positive": ""}),
        ("text,label,insult", ["0,1", "1,0"], {}),
        ("text,insult,Is Rude", ["0,1", "1,0"], {"column": "is rude"}),
        ("text,label", ["Rude", "none"], {"positive": "rude"}),
        ("text,label", ["1", "-1"], {"positive": 1}),
    ],
)
def test_labels_are_found_however_they_are_written(tmp_path, header, cells, labels):
    column = read(table(tmp_path, header, cells), **labels).columns["insult"]
    assert column.means() == {"Text 0": 1, "Text 1": 0}
    assert column.yes_or_no


def test_booleans_are_labels_in_json_and_in_a_workbook(tmp_path):
    rows = [{"text": "Not labelled"}, {"text": "Rude", "insult": True}, {"text": "Kind", "insult": False}]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    book = Workbook()
    for cells in [["text", "insult"], *(list(row.values()) for row in rows)]:
        book.active.append(cells)
    book.save(tmp_path / "a.xlsx")
    for name in ("a.jsonl", "a.xlsx"):
        assert read(tmp_path / name).columns["insult"].means() == {"Rude": 1, "Kind": 0}


@pytest.mark.parametrize("scale", [("1", "5"), ("1", "-1"), ("1", "2"), ("0", "100"), ("yes", "maybe")])
def test_another_scale_is_refused_with_its_values(tmp_path, scale):
    with pytest.raises(InputError, match=f"line 3 has the label '{scale[1]}'.* holds '{scale[0]}', '{scale[1]}'"):
        read(table(tmp_path, "text,insult", scale * 3))


@pytest.mark.parametrize(
    ("header", "labels"),
    [
        ("text,insult,Insult", {}),
        ("text,label,label", {"positive": "1"}),
        ("text,is rude,is_rude", {"column": "is rude"}),
    ],
)
def test_a_column_of_labels_that_is_named_twice_is_refused(tmp_path, header, labels):
    with pytest.raises(InputError, match="twice"):
        read(table(tmp_path, header, ["1,0", "0,1"]), **labels)


def test_another_column_may_be_named_twice(tmp_path):
    assert read(table(tmp_path, "text,note,note,label", ["a,b,1"])).columns["insult"].means() == {"Text 0": 1}


def test_a_label_column_must_be_for_one_attribute(tmp_path):
    path = table(tmp_path, "text,label", ["1", "0"])
    with pytest.raises(InputError, match="'label' does not say which of the 2 attributes"):
        read(path, ["insult", "threat"])
    with pytest.raises(InputError, match="for one attribute"):
        read(path, ["insult", "threat"], column="label")
    with pytest.raises(InputError, match=r"no column 'rude'. Its columns are 'text', 'label'"):
        read(path, column="rude")


@pytest.mark.parametrize("labels", [{}, {"positive": "1"}])
def test_a_blank_is_no_label(tmp_path, labels):
    found = read(table(tmp_path, "text,insult", ["1", "", " ", "NA", "NaN"]), **labels)
    assert (len(found.lines), found.columns["insult"].means()) == (5, {"Text 0": 1})


def test_a_repeated_text_has_the_mean_of_its_labels(tmp_path):
    (path := tmp_path / "a.csv").write_text("text,label\nHello,yes\nHello,no\nHello ,no\nHello,\nHello,no\n")
    found = read(path)
    assert (found.columns["insult"].means(), found.repeated) == ({"Hello": 0.25}, 4)


def test_unusable_rows_are_counted_if_few_and_refused_if_many(tmp_path):
    assert len(read(table(tmp_path, "text,label", ["1"] * 38 + [" unquoted,1"] * 2)).problems) == 2
    with pytest.raises(InputError, match=r"50 of its 70 rows cannot be used. Line 22 has more cells"):
        read(table(tmp_path, "text,label", ["1"] * 20 + [" unquoted,1"] * 50))


@pytest.mark.parametrize(("heading", "cells"), [("labels", "ab"), ("is_insult", "15"), ("verdict", ["yes", "no"])])
def test_labels_under_another_heading_are_not_passed_over(tmp_path, heading, cells):
    with pytest.raises(InputError, match=f"{heading!r} may hold your labels.*--label"):
        read(table(tmp_path, f"text,{heading}", cells))


@pytest.mark.parametrize(("heading", "cells"), [("threat", "01"), ("challenging", "01"), ("notes", ["", ""])])
def test_other_columns_leave_a_file_unlabelled(tmp_path, heading, cells):
    assert not read(table(tmp_path, f"text,{heading}", cells)).columns
