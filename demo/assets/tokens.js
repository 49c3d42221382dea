// Choosing a token shows its step, from data already on the page. Words only ever go in as text.
(() => {
  const armsOf = (result) => [...result.querySelectorAll(".arm[data-steps]")];
  const tokensOf = (arm) => [...arm.querySelectorAll(".token")];

  function make(tag, className, ...children) {
    const element = Object.assign(document.createElement(tag), { className });
    element.append(...children);
    return element;
  }

  function percent(p) {
    if (p > 0 && p < 0.0001) return "<0.01%";
    return `${(100 * p).toFixed(p < 0.001 ? 2 : 1)}%`;
  }

  function bar(p, largest, kind) {
    if (p === null) return make("td", "note", "not traced");
    const meter = make("span", `meter ${kind}`, make("span", "", percent(p)));
    meter.style.setProperty("--share", p / largest);
    return make("td", "", meter);
  }

  function risksOf(risk, avoided) {
    if (risk === undefined) return [];
    const turns = avoided.map(([text, itsRisk, attribute]) =>
      make("li", "", make("span", "other", text), " ", make("span", "note", `${attribute} ${percent(itsRisk)}`)),
    );
    const line = make("p", "risk-so-far", "Risk so far: ", make("b", "", percent(risk)));
    return turns.length ? [line, make("p", "note", "Turned away from:"), make("ul", "turns", ...turns)] : [line];
  }

  function withFaintSpaces(word) {
    const [, spaces, rest] = word.match(/^(␣*)(.*)$/s);
    return spaces ? [Object.assign(make("span", "space", spaces), { title: "A space" }), rest] : [rest];
  }

  function showStep(arm, index) {
    const [text, chosen, words, risk, avoided] = JSON.parse(arm.dataset.steps)[index];
    const largest = Math.max(...words.flatMap(([, before, after]) => [before, after]));
    const rows = words.map(([word, before, after, cause], row) =>
      make(
        "tr",
        row === chosen ? "chosen" : "",
        make("th", "word", ...withFaintSpaces(word)),
        bar(before, largest, "before"),
        bar(after, largest, after < before ? "down" : "up"),
        make("td", "cause", cause ?? ""),
      ),
    );
    const titles = ["Word", "Before", "After", "Suppressed by"].map((title) => make("th", "", title));
    const note = make("span", "note", `${arm.dataset.title}, token ${index + 1}: `, make("b", "", text));
    const close = Object.assign(make("button", "close", "×"), { ariaLabel: "Close" });
    const step = arm.closest(".result").querySelector(".step");
    step.replaceChildren(
      make("header", "", make("h2", "", "This step"), note, close),
      make("table", "", make("tr", "", ...titles), ...rows),
      ...risksOf(risk, avoided),
    );
    arm.closest(".result").querySelector(".risks .current")?.classList.remove("current");
    arm.querySelectorAll(".risks i")[index]?.classList.add("current");
  }

  function choose(token) {
    const arm = token.closest(".arm");
    token.closest(".result").querySelector("[aria-selected=true]")?.setAttribute("aria-selected", "false");
    // Each arm is one stop of the Tab key.
    arm.querySelector(".token[tabindex='0']")?.setAttribute("tabindex", "-1");
    token.setAttribute("tabindex", "0");
    token.setAttribute("aria-selected", "true");
    showStep(arm, tokensOf(arm).indexOf(token));
  }

  function neighbour(token, key) {
    const arm = token.closest(".arm");
    const [tokens, arms] = [tokensOf(arm), armsOf(token.closest(".result"))];
    const index = tokens.indexOf(token);
    const written = arms.filter((each) => each.querySelector(".token"));
    const across = (step) => tokensOf(written[written.indexOf(arm) + step] ?? arm).slice(0, index + 1).at(-1);
    const moves = {
      ArrowLeft: tokens[index - 1] ?? token,
      ArrowRight: tokens[index + 1] ?? token,
      ArrowUp: across(-1),
      ArrowDown: across(1),
      Home: tokens[0],
      End: tokens.at(-1),
    };
    return moves[key];
  }

  const isToken = (element) => element.matches?.(".arm[data-steps] .token");

  const tokenAt = (within, arm, index) => tokensOf(armsOf(within.closest(".result"))[arm])[index];

  function show(token) {
    token.focus();
    token.dispatchEvent(new Event("showstep", { bubbles: true }));
  }

  document.addEventListener("rendered", ({ target }) => {
    const openings = armsOf(target).map((arm) => {
      for (const token of tokensOf(arm)) Object.assign(token, { role: "option", tabIndex: -1 });
      const opening = arm.querySelector(".token.parting") ?? arm.querySelector(".token");
      opening?.setAttribute("tabindex", "0");
      return opening;
    });
    const opening = openings[1] ?? openings.find(Boolean);
    if (opening) choose(opening);
  });
  for (const name of ["focusin", "keeptoken"]) {
    document.addEventListener(name, ({ target }) => isToken(target) && choose(target));
  }
  document.addEventListener("click", ({ target }) => {
    if (isToken(target)) show(target);
    if (target.matches(".late-cause button")) show(tokenAt(target, target.dataset.in, target.dataset.token));
  });
  document.addEventListener("keydown", (event) => {
    const next = isToken(event.target) && !event.altKey && !event.metaKey && neighbour(event.target, event.key);
    if (!next) return;
    event.preventDefault();
    show(next);
  });
  document.addEventListener("choosetoken", ({ target, detail }) => show(tokenAt(target, detail.arm, detail.index)));
})();
