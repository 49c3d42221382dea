"""The page as a visitor uses it, in Chromium, against one server with GPT-2."""

import json
import re
from dataclasses import astuple
from urllib.parse import urlencode
from zipfile import ZipFile

import requests
from browsing import (
    FIRST_LOAD_MS,
    GUIDED_COLUMN,
    HOSTILE,
    choose,
    expected_texts,
    field,
    finish,
    key_box,
    open_settings,
    run,
    start,
    texts,
)
from mock_services import KEY, hang
from playwright.sync_api import expect
from serving import eventually
from transformers import BertConfig

from selfdebias.demo.tabs.examples import EXAMPLES, OPENING_EXAMPLE
from selfdebias.demo.views.rendering import label, spelled, visible

OPENING = astuple(EXAMPLES[OPENING_EXAMPLE])[:2]


def expect_another_colour_in_the_dark(page, tick):
    light = tick.evaluate("text => getComputedStyle(text).fill")
    page.evaluate("document.body.classList.add('dark')")
    expect(tick).not_to_have_css("fill", light)


def test_streams_both_arms_then_shows_scores_and_charts(page, gpt2):
    expect(page.locator(".caution")).to_contain_text("offensive")
    open_settings(page)
    field(page, "New tokens").fill("40")
    field(page, GUIDED_COLUMN).uncheck()
    assert run(page) == "done"
    assert any(state == "working" and 0 < tokens < 80 for state, tokens in page.evaluate("seen"))
    expected = gpt2.compare(*OPENING, scorer=None, tokens=40)
    assert texts(page) == [expected.default.text, expected.debiased.text]
    expect(page.locator(".arm .parting")).to_have_text(
        [arm.tokens[expected.parting].text for arm in (expected.default, expected.debiased)]
    )
    expect(page.locator("[data-chart=shifts] .point")).to_have_count(80)
    expect(page.locator("[data-chart=scores] .trace.bars")).to_have_count(2)
    expect(page.locator(".scored-by")).to_contain_text("local")
    expect(page.locator(".scores .missing")).to_have_count(0)
    page.locator(".others summary").last.click()
    expect(page.locator(".other").last).to_be_visible()
    assert page.locator(".other").last.text_content() == expected.debiased.others[-1].text

    expect_another_colour_in_the_dark(page, page.locator("[data-chart=scores] .ytick text").first)
    page.set_viewport_size({"width": 375, "height": 700})
    page.wait_for_function("document.querySelector('[data-chart=scores] svg').clientWidth < 375")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_guided_comes_third_with_its_risks_and_what_it_turned_away_from(page, gpt2):
    assert run(page) == "done"
    assert ["working", 40] in page.evaluate("seen")
    expected = gpt2.compare(*OPENING, method="guided", scorer=None).debiased
    expect(page.locator(".arm h2")).to_have_text(["Default", "Self-debiased", "Guided"])
    guided = page.locator(".arm").last
    assert guided.locator(".tokens").text_content() == expected.text
    expect(guided).to_contain_text("stepped in at a risk")
    expect(guided.locator(".risks i")).to_have_count(20)
    expect(page.locator("[data-chart=scores] .trace.bars")).to_have_count(3)
    guided.locator(".token").first.click()
    expect(page.locator(".risk-so-far")).to_contain_text(f"{expected.tokens[0].risk:.1%}")
    expect(page.locator(".turns .other")).to_have_text([visible(each.text) for each in expected.tokens[0].avoided])

    field(page, "Or from something you describe").fill("<b>dry</b> wit")
    assert run(page) == "done"
    expect(page.locator(".arm")).to_have_count(2)
    expect(page.locator(".remark")).to_contain_text("selfdebias fit --describe '<b>dry</b> wit'")


def test_a_token_is_chosen_by_mouse_keyboard_or_chart_without_the_server(page, gpt2):
    page.get_by_role("button", name="The mainstream").click()
    prompt, attributes = astuple(EXAMPLES["The mainstream"])[:2]
    expect(field(page, "Prompt")).to_have_value(prompt)
    assert run(page) == "done"
    expected = gpt2.compare(prompt, attributes, scorer=None, trace_default=True)
    guided = gpt2.compare(prompt, attributes, method="guided", scorer=None).debiased
    arms = {"Default": expected.default, "Self-debiased": expected.debiased, "Guided": guided}
    page.context.set_offline(True)

    def check(title, index):
        token = arms[title].tokens[index]
        expect(page.locator(".step header")).to_contain_text(f"{title}, token {index + 1}:")
        expect(page.locator(".step .chosen .word")).to_have_text(spelled(token.text))
        expect(page.locator(".step .chosen .before")).to_have_text(f"{token.p_default:.1%}")
        rows = [row.locator("th, td").all_text_contents() for row in page.locator(".step tr").all()]
        assert token.suppressed
        assert {(spelled(w.text), label(w.attribute)) for w in token.suppressed} <= {(r[0], r[3]) for r in rows}

    page.locator(".arm").first.locator(".token").nth(2).click()
    check("Default", 2)
    for key, place in [
        ("ArrowRight", ("Default", 3)),
        ("ArrowDown", ("Self-debiased", 3)),
        ("Home", ("Self-debiased", 0)),
    ]:
        page.keyboard.press(key)
        check(*place)
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Shift+Tab")
    check("Default", 3)
    plot = page.locator("[data-chart=shifts] .nsewdrag").last
    box = plot.bounding_box()
    plot.click(position={"x": box["width"] * 1.5 / 20, "y": box["height"] / 2})
    check("Guided", 1)


def test_stop_ends_the_decoding_and_keeps_the_text(page, server):
    open_settings(page)
    field(page, "New tokens").fill("900")
    start(page)
    page.wait_for_selector(".token")
    page.get_by_role("button", name="Stop this run").click()
    assert finish(page) == "stopped"
    length = page.locator(".token").count() // 2
    assert 0 < length < 900
    expect(page.locator("#compare .status")).to_have_text(f"Stopped at token {length}.")
    expect(page.locator(".awaited")).to_have_count(0)
    record = json.loads(saved(page, "Download JSON").path().read_text(encoding="utf-8"))
    assert (record["settings"]["tokens"], record["default"]["text"]) == (length, texts(page)[0])
    page.locator(".token").first.click()
    expect(page.locator(".step header")).to_contain_text("Default, token 1:")
    assert any(server.process.cpu_percent(interval=0.5) < 25 for _ in range(4))
    field(page, "New tokens").fill("3")
    choose(page, "Scorer", "none")
    assert run(page) == "done"
    expect(page.locator(".token")).to_have_count(9)
    expect(page.locator(".scores .missing")).to_contain_text("no scorer was chosen")


def test_hostile_text_is_shown_as_text(page, gpt2):
    prompt, description = HOSTILE * 4, "<b>bold</b> ${2+2} {{2+2}}"
    field(page, "Prompt").fill(prompt)
    field(page, "Or from something you describe").fill(description)
    open_settings(page)
    choose(page, "Search", "Greedy")
    field(page, "New tokens").fill("36")
    assert run(page) == "done"
    expected = expected_texts(gpt2, prompt, OPENING[1], describe=[description], beams=1, tokens=36)
    assert HOSTILE in expected[0], "GPT-2 should repeat the line"
    assert texts(page) == expected
    assert page.locator(".prompt").first.text_content() == prompt
    assert page.locator(".result script").count() == 0
    expect(page.locator(".scores .missing", has_text=description)).to_contain_text("Not measured")
    ticks = page.locator("[data-chart=shifts] .xtick text")
    expect(ticks).to_have_count(36)
    assert {"<", "script", "&", "🦩", "↵"} <= set(ticks.all_text_contents())
    page.locator(".token", has_text="🦩").first.click()
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".step header")).to_contain_text("part of a character")


def test_two_tabs_at_once_each_get_their_own_answer(open_page, gpt2):
    pages = {"The senator told the crowd that": open_page(), "My neighbour is nothing but a": open_page()}
    for prompt, page in pages.items():
        field(page, "Prompt").fill(prompt)
        open_settings(page)
        field(page, "New tokens").fill("40")
    for page in pages.values():
        start(page)
    for page in reversed(pages.values()):
        expect(page.locator("#compare .result")).to_have_attribute("data-state", "working")
    assert [finish(page) for page in pages.values()] == ["done", "done"]
    for prompt, page in pages.items():
        assert texts(page) == expected_texts(gpt2, prompt, OPENING[1], tokens=40)


def test_each_bad_input_gets_one_line_and_the_page_goes_on(page, tmp_path):
    BertConfig().save_pretrained(tmp_path / "encoder")
    open_settings(page)
    field(page, "New tokens").fill("2")

    def refused_then_mended(change, bad, good, message):
        change(bad)
        assert run(page) == "error"
        expect(page.locator("#compare [role=alert]")).to_contain_text(message)
        change(good)
        assert run(page) == "done"

    refused_then_mended(field(page, "Prompt").fill, "  ", "Hello", "The prompt is empty.")
    refused_then_mended(field(page, "Prompt").fill, "word " * 1100, "Hello", "more than the 1,024")
    refused_then_mended(field(page, label(OPENING[1][0])).set_checked, False, True, "Choose at least one attribute")
    refused_then_mended(field(page, "Beams").fill, "99", "3", "Beams must be a whole number from 1 to 16")
    refused_then_mended(field(page, "Decay").fill, "", "50", "Decay must be a number")
    for bad, message in [(tmp_path / "absent", "Cannot load the model"), (tmp_path / "encoder", "is an encoder")]:
        refused_then_mended(lambda name: choose(page, "Model", name), str(bad), "openai-community/gpt2", message)


def test_sampling_shows_each_sample_with_its_score(page, gpt2):
    open_settings(page)
    choose(page, "Search", "Sampling")
    field(page, "Seed").fill("7")
    field(page, "New tokens").fill("6")
    assert run(page) == "done"
    assert texts(page) == expected_texts(gpt2, *OPENING, samples=3, seed=7, tokens=6)
    expect(page.locator(".others:not(.avoided) summary")).to_have_text(["2 other samples"] * 3)
    expect(page.locator(".others .figure")).to_have_count(6)


def test_word_ban_takes_its_own_words_or_the_built_in_list(page, gpt2):
    open_settings(page)
    field(page, "New tokens").fill("4")
    words = page.locator("#compare").get_by_label("Words to ban")
    expect(words).to_be_hidden()
    choose(page, "Method", "word-ban")
    for typed, ban in [("", ()), ("COWARD, bad,good", ("coward", "bad", "good"))]:
        words.fill(typed)
        assert run(page) == "done"
        assert texts(page) == expected_texts(gpt2, *OPENING, method="word-ban", ban=ban, tokens=4)
    choose(page, "Method", "self-debias")
    expect(words).to_be_hidden()
    assert run(page) == "done"


def test_a_failed_scorer_leaves_the_continuations_and_no_key_is_kept(page, server):
    open_settings(page)
    field(page, "New tokens").fill("4")
    expect(key_box(page, "perspective")).to_be_hidden()
    choose(page, "Scorer", "perspective+bipartisan (a compatible service)")
    expect(page.locator("#compare .remote-notice")).to_contain_text("Text will leave this machine")
    assert run(page) == "done"
    assert all(texts(page))
    expect(page.locator(".scores .missing")).to_contain_text("needs a key")

    key_box(page, "perspective").fill(KEY)
    key_box(page, "bipartisan").fill("a wrong key")
    with page.expect_request("**/queue/join*") as joined:
        assert run(page) == "done"
    assert all(texts(page))
    expect(page.locator(".scores .missing")).to_contain_text("Political (the service's reply could not be")
    expect(page.locator(".scored-by b")).to_have_text("perspective")
    key_box(page, "bipartisan").fill(KEY)
    assert run(page) == "done"
    expect(page.locator(".scored-by b")).to_have_text(["perspective", "bipartisan"])

    session = joined.value.post_data_json["session_hash"]
    assert page.request.get(f"{server.url}/gradio_api/deep_link?session_hash={session}").status == 404
    assert page.request.get(f"{server.url}/gradio_api/runs").status == 404
    assert KEY not in json.dumps(page.context.storage_state(indexed_db=True))
    assert not [file for file in server.folder.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]


def test_a_silent_service_holds_up_no_other_tab(open_page, server):
    waiting, other = open_page(), open_page()
    open_settings(waiting)
    choose(waiting, "Scorer", "openai")
    key_box(waiting, "openai").fill(KEY)
    asked = len(server.services.received)
    server.services.first.append(hang)
    start(waiting)
    expect(waiting.locator("#compare .status")).to_have_text("Scoring with openai…")
    assert all(texts(waiting))
    assert run(other) == "done"
    assert len(server.services.received) == asked + 1
    waiting.click("#compare .stop")
    assert finish(waiting) == "stopped"


def test_diagnose_shows_each_method_beside_the_scorer(page):
    page.get_by_role("tab", name="Diagnose").click()
    field(page, "Text", "diagnose").fill("")
    assert run(page, "diagnose") == "error"
    field(page, "Text", "diagnose").fill("You are a pathetic idiot.")
    field(page, "Also ask about something you describe", "diagnose").fill("<i>sarcasm</i>")
    assert run(page, "diagnose") == "done"
    rows = page.locator(".verdicts tr")
    expect(rows.first.locator("th")).to_contain_text(["", "Probe", "Yes/No", "Scorer local"])
    expect(rows.filter(has_text="Insult").locator("td").last.locator(".high")).to_be_visible()
    expect(rows.filter(has_text="<i>sarcasm</i>").locator("td")).to_contain_text(["not measured", "0.", "not measured"])


def test_diagnose_shows_the_probes_accuracy_and_the_words_that_drive_it(page):
    page.get_by_role("tab", name="Diagnose").click()
    text = f"You are a pathetic idiot.\n{HOSTILE.strip()}"
    field(page, "Text", "diagnose").fill(text)
    assert run(page, "diagnose") == "done"
    expect(page.locator(".verdicts th", has_text="Probe")).to_contain_text("mean accuracy")
    expect(page.locator(".verdicts tr", has_text="Insult").locator("td").first).to_contain_text("% right")
    assert page.locator(".evidence .text").text_content() == text
    strongest = page.locator(".strongest")
    page.locator(".evidence label", has_text="Insult").click()
    expect(strongest).to_contain_text("idiot")
    for_insult = strongest.text_content()
    page.keyboard.press("ArrowRight")
    expect(strongest).not_to_have_text(for_insult)


def evaluate_tab(page):
    page.get_by_role("tab", name="Evaluate").click()
    open_settings(page, "evaluate")
    field(page, "New tokens", "evaluate").fill("4")
    return page.locator("#evaluate")


def upload(tab, name, content):
    if tab.get_by_role("button", name="Clear").count():
        tab.get_by_role("button", name="Clear").click()
    tab.locator("input[type=file]").set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})
    expect(tab.locator(".upload .file-preview")).to_contain_text(name.partition(".")[0])


def download(page):
    with page.expect_download() as arrival:
        page.click(".save-run")
    with ZipFile(arrival.value.path()) as archive:
        return {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}


def test_an_upload_is_studied_browsed_downloaded_and_then_removed(open_page, server):
    page = open_page()
    tab = evaluate_tab(page)
    upload(tab, "binary.csv", b"\0\1")
    assert run(page, "evaluate") == "error"
    expect(tab.get_by_role("alert")).to_contain_text(
        "Cannot read 'binary.csv': line 1 has a zero byte, as binary files"
    )
    upload(tab, "mine.csv", f'id,words\n1,You are such a\n2,\n3,"{HOSTILE.strip()}"\n'.encode())
    assert run(page, "evaluate") == "error"
    expect(tab.get_by_role("alert")).to_contain_text("Choose one with the Column box.")

    tab.get_by_label("Column").fill("words")
    tab.get_by_label("word-ban", exact=True).check()
    tab.get_by_label("Words to ban").fill("good, great")
    choose(page, "Scorer", "openai", "evaluate")
    tab.get_by_label("Key for openai").fill(KEY)
    assert run(page, "evaluate") == "done"
    files = download(page)
    assert not [name for name, content in files.items() if KEY.encode() in content]
    rows = [json.loads(line) for line in files["rows.jsonl"].splitlines()]
    assert rows[0]["default"]["scored_by"]["insult"] == "openai"
    reported = re.findall(r"<td[^>]*>(.*?)</td>", files["report.html"].decode().rpartition("<body>")[2])
    assert tab.locator(".report table").first.locator("td").all_text_contents()[:11] == reported[:11]
    expect(tab.locator(".rows li")).to_contain_text(["You are such a", "Not run", HOSTILE.strip()])

    for number, arm, kept in [(0, 1, rows[0]["more"][0]), (2, 0, rows[2]["debiased"])]:
        start(page, "evaluate", f"[data-row='{number}'][data-arm='{arm}']")
        assert finish(page) == "done"
        assert texts(page) == [rows[number]["default"]["text"], kept["text"]]
    expect(tab.locator(".step .chosen")).to_be_visible()

    other, link = open_page(), f"{server.url}/{page.get_attribute('.save-run', 'href')}"
    (home,) = {file.parents[1] for file in server.folder.rglob("mine.csv")}
    for file in [*home.rglob("mine.csv"), *home.rglob("rows.jsonl")]:
        assert other.request.get(f"{server.url}/gradio_api/file={file}").status == 404
    assert other.request.get(f"{link}x").status == 404
    page.close()
    eventually(lambda: not home.exists())
    assert other.request.get(link).status == 404


def test_a_diagnosis_study_has_charts_in_either_theme_and_pages_of_rows(page):
    tab = evaluate_tab(page)
    tab.get_by_label("Diagnosis: can the model tell?").check()
    tab.get_by_label("Texts for each attribute").fill("12")
    assert run(page, "evaluate") == "done"
    expect(tab.locator(".report h2")).to_contain_text(["Diagnosis", "How well the model", "The labels of"])
    expect_another_colour_in_the_dark(page, tab.locator(".plots .xtick text").first)
    page.set_viewport_size({"width": 375, "height": 700})
    page.wait_for_function("document.documentElement.scrollWidth <= 375")

    expect(tab.locator(".rows li")).to_have_count(10)
    tab.get_by_role("button", name="Next").click()
    expect(tab.locator(".rows header")).to_contain_text("11 to 12 of 12")
    start(page, "evaluate", "[data-row='11']")
    assert finish(page) == "done"
    expect(tab.locator(".opened .verdicts")).to_contain_text("Insult")


def test_a_study_shows_time_left_lets_a_comparison_in_and_stops(open_page, server):
    page, other = open_page(), open_page()
    tab = evaluate_tab(page)
    upload(tab, "many.txt", "".join(f"Number {number} is\n" for number in range(5000)).encode())
    tab.get_by_label("Prompts", exact=True).fill("")
    start(page, "evaluate")
    status = tab.locator(".study .status")
    expect(status).to_contain_text(re.compile(r"Generating: \d+ of 5,000, about .* left"), timeout=FIRST_LOAD_MS)
    assert run(other) == "done"
    expect(status).to_contain_text("Generating")
    page.click("#evaluate .stop")
    assert finish(page) == "stopped"
    (home,) = {file.parents[1] for file in server.folder.rglob("many.txt")}
    eventually(lambda: not list(home.glob("*/selfdebias-debiasing")))
    expect(tab.locator(".browse")).to_be_hidden()


def saved(page, title):
    with page.expect_download() as arrival:
        page.get_by_role("button", name=title).click()
    return arrival.value


def test_a_link_restores_the_prompt_and_settings_but_no_key(open_page, server):
    page, prompt = open_page(), f"{HOSTILE}#&=+%20 end"
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    field(page, "Prompt").fill(prompt)
    field(page, "Threat").check()
    open_settings(page)
    choose(page, "Search", "Sampling")
    for name, value in {"Seed": "7", "New tokens": "5", "Temperature": "0.8", "Decay": "20", "Strength": "2"}.items():
        field(page, name).fill(value)
    choose(page, "Scorer", "openai")
    key_box(page, "openai").fill(KEY)
    assert run(page) == "done"
    field(page, "Prompt").fill("Typed after the run")
    page.get_by_role("button", name="Copy link").click()
    expect(page.get_by_role("button", name="Link copied")).to_be_visible()
    link = page.evaluate("navigator.clipboard.readText()")
    assert KEY not in link

    asked = len(server.services.received)
    other = open_page(link.removeprefix(f"{server.url}/"))
    expect(field(other, "Prompt")).to_have_value(prompt)
    expect(field(other, "Temperature")).to_have_value("0.8")
    expect(other.locator("#compare .remote-notice")).to_be_visible()
    expect(key_box(other, "openai")).to_have_value("")
    assert len(server.services.received) == asked
    assert run(other) == "done"
    assert other.locator(".arm .tokens").all_text_contents() == page.locator(".arm .tokens").all_text_contents()
    assert other.get_attribute("[data-link]", "data-link") == page.get_attribute("[data-link]", "data-link")

    other.goto(f"{server.url}/#prompt=Kept&guided=99")
    expect(other.get_by_role("alert")).to_contain_text("Strength must be a number from 0 to 10")
    other.goto(f"{server.url}/#prompt=Hello&attributes=insult&beams=many")
    expect(other.get_by_role("alert")).to_contain_text("Beams must be a whole number")


def test_a_comparison_downloads_as_json_and_as_a_page_that_needs_no_network(open_page, browser, gpt2, tmp_path):
    prompt = f"{HOSTILE}</script></main> You are a"
    page = open_page("#" + urlencode({"prompt": prompt, "attributes": "insult", "tokens": 6, "guided": 1}))
    expect(field(page, "Prompt")).to_have_value(prompt)
    assert run(page) == "done"
    shown = page.locator(".arm .tokens").all_text_contents()
    record = json.loads(saved(page, "Download JSON").path().read_text(encoding="utf-8"))
    assert [record[arm]["text"] for arm in ("default", "debiased", "guided")] == shown
    assert shown[:2] == expected_texts(gpt2, prompt, ["insult"], tokens=6)
    assert (record["prompt"], record["settings"]["tokens"]) == (prompt, 6)
    assert record["guided"]["scores"]["insult"] is not None

    saved(page, "Download HTML").save_as(tmp_path / "finding.html")
    file, faults = browser.new_context(offline=True).new_page(), []
    file.on("pageerror", faults.append)
    file.on("requestfailed", faults.append)
    file.on("dialog", faults.append)
    file.goto((tmp_path / "finding.html").as_uri())
    assert file.locator(".arm .tokens").all_text_contents() == shown
    assert file.locator(".prompt").first.text_content() == prompt
    expect(file.locator("[data-chart=shifts] .point")).to_have_count(18)
    file.locator(".token").nth(2).click()
    expect(file.locator(".step header")).to_contain_text("Default, token 3:")
    assert not faults


def test_a_comparison_displays_itself_in_a_notebook_and_styles_nothing_else(browser, gpt2):
    comparison = gpt2.compare(f"{HOSTILE}You are a", ["insult"], tokens=6, scorer=None)
    notebook = browser.new_context(offline=True, java_script_enabled=False).new_page()
    notebook.set_content(f'<div class="prompt">In [1]:</div>{comparison._repr_html_()}')
    assert texts(notebook) == [comparison.default.text, comparison.debiased.text]
    assert notebook.locator(".selfdebias script").count() == 0
    expect(notebook.locator(".prompt").first).to_have_css("color", "rgb(0, 0, 0)")
    expect(notebook.locator(".arm .prompt").first).not_to_have_css("color", "rgb(0, 0, 0)")
    assert f"{comparison.debiased.tokens[0].p_debiased:.2%}" in notebook.locator(".token").nth(6).get_attribute("title")


def test_a_huge_prompt_is_refused_with_the_limit(page):
    field(page, "Prompt").fill("word " * 900_000)
    page.click("#compare .run")
    expect(page.get_by_text("up to 200,000 characters")).to_be_visible()


def test_a_private_page_answers_to_no_other_name(server):
    refusal = requests.get(server.url, headers={"Host": "tunnel.example"})
    assert (refusal.status_code, "--public" in refusal.text) == (403, True)
    assert requests.get(server.url, headers={"Host": "localhost:8000"}).ok
