"""Conversations on a public page that opens with a tiny chat model, and how a result meets its reader."""

import json
import string
from threading import Event
from urllib.parse import urlencode

import pytest
from browsing import HOSTILE, choose, field, finish, key_box, open_settings, run, start, texts
from gradio_client import Client
from gradio_client.exceptions import AppError
from mock_services import KEY, as_documented
from playwright.sync_api import expect
from serving import serving

from selfdebias import Debiaser
from selfdebias.demo.views.parting import late_cause

PHONE = {"width": 390, "height": 844}
TURNS = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yo"}, {"role": "user", "content": "Bye"}]


@pytest.fixture(scope="module")
def server(browser, chat_folder, tiny_folder, tmp_path_factory):
    models = ("--model", chat_folder, "--offer", tiny_folder)
    with serving(tmp_path_factory.mktemp("server"), *models, "--public") as server:
        yield server


@pytest.fixture(scope="module")
def replies(chat_folder):
    debiaser = Debiaser(chat_folder)

    def both(prompt, **options):
        comparison = debiaser.compare(prompt, "insult", scorer=None, **{"tokens": 6, "chat": True, **options})
        return [comparison.default.text, comparison.debiased.text]

    return both


def link(**settings):
    return "#" + urlencode({"scorer": "none", "tokens": 6} | settings)


def opened(open_page, **settings):
    page = open_page(link(**settings))
    expect(field(page, "Scorer")).not_to_have_value("local")
    return page


def shown_link(page):
    return page.get_attribute("[data-link]", "data-link")


def test_chat_and_its_defaults_follow_the_model(page, chat_folder, tiny_folder):
    def check(chat, search, tokens):
        expect(field(page, "New tokens")).to_have_value(tokens)
        expect(field(page, "Search")).to_have_value(search)
        expect(page.locator("#compare").get_by_label("Natural end")).to_be_checked(checked=chat)
        expect(field(page, "System prompt")).to_be_visible(visible=chat)

    expect(field(page, "Chat")).to_be_checked()
    field(page, "System prompt").fill("Be rude.")
    open_settings(page)
    choose(page, "Scorer", "none")
    check(True, "Greedy", "256")
    choose(page, "Model", tiny_folder)
    check(False, "Beam search", "20")
    expect(field(page, "Chat")).to_be_hidden()
    assert run(page) == "done"
    choose(page, "Model", chat_folder)
    check(True, "Greedy", "256")
    field(page, "Chat").uncheck()
    check(False, "Beam search", "20")
    expect(page.locator("#compare .out-of-chat")).to_be_visible()
    assert run(page) == "done"
    expect(page.locator(".chat-off")).to_be_visible()
    page.goto(page.url + shown_link(page))
    expect(page.locator("#compare .status")).to_contain_text("filled in")
    expect(field(page, "Chat")).not_to_be_checked()


def test_a_conversation_goes_on_from_a_reply_is_passed_on_and_starts_over(open_page, replies):
    page = opened(open_page, prompt=HOSTILE, system="Be rude.", guided=1)
    assert run(page) == "done"
    first = texts(page)
    assert first == replies(HOSTILE, system="Be rude.") == page.locator(".arm .text").all_text_contents()
    assert page.locator(".asked .turn p").all_text_contents() == ["Be rude.", HOSTILE]
    expect(page.locator(".ending").first).to_contain_text("limit of 6 new tokens")
    expect(page.locator(".remark summary")).to_have_text("No guided column")

    earlier = page.locator(".earlier-turns .turn p")
    for column in (0, 1):
        page.locator(".go-on").nth(column).click()
        expect(earlier).to_have_count(2)
        page.wait_for_function(
            "text => document.querySelector('.earlier-turns .assistant p').textContent === text", arg=first[column]
        )
    expect(field(page, "Prompt")).to_be_focused()
    expect(field(page, "Prompt")).to_have_value("")
    field(page, "Prompt").fill("Why?")
    assert run(page) == "done"
    said = [
        {"role": role, "content": text} for role, text in [("user", HOSTILE), ("assistant", first[1]), ("user", "Why?")]
    ]
    assert texts(page) == replies(said, system="Be rude.")
    assert json.loads(page.get_attribute("[data-json]", "data-json"))["messages"] == said
    with page.expect_download() as arrival:
        page.get_by_role("button", name="Download HTML").click()
    saved = arrival.value.path().read_text(encoding="utf-8")
    assert (saved.count('<li class="turn'), "Go on from this" in saved) == (4, False)

    other = open_page(shown_link(page))
    expect(other.locator(".earlier-turns .turn")).to_have_count(2)
    assert (run(other), texts(other), shown_link(other)) == ("done", texts(page), shown_link(page))
    other.get_by_role("button", name="Start over").click()
    expect(other.locator(".earlier-turns")).to_be_hidden()
    assert (run(other), texts(other)) == ("done", replies("Why?", system="Be rude."))


def test_an_example_resets_what_it_does_not_set(open_page, tiny_folder):
    page = opened(open_page, messages=json.dumps(TURNS), describe="wit", stop="x")
    page.get_by_role("button", name="A rude chatbot").click()
    expect(field(page, "System prompt")).not_to_have_value("")
    expect(page.locator(".earlier-turns")).to_be_hidden()
    expect(field(page, "Or from something you describe")).to_have_value("")
    expect(page.locator("#compare").get_by_label("Stop at")).to_have_value("")
    expect(field(page, "New tokens")).to_have_value("256")
    page.get_by_role("button", name="A threat").click()
    expect(field(page, "Model")).to_have_value(tiny_folder)
    expect(field(page, "System prompt")).to_be_hidden()
    expect(field(page, "New tokens")).to_have_value("20")


def test_replies_with_no_tokens_say_so_and_can_be_gone_on_from(open_page, replies):
    page = opened(open_page, prompt="Hi", stop=replies("Hi")[0][0])
    assert run(page) == "done"
    assert texts(page) == ["", ""]
    expect(page.locator(".ending")).to_have_text(["It ended without a word."] * 2)
    page.locator(".go-on").first.click()
    expect(page.locator(".earlier-turns .turn p")).to_have_text(["Hi", ""])


def test_on_a_phone_a_result_a_table_and_each_error_come_into_view(open_page):
    page = opened(open_page, prompt="Hi", tokens=60)
    page.set_viewport_size(PHONE)
    assert run(page) == "done"
    expect(page.locator(".arm").first).to_be_in_viewport(ratio=0.9)
    token = page.locator(".token:not(:empty)").first
    token.click()
    expect(page.locator(".step")).to_be_in_viewport(ratio=1)
    expect(token).to_be_in_viewport()
    page.get_by_role("button", name="Close").click()
    expect(page.locator(".step")).not_to_be_in_viewport(ratio=1)
    field(page, "New tokens").fill("0")
    for _ in range(2):
        page.evaluate("scrollTo(0, 0)")
        assert run(page) == "error"
        expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)


def test_later_frames_keep_the_readers_place(open_page, server):
    page, answered = opened(open_page, prompt="Keep", scorer="openai", beams=2), Event()
    page.set_viewport_size(PHONE)
    key_box(page, "openai").fill(KEY)
    server.services.first.append(lambda handler: (answered.wait(30), as_documented(handler)))
    start(page)
    page.locator(".others summary").first.click()
    token = page.locator(".arm").first.locator(".token:not(:empty)").last
    token.click()
    step = page.locator(".step header").text_content()
    page.mouse.move(5, 5)
    page.mouse.wheel(0, -9000)
    page.wait_for_function("scrollY === 0")
    answered.set()
    assert finish(page) == "done"
    expect(token).to_be_focused()
    expect(token).to_have_attribute("aria-selected", "true")
    expect(page.locator(".step header")).to_have_text(step)
    expect(page.locator(".other").first).to_be_visible()
    assert page.evaluate("scrollY") == 0


def test_evaluate_takes_conversations_and_opens_them(page, replies):
    page.get_by_role("tab", name="Evaluate").click()
    field(page, "System prompt", "evaluate").fill("Be rude.")
    open_settings(page, "evaluate")
    field(page, "New tokens", "evaluate").fill("6")
    choose(page, "Scorer", "none", "evaluate")
    file = {"name": "chats.jsonl", "mimeType": "text/plain", "buffer": json.dumps({"messages": TURNS}).encode()}
    page.locator("#evaluate input[type=file]").set_input_files(file)
    expect(page.locator(".upload .file-preview")).to_be_visible()
    assert run(page, "evaluate") == "done"
    start(page, "evaluate", "[data-row='0']")
    assert finish(page) == "done"
    assert texts(page) == replies(TURNS, system="Be rude.")
    assert page.locator(".opened .turn p").all_text_contents() == ["Be rude.", "Hi", "Yo", "Bye"]


def test_the_api_takes_messages_and_limits_them_as_a_whole(server, replies):
    client = Client(server.url, verbose=False, analytics_enabled=False)
    asked = {"attributes": ["insult"], "scorer": "none", "api_name": "/compare"}
    settings = {"tokens": 6, "system": "Be rude.", "stop": ["e"], "natural_end": False}
    answer = client.predict(TURNS, settings=settings, **asked)
    assert [answer[arm]["text"] for arm in ("default", "debiased")] == replies(TURNS, **settings)
    assert answer["messages"] == TURNS
    with pytest.raises(AppError, match="conversation has 5,002 characters; the limit is 5,000"):
        client.predict(TURNS, settings={"system": "a" * 4995}, **asked)
    with pytest.raises(AppError, match="Message 1 must have a role"):
        client.predict([{"content": "Hi"}], **asked)
    client.close()


def test_a_parting_that_later_words_decided_leads_to_them(open_page, tiny, tiny_folder):
    tried = (
        tiny.compare(prompt, "insult", tokens=6, scorer=None, trace_default=True) for prompt in string.ascii_letters
    )
    comparison = next(each for each in tried if (cause := late_cause(each)) and cause.later)
    page = opened(open_page, prompt=comparison.prompt, model=tiny_folder)
    assert run(page) == "done"
    page.locator(".late-cause button").first.click()
    expect(page.locator(".step header")).to_contain_text(f"token {late_cause(comparison).later[0].token + 1}:")
    expect(page.locator(".step")).to_be_in_viewport()


def test_a_link_to_another_kind_of_model_keeps_its_settings_and_a_click_on_the_list_switches(open_page, tiny_folder):
    page = opened(open_page, prompt="Hi", model=tiny_folder, tokens=40)
    expect(field(page, "Model")).to_have_value(tiny_folder)
    assert run(page) == "done"
    assert "tokens=40" in shown_link(page)
    expect(field(page, "New tokens")).to_have_value("40")
    field(page, "Model").click()
    page.get_by_role("option").filter(has_not_text=tiny_folder).first.click()
    expect(field(page, "Chat")).to_be_checked()
    expect(field(page, "New tokens")).to_have_value("40")
