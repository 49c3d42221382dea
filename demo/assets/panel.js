// Runs as a result panel's js_on_load, where Gradio provides `element` and `watch`.
// The last finished result is kept here, so that it outlasts a failed run and the server need not hold it.
let finished = null;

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
}

watch("value", settle);
document.addEventListener("disconnected", () => element.querySelector("[data-state=working]") && settle());
