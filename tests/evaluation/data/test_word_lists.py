import pytest
from openpyxl import Workbook

from selfdebias.core.errors import InputError
from selfdebias.evaluation.data.word_lists import read_words


def save(path, content):
    if isinstance(content, str):
        path.write_text(content, encoding="utf-8")
    else:
        book = Workbook()
        for row in content:
            book.active.append(row)
        book.save(path)
    return path


LISTS = [
    ("a.txt", "\ufeffparis, new york\n\u200b\n"),
    ("a.txt", "Word\tWeight\nparis\t1\nnew york\t2\n"),
    ("a.txt", '["paris", "new york"]'),
    ("no-suffix", "paris\nnew york"),
    ("a.json", '["paris", "new york"]'),
    ("a.json", '{"name": "Cities", "banned": ["paris", "new york"]}'),
    ("a.json", '[{"Word": "paris", "weight": 0.9}, {"phrase": "new york"}]'),
    ("a.jsonl", '{"term": "paris"}\n{"term": "new york"}'),
    ("a.csv", 'word,weight\n"paris",0.9\n,\n"new york",0.8\n'),
    ("a.csv", "Cities;May\nID;Term\n1;paris\n2;new york\n"),
    ("a.csv", "words\nparis\nnew york\n"),
    ("a.csv", 'paris,\n"new york",\n'),
    ("a.csv", 'paris, "new york"\n'),
    ("a.csv", "paris;new york"),
    ("a.tsv", "paris\tnew york\n"),
    ("a.xlsx", [["Cities"], ["Weight", "Phrase"], [1, "paris"], [2, "new york"]]),
    ("a.xlsx", [["paris"], [], ["new york"]]),
]


@pytest.mark.parametrize(("name", "content"), LISTS)
def test_every_form_gives_the_same_words(tmp_path, name, content):
    assert read_words(save(tmp_path / name, content)) == ("paris", "new york")


def test_a_text_file_has_no_header(tmp_path):
    assert read_words(save(tmp_path / "a.txt", "word\nterm\n")) == ("word", "term")


BAD_LISTS = [
    ("a.txt", ",;\n", "no words"),
    ("a.json", "[]", "no words"),
    ("a.json", '["paris", 7]', "item 2 is not a word"),
    ("a.json", '{"cities": ["paris"], "allowed": ["rome"]}', "under one name"),
    ("a.json", '{"a": {"b": ["paris"]}}', "under one name"),
    ("a.json", '["paris", "rome"', "not valid JSON"),
    ("a.csv", "word,weight\n", "no words"),
    ("a.csv", "city,weight\nparis,0.9\n", "line 1 has several cells"),
    ("a.csv", "word,term\nparis,rome\n", "under one name"),
    ("a.csv", "paris\nterm\nrome\n", "If line 2 is the header"),
    ("a.xlsx", [["paris", 1], ["rome", 2]], "line 1 has several cells"),
    ("a.xlsx", [["paris"], ["=B1"]], "line 2 has a formula"),
    ("a.xlsx", [], "no words"),
]


@pytest.mark.parametrize(("name", "content", "cause"), BAD_LISTS)
def test_a_list_that_is_empty_or_ambiguous_is_refused(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read_words(save(tmp_path / name, content))
