// Draws the figure in each [data-figure]. Gradio empties those at every frame, so each chart's canvas is kept here
// and put back: updating a plot is much quicker than making one.
(() => {
  const canvases = new Map();
  const config = { displayModeBar: false, showTips: false };

  const themed = (json, style) =>
    JSON.parse(json, (key, value) => {
      const colour = (name) => (name.startsWith("--") ? style.getPropertyValue(name).trim() : name);
      if (key === "family") return style.fontFamily;
      if (!key.endsWith("color")) return value;
      return Array.isArray(value) ? value.map(colour) : colour(value);
    });

  function draw(place) {
    const name = `${place.closest(".tab").id} ${place.dataset.chart}`;
    if (!canvases.has(name)) canvases.set(name, { canvas: document.createElement("div") });
    const kept = canvases.get(name);
    if (kept.canvas.parentNode !== place) place.replaceChildren(kept.canvas);
    const width = place.clientWidth;
    const look = `${width} ${document.body.classList.contains("dark")} ${place.dataset.figure}`;
    if (!width || look === kept.look) return;
    const { data, layout } = themed(place.dataset.figure, getComputedStyle(place));
    Plotly.react(kept.canvas, data, { ...layout, width }, config);
    if (!kept.look && place.dataset.chart === "shifts") {
      kept.canvas.on("plotly_click", ({ points: [point] }) => {
        const detail = { arm: point.curveNumber, index: point.pointIndex };
        kept.canvas.dispatchEvent(new CustomEvent("choosetoken", { bubbles: true, detail }));
      });
    }
    kept.look = look;
  }

  const drawAll = () => window.Plotly && document.querySelectorAll("[data-figure]").forEach(draw);
  const resizes = new ResizeObserver(() => requestAnimationFrame(drawAll));

  document.addEventListener("rendered", (event) => {
    resizes.observe(event.target);
    drawAll();
  });
  document.addEventListener("load", (event) => event.target.id === "plotly-script" && drawAll(), true);
  const watchTheme = () => new MutationObserver(drawAll).observe(document.body, { attributeFilter: ["class"] });
  if (document.body) watchTheme();
  else document.addEventListener("DOMContentLoaded", watchTheme);
})();
