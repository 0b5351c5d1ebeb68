function startControl({ sliders, cells, words }) {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const inputs = all("#control input");
  const [reset] = all("#control button");
  const [notice] = all("#control .alert");
  // The headline, the caution under it, and both lines of each answer.
  const places = [all("h1")[0], all(".caution")[0], ...all(".answers dd")];
  const own = places.map((place) => [...place.childNodes]);

  function show() {
    const moved = inputs.some((input) => input.value !== input.defaultValue);
    const [bars, outcome, values] = cells[inputs[1].value][inputs[0].value];
    const known = Object.fromEntries(words.names.map((name, at) => [name, values[at]]));
    for (const input of inputs) {
      const rate = (known[input.id] = sliders[input.id].texts[input.value]);
      input.labels[0].querySelector(".rate").textContent = rate;
      input.setAttribute("aria-valuetext", rate);
    }
    // Gains run to the right of zero, and losses to the left.
    const amounts = bars.map(([amount]) => amount);
    const lowest = Math.min(0, ...amounts);
    const range = Math.max(0, ...amounts) - lowest || 1;
    const share = (amount) => (100 * amount) / range + "%";
    all("#control .result").forEach((row, at) => {
      const [amount, text] = bars[at];
      const bar = row.querySelector(".bar");
      bar.parentNode.style.setProperty("--zero", share(-lowest));
      bar.style.marginLeft = share(Math.min(amount, 0) - lowest);
      bar.style.width = share(Math.abs(amount));
      bar.classList.toggle("loss", amount < 0);
      row.querySelector(".amount").textContent = text;
    });
    words.cases[outcome].forEach((text, at) => {
      if (!moved) places[at].replaceChildren(...own[at]);
      else places[at].textContent = text.replace(/\{(\w+)\}/g, (_, name) => known[name]);
    });
    reset.disabled = notice.hidden = !moved;
  }

  for (const input of inputs) input.oninput = show;
  reset.onclick = () => {
    for (const input of inputs) input.value = input.defaultValue;
    show();
  };
  show();
}
