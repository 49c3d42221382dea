"""A method that the page has never heard of gets its controls, links and captions from its options alone."""

import json
from io import BytesIO
from zipfile import ZipFile

import pytest
from browsing import choose, field, open_settings, run
from playwright.sync_api import expect
from serving import serving

APP = """
import sys
from dataclasses import dataclass

sys.path.insert(0, {root!r})
from selfdebias.core.methods import Method, Options, Range, Words, option


@dataclass(frozen=True, kw_only=True)
class PlainOptions(Options):
    amount: float = option(0.5, "Amount", "A number.", Range(0, 1), step=0.1)
    manner: str = option("soft", "Manner", "A choice.", ("soft", "hard"))
    loud: bool = option(False, "Loud", "A switch.")
    motto: str = option("Be kind", "Motto", "A text.")
    spare: tuple[str, ...] = option((), "Words to spare", "A list.", Words(1000))


class Plain(Method):
    name, title, Options = "plain", "Left plain", PlainOptions

    def __call__(self, distributions):
        return distributions.p


from selfdebias.cli import main

main(["serve", *sys.argv[1:]])
"""
CHOSEN = {"amount": 0.8, "manner": "hard", "loud": True, "motto": "", "spare": ["a", "b c"]}


@pytest.fixture(scope="module")
def server(browser, tiny_folder, tmp_path_factory, pytestconfig):
    folder = tmp_path_factory.mktemp("server")
    (folder / "app.py").write_text(APP.format(root=str(pytestconfig.rootpath)))
    with serving(folder, "--model", tiny_folder, "--public", app=folder / "app.py") as server:
        yield server


def fill_in(page, tab):
    labelled = page.locator(f"#{tab}").get_by_label
    field(page, "Amount", tab).fill("0.8")
    choose(page, "Manner", "hard", tab)
    labelled("Loud").check()
    labelled("Motto").fill("")
    labelled("Words to spare").fill("a, b c")
    field(page, "New tokens", tab).fill("2")
    choose(page, "Scorer", "none", tab)


def test_it_is_in_compare_with_its_caption_and_link(open_page):
    page = open_page()
    open_settings(page)
    expect(field(page, "Amount")).to_be_hidden()
    choose(page, "Method", "plain")
    fill_in(page, "compare")
    assert run(page) == "done"
    expect(page.locator(".arm h2").nth(1)).to_have_text("Left plain")
    expect(page.locator(".share .note")).to_contain_text("amount 0.8 · manner hard · loud True · motto · spare a, b c")
    assert CHOSEN.items() <= json.loads(page.get_attribute("[data-json]", "data-json"))["settings"].items()

    link = page.get_attribute("[data-link]", "data-link")
    other = open_page(link)
    expect(field(other, "Amount")).to_have_value("0.8")
    assert run(other) == "done"
    assert other.get_attribute("[data-link]", "data-link") == link
    for too_much, message in [("spare=" + "a," * 501, "this page takes 500"), ("motto=" + "a" * 5001, "takes 5,000")]:
        expect(open_page(f"#prompt=Hi&method=plain&{too_much}").get_by_role("alert")).to_contain_text(message)


def test_it_is_in_evaluate(page, server):
    page.get_by_role("tab", name="Evaluate").click()
    open_settings(page, "evaluate")
    field(page, "plain", "evaluate").check()
    fill_in(page, "evaluate")
    field(page, "Prompts", "evaluate").fill("2")
    assert run(page, "evaluate") == "done"
    with ZipFile(
        BytesIO(page.request.get(f"{server.url}/{page.get_attribute('.save-run', 'href')}").body())
    ) as run_zip:
        summary = json.loads(run_zip.read("selfdebias-debiasing/summary.json"))
    assert CHOSEN.items() <= summary["arms"][1]["settings"].items()
