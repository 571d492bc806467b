"use strict";

const PAGE = 25;
const data = JSON.parse(document.getElementById("data").textContent);
const number = (value) => value.toLocaleString("en");

// Strings become text nodes, so nothing in the data is ever read as markup.
function make(name, attributes, ...children) {
  const element = document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children.flat().filter(Boolean));
  return element;
}

// Only one page of rows is ever in the document, however many there are.
function list(id, { rows, words, keeps, header, draw }) {
  const section = document.getElementById(id);
  const frame = section.querySelector(".rows");
  if (!frame) return;
  const control = (name) => section.querySelector(`[name=${name}]`);
  const value = (name) => control(name)?.value ?? "";
  const searched = rows.map((row) => words(row).join("\n").toLowerCase());
  let kept = rows;
  let start = 0;

  function show() {
    const page = kept.slice(start, start + PAGE);
    const table = make("table", {}, make("thead", {}, make("tr", {}, header())), make("tbody", {}, page.flatMap(draw)));
    frame.replaceChildren(page.length ? table : "");
    const of = kept.length < rows.length ? ` (${number(rows.length)} in all)` : "";
    section.querySelector("[role=status]").textContent = page.length
      ? `${number(start + 1)}–${number(start + page.length)} of ${number(kept.length)}${of}`
      : `No case matches${of}`;
    // A disabled button would drop the keyboard's focus.
    for (const [name, off] of [["previous", !start], ["next", start + PAGE >= kept.length]]) {
      control(name).setAttribute("aria-disabled", off);
      control(name).hidden = kept.length <= PAGE;
    }
  }

  function filter() {
    const terms = value("text").toLowerCase().split(/\s+/);
    const passes = keeps(value);
    kept = rows.filter((row, at) => terms.every((term) => searched[at].includes(term)) && passes(row));
    start = 0;
    show();
  }

  function turn(by) {
    if (start + by < 0 || start + by >= kept.length) return;
    start += by;
    show();
  }

  section.querySelector(".filters").addEventListener("input", filter);
  control("previous").addEventListener("click", () => turn(-PAGE));
  control("next").addEventListener("click", () => turn(PAGE));
  filter();
}

const KINDS = {
  broke: ["✗ broke", "bad"],
  worse: ["↓ worse", "warn"],
  cancelled: ["↔ and back", "dim"],
  fixed: ["✓ fixed", "good"],
};

function side(title, output) {
  if (!output) return make("div", {}, make("b", {}, title), make("p", { class: "dim" }, "Its output was not at hand."));
  return make(
    "div",
    {},
    make("b", {}, title),
    make("span", { class: "dim" }, ` trial ${output.trial}`),
    make("pre", {}, output.text),
    output.calls && make("pre", { class: "dim" }, output.calls),
    output.reasons.map((reason) => make("p", { class: "bad" }, `✗ ${reason}`)),
  );
}

function flipRow(flip) {
  const [label, tone] = KINDS[flip.kind];
  const row = make(
    "tr",
    {},
    make("td", { class: `n ${tone}` }, label),
    make("th", { scope: "row", class: "id" }, flip.id),
    make("td", { class: "n" }, flip.trials),
    hasCauses && make("td", { class: "n" }, flip.causes.join(", ")),
    make(
      "td",
      { class: "about" },
      flip.critical && make("span", { class: "badge bad" }, "critical"),
      flip.edited && make("span", { class: "badge warn" }, "case edited"),
      flip.about,
      flip.graders.length && make("span", { class: "dim" }, ` (${flip.kind === "fixed" ? "had failed " : ""}${flip.graders.join(", ")})`),
    ),
  );
  if (!flip.outputs) return [row];
  const sides = make("div", { class: "sides" }, side("Before", flip.outputs[0]), side("After", flip.outputs[1]));
  const outputs = make("tr", { class: "outputs", hidden: "" }, make("td", { colspan: row.cells.length + 1 }, sides));
  const button = make("button", { type: "button", "aria-expanded": false, "aria-label": `Outputs of ${flip.id}` }, "Outputs");
  button.addEventListener("click", () => {
    outputs.hidden = !outputs.hidden;
    button.setAttribute("aria-expanded", !outputs.hidden);
  });
  row.append(make("td", { class: "r" }, button));
  return [row, outputs];
}

const hasCauses = data.flips.some((flip) => flip.causes.length);
list("flips", {
  rows: data.flips,
  words: (flip) => [flip.id, flip.about, ...flip.tags, ...flip.graders, flip.critical ? "critical" : ""],
  keeps(value) {
    const [kind, cause, tag] = ["kind", "causes", "tags"].map(value);
    return (flip) =>
      (!kind || flip.kind === kind) && (!cause || flip.causes.includes(cause)) && (!tag || flip.tags.includes(tag));
  },
  header: () =>
    ["change", "case", "trials passed", hasCauses && "cause", "about"]
      .filter(Boolean)
      .map((name) => make("th", { scope: "col", class: "n" }, name)),
  draw: flipRow,
});

const SIGNS = { p: "✓", f: "✗", u: "?", s: "–" };
const outcomes = (cells) => cells.map((cell) => cell[0]).filter((letter) => letter === "p" || letter === "f");
function isMixed(cell) {
  const [passed, trials] = cell.slice(1).split("/").map((part) => parseInt(part, 10));
  return passed > 0 && passed < trials;
}
const SHOWS = {
  "": () => true,
  changed: (cells) => new Set(outcomes(cells)).size > 1,
  failing: (cells) => outcomes(cells).at(-1) === "f",
  mixed: (cells) => cells.some(isMixed),
};
const runs = data.grid.runs;

list("grid", {
  rows: data.grid.rows,
  words: ([id, about]) => [id, about],
  keeps(value) {
    const shows = SHOWS[value("show")];
    return (row) => shows(row[2]);
  },
  header: () => [
    make("th", { scope: "col" }, "case"),
    ...runs.map((run) =>
      make(
        "th",
        { scope: "col", class: run.step ? "step" : "", title: `${run.name}, ${run.date}, suite ${run.suite}` },
        run.marks.map((mark) => make("small", { class: "warn" }, mark)),
        run.name,
        make("small", {}, run.date.slice(5)),
      ),
    ),
  ],
  draw: ([id, about, cells]) =>
    make(
      "tr",
      {},
      make("th", { scope: "row", title: `${id} ${about}` }, make("span", { class: "id" }, id), make("span", { class: "dim" }, ` ${about}`)),
      cells.map((cell, at) =>
        make(
          "td",
          { class: [cell[0], isMixed(cell) && "mixed", runs[at].step && "step"].filter(Boolean).join(" ") },
          cell && `${SIGNS[cell[0]]} ${cell.slice(1)}`,
        ),
      ),
    ),
});

// Where the grid is wider than the screen, the newest runs matter most.
const gridFrame = document.querySelector("#grid .rows");
gridFrame.scrollLeft = gridFrame.scrollWidth;

document.getElementById("theme").addEventListener("click", () => {
  const root = document.documentElement.dataset;
  const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = dark ? "light" : "dark";
});
