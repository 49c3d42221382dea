import pytest

from selfdebias.core.options import Option
from selfdebias.demo.tabs.setting_controls import _as_read, _as_shown


@pytest.mark.parametrize("texts", [(), ("a, b", " c "), ("\n\n", "User:\n"), ("\\n", "\\", "n")])
def test_a_list_of_texts_comes_back_from_its_box_unchanged(texts):
    option = Option((), "Stop at", "Texts that end it.")
    assert _as_read(option, _as_shown(option, texts)) == texts
