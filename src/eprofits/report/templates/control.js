function startControl(profits) {
  const [accept, offer] = document.querySelectorAll("#control input");
  const rows = document.querySelectorAll("#control .result");
  function show() {
    for (const slider of [accept, offer]) {
      const rate = JSON.parse(slider.dataset.values)[slider.value];
      const text = Number((100 * rate).toPrecision(4)) + "%";
      slider.labels[0].querySelector("output").textContent = text;
      slider.setAttribute("aria-valuetext", text);
    }
    const now = profits[accept.value][offer.value];
    const longest = Math.max(...now.map(([amount]) => Math.abs(amount))) || 1;
    now.forEach(([amount, text], index) => {
      const bar = rows[index].querySelector(".bar");
      bar.style.width = (100 * Math.abs(amount)) / longest + "%";
      bar.classList.toggle("loss", amount < 0);
      rows[index].querySelector("output").textContent = text;
    });
  }
  accept.oninput = offer.oninput = show;
  show();
}
