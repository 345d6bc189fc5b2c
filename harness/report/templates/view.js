
// What the address asks for, and which trials answer to it.
//
// An address ends in `#SECTION?NAME=VALUE&...`, and is the only state that the comparison has.
//
//   q              text to search for
//   measure        the measure that cells show; `value` then filters by it (see `valuesOf`)
//   test           one verdict's trials; `side` and `pair` then narrow them (see `waysOf`)
//   among          the title of a group of trials, from groups.py
//   count          what a link counted, such as `8 claims`, if that was not trials
//   differ         only the rows whose columns differ
//   across         `arm` or `provider`
//   page, open     the page of rows, and each row that is open, the latest last
//   unfold         each repeat that is open, as `ROW/3`. With none of its own, a row picks one
//   any other      a filter that listing.py or a kind gives each trial, such as `phase`
const data = JSON.parse(document.getElementById("data").textContent);
const { trials, texts, noun } = data;
const LAYOUT = ["measure", "across", "page", "open", "unfold", "count"];
const PLACES = ["provider", "model", "phase", "block", "arm", "role"];

const own = (object, key) => (Object.hasOwn(object, key) ? object[key] : undefined);
const distinct = (values) => [...new Set(values)].filter((value) => value !== undefined);
const filtersOf = (trial, name) => [].concat(own(trial.filters, name) ?? []);
const plural = (count, word) => `${count.toLocaleString("en")} ${word}${count === 1 ? "" : "s"}`;

trials.forEach((trial, number) => (trial.number = number));
const providers = distinct(trials.map((trial) => trial.filters.provider));
const phases = distinct(trials.map((trial) => trial.filters.phase));
const byCase = [...groupBy(trials, (trial) => `${trial.filters.phase}/${trial.case}`).values()].flat();

function valuesOf(trial, measure) {
  const value = own(trial.values, measure);
  if (value === undefined) return [];
  if (typeof value === "number") {
    const isRate = data.measures[measure].kind === "rate";
    return [...(isRate ? [value ? "yes" : "no"] : []), "counted", "planned"];
  }
  const wider = { disputed: ["counted"], pending: ["to come"], "awaiting review": ["to come"] };
  return [value, ...(data.notLost.includes(value) ? (wider[value] ?? []) : ["lost"]), "planned"];
}

function waysOf(way) {
  if (way === "unpaired") return [way, "used"];
  return ["higher", "lower", "tied"].includes(way) ? [way, "paired", "used"] : [way];
}

// The one provider, say, that all of a verdict's trials have, if they have only one.
function fixedBy(test, name) {
  if (!test || !PLACES.includes(name)) return undefined;
  const values = distinct(Object.keys(test.trials).map((number) => trials[number].filters[name]));
  return values.length === 1 ? values[0] : undefined;
}

// The name of the same hypothesis's verdict for another provider, say, if it has one.
function siblingOf(test, name, value) {
  const subject = (each) => each.title.split(", ")[0];
  const isSibling = (other) => subject(other) === subject(test) && fixedBy(other, name) === value;
  return Object.keys(data.tests).find((key) => isSibling(data.tests[key]));
}

let searchable;

function search(query) {
  // Tags and their attributes are ours, and are no part of what was said.
  const ESCAPES = { "&lt;": "<", "&gt;": ">", "&amp;": "&", "&#34;": '"', "&#39;": "'" };
  const spoken = (html) => html.replace(/<[^>]*>/g, "").replace(/&[#\w]+;/g, (code) => ESCAPES[code] ?? code);
  const passages = (trial) => [...trial.asked, ...trial.got];
  if (!searchable) {
    const laidOut = new Set(trials.flatMap(passages).filter((each) => each[2] === "html").map((each) => each[1]));
    searchable = texts.map((text, n) => (laidOut.has(n) ? spoken(text) : text).toLowerCase());
  }
  const hits = searchable.map((text) => text.includes(query));
  return (trial) =>
    [trial.case, ...trial.filters.trial].some((name) => name.toLowerCase().includes(query)) ||
    passages(trial).some(([, text]) => hits[text]);
}

class View {
  constructor(query) {
    this.asked = new URLSearchParams(query);
    this.test = own(data.tests, this.asked.get("test"));
    const measure = this.asked.get("measure") ?? this.test?.measure;
    this.measure = own(data.measures, measure) ? measure : "";
    const across = this.asked.get("across") ?? (this.test?.compare.length ? this.test.across : "arm");
    this.across = across === "provider" || data.arms.length < 2 ? "provider" : "arm";
    this.filters = [...this.asked].filter(([name, value]) => value.trim() && !LAYOUT.includes(name));

    const conditions = this.filters.map(([name, value]) => this.condition(name, value));
    const found = new Set(trials.filter((trial) => conditions.every((holds) => holds(trial))));
    this.rows = this.group().filter((row) => row.trials.some((trial) => found.has(trial)));
    if (this.asked.get("differ")) this.rows = this.rows.filter((row) => this.differs(row.trials));
    const shown = this.rows.flatMap((row) => row.trials);
    this.matches = new Set(shown.filter((trial) => found.has(trial)));
    this.hasContext = this.matches.size < shown.length;
    const present = new Set(shown.map((trial) => this.columnOf(trial)));
    this.columns = distinct([...data.arms, ...providers, ...present]).filter((name) => present.has(name));
  }

  condition(name, value) {
    const place = (trial) => this.test?.trials[trial.number];
    switch (name) {
      case "q": return search(value.trim().toLowerCase());
      case "differ": return () => true;
      case "value": return (trial) => valuesOf(trial, this.measure).includes(value);
      case "test": return place;
      case "among": {
        const members = new Set(own(data.groups, value));
        return (trial) => members.has(trial.number);
      }
      case "side": return (trial) => place(trial) && this.test.compare[place(trial)[0]] === value;
      case "pair": return (trial) => waysOf(place(trial)?.[1]).includes(value);
      // An id has no space, but a "+" that is typed into an address is read as one.
      case "trial": return (trial) => trial.filters.trial.includes(value.replaceAll(" ", "+"));
      default: return (trial) => filtersOf(trial, name).includes(value);
    }
  }

  columnOf(trial) {
    return trial.filters[this.across] ?? "";
  }

  // A row keeps the answers that a match is to be compared with, though they match nothing. Only
  // choosing a verdict or a provider takes answers out of it.
  group() {
    const rows = new Map(), provider = this.asked.get("provider");
    const beside = this.across === "provider" ? "arm" : providers.length > 1 && "provider";
    for (const trial of byCase) {
      if (this.test ? !this.test.trials[trial.number] : provider && trial.filters.provider !== provider) continue;
      const where = [beside && trial.filters[beside], phases.length > 1 && trial.filters.phase].filter(Boolean);
      const key = [trial.case, ...where].join("/");
      if (!rows.has(key)) rows.set(key, { key, where, trials: [] });
      rows.get(key).trials.push(trial);
    }
    return [...rows.values()];
  }

  // As [word, tone, note].
  grade(trial) {
    if (!this.measure) return trial.grade;
    const value = own(trial.values, this.measure) ?? "not applicable";
    const byPeople = own(trial.byPeople, this.measure) ?? value;
    if (byPeople === value) return this.label(value);
    const [word, tone] = this.label(byPeople);
    return [word, tone, `by people; by the models ${this.label(value)[0]}`];
  }

  label(value) {
    const { kind, wanted } = data.measures[this.measure];
    if (typeof value === "string") {
      const isLost = !data.notLost.includes(value);
      return isLost ? ["lost", "warn", value] : [value, value === "disputed" ? "warn" : "note", ""];
    }
    if (kind !== "rate") return [value.toLocaleString("en", { maximumSignificantDigits: 4 }), "", ""];
    return [value ? "yes" : "no", wanted === null ? "" : wanted === Boolean(value) ? "good" : "bad", ""];
  }

  // Whether the columns that have a result differ in their shares of each grade.
  differs(members) {
    // An answer that neither passed nor failed has its scores in the note.
    const gist = ([word, , note]) => (word === "answered" ? note : word);
    const counted = members.filter((trial) => trial.filters.standing === "counted");
    const shares = [...groupBy(counted, (trial) => this.columnOf(trial)).values()].map((column) =>
      [...groupBy(column, (trial) => gist(this.grade(trial)))]
        .map(([word, same]) => `${word} ${same.length / column.length}`).sort().join());
    return distinct(shares).length > 1;
  }
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item]);
  return groups;
}
