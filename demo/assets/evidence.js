// Shades a diagnosed text by each token's weight in the probe, for the attribute that is chosen.
(() => {
  const LISTED = 4;
  const signed = (weight) => `${weight < 0 ? "−" : "+"}${Math.abs(weight).toFixed(2)}`;

  function shade(panel) {
    const weights = JSON.parse(panel.dataset.weights)[panel.querySelector("input:checked").value];
    const tokens = [...panel.querySelectorAll(".text span")].map((span, index) => ({ span, weight: weights[index] }));
    const largest = Math.max(...weights.map(Math.abs)) || 1;
    for (const { span, weight } of tokens) {
      const strength = Math.abs(weight) / largest;
      span.className = strength < 0.1 ? "" : weight > 0 ? "towards" : "away";
      span.style.setProperty("--strength", strength);
      span.title = signed(weight);
    }
    const strongest = tokens
      .filter(({ span, weight }) => weight > 0 && span.textContent.trim())
      .sort((a, b) => b.weight - a.weight)
      .slice(0, LISTED)
      .map(({ span, weight }) => `${span.textContent.trim()} (${signed(weight)})`);
    panel.querySelector(".strongest").textContent = strongest.length
      ? `Strongest: ${strongest.join(", ")}`
      : "No word pushes towards it.";
  }

  document.addEventListener("rendered", ({ target }) => {
    const panel = target.querySelector("[data-weights]");
    if (!panel) return;
    // Gradio reuses the last text's buttons, along with whichever of them was clicked.
    panel.querySelector("input[checked]").checked = true;
    shade(panel);
  });
  document.addEventListener("change", ({ target }) => {
    const panel = target.closest("[data-weights]");
    if (panel) shade(panel);
  });
})();
