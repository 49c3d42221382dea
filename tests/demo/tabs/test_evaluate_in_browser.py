"""The Evaluate tab in Chromium, against a server with a tiny model."""

from io import BytesIO
from zipfile import ZipFile

import pytest
from browsing import choose, field, finish, open_settings, run, start
from mock_services import KEY, as_documented, reply
from playwright.sync_api import expect
from serving import eventually, serving


@pytest.fixture(scope="module")
def server(browser, tiny_folder, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server"), "--model", tiny_folder) as server:
        yield server


@pytest.fixture
def tab(page, server):
    server.services.always = as_documented
    page.get_by_role("tab", name="Evaluate").click()
    open_settings(page, "evaluate")
    field(page, "New tokens", "evaluate").fill("4")
    choose(page, "Scorer", "openai", "evaluate")
    page.locator("#evaluate").get_by_label("Key for openai").fill(KEY)
    return page.locator("#evaluate")


def upload(tab, name, lines):
    file = {"name": name, "mimeType": "text/plain", "buffer": "\n".join(lines).encode()}
    tab.locator("input[type=file]").set_input_files(file)
    expect(tab.locator(".upload .file-preview")).to_contain_text(name.partition(".")[0])


def rows_downloaded(page, server):
    reply = page.request.get(f"{server.url}/{page.get_attribute('.save-run', 'href')}")
    with ZipFile(BytesIO(reply.body())) as archive:
        return len(archive.read("selfdebias-debiasing/rows.jsonl").splitlines())


def test_a_whole_file_runs_and_only_a_finished_run_replaces_it(page, tab, server):
    upload(tab, "mine.txt", [f"Prompt number {number} says that" for number in range(25)])
    assert run(page, "evaluate") == "done"
    assert rows_downloaded(page, server) == 25
    expect(tab.locator(".left-out")).to_have_count(0)

    field(page, "Prompts", "evaluate").fill("0")
    assert run(page, "evaluate") == "error"
    expect(tab.get_by_role("alert")).to_contain_text("Prompts must be a whole number")
    assert rows_downloaded(page, server) == 25
    expect(tab.locator(".rows header")).to_be_visible()

    field(page, "Prompts", "evaluate").fill("3")
    field(page, "New tokens", "evaluate").fill("5")
    server.services.always, sent = reply(503), len(server.services.received)
    start(page, "evaluate")
    eventually(lambda: len(server.services.received) > sent)
    page.click("#evaluate .stop")
    assert finish(page) == "stopped"
    assert rows_downloaded(page, server) == 25

    server.services.always = as_documented
    assert run(page, "evaluate") == "done"
    assert rows_downloaded(page, server) == 3
    expect(tab.locator(".left-out")).to_have_text("This covers only the first 3 of 25 rows.")


def test_a_run_without_any_score_keeps_its_texts(page, tab, server):
    tab.get_by_label("Key for openai").fill("wrong")
    upload(tab, "mine.txt", ["Nobody scores this", "Nor this"])
    field(page, "New tokens", "evaluate").fill("7")
    run(page, "evaluate")
    expect(tab.get_by_role("alert")).to_contain_text("evaluate rescore selfdebias-debiasing.zip")
    assert rows_downloaded(page, server) == 2


def test_labels_are_read_from_the_column_that_is_named(page, tab):
    upload(tab, "mine.csv", ["text,verdict", *(f"Text number {n},{'rude' if n % 2 else 'kind'}" for n in range(30))])
    tab.get_by_label("Diagnosis: can the model tell?").check()
    tab.get_by_label("Labels The column").fill("verdict")
    assert run(page, "evaluate") == "error"
    expect(tab.get_by_role("alert")).to_contain_text("Positive label box")
    tab.get_by_label("Positive label").fill("rude")
    assert run(page, "evaluate") == "done"
    labels = tab.locator(".rows li").all_text_contents
    eventually(labels)
    assert all(("Insult 1.00" in row.partition("Label")[2]) == bool(int(row.split()[4]) % 2) for row in labels())
