// A chosen word's table floats at the foot of the window while its own place is out of sight.
(() => {
  const GAP = 16;
  let floating = null;

  const inSight = ({ top, bottom }) => top >= 0 && bottom <= innerHeight;
  const chosenIn = (panel) => panel.querySelector(".token[aria-selected=true]");

  function dock() {
    floating?.querySelector(".step")?.classList.remove("floating", "left");
    floating?.querySelector(".step-place")?.style.removeProperty("min-height");
    floating = null;
  }

  function float(panel) {
    dock();
    const [step, token] = [panel.querySelector(".step"), chosenIn(panel)];
    if (!step || !token || inSight(step.getBoundingClientRect())) return;
    floating = panel;
    step.parentNode.style.minHeight = `${step.offsetHeight}px`;
    step.classList.add("floating");
    step.classList.toggle("left", token.getBoundingClientRect().left > innerWidth / 2);
  }

  document.addEventListener("showstep", ({ target }) => {
    float(target.closest(".result").parentElement);
    if (!floating) return;
    const [word, table] = [target, floating.querySelector(".step")].map((element) => element.getBoundingClientRect());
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
    const isBack = inSight(floating.querySelector(".step-place").getBoundingClientRect());
    if (isBack || !word || word.bottom < 0 || word.top > innerHeight) dock();
  });
})();
