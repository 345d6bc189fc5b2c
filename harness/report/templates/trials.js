// The list of trials. Text from the record is only ever appended as text, never parsed as HTML.
const byId = (id) => document.getElementById(id);
const { trials, texts } = JSON.parse(byId("data").textContent);
const excerpts = byId("filters").hidden;
const PAGE = excerpts ? trials.length : 25;
const TONES = { passed: "good", failed: "bad", lost: "warn", pending: "note", "not needed": "note" };
const FACETS = {
  Result: (trial) => [trial.result],
  "Failed check": (trial) => trial.failed,
  Status: (trial) => [trial.status],
  Outcome: (trial) => [trial.outcome],
  Provider: (trial) => [trial.provider],
  Phase: (trial) => [trial.phase],
  Block: (trial) => [trial.block],
  Arm: (trial) => [trial.arm],
};

const distinct = (values) => [...new Set(values)].filter(Boolean);
const providers = distinct(trials.map((trial) => trial.provider));
const rows = new Map(trials.map((trial) => [trial.id, []]));
for (const trial of trials) rows.get(trial.id).push(trial);

function verdict(trial) {
  if (!trial) return element("span", "");
  const why = trial.status === "accepted" ? trial.failed.join(", ") : trial.status;
  const text = trial.result + (why ? `: ${why}` : "");
  const outcome = trial.outcome ? [element("small", "", trial.outcome)] : [];
  return element("span", TONES[trial.result] ?? "", text, ...outcome);
}

const quoted = (parts) =>
  parts.flatMap(([title, text]) => [element("h4", "", title), element("pre", "", texts[text])]);

function details(row) {
  const shared = row.every((trial) => String(trial.sent) === String(row[0].sent));
  const column = (trial) =>
    element("div", "", element("p", "", element("strong", "", trial.provider)),
      element("small", "", texts[trial.attempts] || "Not attempted"),
      ...quoted(shared ? trial.got : [...trial.sent, ...trial.got]));
  return [...quoted(shared ? row[0].sent : []), element("div", "columns", ...row.map(column))];
}

function line(row) {
  const name = element("span", "", row[0].id, row[0].control ? " (control)" : "");
  const cells = providers.map((provider) => verdict(row.find((t) => t.provider === provider)));
  const made = element("details", "trial", element("summary", "", name, ...cells));
  made.addEventListener("toggle", () => made.append(...details(row)), { once: true });
  made.open = excerpts;
  return made;
}

const choices = Object.entries(FACETS).flatMap(([title, valuesOf]) => {
  const values = distinct(trials.flatMap(valuesOf));
  if (values.length < (title === "Failed check" ? 1 : 2)) return [];
  const select = element("select", "", new Option("any", ""), ...values.map((v) => new Option(v, v)));
  select.name = title;
  byId("filters").append(element("label", "", title, select));
  return [(trial) => !select.value || valuesOf(trial).includes(select.value)];
});

let lowered, matching, start;

function filter() {
  const query = byId("search").value.toLowerCase();
  if (query) lowered ??= texts.map((text) => text.toLowerCase());
  const hits = query && lowered.map((text) => text.includes(query));
  const found = (trial) => !query || trial.id.toLowerCase().includes(query) ||
    [...trial.sent, ...trial.got].some(([, text]) => hits[text]);
  const fits = (trial) => choices.every((chosen) => chosen(trial)) && found(trial);
  matching = [...rows.values()].filter((row) => row.some(fits));
  show(0);
}

function show(from) {
  start = from;
  const shown = matching.slice(start, start + PAGE);
  byId("list").replaceChildren(...shown.map(line));
  byId("shown").textContent = shown.length
    ? `Rows ${start + 1} to ${start + shown.length} of ${matching.length}` : "No trial matches.";
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + PAGE >= matching.length;
}

byId("heads").append(...["Trial", ...providers].map((title) => element("span", "", title)));
byId("filters").addEventListener("input", filter);
byId("previous").addEventListener("click", () => show(start - PAGE));
byId("next").addEventListener("click", () => show(start + PAGE));
filter();
