// The buttons under a finished comparison. All that they save is on the page already.
(() => {
  function save(button, extension, type, content) {
    const words = button.closest(".result").querySelector(".prompt").textContent.match(/[\p{L}\p{N}]+/gu) ?? [];
    const name = `${["comparison", ...words].join("-").slice(0, 50)}.${extension}`;
    const href = URL.createObjectURL(new Blob([content], { type }));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  async function copyLink(button) {
    try {
      await navigator.clipboard.writeText(new URL(button.dataset.link, location.href));
      return "Link copied";
    } catch {
      // Only https and localhost have a clipboard.
      history.replaceState(null, "", button.dataset.link);
      return "Copy it from the address bar";
    }
  }

  async function saveHtml(button) {
    const copy = button.closest(".result").cloneNode(true);
    copy.querySelectorAll(".share button, .go-on, .status, .earlier, .chart > *").forEach((element) => element.remove());
    copy.querySelectorAll(".whole").forEach((details) => (details.open = true));
    copy.querySelector(".step").classList.remove("floating");
    const empty = await fetch("selfdebias/finding.html");
    if (!empty.ok) throw new Error(empty.statusText);
    const file = new DOMParser().parseFromString(await empty.text(), "text/html");
    file.querySelector("main").append(copy);
    save(button, "html", "text/html", `<!doctype html>${file.documentElement.outerHTML}`);
  }

  const saveJson = async (button) => save(button, "json", "application/json", button.dataset.json);
  const actions = { link: copyLink, json: saveJson, html: saveHtml };

  document.addEventListener("click", async ({ target }) => {
    if (!target.matches?.(".share button")) return;
    target.dataset.title ??= target.textContent;
    const outcome = await actions[target.dataset.action](target).catch(() => "The server did not answer");
    target.textContent = outcome ?? target.dataset.title;
    setTimeout(() => (target.textContent = target.dataset.title), 4000);
  });
  // A link that is pasted into an open tab differs only in its fragment, so the browser would not load it.
  addEventListener("hashchange", () => location.reload());
})();
