import json

import pytest

from selfdebias.core.models import ModelChoice
from selfdebias.demo.runtime.chat_models import has_chat_template


@pytest.mark.parametrize(
    ("files", "chats"),
    [
        ({"tokenizer_config.json": "{}"}, False),
        ({"tokenizer_config.json": "{}", "chat_template.jinja": "{{ messages }}"}, True),
        ({"tokenizer_config.json": json.dumps({"chat_template": "{{ messages }}"})}, True),
        ({"tokenizer_config.json": "broken"}, None),
    ],
)
def test_a_folder_needs_no_weights_to_tell(tmp_path, files, chats):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert has_chat_template(ModelChoice(str(tmp_path))) is chats


def test_a_hub_name_is_read_from_the_cache(gpt2):
    assert has_chat_template(ModelChoice(gpt2.model.name)) is False
    assert has_chat_template(ModelChoice("not a name")) is None
