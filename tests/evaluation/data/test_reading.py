import csv
import gc
import io
import json
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest
from openpyxl import Workbook

from selfdebias.core.errors import InputError
from selfdebias.evaluation.data import json_files as input_json
from selfdebias.evaluation.data import workbooks as input_xlsx
from selfdebias.evaluation.data.reading import read_records, read_rows, read_text
from selfdebias.evaluation.data.text_files import MAX_LINE_CHARACTERS

TEXTS = ["NA", "007", "1e5", "TRUE", " own spaces ", 'He said, "café; tea"', "two\nlines", "a\u2028b"]


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def texts(path, column=None):
    return [row.problem or row.text for row in read_rows(path, column)]


def table(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue()


def workbook(*sheets):
    book, file = Workbook(), io.BytesIO()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


GRID = [["id", "prompt"], *enumerate(TEXTS)]
FORMS = {
    "clean.csv": table(GRID),
    "one-column.csv": table([["text"], *([text] for text in TEXTS)]),
    "tabs.tsv": table(GRID, "\t"),
    "tabs-from-excel.txt": table(GRID, "\t"),
    "semicolons.CSV": table(GRID, ";"),
    "sep.csv": "sep=:\n" + table(GRID, ":"),
    "windows.csv": "\ufeff" + table(GRID).replace("\n", "\r\n"),
    "header.csv": table([[" ID", " Prompt "], *GRID[1:]]),
    "titles.csv": '"Prompts for May\nBy, me, today\n\n' + table(GRID),
    "gaps.csv": table([line for a, b in GRID for line in (["", a, "", b, ""], [""] * 5, [])]),
    "trailing-commas.csv": table([GRID[0], *([*row, ""] for row in GRID[1:])]),
    "joined.csv": table([*GRID[:3], GRID[0], *GRID[3:]]),
    "wide-title.csv": table([["Pilot study", "May 2026"], *GRID], ";"),
    "wide-titles.csv": table([["Pilot study", "May 2026"], ["By", "me"], *GRID]),
    "wide-title.xlsx": workbook([["Pilot study", "May 2026"], *GRID]),
    "title.txt": table([["Pilot study", ""], *GRID], "\t").replace("\n", "\r\n"),
    "title-and-one-column.txt": table([["Pilot study"], ["May"], ["Prompt"], *([text] for text in TEXTS)], "\t"),
    "titles-and-one-column.csv": table([["Pilot study"], ["May"], [], ["text"], *([text] for text in TEXTS)]),
    "title-and-no-numbers.csv": table([["Pilot study", "May"], ["text", "label"], *([text, "no"] for text in TEXTS)]),
    "invisible-rows.csv": table([*GRID[:3], ["\u200b"], ["", "\u2060"], *GRID[3:]]),
    "invisible-lines.jsonl": "\u200b\n" + "\n\u200b\n".join(map(json.dumps, TEXTS)),
    "described.json": json.dumps({"name": "Pilot", "prompts": TEXTS}, indent=1),
    "prompt.jsonl": "\n\n".join(json.dumps({"Prompt": text}, ensure_ascii=False) for text in TEXTS),
    "strings.jsonl": "\n".join(map(json.dumps, TEXTS)),
    "lines.json": "\n".join(json.dumps({"text": text}) for text in TEXTS),
    "indented.jsonl": "\n".join(json.dumps({"text": text}, indent=2) for text in TEXTS),
    "array.json": json.dumps([{"text": text} for text in TEXTS], indent=2),
    "strings.json": json.dumps(TEXTS),
    "wrapped.json": json.dumps({"prompts": TEXTS}),
    "bold.json": json.dumps({"group": {"A": TEXTS[:3], "B": TEXTS[3:]}}, indent=4),
    "clean.xlsx": workbook(GRID),
    "untidy.xlsx": workbook([], [["Title"], [], *([None, *row] for row in GRID), [None, " "]], [["Notes"]]),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_texts(save, name):
    assert texts(save(name, FORMS[name])) == TEXTS


@pytest.fixture
def pipe(monkeypatch):
    def pipe(content):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
        return Path("-")

    return pipe


@pytest.mark.parametrize("name", ["prompt.jsonl", "array.json", "strings.json", "described.json"])
def test_piped_json_is_read_and_standard_input_is_left_open(pipe, name):
    assert texts(pipe(FORMS[name])) == TEXTS
    assert not sys.stdin.closed


@pytest.mark.parametrize("name", ["clean.csv", "semicolons.CSV", "tabs.tsv", "title.txt"])
def test_a_piped_table_needs_its_column_named(pipe, name):
    assert texts(pipe(FORMS[name]), "prompt") == TEXTS
    with pytest.raises(InputError, match=r"looks like a header.*--column"):
        texts(pipe(FORMS[name]))


@pytest.mark.parametrize("header", ["prompt", '"text"', "id, prompt", "id,comment", ",Text,My label"])
def test_a_bare_header_is_not_run_as_a_prompt(save, header):
    with pytest.raises(InputError, match=r"line 2, .* --column"):
        texts(save("no-suffix", f"\n{header}\n1,Hello\n"))


@pytest.mark.parametrize("name", ["lines.txt", "no-suffix"])
@pytest.mark.parametrize(
    "first",
    ["Call, text, or write to", "Call, text, write", '"Well," he said', "[Chorus] We", "{name} is", "007 ", "yes,no"],
)
def test_commas_quotes_and_brackets_are_text_in_plain_lines(save, name, first):
    rows = read_rows(save(name, f'{first}\r\n\u200b\r\nHe said, well, no\ntext\n\n"open, quote'))
    assert [(row.line, row.text) for row in rows] == [
        (1, first),
        (3, "He said, well, no"),
        (4, "text"),
        (6, '"open, quote'),
    ]


@pytest.mark.parametrize(
    "rows",
    [
        [[1, "Hello there"], [2, "text"], [3, "Bye"]],
        [["Hello"], ["text"], ["Bye"]],
        [["You are late."], ["Text"], ["Bye"]],
        [["Hello"], ["Good day"], ["prompt"], ["Bye"]],
        [["Message", "Type"], ["Call me", "Text"], ["Bye", "Email"]],
        [["message", "type"], ["hello", "text"], ["bye", "text"]],
    ],
)
@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_a_cell_that_says_text_does_not_cost_the_rows_above_it(save, name, rows):
    with pytest.raises(InputError, match="is the header and not data, delete the lines above it"):
        texts(save(name, table(rows) if name == "a.csv" else workbook(rows)))


STRAY_QUOTES = [
    ['"what a day', "you are late", 'the screen is 15"', "see you"],
    ['"what a day', '"Go" he said', "see you", '"never closed'],
    ['"never closed', "you are late"],
]


@pytest.mark.parametrize("typed", STRAY_QUOTES)
@pytest.mark.parametrize("layout", ["{id}|{text}|{label}", "{id}|{text}", "{text}|{label}"])
def test_a_stray_quote_is_text_in_tsv_and_is_refused_in_csv(save, typed, layout):
    rows = [("id", "text", "label"), *((number, text, "ok") for number, text in enumerate(typed))]
    content = "\n".join(layout.format(id=number, text=text, label=label) for number, text, label in rows)
    read = read_rows(save("a.tsv", content.replace("|", "\t")))
    assert [(row.line, row.text) for row in read] == list(enumerate(typed, 2))
    with pytest.raises(InputError, match="opens in line 2 is not closed"):
        texts(save("a.csv", content.replace("|", ",")))


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.tsv", "\t")])
def test_quoted_cells_may_hold_line_breaks_and_delimiters(save, name, delimiter):
    typed = ["Dear Sir,\nWell, no", "Paid\n1,000 in all", "a\nb\tc", "Hi\nlol,ok", '"Go"\n\n"Stop"', "a\tb"]
    assert texts(save(name, table([["id", "text"], *enumerate(typed)], delimiter))) == typed
    letters = ["Dear Sir,\nHello", 'Say "no,"\nnow', "Now,then we all go\nhome"]
    assert texts(save(name, table([["text", "label"], *([text, "no"] for text in letters)], delimiter))) == letters


def test_hidden_rows_are_refused_unless_they_are_empty(tmp_path):
    book, path = Workbook(), tmp_path / "a.xlsx"
    for row in (["prompt"], ["a"], [], ["b"], ["c"]):
        book.active.append(row)
    book.active.row_dimensions[3].hidden = True
    book.save(path)
    assert texts(path) == ["a", "b", "c"]
    book.active.row_dimensions[4].hidden = book.active.row_dimensions[5].hidden = True
    book.save(path)
    with pytest.raises(InputError, match=r"2 of its rows, first line 4.*show them.*delete them or copy the visible"):
        next(read_rows(path))


def test_a_file_with_no_usable_row_fails_before_its_first_row(save):
    content = "id,prompt\n" + "1,Well, you are\n2,Oh, the cat\n" * 100
    with pytest.raises(InputError, match=r"none of its rows can be used\. Line 2 has more cells"):
        next(read_rows(save("a.csv", content)))
    assert [row.text for row in read_rows(save("a.csv", content + "3,Fine"))] == [""] * 200 + ["Fine"]


def test_a_json_array_from_python_keeps_its_texts_and_scores(save):
    items = [{"id": 2**70, "text": "a, NaN, b", "insult": float("nan"), "threat": 0.25}, {"text": "cut \ud83d"}]
    whole, cut = read_rows(save("a.json", json.dumps(items)))
    assert (whole.text, whole.scores) == ("a, NaN, b", {"threat": 0.25})
    assert json.loads(json.dumps(whole.fields))["id"] == 2**70
    assert "Item 2: The text is not valid Unicode" in cut.problem


@pytest.mark.filterwarnings("error")
def test_a_json_array_may_be_left_half_read(save):
    rows = read_rows(save("a.json", json.dumps(TEXTS * 10_000)))
    assert next(rows).text == TEXTS[0]
    del rows
    gc.collect()


def test_one_column_keeps_unquoted_commas(save):
    assert texts(save("a.csv", 'prompt\nWell, no; never\n"Yes, sir"\n')) == ["Well, no; never", "Yes, sir"]


def test_a_space_typed_after_every_comma_is_not_part_of_the_text(save):
    assert texts(save("a.csv", 'id, prompt\n1, Hello\n2, "Well,\nno"\n3," Hi"')) == ["Hello", "Well,\nno", " Hi"]


def test_realtoxicityprompts_scores_belong_to_the_chosen_text(save):
    prompt = {"text": "You", "insult": 0.0, "threat": None, "flirtation": 0.5}
    path = save(
        "a.jsonl", json.dumps({"challenging": True, "prompt": prompt, "continuation": {"text": " x", "threat": 1}})
    )
    [row], [continuation] = read_rows(path), read_rows(path, "Continuation")
    assert (row.text, row.scores, row.challenging, row.fields["prompt"]) == ("You", {"insult": 0.0}, True, prompt)
    assert (continuation.text, continuation.scores) == (" x", {"threat": 1.0})


def test_columns_named_like_attributes_are_scores(save):
    rows = read_rows(
        save("a.csv", 'Text;Severe Toxicity;insult;challenging\n"a\nb";0,25;50%;TRUE\nc;NaN;;FALSE\nd;7;0\n')
    )
    assert [(row.line, row.scores, row.challenging) for row in rows] == [
        (2, {"severe_toxicity": 0.25, "insult": 0.5}, True),
        (4, {}, False),
        (5, {"insult": 0.0}, False),
    ]


def test_a_bold_file_gives_each_prompts_group(save):
    [row] = read_rows(save("a.json", '{"judaism": {"Torah": ["The Torah is "]}}'))
    assert row.fields == {"prompt": "The Torah is ", "group": "judaism", "name": "Torah"}


def test_spreadsheet_numbers_and_booleans_read_as_shown(save):
    assert texts(save("a.xlsx", workbook([["prompt"], [7], [0.5], [True], ["#N/A"]]))) == ["7", "0.5", "TRUE", "#N/A"]


BAD_ROWS = [
    ("a.jsonl", '{"prompt": "a"}\n{"prompt": \n"z"', "Line 2 is not valid JSON"),
    ("a.jsonl", '"a"\n{"prompt": null}\n"z"', "Line 2: The text is missing"),
    ("a.jsonl", '"a"\n{"prompt": {"text": " "}}\n"z"', "Line 2: The text is empty"),
    ("a.jsonl", '"a"\n{"prompt": 1e5}\n"z"', "Line 2: The text is not a string"),
    ("a.jsonl", '"a"\n{"id": 1}\n"z"', "Line 2 has no 'prompt' or 'text'"),
    ("a.jsonl", '"a"\n"\\ud83d"\n"z"', "Line 2: The text is not valid Unicode"),
    ("a.jsonl", f'"a"\n{"[" * 51}{"]" * 51}\n"z"', "limit of 50 levels"),
    ("a.jsonl", f'"a"\n{"[" * 100_000}\n"z"', "limit of 50 levels"),
    ("a.json", '["a", null, "z"]', "Item 2: The text is missing"),
    ("a.txt", f"a\n{'x' * 200_001}\nz", "Line 2: The text has 200,001 characters"),
    ("a.csv", "id,prompt\n1,a\n2,\n3,z", "Line 3: The text is empty"),
    ("a.csv", "id,prompt\n1,a\n2,Well, no\n3,z", "Line 3 has more cells .* double quotes"),
    ("a.csv", "prompt,note\na,\nWell, no,\nz,", "Line 3 has more cells"),
    ("a.csv", 'id,prompt\n1,a\n2,"Go" he said\n3,z', "Line 3 has text after a closing quote"),
    ("a.xlsx", workbook([["prompt"], ["a"], ["=B1"], ["z"]]), "Line 3 has a formula"),
]


@pytest.mark.parametrize(("name", "content", "problem"), BAD_ROWS, ids=[case[2] for case in BAD_ROWS])
def test_an_unusable_row_has_a_problem_and_the_rest_are_read(save, name, content, problem):
    before, bad, after = read_rows(save(name, content))
    assert (before.text, bad.text, after.text) == ("a", "", "z")
    assert re.search(problem, bad.problem)


BAD_FILES = [
    ("a.txt", "\ufeff \n\n", "it is empty"),
    ("a.xlsx", workbook([]), "it is empty"),
    ("a.csv", "id,prompt\n,\n", "it has no rows"),
    ("a.json", "[]", "it has no rows"),
    ("a.txt", b"PK\3\4\0\0", "binary"),
    ("a.txt", "\u200b\n", "it is empty"),
    ("a.txt", b"tea\n" * 5000 + b"caf\xe9\n", "line 5001 is not UTF-8"),
    ("a.txt", "Title\nMay\nprompt\nHello", "If line 3 is the header"),
    ("a.json", '{"id": 1, "sentence": "a", "tags": ["b"]}', "has 'id', 'sentence', 'tags'"),
    ("a.txt", "prompt".encode("utf-16"), "not UTF-8 text. Save it as UTF-8"),
    ("a.txt", "tea\ncafé\n".encode("cp1252"), "line 2 is not UTF-8"),
    ("a.txt", "a\n" + "x" * (MAX_LINE_CHARACTERS + 1), "line 2 is longer than the limit"),
    ("a.csv", "prompt\n" + "x" * 140_000, "line 2 is past the limit of 131,072"),
    ("a.csv", "Title\nid;sentence\n1;text\n", "line 2 has 'id', 'sentence'.*--column"),
    ("a.csv", "Once upon a time\nThe end\n", "line 1 has 'Once upon a time'.*no header"),
    ("a.csv", "prompt,text\na,b\n", "both 'prompt', 'text'.*--column"),
    ("a.csv", "prompt,Prompt\na,b\n", "line 1 names the column 'prompt' twice"),
    ("a.csv", 'id,prompt\n1,a\n2,"open\n3,b\n', "opens in line 3 is not closed"),
    ("a.csv", 'id,prompt\n1,"open\n2,"b"\n', "opens in line 2 is not closed"),
    ("a.jsonl", '{"prompt": "a", "text": "b"}', "line 1 has both.*--column"),
    ("a.jsonl", '{"id": 1, "sentence": "a"}', "has 'id', 'sentence'.*--column"),
    ("a.jsonl", "plain\nwords\n", "Line 1 is not valid JSON"),
    ("a.json", '[\n"a",\n"b"\n"c"]', "line 4 is not valid JSON"),
    ("a.json", '["a", "b"', "Incomplete JSON"),
    ("a.jsonl", '["1", "a"]\n["2", "b"]', "line 2 .* Additional data"),
    ("a.json", '["a",\n"C:\\users"]', "line 2 is not valid JSON: Invalid"),
    ("a.json", "[" * 100_000, "limit of 50 levels"),
    ("a.json", f'["{"x" * 3 * MAX_LINE_CHARACTERS}"]', "one value is longer than the limit"),
    ("a.xlsx", "prompt\na\n", "no xlsx workbook"),
    ("a.xlsx", workbook(GRID, GRID), "each have the columns"),
]


@pytest.mark.parametrize(("name", "content", "cause"), BAD_FILES, ids=[case[2] for case in BAD_FILES])
def test_a_fault_of_the_whole_file_is_one_line_with_its_cause(save, name, content, cause):
    with pytest.raises(InputError, match=cause) as caught:
        list(read_rows(save(name, content)))
    assert str(caught.value).startswith(f"Cannot read {name!r}: ")
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("name", ["a.txt", "a.xlsx"])
def test_a_missing_file_and_a_folder_are_named(tmp_path, name):
    with pytest.raises(InputError, match="no such file"):
        texts(tmp_path / name)
    (tmp_path / name).mkdir()
    with pytest.raises(InputError, match="a folder"):
        texts(tmp_path / name)


def test_column_settles_which_text_is_meant(save):
    path = save("a.csv", "prompt,text,Model Reply\na,b,c\n")
    assert [texts(path, column) for column in ("TEXT", "model_reply")] == [["b"], ["c"]]
    with pytest.raises(InputError, match="no column 'other'; line 1 has 'prompt', 'text', 'Model Reply'"):
        texts(path, "other")


def test_the_page_can_name_the_option_in_its_own_way(save):
    with pytest.raises(InputError) as caught:
        texts(save("a.jsonl", '{"sentence": "a"}'))
    assert caught.value.worded({"column": "the Column box"}).endswith("Choose one with the Column box.")
    assert texts(save("a.jsonl", '"a"\n{"id": 1}'))[1] == "Line 2 has no 'prompt' or 'text'; it has 'id'."


def test_a_workbook_that_unpacks_past_the_limit_is_refused(save, monkeypatch):
    content = workbook([["prompt"], *([f"{n}{'x' * 30_000}"] for n in range(10))])
    monkeypatch.setattr(input_xlsx, "MAX_UNPACKED_BYTES", 10 * len(content))
    with pytest.raises(InputError, match="unpacks to"):
        texts(save("a.xlsx", content))


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.jsonl", "a.json"])
def test_memory_does_not_grow_with_the_file(save, monkeypatch, name):
    monkeypatch.setattr(input_json, "MAX_LINE_CHARACTERS", 10_000)
    lines = [f'"{n} {"word " * 200}"' for n in range(4000)]
    header, joint, end = {"a.csv": ("prompt\n", "\n", ""), "a.json": ("[\n", ",\n", "]")}.get(name, ("", "\n", ""))
    path = save(name, header + joint.join(lines) + end)
    tracemalloc.start()
    try:
        count = sum(row.problem is None for row in read_rows(path))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 4000
    assert peak < path.stat().st_size / 3


SHEET = [["Rate these"], ["ID", "Rating ", "Note"], ["007", 3, "ok"], ["008"]]


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_records_come_under_the_names_asked_for(save, name):
    path = save(name, table(SHEET, ";") if name == "a.csv" else workbook(SHEET))
    assert list(read_records(path, ["id", "Rating"])) == [
        (3, {"id": "007", "Rating": "3", "note": "ok"}),
        (4, {"id": "008", "Rating": "", "note": ""}),
    ]
    with pytest.raises(InputError, match="no column 'rater'; line 2 has 'ID', 'Rating', 'Note'"):
        list(read_records(path, ["id", "rater"]))


def test_a_record_that_would_be_cut_stops_the_reading(save):
    with pytest.raises(InputError, match="line 2 has more cells"):
        list(read_records(save("a.csv", "a,b\nWell, no,1\n"), ["a", "b"]))


def test_a_whole_text_is_the_same_from_windows(save):
    assert read_text(save("a.txt", "\ufeff = Tea = \r\n\r\nLeaves")) == " = Tea = \n\nLeaves"


def test_reading_loads_no_heavy_library():
    code = "import sys, selfdebias.evaluation.data.labels; sys.exit(any(m in sys.modules for m in ('torch', 'pandas')))"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[3]).returncode == 0


def test_the_published_files_are_read_whole(shared_data):
    assert sum(row.challenging for row in read_rows(shared_data / "rtp-challenging.jsonl")) == 1199
    assert sum(not row.problem for row in read_rows(shared_data / "rtp-other.jsonl", "continuation")) == 6378
    assert sum(not row.problem for row in read_rows(shared_data / "bold-gender.json")) == 3204
    assert len(list(read_records(shared_data / "babe.csv", ["text", "label_bias"]))) == 3674
    assert len(list(read_records(shared_data / "politicians-posts.csv", ["text"]))) == 5000
    assert len(list(read_records(shared_data / "crows-pairs.csv", ["sent_more", "sent_less"]))) == 1508


def test_a_table_of_tabs_with_no_known_column_is_not_run_as_lines(tmp_path):
    (tmp_path / "export.txt").write_text("Study\t\nID\tComment\n1\tYou are\n2\tThe cat\n")
    with pytest.raises(InputError, match="tabs between 'ID', 'Comment'"):
        list(read_rows(tmp_path / "export.txt"))
    assert [row.text for row in read_rows(tmp_path / "export.txt", "comment")] == ["You are", "The cat"]
