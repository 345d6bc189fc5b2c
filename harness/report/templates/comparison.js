
// The comparison's controls. Each changes the address, and all that is shown is drawn from that.
const byId = (id) => document.getElementById(id);
const ROWS_ON_A_PAGE = 25, MOST_OPENED_UNASKED = 5, BRIEF = 12_000, MOST_ROWS_PRINTED = 300, MOST_COLUMNS = 6;
const TITLES = { q: "Search", failed: "Failed check", test: "Verdict", role: "Kind of trial" };
const form = byId("filters");
let view, drawn;

const titleOf = (name) => own(TITLES, name) ?? name.charAt(0).toUpperCase() + name.slice(1);
const inAddress = () => location.hash.slice(1).split(/\?(.*)/s);

function address(section, asked) {
  const query = String(asked).replaceAll("%2F", "/");
  return `#${section}${query && "?"}${query}`;
}

function go(asked, { section = "comparison", replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"]({}, "", address(section, asked));
  draw();
}

// A null takes a name away. Any change but one of page starts again from the first row.
function change(values, replace) {
  const asked = new URLSearchParams(view.asked);
  for (const [name, value] of Object.entries({ page: null, open: null, unfold: null, ...values }))
    value === null ? asked.delete(name) : asked.set(name, value);
  if (Object.keys(values).some((name) => !LAYOUT.includes(name))) asked.delete("count");
  if (!asked.has("test")) for (const name of ["side", "pair", ...(asked.get("measure") ? [] : ["measure", "value"])]) asked.delete(name);
  go(asked, { replace });
}

// A verdict is of one provider, say. To choose another leads to that one's verdict, or to none.
function choose(name, value) {
  if (fixedBy(view.test, name) === undefined) return change({ [name]: value });
  const test = siblingOf(view.test, name, value) ?? null;
  change({ test, [name]: test ? null : value });
}

const options = (values, any = "any") => [new Option(any, ""), ...values.map((value) => new Option(value, value))];

function addFilters() {
  const byName = (a, b) => a.localeCompare(b, "en", { numeric: true });
  for (const name of distinct(trials.flatMap((trial) => Object.keys(trial.filters)))) {
    const values = distinct(trials.flatMap((trial) => filtersOf(trial, name))).sort(byName);
    const divides = values.length > 1 || trials.some((trial) => !own(trial.filters, name));
    if (!divides || name === "trial") continue;
    const select = element("select", "", ...options(values));
    select.name = name;
    byId(data.firstFilters.includes(name) ? "first-filters" : "other-filters").append(element("label", "", titleOf(name), select));
  }
  form.elements.measure.append(...options(Object.keys(data.measures), "overall result"));
  form.elements.across.parentElement.hidden = data.arms.length < 2 || providers.length < 2;
  form.elements.differ.parentElement.hidden = data.arms.length < 2 && providers.length < 2;
  byId("other-filters").parentElement.hidden = !byId("other-filters").children.length;
}

function drawControls() {
  const values = view.measure ? distinct(trials.map((trial) => valuesOf(trial, view.measure)[0])) : [];
  form.elements.value.replaceChildren(...options(values.sort().reverse()));
  form.elements.value.parentElement.hidden = !view.measure;
  for (const control of form.elements) {
    const { name } = control, inForce = view.asked.get(name) ?? fixedBy(view.test, name);
    const wanted = (["measure", "across"].includes(name) ? view[name] : inForce) ?? "";
    if (control.type === "checkbox") control.checked = Boolean(wanted);
    else if (control.value !== wanted) {
      if (control.options && ![...control.options].some((each) => each.value === wanted)) control.append(new Option(wanted, wanted));
      control.value = wanted;
    }
  }
}

function inWords(name, value) {
  if (name === "differ") return "The columns differ";
  if (name === "among") return value;
  if (name === "value") return `${view.measure}: ${value}`;
  if (name === "test") return `Verdict: ${view.test?.title ?? value}`;
  if (name !== "pair") return `${titleOf(name)}: ${value}`;
  const said = { used: "Used in the test", paired: "In a pair", tied: "Tied", "left out": "Left out of the test" };
  return own(said, value) ?? `${view.test?.compare[0]} is ${value} on \u201c${view.test?.measure}\u201d`;
}

function chip(text, cleared) {
  const made = element("button", "chip", element("bdi", "", text));
  made.title = "Remove";
  made.addEventListener("click", () => (change(cleared), byId("shown").focus({ preventScroll: true })));
  return made;
}

// A link that says "8" may count claims, and lead to the 5 trials that made them.
function whatWasCounted(found) {
  const [counted, size] = /^([\d,]+) [a-z]+$/.exec(view.asked.get("count")) ?? [];
  if (!counted || size === found.toLocaleString("en")) return "";
  return ` ${found === 1 ? "It holds" : "Between them, they hold"} the ${counted} that the link counted.`;
}

function drawStatus() {
  const chips = view.filters.map(([name, value]) => chip(inWords(name, value), { [name]: null }));
  if (chips.length > 1) {
    chips.push(chip("Clear all", Object.fromEntries(view.filters.map(([name]) => [name, null]))));
    chips.at(-1).className = "clear";
  }
  byId("chips").replaceChildren(...chips);
  const cases = new Set([...view.matches].map((trial) => trial.case)).size, count = view.matches.size;
  const all = plural(trials.length, noun), among = chips.length ? `${count.toLocaleString("en")} of ${all}` : all;
  byId("shown").replaceChildren(element("strong", "", count ? `${among}, in ${plural(cases, "case")}.` : `No ${noun} matches.`),
    count ? whatWasCounted(count) : "",
    view.measure && count ? ` Each cell shows \u201c${view.measure}\u201d.` : "",
    view.hasContext ? " Those that match are shaded, and the rest are there to compare with." : "");
}

// Rows open unasked only if that would not push the rest of them far out of sight.
function areBrief(rows) {
  const answers = rows.flatMap((row) => row.trials).flatMap((trial) => trial.got);
  return rows.length <= MOST_OPENED_UNASKED && answers.reduce((sum, [, n]) => sum + texts[n].length, 0) <= BRIEF;
}

function drawRows(size = ROWS_ON_A_PAGE) {
  const { rows, asked, columns } = view, last = Math.ceil(rows.length / size) || 1;
  const page = Math.min(Math.max(parseInt(asked.get("page")) || 1, 1), last), start = (page - 1) * size;
  const few = view.filters.length > 0 && (rows.length === 1 || areBrief(rows));
  const isOpen = (row) => (asked.has("open") ? asked.getAll("open").includes(row.key) : few);
  const shown = rows.slice(start, start + size);
  byId("grid").style.setProperty("--columns", columns.length);
  byId("grid").style.setProperty("--on-a-phone", columns.length === 4 ? 2 : Math.min(columns.length, 3));
  byId("grid").classList.toggle("many", columns.length > MOST_COLUMNS);
  byId("heads").replaceChildren(...(rows.length ? ["Case", ...columns] : []).map((title) => element("span", "", title)));
  byId("list").replaceChildren(...shown.map((row) => line(view, row, isOpen(row))));
  byId("paging").hidden = last === 1;
  byId("rows").textContent = `Rows ${start + 1} to ${start + shown.length} of ${rows.length.toLocaleString("en")}`;
  for (const [id, to] of [["previous", page - 1], ["next", page + 1]]) {
    byId(id).disabled = to < 1 || to > last;
    byId(id).onclick = () => (change({ page: to }), arriveAt(byId("shown")));
  }
}

function draw() {
  const [, query = ""] = inAddress();
  if (query === drawn) return;
  view = new View((drawn = query));
  drawControls();
  drawStatus();
  drawRows();
}

function arriveAt(target) {
  if (!target) return;
  target.tabIndex = -1;
  target.scrollIntoView();
  target.focus({ preventScroll: true });
}

// An address that names a trial, or has a row open, leads to that and not only to the section.
function bringIntoView() {
  const row = [...byId("list").children].find((each) => each.dataset.key === view.asked.getAll("open").at(-1));
  const repeat = [...(row?.querySelectorAll(".repeat[open]") ?? [])].find((each) => each.dataset.key === view.asked.getAll("unfold").at(-1));
  const target = repeat ?? row ?? (view.asked.has("trial") && byId("list").querySelector("article.match"));
  if (target && target.getBoundingClientRect().top > innerHeight / 2) arriveAt(target);
}

// A link names its cell in full. Whatever narrows nothing is dropped, so the address stays short.
function shortest(query) {
  const asked = new URLSearchParams(query), size = new View(asked).matches.size;
  const isUniversal = (name) => trials.every((trial) => filtersOf(trial, name).includes(asked.get(name)));
  for (const name of [...asked.keys()]) {
    const without = new URLSearchParams(asked);
    without.delete(name);
    if (isUniversal(name) || (["role", "model"].includes(name) && new View(without).matches.size === size)) asked.delete(name);
  }
  return asked;
}

for (const link of document.querySelectorAll("a[data-view]")) link.href = address("comparison", link.dataset.view);

// A link to another section keeps the view, so that the address can still be sent.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  const [section] = link.hash.slice(1).split("?");
  go("view" in link.dataset ? shortest(link.dataset.view) : view.asked, { section });
  // On a phone the controls would fill the screen, and hide the trials that were asked for.
  const isCramped = "view" in link.dataset && form.offsetHeight > innerHeight / 4;
  arriveAt(isCramped ? byId("chips") : sectionNamed(section));
  if ("view" in link.dataset) bringIntoView();
});

const sectionNamed = (name) => byId(new URLSearchParams(`id=${name.replaceAll("+", "%2B")}`).get("id"));

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) => {
  const value = target.type === "checkbox" ? (target.checked ? "yes" : "") : target.value;
  if (target.name === "measure") change({ measure: value, value: null });
  // One step of Back undoes a whole search, not one letter of it.
  else if (target.name === "q") change({ q: value || null }, view.asked.has("q"));
  else choose(target.name, value || null);
});

byId("list").addEventListener("click", ({ target }) => {
  const clicked = target.closest(":is(.trial, .repeat) > summary")?.parentElement;
  if (!clicked) return;
  const row = clicked.closest(".trial");
  // The click has yet to open or close it.
  const keysOpen = (folds, latest) => [...folds].filter((each) => each.open !== (each === clicked))
    .sort((a, b) => (a === latest) - (b === latest)).map((each) => each.dataset.key);
  const remember = (name, keys) => (view.asked.delete(name), keys.forEach((key) => view.asked.append(name, key)));
  const rows = keysOpen(byId("list").children, row);
  remember("open", rows.length ? rows : [""]);
  if (clicked !== row) {
    const repeats = keysOpen(row.querySelectorAll(".repeat"), clicked);
    const elsewhere = view.asked.getAll("unfold").filter((key) => !unfoldedIn(view, row.dataset.key).includes(key));
    remember("unfold", [...elsewhere, ...(repeats.length ? repeats : [`${row.dataset.key}/`])]);
  }
  history.replaceState({}, "", address("comparison", view.asked));
  drawn = inAddress()[1];
});

// Paper has no Next button, so it gets every row, unless that would be a book.
const printsEveryRow = () => ROWS_ON_A_PAGE < view.rows.length && view.rows.length <= MOST_ROWS_PRINTED;
addEventListener("beforeprint", () => {
  if (printsEveryRow()) drawRows(MOST_ROWS_PRINTED);
  for (const repeat of document.querySelectorAll(".trial[open] .repeat")) repeat.fill();
});
addEventListener("afterprint", () => printsEveryRow() && drawRows());

// The browser restores the place on Back and on a reload. It cannot find the section in an
// address that is new to it, which is one that has no state of ours.
function follow() {
  draw();
  if (history.state) return;
  history.replaceState({}, "");
  const [section] = inAddress();
  arriveAt(sectionNamed(section));
  if (section === "comparison") bringIntoView();
}

addEventListener("popstate", follow);
addFilters();
byId("needs-script").remove();
byId("browse").hidden = false;
follow();
