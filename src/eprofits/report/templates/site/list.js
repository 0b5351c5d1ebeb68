// A column has its distinct values in order, and each row's place among them, or -1 for none.
function startList({ file, columns }) {
  const PAGE_ROWS = 50;
  const PRINTED_ROWS = 2000; // a browser stalls on many more
  const byId = (id) => document.getElementById(id);
  const all = (selector) => [...document.querySelectorAll(selector)];
  const filters = all("#list select[data-column]");
  const sorters = all("#list thead button");
  const everyRow = [...columns[0].places.keys()];
  const spelt = (number) => number.toLocaleString("en");
  const textOf = (column, row) => column.texts[column.places[row]] ?? "";
  const searchable = columns
    .filter((column) => column.kind !== "number")
    .map(({ texts, places }) => ({ places, texts: texts.map((text) => text.toLowerCase()) }));

  let sortedBy;
  let descending;
  let chosen; // the rows that pass the search and the filters, in order
  let first; // the place among them of the first on the screen

  function withWord(rows, word) {
    const hits = searchable.map(({ texts }) => texts.map((text) => text.includes(word)));
    return rows.filter((row) => searchable.some(({ places }, at) => hits[at][places[row]]));
  }

  function choose() {
    chosen = [...everyRow];
    for (const filter of filters.filter((filter) => filter.value !== "")) {
      const { places } = columns[filter.dataset.column];
      const wanted = Number(filter.value);
      chosen = chosen.filter((row) => places[row] === wanted);
    }
    for (const word of byId("search").value.toLowerCase().match(/\S+/g) ?? []) {
      chosen = withWord(chosen, word);
    }
    const { places, texts } = columns[sortedBy];
    const sign = descending ? -1 : 1;
    const key = (row) => (places[row] < 0 ? texts.length : sign * places[row]);
    chosen.sort((one, other) => key(one) - key(other));
    turnTo(0);
  }

  function sortBy(column) {
    descending = column === sortedBy ? !descending : columns[column].kind === "number";
    sortedBy = byId("order").value = column;
    for (const sorter of sorters) {
      sorter.parentNode.removeAttribute("aria-sort");
      if (sorter.value !== column) continue;
      sorter.parentNode.setAttribute("aria-sort", descending ? "descending" : "ascending");
    }
    choose();
  }

  function tableRow(row) {
    const line = document.createElement("tr");
    let lines;
    for (const column of columns) {
      if (column.heading) {
        const cell = line.appendChild(document.createElement(lines ? "td" : "th"));
        if (!lines) cell.scope = "row";
        cell.dataset.heading = column.heading;
        cell.dataset.name = column.name;
        cell.className = column.kind === "number" ? "number" : "prose";
        lines = cell.appendChild(document.createElement("span"));
      }
      const text = textOf(column, row);
      if (text) lines.appendChild(document.createElement("bdi")).textContent = text;
    }
    return line;
  }

  function show(start, most) {
    const rows = chosen.slice(start, start + most);
    all("#list tbody")[0].replaceChildren(...rows.map(tableRow));
    let count = `${spelt(chosen.length)} ${chosen.length === 1 ? "customer" : "customers"}`;
    if (chosen.length < everyRow.length) count += ` of the list's ${spelt(everyRow.length)}`;
    if (rows.length < chosen.length) {
      count += `. These are numbers ${spelt(start + 1)} to ${spelt(start + rows.length)}`;
    }
    byId("count").textContent = `${count}.`;
  }

  function turnTo(start) {
    if (start < 0 || (start > 0 && start >= chosen.length)) return;
    first = start;
    show(first, PAGE_ROWS);
    // A button that is really disabled would lose the keyboard's focus.
    byId("previous").setAttribute("aria-disabled", first === 0);
    byId("next").setAttribute("aria-disabled", first + PAGE_ROWS >= chosen.length);
    byId("next").parentNode.hidden = chosen.length <= PAGE_ROWS;
  }

  function download() {
    const quoted = (text) => (/[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
    const cellOf = (column, row) => (column.cells ?? column.texts)[column.places[row]] ?? "";
    const lines = [
      columns.map((column) => column.name),
      ...chosen.map((row) => columns.map((column) => cellOf(column, row))),
    ];
    const csv = lines.map((cells) => cells.map(quoted).join(",") + "\r\n").join("");
    const link = document.createElement("a");
    // Excel reads UTF-8 only after a byte-order mark.
    link.href = URL.createObjectURL(new Blob(["\ufeff", csv], { type: "text/csv" }));
    link.download = file;
    link.click();
  }

  for (const control of [byId("search"), ...filters]) control.oninput = choose;
  for (const sorter of sorters) sorter.onclick = () => sortBy(sorter.value);
  for (const [id, step] of [["previous", -PAGE_ROWS], ["next", PAGE_ROWS]]) {
    byId(id).onclick = () => {
      turnTo(first + step);
      byId("list").scrollIntoView();
    };
  }
  byId("order").onchange = () => sortBy(byId("order").value);
  byId("download").onclick = download;
  byId("print").onclick = () => window.print();
  window.onbeforeprint = () => show(0, PRINTED_ROWS);
  window.onafterprint = () => turnTo(first);
  byId("list").hidden = false;
  sortBy(byId("order").value);
}
