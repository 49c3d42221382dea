// Each frame redraws its whole result. While the first texts stay the same, what the reader did there is put back.
(() => {
  const kept = new WeakMap();
  const panelOf = (element) => element.closest?.(".result")?.parentElement;
  const textsOf = (panel) => [...panel.querySelectorAll(".arm .text")].slice(0, 2).map((text) => text.textContent).join();
  const CONTROLS = ".token, summary, button";
  let focused = null;

  function nameOf(control) {
    const own = control.matches(".token") ? [...control.parentNode.children].indexOf(control) : control.textContent;
    return `${control.closest(".arm")?.dataset.title} ${own}`;
  }

  function keptFor(panel) {
    const texts = textsOf(panel);
    if (kept.get(panel)?.texts !== texts) kept.set(panel, { texts, open: new Map() });
    return kept.get(panel);
  }

  document.addEventListener("click", ({ target }) => {
    const summary = target.closest?.(".result summary");
    if (summary) keptFor(panelOf(summary)).open.set(nameOf(summary), !summary.parentNode.open);
  });
  document.addEventListener("pointerdown", ({ target }) => target.closest?.(CONTROLS) || (focused = null));
  document.addEventListener("focusin", ({ target }) => {
    const state = panelOf(target) && target.matches(CONTROLS) && keptFor(panelOf(target));
    focused = state && { state, name: nameOf(target) };
    if (state && target.matches(".token")) state.chosen = focused.name;
  });
  document.addEventListener("rendered", ({ target }) => {
    const panel = target.querySelector(".result")?.parentElement;
    const state = panel && keptFor(panel);
    if (!state || !(state.chosen || state.open.size || focused?.state === state)) return;
    const controls = new Map([...panel.querySelectorAll(CONTROLS)].map((control) => [nameOf(control), control]));
    for (const [name, open] of state.open) controls.get(name)?.parentNode.toggleAttribute("open", open);
    controls.get(state.chosen)?.dispatchEvent(new Event("keeptoken", { bubbles: true }));
    if (focused?.state === state) controls.get(focused.name)?.focus({ preventScroll: true });
  });
})();
