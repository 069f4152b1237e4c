// Adds sorting, filtering and shortcuts for folding. The page holds everything without it.
"use strict";

const FEWEST_ROWS_TO_FILTER = 6;
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const element = (name, properties) => Object.assign(document.createElement(name), properties);

// Sorting

const NEXT_ORDER = { none: "ascending", ascending: "descending", descending: null };
const collator = new Intl.Collator("en", { numeric: true });

// Numbers come first, by unit and then by their value in base units. Then come words.
function sortKey(cell) {
  const { value, unit = "" } = cell.dataset;
  const text = cell.textContent.trim();
  if (value !== undefined) return { group: 0, unit, value: Number(value), text: "" };
  return { group: text === "" || text === "–" ? 2 : 1, unit: "", value: 0, text };
}

// Only the values change direction, so that empty cells are last either way.
function compareKeys(a, b, direction) {
  return (
    a.group - b.group ||
    collator.compare(a.unit, b.unit) ||
    direction * (a.value - b.value || collator.compare(a.text, b.text))
  );
}

// A heading's clicks give ascending, descending, and then the order that the page came in.
function makeSortable(table) {
  const body = table.tBodies[0];
  const original = [...body.rows];
  const headings = [...table.tHead.rows[0].cells];
  for (const heading of headings) {
    const button = element("button", { type: "button", title: "Sort by this column" });
    button.append(...heading.childNodes);
    heading.append(button);
    button.addEventListener("click", () => {
      const order = NEXT_ORDER[heading.getAttribute("aria-sort") ?? "none"];
      for (const other of headings) other.removeAttribute("aria-sort");
      if (!order) return body.replaceChildren(...original);
      heading.setAttribute("aria-sort", order);
      const keyed = [...body.rows].map((row) => [sortKey(row.cells[heading.cellIndex]), row]);
      keyed.sort(([a], [b]) => compareKeys(a, b, order === "ascending" ? 1 : -1));
      body.replaceChildren(...keyed.map(([, row]) => row));
    });
  }
}

// Filtering

// People type "4KiB" for "4 KiB", "us" for "µs", and "abort_rate" for "Abort rate".
const folded = (text) => text.toLowerCase().replace(/µ/g, "u").replace(/[\s_]+/g, "");
const ownText = (cell) => folded(cell.firstChild?.textContent ?? "");

// Shows only the items that pass the test of each word typed.
function addFilter(before, items, noun, hint, testOf) {
  const input = element("input", { type: "search", placeholder: hint });
  input.setAttribute("aria-label", `Filter the ${noun}`);
  const status = element("output");
  const bar = element("div", { className: "filter" });
  bar.append(input, status);
  before.before(bar);
  input.addEventListener("input", () => {
    const tests = input.value.split(/\s+/).filter(folded).map(testOf);
    for (const item of items) item.hidden = !tests.every((test) => test(item));
    const count = items.filter((item) => !item.hidden).length;
    status.value = tests.length ? `${count} of ${items.length} ${noun} match` : "";
    bar.classList.toggle("active", tests.length > 0);
  });
}

const contains = (node, word) => folded(node.textContent).includes(folded(word));

// COLUMN=A,B wants exactly A or B in that column, or NAME=A or NAME=B in a list of settings.
// Any other word may be anywhere in a cell.
function rowTest(columns, word) {
  const [, name, wanted] = word.match(/^([^=]+)=(.+)$/) ?? [];
  if (!name) return (row) => [...row.cells].some((cell) => contains(cell, word));
  const values = wanted.split(",").map(folded);
  const column = columns.indexOf(folded(name));
  if (column >= 0) return (row) => values.includes(ownText(row.cells[column]));
  const settings = values.map((value) => `${folded(name)}=${value}`);
  const hasSetting = (node) => folded(node.textContent).split(",").some((s) => settings.includes(s));
  return (row) => [...row.cells].some((cell) => [...cell.childNodes].some(hasSetting));
}

for (const table of all("table.data")) {
  const rows = [...table.tBodies[0].rows];
  const columns = [...table.tHead.rows[0].cells].map(ownText);
  if (rows.length > 1) makeSortable(table);
  if (rows.length >= FEWEST_ROWS_TO_FILTER) {
    const hint = "Filter by words, or COLUMN=VALUE";
    addFilter(table.parentElement, rows, "rows", hint, (word) => rowTest(columns, word));
  }
}

const benchmarks = all(".benchmark");
if (benchmarks.length >= FEWEST_ROWS_TO_FILTER) {
  const testOf = (word) => (benchmark) => contains(benchmark.firstElementChild, word);
  addFilter(benchmarks[0], benchmarks, "benchmarks", "Filter the benchmarks", testOf);
}

// Navigation and folding

const nav = document.querySelector("nav");
const menu = nav.querySelector(".menu");
const folds = all("main details");

// A link's target may be folded away, or hidden by the filter.
function reveal(fragment) {
  const target = document.getElementById(fragment.slice(1));
  if (!target) return;
  if (target.closest("[hidden]")) {
    const input = target.closest("section").querySelector(":scope > .filter input");
    input.value = "";
    input.dispatchEvent(new Event("input"));
  }
  for (const fold of folds) fold.open ||= fold.contains(target);
  target.scrollIntoView();
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (link) reveal(link.hash);
  if (menu && (link || !menu.contains(event.target))) menu.open = false;
});
document.addEventListener("keydown", (event) => {
  if (menu && event.key === "Escape") menu.open = false;
});
addEventListener("hashchange", () => reveal(location.hash));
reveal(location.hash);

for (const [label, open] of [["Unfold all", true], ["Fold all", false]]) {
  const button = element("button", { type: "button", textContent: label });
  button.addEventListener("click", () => folds.forEach((fold) => (fold.open = open)));
  nav.append(button);
}

// The bar marks the last section whose heading has come up to it.
const sections = all("main > section");
function markSection() {
  const line = 2 * nav.offsetHeight;
  const current = sections.filter((section) => section.getBoundingClientRect().top < line).pop();
  for (const link of all("a", nav)) {
    if (current && link.hash === `#${current.id}`) link.setAttribute("aria-current", "true");
    else link.removeAttribute("aria-current");
  }
}
addEventListener("scroll", markSection, { passive: true });
markSection();

// A shared note is written once, and shows where a link to it is pointed at.
for (const link of all('a[href^="#note."]')) {
  link.title = document.getElementById(link.hash.slice(1)).firstChild.textContent;
}

// Paper cannot be unfolded.
let foldedOnScreen = [];
addEventListener("beforeprint", () => {
  foldedOnScreen = folds.filter((fold) => !fold.open && !fold.matches(".reference"));
  for (const fold of foldedOnScreen) fold.open = true;
});
addEventListener("afterprint", () => {
  for (const fold of foldedOnScreen) fold.open = false;
});
