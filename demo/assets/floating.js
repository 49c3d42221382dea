// A chosen word's table floats at the foot of the window while its own place is out of sight.
(() => {
  const GAP = 16;
  let floating = null;

  const boxOf = (element) => element.getBoundingClientRect();
  const chosenIn = (panel) => panel.querySelector(".token[aria-selected=true]");

  function placeIsInSight(step) {
    const { top } = boxOf(step.parentNode);
    return top >= 0 && top + boxOf(step.lastElementChild).bottom - boxOf(step).top + step.scrollTop <= innerHeight;
  }

  function dock() {
    floating?.querySelector(".step")?.classList.remove("floating", "left");
    floating?.querySelector(".step-place")?.style.removeProperty("min-height");
    floating = null;
  }

  function float(panel) {
    dock();
    const [step, token] = [panel.querySelector(".step"), chosenIn(panel)];
    if (!step || !token || placeIsInSight(step)) return;
    floating = panel;
    step.parentNode.style.minHeight = `${step.offsetHeight}px`;
    step.classList.add("floating");
    step.classList.toggle("left", boxOf(token).left > innerWidth / 2);
  }

  document.addEventListener("showstep", ({ target }) => {
    float(target.closest(".result").parentElement);
    if (!floating) return;
    const [word, table] = [target, floating.querySelector(".step")].map(boxOf);
    const covered = word.right > table.left && word.left < table.right && word.bottom + GAP > table.top;
    if (covered) scrollBy(0, word.bottom + GAP - table.top);
  });
  document.addEventListener("rendered", ({ target }) => target.contains(floating) && float(floating));
  document.addEventListener("keydown", ({ key }) => key === "Escape" && dock());
  document.addEventListener("click", ({ target }) => target.closest(".close") && dock());
  document.addEventListener("pointerdown", ({ target }) => target.closest(".token, .step") || dock());
  addEventListener("scroll", () => {
    if (!floating) return;
    const word = chosenIn(floating)?.getBoundingClientRect();
    if (!word || word.bottom < 0 || word.top > innerHeight || placeIsInSight(floating.querySelector(".step"))) dock();
  });
})();
