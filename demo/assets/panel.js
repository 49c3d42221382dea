// Runs as a result panel's js_on_load, where Gradio provides `element`, `watch` and `trigger`.
// The last finished result is kept here, so that it outlasts a failed run and the server need not hold it.
let finished = null;
// The window follows a run until the visitor takes over. `path` is the stretch that it was last sent along.
let run = null;
let path = null;
const MARGIN = 12;

function bringIntoView(result) {
  const atTheEnd = scrollY + innerHeight >= document.documentElement.scrollHeight - 1;
  if (result.dataset.run !== run) [run, path] = [result.dataset.run, [scrollY]];
  else if (path && !atTheEnd && (scrollY < Math.min(...path) - 2 || scrollY > Math.max(...path) + 2)) path = null;
  if (!path || !result.offsetParent || result.dataset.state === "idle") return;
  const wanted = result.querySelector(result.dataset.state === "error" ? ".status" : ".arms") ?? result;
  const below = wanted.getBoundingClientRect().bottom + MARGIN - innerHeight;
  const top = scrollY + Math.min(Math.max(below, 0), result.getBoundingClientRect().top - 2 * MARGIN);
  path = [scrollY, top];
  scrollTo({ top, behavior: matchMedia("(prefers-reduced-motion)").matches ? "instant" : "smooth" });
}

function settle() {
  const result = element.querySelector(".result");
  const status = result.querySelector(".status");
  if (result.dataset.state === "working" && document.querySelector("[data-disconnected]")) {
    result.dataset.state = "error";
    status.role = "alert";
    status.textContent = "The connection dropped, and this run was broken off. Start it again.";
  }
  const { state } = result.dataset;
  if (state === "idle") finished = null;
  if (state === "done") finished = result.cloneNode(true);
  if (finished && (state === "error" || (state === "stopped" && !result.querySelector(".card")))) {
    const mark = Object.assign(document.createElement("p"), { className: "earlier" });
    mark.textContent = "The earlier result, from the last run that finished:";
    result.replaceChildren(status, mark, ...finished.cloneNode(true).querySelectorAll(":scope > :not(.status)"));
  }
  element.dispatchEvent(new Event("rendered", { bubbles: true }));
  bringIntoView(result);
}

for (const gesture of ["wheel", "touchmove", "pointerdown", "keydown"]) {
  addEventListener(gesture, () => (path = null), { passive: true });
}
element.addEventListener("click", ({ target }) => {
  if (target.matches(".halt")) element.closest(".tab").querySelector(".stop").click();
  if (!target.matches(".go-on")) return;
  const reply = { role: "assistant", content: target.dataset.reply };
  trigger("select", { messages: JSON.stringify([...JSON.parse(target.closest(".arms").dataset.messages), reply]) });
});

watch("value", settle);
document.addEventListener("disconnected", () => element.querySelector("[data-state=working]") && settle());
