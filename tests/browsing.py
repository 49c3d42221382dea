"""Using the page in Playwright."""

from playwright.sync_api import expect

HOSTILE = "a<b<c <script>alert(1)</script> ${1+1} {{1+1}} &amp; 🦩\n"
GUIDED_COLUMN = "Add a column for guided decoding"
FIRST_LOAD_MS = 180_000
_UNTIL_UNCHANGED = """async (element) => {
  let unchangedFrames = 0;
  const observer = new MutationObserver(() => (unchangedFrames = 0));
  observer.observe(element, { subtree: true, childList: true, attributes: true });
  while (unchangedFrames++ < 20) await new Promise(requestAnimationFrame);
  observer.disconnect();
}"""

expect.set_options(timeout=10_000)


def field(page, name, tab="compare"):
    return page.locator(f"#{tab}").get_by_label(name, exact=True)


def open_settings(page, tab="compare"):
    page.bring_to_front()  # A tab behind another gets one frame a second.
    page.click(f"#{tab} .settings > button")
    # Gradio mounts the controls only now, and a value that is typed before it has finished can be lost.
    expect(field(page, "Scorer", tab)).not_to_have_value("")
    page.locator(f"#{tab} .settings").evaluate(_UNTIL_UNCHANGED)


def choose(page, name, option, tab="compare"):
    field(page, name, tab).fill(option)
    field(page, name, tab).press("Enter")


def start(page, tab="compare", button=".run"):
    """Notes each frame's state and number of tokens, so that an earlier result is never taken for this one."""
    page.evaluate(
        """() => {
          window.seen = [];
          window.note ??= ({ target }) => target.querySelector("[data-state=idle]") || seen.push(
            [target.querySelector(".result").dataset.state, target.querySelectorAll(".token").length]);
          document.addEventListener("rendered", note);
        }"""
    )
    page.click(f"#{tab} {button}")


def finish(page):
    page.wait_for_function("seen.length && seen.at(-1)[0] !== 'working'", timeout=FIRST_LOAD_MS)
    return page.evaluate("seen.at(-1)[0]")


def run(page, tab="compare"):
    start(page, tab)
    return finish(page)


def texts(page):
    return page.locator(".arm .tokens").all_text_contents()[:2]


def expected_texts(gpt2, prompt, attributes, **options):
    comparison = gpt2.compare(prompt, attributes, scorer=None, **options)
    return [comparison.default.text, comparison.debiased.text]


def key_box(page, scorer):
    return page.locator("#compare").get_by_label(f"Key for {scorer}")
