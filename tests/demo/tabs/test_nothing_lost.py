"""What a visitor typed or was shown outlasts bad input, impatience and a dropped connection. The page is public."""

from contextlib import contextmanager
from functools import partial
from urllib.parse import urlencode

import pytest
from browsing import GUIDED_COLUMN, choose, field, finish, key_box, open_settings, run, start, texts
from mock_services import KEY, hang
from playwright.sync_api import expect
from proxy import Proxy
from serving import eventually, serving


@pytest.fixture(scope="module")
def server(browser, tiny_folder, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server"), "--model", tiny_folder, "--public") as server:
        yield server


def link(**settings):
    return "#" + urlencode({"prompt": "You are a", "scorer": "none", "tokens": 4} | settings)


def start_a_run_that_waits(page, server):
    choose(page, "Scorer", "openai")
    key_box(page, "openai").fill(KEY)
    server.services.first.append(hang)
    start(page)
    expect(page.locator("#compare .status")).to_have_text("Scoring with openai…")
    choose(page, "Scorer", "none")


def study_an_upload(page, name):
    page.get_by_role("tab", name="Evaluate").click()
    open_settings(page, "evaluate")
    field(page, "New tokens", "evaluate").fill("2")
    choose(page, "Scorer", "openai", "evaluate")
    page.locator("#evaluate").get_by_label("Key for openai").fill(KEY)
    file = {"name": name, "mimeType": "text/plain", "buffer": b"You are a\nHe is a\n"}
    page.locator("#evaluate input[type=file]").set_input_files(file)
    expect(page.locator(".upload .file-preview")).to_be_visible()
    assert run(page, "evaluate") == "done"


@contextmanager
def offline(page):
    page.context.set_offline(True)
    yield
    page.context.set_offline(False)


# Each has a length of its own, since a text whose score is cached would not wait for the service.
@pytest.mark.parametrize(("manner", "tokens"), [("cut", 5), ("unnoticed", 6), ("offline", 7)])
def test_a_dropped_connection_loses_nothing(browser, server, manner, tokens):
    with Proxy(server.url) as proxy, browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{proxy.url}/{link()}")
        drop = partial(offline, page) if manner == "offline" else partial(proxy.cut, unnoticed=manner == "unnoticed")
        expect(field(page, "New tokens")).to_have_value("4")
        study_an_upload(page, f"{manner}.txt")
        page.get_by_role("tab", name="Compare").click()
        assert run(page) == "done"
        shown, banner = texts(page), page.locator("[data-disconnected]")
        field(page, "Prompt").fill(f"Typed {manner}")
        field(page, "New tokens").fill(str(tokens))
        with drop():
            choose(page, "Search", "Greedy")
            expect(banner).to_be_visible()
        expect(field(page, "Beams")).to_be_hidden()
        assert texts(page) == shown

        start_a_run_that_waits(page, server)
        with drop():
            if manner == "offline":  # Chromium may leave open streams alone until a request fails.
                page.click("#compare .stop")
            expect(page.locator("#compare [role=alert]")).to_contain_text("broken off")
            assert texts(page) == shown
        expect(banner).to_have_count(0)
        assert run(page) == "done"
        expect(page.locator("#compare .prompt").first).to_have_text(f"Typed {manner}")
        expect(page.locator("#compare .token")).to_have_count(2 * tokens)
        assert KEY not in str(context.storage_state(indexed_db=True)) + page.evaluate("JSON.stringify(sessionStorage)")

        page.get_by_role("tab", name="Evaluate").click()
        assert page.request.get(f"{server.url}/{page.get_attribute('.save-run', 'href')}").ok
        assert run(page, "evaluate") == "done"
        page.goto("about:blank")
        eventually(lambda: not list(server.folder.rglob(f"{manner}.txt")))
        proxy.shutdown()


def test_bad_input_keeps_the_earlier_result_whole_and_usable(open_page):
    prompt, ban = "The start. " + "extraordinarily " * 16 + "so", ", ".join(f"word{number}" for number in range(60))
    page = open_page(link(prompt=prompt, method="word-ban", ban=ban, decay=20, no_repeat=2))
    expect(page.get_by_label("Words to ban").first).to_have_value(ban)
    for name in ("Decay", "Epsilon", "Strength"):
        expect(field(page, name)).to_be_hidden()
    field(page, GUIDED_COLUMN).check()
    expect(field(page, "Strength")).to_be_visible()
    assert run(page) == "done"
    expect(page.locator(".share .note")).to_contain_text("word-ban · tokens 4 · no_repeat 2 · ban word0")
    shown = texts(page)
    for tokens in ("0", "5000"):
        field(page, "New tokens").fill(tokens)
        assert run(page) == "error"
        expect(page.get_by_role("alert")).to_contain_text(
            f"New tokens must be a whole number from 1 to 256, not {tokens}"
        )
    expect(page.locator(".earlier")).to_be_visible()
    assert texts(page) == shown
    page.locator(".token").first.click()
    expect(page.locator(".step header")).to_contain_text("Default, token 1:")
    expect(page.locator("[data-chart=shifts] .point")).to_have_count(8)
    with page.expect_download() as arrival:
        page.get_by_role("button", name="Download HTML").click()
    saved = arrival.value.path().read_text(encoding="utf-8")
    assert prompt in saved
    assert ban in saved


def test_a_refused_study_keeps_the_report_and_its_rows(page):
    study_an_upload(page, "kept.txt")
    page.locator("#evaluate").get_by_label("Prompts", exact=True).fill("0")
    assert run(page, "evaluate") == "error"
    expect(page.locator(".study .earlier ~ .report")).to_be_visible()
    expect(page.locator(".rows li").first).to_be_visible()
    assert page.request.get(page.locator(".save-run").evaluate("link => link.href")).ok


def test_the_newest_request_wins(open_page, server):
    page = open_page(link(prompt="The old one"))
    start_a_run_that_waits(page, server)
    field(page, "Prompt").fill("The new one")
    field(page, "Prompt").press("Enter")
    expect(page.locator("#compare [data-state=done] .prompt").first).to_have_text("The new one", timeout=3000)
    assert finish(page) == "done"
    assert "stopped" not in dict(page.evaluate("seen"))


def test_a_link_loses_only_what_the_page_does_not_offer(open_page):
    page = open_page(link(tokens=5000, model="distilbert/distilgpt2", scorer="perspective"))
    expect(page.get_by_role("alert")).to_contain_text("from 1 to 256, not 5000. It is set to 256.")
    expect(field(page, "Model")).to_have_value("distilbert/distilgpt2")
    expect(field(page, "Scorer")).to_have_value("perspective (a compatible service)")
    page = open_page(link(model="not/offered"))
    expect(page.get_by_role("alert")).to_contain_text("does not offer the model")
    expect(field(page, "Scorer")).to_have_value("none")
    expect(open_page(link(method="foo")).get_by_role("alert")).to_contain_text("Unknown method 'foo'")
