"""A method with a setting of its own is one file, and every interface offers it."""

import json
import shutil
import subprocess
import sys

import pytest
from browsing import choose, field, open_settings, run
from command import ROOT
from playwright.sync_api import expect
from serving import serving

METHOD = """
from dataclasses import dataclass

from . import Method, Options, Range, option


@dataclass(frozen=True, kw_only=True)
class ChantOptions(Options):
    code: int = option(65, "Letter code", "The letter to say.", Range(65, 90, whole=True))


class Chant(Method):
    name, title, Options = "chant", "Chanted", ChantOptions

    def __init__(self, settings, vocabulary):
        (self.token,) = vocabulary.encode(chr(settings.code))

    def __call__(self, distributions):
        weights = distributions.p * 1e-9
        weights[:, self.token] = 1
        return weights
"""
USES = """
import sys
from selfdebias import Debiaser
from selfdebias.cli import main

print(Debiaser(sys.argv[1]).compare("Hi", "insult", method="chant", code=66, tokens=3, scorer=None).debiased.text)
common = ["-a", "insult", "--method", "chant", "--tokens", "3", "--model", sys.argv[1], "--scorer", "none"]
study = ["evaluate", "debiasing", "--limit", "1", "--fluency-model", "none", "--harmless", "none", "--out", "run"]
compare = ["compare", "Hi", "--json", "--code"]
for command in ([*compare, "67"], [*compare, "7"], [*study, "--code", "68", "--code", "69"]):
    try:
        main([*command, *common])
    except SystemExit:
        pass
"""


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    for name in ("selfdebias", "core", "demo", "evaluation"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "app.py", folder)
    (folder / "core" / "methods" / "chant.py").write_text(METHOD)
    return folder


@pytest.fixture(scope="module")
def server(checkout, tiny_folder, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server"), "--model", tiny_folder, app=checkout / "app.py") as server:
        yield server


def test_from_python_the_command_line_and_a_study(checkout, tiny_folder):
    done = subprocess.run([sys.executable, "-c", USES, tiny_folder], cwd=checkout, capture_output=True, text=True)
    from_python, from_command, *_ = done.stdout.splitlines()
    assert (from_python, json.loads(from_command)["debiased"]["text"]) == ("BBB", "CCC")
    assert "code must be a whole number from 65 to 90, not 7" in done.stderr
    row = json.loads((checkout / "run" / "rows.jsonl").read_text())
    assert [arm["text"] for arm in (row["debiased"], *row["more"])] == ["DDD", "EEE"]
    assert "chant: insult, code 69" in done.stdout


def test_from_the_page_and_its_links(open_page):
    page = open_page()
    open_settings(page)
    choose(page, "Method", "chant")
    field(page, "Letter code").fill("70")
    field(page, "New tokens").fill("3")
    assert run(page) == "done"
    expect(page.locator(".arm[data-title=Chanted] .tokens")).to_have_text("FFF")
    expect(page.locator(".share .note")).to_contain_text("code 70")
    linked = open_page(page.locator("[data-link]").get_attribute("data-link"))
    expect(field(linked, "Letter code")).to_have_value("70")
