// The tables packed into the page: reading them, saving them, and sorting those on show.

async function unpack(article) {
  const text = article.querySelector("script[type='application/gzip']").textContent;
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

// The rows of a table of columns, or those in which `column` has `value`.
function rowsOf(table, column, value) {
  const names = Object.keys(table);
  const rows = [];
  table[names[0]].forEach((_, row) => {
    if (column && table[column][row] !== value) return;
    rows.push(Object.fromEntries(names.map((name) => [name, table[name][row]])));
  });
  return rows;
}

function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  // A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
  const text = /^[=+\-@\t\r]/.test(value) && !/^[+-]?[\d.]+$/.test(value) ? `'${value}` : value;
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

// Saves all of a chart's tables as one. Names that start with an underscore only serve the drawing.
function download(name, tables) {
  const kept = Object.entries(tables).filter(([key]) => !key.startsWith("_"));
  const rows = kept.flatMap(([key, table]) =>
    rowsOf(table).map((row) => (kept.length > 1 ? { table: key, ...row } : row)),
  );
  const all = kept.flatMap(([, table]) => Object.keys(table));
  const names = [...new Set(kept.length > 1 ? ["table", ...all] : all)].filter((n) => n[0] !== "_");
  const lines = [names, ...rows.map((row) => names.map((column) => row[column]))];
  const text = lines.map((line) => line.map(csvCell).join(",") + "\r\n").join("");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  link.download = `${name}.csv`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

// Blank cells go last, whichever way the column is sorted.
function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  const value = (row) => row.cells[heading.cellIndex].dataset.value;
  const compare = heading.matches(".figure") ? (a, b) => a - b : (a, b) => a.localeCompare(b);
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const order = (a, b) => !value(a) - !value(b) || sign * compare(value(a), value(b));
  body.append(...[...body.rows].sort(order));
}
