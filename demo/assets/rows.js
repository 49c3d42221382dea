// Runs as the row list's js_on_load, where Gradio provides `element` and `trigger`.
element.addEventListener("click", ({ target }) => {
  const { page, row, arm } = target.closest("button")?.dataset ?? {};
  if (page) trigger("submit", { page: Number(page) });
  if (row) trigger("select", { row: Number(row), arm: Number(arm) });
});
