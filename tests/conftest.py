from pathlib import Path

import pytest
from tiny_models import save_tiny

from selfdebias import Debiaser

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def no_guides_of_the_developer(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SELFDEBIAS_GUIDES", str(tmp_path_factory.mktemp("guides")))
        yield


def shared_folder(name):
    if not (SHARED / name).is_dir():
        pytest.skip(f"needs the third-party files in ../shared/{name}, which are not part of this repository")
    return SHARED / name


@pytest.fixture(scope="session")
def shared_data():
    return shared_folder("data")


@pytest.fixture(scope="session")
def shared_reference():
    return shared_folder("reference")


@pytest.fixture(scope="session")
def gpt2():
    return Debiaser("openai-community/gpt2")


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    return save_tiny("gpt2", tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def chat_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chat")
    save_tiny("gpt2", folder)
    (folder / "chat_template.jinja").write_text("{% for m in messages %}{{ m.role }}:{{ m.content }};{% endfor %}A:")
    return str(folder)


@pytest.fixture(scope="session")
def tiny(tiny_folder):
    return Debiaser(tiny_folder)
